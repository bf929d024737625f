package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/task"
)

// Reload makes the calls that start from now on use the functions, connections and roles of settings. It is for the role Dev.
func (s *Service) Reload(settings *config.Config) error {
	if started := s.options.Config; settings.AWS != started.AWS || settings.Services["s3"].Endpoint != started.Services["s3"].Endpoint {
		return errors.New("a change to aws, or to the endpoint of s3, needs a restart")
	}
	if !maps.Equal(settings.Nexus, s.options.Config.Nexus) {
		return errors.New("a change to nexus needs a restart")
	}
	for file, entry := range settings.OwnKeyFiles() {
		if s.standalone.ByKeyFile[file] == nil {
			return fmt.Errorf("%s: a new key-file needs a restart", entry)
		}
	}
	s.integrations.Store(s.newIntegrations(settings))
	return nil
}

// Client returns a client in this process that may do anything in the configured account.
func (s *Service) Client(region string) wire.Client {
	return s.api.Client(new(http.Request), auth.Caller{Name: "stepstead dev", Account: s.options.Config.Account, Unrestricted: true}, region)
}

// integrations are what one reading of the configuration makes.
type integrations struct {
	*integration.Caller
	// events has the mapped functions whose Event invocations this process delivers.
	events  mapping.Table[integration.Function]
	limits  map[string]task.Limit // by name
	brokers *broker.Set
}

// latestIntegrations passes each call to the integrations that were loaded last.
type latestIntegrations struct{ atomic.Pointer[integrations] }

func (l *latestIntegrations) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	return l.Load().Submit(ctx, call)
}

func (l *latestIntegrations) Poll(ctx context.Context, call task.Call, submitted *value.Doc) (*value.Doc, error) {
	return l.Load().Poll(ctx, call, submitted)
}

func (l *latestIntegrations) Cancel(ctx context.Context, call task.Call, submitted *value.Doc) error {
	return l.Load().Cancel(ctx, call, submitted)
}

func (l *latestIntegrations) Interrupted(call task.Call) *asl.Failure {
	return l.Load().Interrupted(call)
}

func (l *latestIntegrations) DatasetAccess(ctx context.Context, call task.Call, action, resourceARN string) (aws.CredentialsProvider, error) {
	return l.Load().DatasetAccess(ctx, call, action, resourceARN)
}

func (l *latestIntegrations) KeyCredentials(ctx context.Context, key codec.Key) (aws.CredentialsProvider, error) {
	return l.Load().KeyCredentials(ctx, key)
}

func (l *latestIntegrations) Needs(machine arn.ARN, role, definition string) []integration.Need {
	return l.Load().Needs(machine, role, definition)
}

func (l *latestIntegrations) Route(call task.Call) integration.Route { return l.Load().Route(call) }

func (l *latestIntegrations) CheckTask(use asl.TaskUse) []asl.TaskProblem {
	return l.Load().CheckTask(use)
}

func (l *latestIntegrations) CheckLocal(call task.Call, request policy.Request) error {
	return l.Load().CheckLocal(call, request)
}

func (l *latestIntegrations) StartsWorkflow(call task.Call) bool {
	return l.Load().StartsWorkflow(call)
}

func (l *latestIntegrations) NeedsRole() bool { return l.Load().NeedsRole() }

func (l *latestIntegrations) Routes(definition string) []integration.Route {
	return l.Load().Routes(definition)
}
