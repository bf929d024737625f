package task

import (
	"context"
	"errors"
	"fmt"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
)

// ErrWorkerStopping is the cause with which a stopping worker ends a call's
// context. The task still wants the call, so a Caller should undo nothing.
var ErrWorkerStopping = errors.New("the worker is stopping")

// Submit makes a call and returns its reply, unless ctx ended first. A caller
// that panics or breaks its contract fails the execution, and not the process.
func Submit(ctx context.Context, caller Caller, call Call) (reply interp.Outcome, answered bool) {
	defer func() {
		if cause := recover(); cause != nil {
			reply, answered = interp.Outcome{Failure: callerFault(call, cause)}, true
		}
	}()
	output, err := caller.Submit(ctx, call)
	if output == Running {
		return interp.Outcome{Output: value.TrustedDoc(Running.Text()), Running: true}, true // a copy, since a Doc is not for sharing
	}
	if err != nil && ctx.Err() != nil {
		return reply, false // the cancellation may have caused the error
	}
	if reply, answered = OutcomeOf(output, err); !answered {
		reply = interp.Outcome{Failure: callerFault(call, err)}
	}
	return reply, true
}

// Cancel stops a job. A caller's panic becomes its error.
func Cancel(ctx context.Context, caller Caller, executionID string, info interp.Info, job interp.Job) (err error) {
	call := NewCall(executionID, info, job)
	defer func() {
		if cause := recover(); cause != nil {
			err = callerFault(call, cause)
		}
	}()
	return caller.Cancel(ctx, call, job.Reply())
}

func callerFault(call Call, cause any) *asl.Failure {
	return asl.NewFailure(asl.ErrorRuntime, fmt.Sprintf("The call to %s broke down: %v", call.Resource.ARN, cause))
}
