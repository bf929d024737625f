package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/integration/permission"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// A Compatible is a server that speaks the API of one of AWS's services, and is called in its place.
// It is never sent the worker's own credentials, and no role is assumed for it.
type Compatible struct {
	Endpoint        mapping.URL  `koanf:"endpoint"`
	AccessKeyID     secret.Value `koanf:"access-key-id"`
	SecretAccessKey secret.Value `koanf:"secret-access-key"`
}

// Validate reports the first thing wrong with c, naming its key.
func (c Compatible) Validate() error {
	switch err := c.Endpoint.Validate(); {
	case err != nil:
		return fmt.Errorf("endpoint %w", err)
	case strings.ContainsAny(string(c.Endpoint), "{?#"):
		return errors.New("endpoint must have no placeholder and no query")
	case (c.AccessKeyID == secret.Value{}) != (c.SecretAccessKey == secret.Value{}):
		return errors.New("access-key-id and secret-access-key go together")
	}
	return nil
}

// Retrieve implements [aws.CredentialsProvider]. A server that checks no keys still wants a signature.
func (c Compatible) Retrieve(context.Context) (aws.Credentials, error) {
	var keeper secret.Keeper
	id, idErr := keeper.Read(c.AccessKeyID)
	key, keyErr := keeper.Read(c.SecretAccessKey)
	return aws.Credentials{AccessKeyID: cmp.Or(id, "stepstead"), SecretAccessKey: cmp.Or(key, "stepstead")}, cmp.Or(idErr, keyErr)
}

// Services has compatible servers, under the names that aws-sdk: tasks give their services.
type Services map[string]Compatible

// Problems returns a line for each entry that is wrong.
func (s Services) Problems() (problems []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		err := s[name].Validate()
		switch {
		case name == stepFunctionsModel:
			err = errors.New("is Stepstead itself")
		case !slices.Contains(model.Names(), name):
			err = errors.New(strings.TrimSpace("must be a service's name as in an aws-sdk: task. " + asl.DidYouMean(name, model.Names())))
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("services[%s]: %v", name, err))
		}
	}
	return problems
}

// ForDatasets returns the configuration with which Map Runs reach S3. Their credentials come from [Caller.DatasetAccess].
func (s Services) ForDatasets(atAWS aws.Config) aws.Config {
	if store, ok := s[s3Model]; ok {
		return aws.Config{BaseEndpoint: new(string(store.Endpoint)), HTTPClient: atAWS.HTTPClient}
	}
	return atAWS
}

const s3Model = "s3"

// DatasetAccess is [Caller.Access] for an action of S3, which may be a compatible server.
func (c *Caller) DatasetAccess(ctx context.Context, call task.Call, action, resourceARN string) (aws.CredentialsProvider, error) {
	store, ok := c.options.Services[s3Model]
	if !ok {
		return c.Access(ctx, call, action, resourceARN)
	}
	p, err := c.principalOf(call, toStepstead)
	if err != nil {
		return nil, err
	}
	return store, p.check(policy.Request{Action: action, Resource: permission.Unambiguous(resourceARN)})
}

// admit returns the credentials for a request, if the role is allowed it, and sets the endpoint
// of a compatible server. Such a server knows no roles, so the declared policy alone decides.
func (a *attempt) admit(ctx context.Context, request *awsclient.Request) (aws.CredentialsProvider, error) {
	needs := a.needsOf(request.Operation, request.Input)
	server, ok := a.caller.options.Services[request.Operation.Service.Name]
	if !ok {
		return a.authorize(ctx, needs)
	}
	p, err := a.caller.principalOf(a.Call, toStepstead)
	if err != nil {
		return nil, err
	}
	requests, _ := needs(p.Place)
	for _, r := range requests {
		if err := p.check(r); err != nil {
			return nil, err
		}
	}
	request.Endpoint = string(server.Endpoint)
	return server, nil
}
