package integration

import (
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/task"
)

// A LongFunction may run for days, so its task does not hold a call open. Enqueue starts it, and it is then watched as a job is.
type LongFunction interface {
	Function
	// Poll returns nil while the function runs, and then what Invoke would.
	// An error that is not an [*asl.Failure] says only that this poll failed.
	Poll(context.Context, Invocation) (reply []byte, err error)
	Cancel(context.Context, Invocation) error
}

var (
	errStillRunning   = errors.New("the function is still running")
	errNoLongerMapped = errors.New("the function was started as a workflow, and these settings no longer map it to one")
)

// invokeMapped is Invoke, or the part of it that is due if the function is a long one.
func (a *attempt) invokeMapped(ctx context.Context, function Function, call Invocation) (reply []byte, err error) {
	long, isLong := function.(LongFunction)
	switch {
	case isLong && a.Resource.Pattern == asl.WaitForToken: // the token's answer ends the task, and may come long before the reply
		return []byte("null"), long.Enqueue(ctx, call)
	case !isLong || !a.MayWatch && a.submitted == nil:
		return function.Invoke(ctx, call)
	case a.submitted != nil:
		reply, err = long.Poll(ctx, call)
	default:
		if err = long.Enqueue(ctx, call); ctx.Err() != nil && !errors.Is(context.Cause(ctx), task.ErrWorkerStopping) {
			err = nil // it may have started, and so must be cancelled
		}
	}
	if reply == nil && err == nil {
		err = errStillRunning
	}
	return reply, err
}

// A functionJob is a [LongFunction] that has been started.
type functionJob struct{}

// poll goes the way of the call itself, so that the result has the shape that the task's Resource gives it.
func (functionJob) poll(ctx context.Context, a *attempt) (*value.Object, error) {
	if _, isLong := a.mappedFunction().(LongFunction); !isLong {
		return nil, errNoLongerMapped
	}
	result, err := a.action.submit(ctx, a)
	if errors.Is(err, errStillRunning) {
		return nil, nil
	}
	return result, err
}

func (functionJob) cancel(ctx context.Context, a *attempt) error {
	long, isLong := a.mappedFunction().(LongFunction)
	if !isLong {
		return errNoLongerMapped
	}
	name, _ := a.resourceName()
	return long.Cancel(ctx, Invocation{Name: name, Key: a.Key})
}

func (functionJob) probe(context.Context, *attempt) error { return nil }

func (functionJob) pollAction(a *attempt) string { return a.subject().permission }

// StartsWorkflow reports whether a call starts a native workflow and waits for it or for a token.
// It reads only Resource and Parameters.
func (c *Caller) StartsWorkflow(call task.Call) bool {
	if len(c.options.Functions)+len(c.options.Machines) == 0 {
		return false
	}
	a, failure := c.newAttempt(call)
	switch {
	case failure != nil:
		return false
	case a.subject().kind == KindMachine:
		return call.Resource.Pattern != asl.RequestResponse && a.mapping() != nil
	default:
		_, isLong := a.mappedFunction().(LongFunction)
		route := a.route()
		return isLong && route.Kind == KindFunction && (!route.IsEvent || call.Resource.Pattern == asl.WaitForToken)
	}
}

// hasJob reports whether a call that has been submitted left a job or a workflow running.
func (c *Caller) hasJob(call task.Call, submitted *value.Doc) bool {
	switch call.Resource.Pattern {
	case asl.RequestResponse:
		return submitted != nil && submitted.Text() == task.Running.Text()
	case asl.WaitForToken:
		return c.StartsWorkflow(call)
	default:
		return true
	}
}

// job returns what an attempt that has been submitted waits for.
func (a *attempt) job() job {
	if a.Resource.Pattern != asl.RequestResponse && a.action.job != nil {
		return a.action.job
	}
	return functionJob{}
}
