package function

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/task"
)

// eventAttempts is how often Lambda runs a function that fails on an Event invocation.
const eventAttempts = 3

// MaxEventWait is how long one attempt at an event may wait for its turn under a limit. The next attempt keeps its place.
const MaxEventWait = 50 * time.Second

// An eventQueue gives Enqueue to a function that Stepstead itself calls. The event
// becomes an activity named after the function, which a worker passes to [Deliver].
type eventQueue struct {
	temporal Temporal
	activity Activity
}

func newEventQueue(temporal Temporal, taskQueue string, timeout time.Duration) eventQueue {
	// The function's own timeout comes first. The activity's is for a worker that dies during the call, and allows for MaxEventWait.
	return eventQueue{temporal, Activity{TaskQueue: taskQueue, Timeout: timeout + time.Minute}}
}

func (q eventQueue) Enqueue(ctx context.Context, call integration.Invocation) error {
	event := q.activity.with(call)
	event.Origin = &call.Origin
	return q.temporal.Enqueue(ctx, event, 0) // Deliver decides when to give up
}

// Deliver invokes f with a queued event, and reports whether a failure is worth another
// attempt. As on Lambda, the function's own errors are retried twice, and a function
// that is throttled or cannot be reached is tried until the event expires.
func Deliver(ctx context.Context, f integration.Function, call integration.Invocation, attempt int) (retry bool, err error) {
	call.MaxReplyBytes = asl.MaxPayloadBytes
	_, err = f.Invoke(ctx, call)
	failure, answered := errors.AsType[*asl.Failure](err)
	if !answered {
		return err != nil, err
	}
	switch name, _ := failure.Parts(); name {
	case asl.ErrorDataLimitExceeded: // the function succeeded, and nobody reads its reply
		return false, nil
	case errorThrottled, errorService, task.ErrorAtLimit:
		return true, err
	default:
		return attempt < eventAttempts, err
	}
}
