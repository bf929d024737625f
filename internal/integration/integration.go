// Package integration carries out the Task states that call AWS.
//
// AWS offers each service in up to two ways, and so does this package. An
// aws-sdk: task is any operation of any service, and needs nothing but the
// service's model. An optimized integration is an operation that AWS has
// customized: it may wait for a job, take parameters of its own, or reshape its
// reply. They are listed in optimized.go. The two kinds spell members, times and
// errors differently, because AWS runs them on different versions of its Java SDK.
//
// Either kind of Resource resolves to a target: a service and one of its actions.
// [CheckTask] and [CheckMock] only inspect targets, and need no credentials. A
// [Caller] calls them, at AWS or at what the settings map them to. route.go decides which.
package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/task"
)

// Options say where calls go, and as whom.
type Options struct {
	// AWS has the worker's own credentials, and any endpoints that replace AWS's.
	AWS aws.Config
	// Roles must have passed Validate. An undeclared role is assumed through STS,
	// and can call only AWS.
	Roles Roles

	// Unchecked is for a developer's own machine. It ignores Roles, and lets every
	// execution do whatever the worker can.
	Unchecked bool
	// AssumeExecutionRole makes Unchecked calls to AWS use the execution's role.
	// Without it, that role is assumed only for a state that has Credentials.
	AssumeExecutionRole bool

	// StepFunctions serves nested executions and the aws-sdk:sfn actions, in
	// process, as the auth.Caller in their context. Without it they go to AWS.
	StepFunctions http.Handler
	// OwnEvents has StepFunctions serve the calls to EventBridge and Scheduler too.
	OwnEvents bool
	// HTTP carries out http:invoke.
	HTTP task.Caller
	// HasConnection reports whether HTTP knows a connection, for [Caller.Needs].
	HasConnection func(name string) bool

	// These replace the resources that they name. [Caller.Route] says where a call goes.
	Functions                      mapping.Table[Function]
	Queues, Topics, Jobs, Machines mapping.Table[Mapping]
	// Services replace whole services, for the calls that none of those take.
	Services Services
	// NoAWS refuses every call that would go to AWS.
	NoAWS bool
}

// A Caller is the [task.Caller] of every Resource but an activity. It is safe
// for concurrent use.
type Caller struct {
	options Options
	// client calls AWS, and inProcess calls Options.StepFunctions.
	client, inProcess *awsclient.Client
	sessions          *sessions
	missing           *missingJobs
}

var _ task.Caller = (*Caller)(nil)

// New returns a Caller.
func New(options Options) *Caller {
	var handlers []awsclient.Option
	for _, service := range append([]string{stepFunctionsModel}, eventModels...) {
		handlers = append(handlers, awsclient.WithHandler(service, options.StepFunctions))
	}
	anonymous := options.AWS
	anonymous.Credentials = nil // each call gets its credentials from authorize
	client := awsclient.New(anonymous)
	return &Caller{options: options, client: client, inProcess: awsclient.New(anonymous, handlers...), sessions: newSessions(client, options), missing: newMissingJobs()}
}

// Submit implements [task.Caller].
func (c *Caller) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	if c.delegates(call) {
		return c.submitHTTP(ctx, call)
	}
	a, failure := c.begin(call)
	if failure != nil {
		return nil, failure
	}
	if err := a.checkRoute(); err != nil {
		return nil, asl.NewFailure(asl.ErrorTaskFailed, err.Error())
	}
	if call.Resource.Pattern.RunsJob() {
		if failure := a.checkPolling(ctx); failure != nil {
			return nil, failure
		}
	}
	reply, err := a.action.submit(ctx, a)
	switch {
	case err == nil:
		return a.output(reply), nil
	case errors.Is(err, errStillRunning):
		return task.Running, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, a.failure(err)
	}
}

// Poll implements [task.Caller].
func (c *Caller) Poll(ctx context.Context, call task.Call, submitted *value.Doc) (*value.Doc, error) {
	a, failure := c.resume(call, submitted)
	if failure != nil {
		return nil, failure
	}
	result, err := a.job().poll(ctx, a)
	if isDenial(err) {
		return nil, fmt.Errorf("%w: %w", &task.Denied{Action: a.job().pollAction(a)}, err)
	}
	if result == nil {
		return nil, c.missing.note(call.Key, err)
	}
	return a.output(result), nil
}

// Cancel implements [task.Caller]. Like AWS, it does not stop work that a
// .waitForTaskToken task started, unless that is a mapped Job or workflow.
func (c *Caller) Cancel(ctx context.Context, call task.Call, submitted *value.Doc) error {
	if call.Resource.Pattern == asl.WaitForToken {
		if a, failure := c.newAttempt(call); failure == nil && a.mappedKubernetes() != nil {
			return a.mappedKubernetes().deleteJob(ctx, a.mappedCall(a.request(a.operation, a.parameters)))
		}
	}
	if !c.hasJob(call, submitted) {
		return nil
	}
	a, failure := c.resume(call, submitted)
	if failure != nil {
		return failure
	}
	return a.job().cancel(ctx, a)
}

// Interrupted implements [task.Caller].
func (c *Caller) Interrupted(call task.Call) *asl.Failure {
	if c.delegates(call) {
		return c.options.HTTP.Interrupted(call)
	}
	a, failure := c.begin(call)
	if failure != nil || a.isRepeatable() {
		return failure
	}
	return a.failure(errInterrupted)
}

func (c *Caller) delegates(call task.Call) bool {
	return call.Resource.Service == httpService.name && c.options.HTTP != nil
}
