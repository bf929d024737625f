package integration

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/integration/permission"
)

// An attempt gets credentials only through this file. The client has none of its
// own, so a call that skipped these checks could not be signed.

// exchange makes a call, if the attempt's role allows it. A denial looks like the service's own error.
func (a *attempt) exchange(ctx context.Context, request awsclient.Request) (*awsclient.Reply, error) {
	if m := a.mapping(); m != nil {
		return a.askMapping(ctx, m, request)
	}
	if a.isServed(request.Operation) {
		p, err := a.caller.principalOf(a.Call, toStepstead)
		if err != nil {
			return nil, err
		}
		return a.caller.inProcess.Call(auth.WithCaller(ctx, p.asCaller(a.Call)), request)
	}
	var err error
	request.Credentials, err = a.admit(ctx, &request)
	if err != nil {
		return nil, a.asRefusal(request.Operation, err)
	}
	return a.caller.client.Call(ctx, request)
}

// isServed reports whether an operation is answered in this process, which then authorizes it.
func (a *attempt) isServed(operation *model.Operation) bool {
	options, service := &a.caller.options, operation.Service.Name
	return options.StepFunctions != nil && !a.AtAWS && (service == stepFunctionsModel || options.OwnEvents && slices.Contains(eventModels, service))
}

func (a *attempt) asRefusal(operation *model.Operation, err error) error {
	if denial, ok := errors.AsType[*policy.Denial](err); ok {
		return awsclient.AccessDenied(operation, denial.Error(), a.Key)
	}
	return err
}

// needs returns the permissions that a call requires in an account and region, as [permission.Of] does.
type needs func(permission.Place) (requests []policy.Request, wantsAccount bool)

func (a *attempt) needsOf(operation *model.Operation, input any) needs {
	return func(place permission.Place) ([]policy.Request, bool) {
		requests, wantsAccount := permission.Of(operation, input, place)
		if a.action.jobHasNoARN && operation != a.operation {
			var start []policy.Request
			start, wantsAccount = permission.Of(a.operation, a.parameters, place)
			requests[0].Resource = start[0].Resource
		}
		return requests, wantsAccount
	}
}

// authorize returns the credentials for a call to AWS, or a [*policy.Denial].
func (a *attempt) authorize(ctx context.Context, needs needs) (aws.CredentialsProvider, error) {
	p, err := a.caller.principalOf(a.Call, toAWS)
	if err != nil {
		return nil, err
	}
	if p.declared != nil {
		if err := a.caller.checkNeeds(ctx, p, needs); err != nil {
			return nil, err
		}
	}
	if err := p.assume(ctx); err != nil {
		return nil, &awsclient.TransportError{Err: err}
	}
	return p.credentials, nil
}

// checkNeeds checks a call against the declared policy. A name without an ARN means a resource
// in the account that signs the call. STS is asked for the worker's account only if that matters.
func (c *Caller) checkNeeds(ctx context.Context, p *principal, needs needs) error {
	place := p.Place
	if p.declared.asWorker() {
		place.Account = ""
	}
	requests, wantsAccount := needs(place)
	err := p.checkAtAWS(requests...)
	if err == nil || !wantsAccount {
		return err
	}
	if place.Account, err = c.sessions.workerAccount(ctx, p.Region); err != nil {
		return &awsclient.TransportError{Err: err}
	}
	requests, _ = needs(place)
	return p.checkAtAWS(requests...)
}

// needsOn requires one action on resources in the account that signs the call.
func needsOn(action, service, region string, resources ...string) needs {
	return func(place permission.Place) (requests []policy.Request, wantsAccount bool) {
		if place.Account == "" {
			return []policy.Request{{Action: action, Resource: policy.UnknownResource}}, true
		}
		place.Region = region
		for _, resource := range resources {
			requests = append(requests, policy.Request{Action: action, Resource: place.ARN(service, resource)})
		}
		return requests, false
	}
}

// askForChild makes a call that Stepstead needs in order to start a child or to wait for
// it. AWS needs no such call, so states:StartExecution on the machine is enough to allow it.
func (a *attempt) askForChild(ctx context.Context, name string, input *value.Object) (*awsclient.Reply, error) {
	operation, err := model.LookupOperation(stepFunctionsModel, name)
	if err != nil || !a.isServed(operation) || a.mapping() != nil {
		return a.ask(ctx, name, input)
	}
	p, err := a.caller.principalOf(a.Call, toStepstead)
	if err != nil {
		return nil, err
	}
	child := a.childMachine()
	if err := p.check(ToStart(child)); err != nil && a.submitted == nil { // a child that has started is awaited in any case
		return nil, a.asRefusal(operation, err)
	}
	caller := p.asCaller(a.Call)
	child.Resource = "" // leaves the partition, region and account
	caller.Unrestricted = child.String() == p.ARN("states", "") || p.unchecked
	return a.caller.inProcess.Call(auth.WithCaller(ctx, caller), a.request(operation, input))
}

// ToStart returns what a role must be allowed in order to start a machine, a version or an alias.
func ToStart(machine arn.ARN) policy.Request {
	start := policy.Request{Action: "states:StartExecution", Resource: machine.With(arn.StateMachine, "").String()}
	if qualifier := machine.Qualifier(); qualifier != "" {
		start.Context = map[string][]string{policy.MachineQualifier: {qualifier}}
	}
	return start
}
