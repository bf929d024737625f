package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	reconnectDelay = time.Second
	cancelTimeout  = 5 * time.Second
	// outageTimeout is how long Temporal may be unreachable, beyond a function's own timeout.
	outageTimeout = 5 * time.Minute
	// maxEventAge is how long Lambda keeps an Event invocation.
	maxEventAge = 6 * time.Hour
)

// Standalone runs mapped functions as standalone activities.
type Standalone struct {
	// Encrypting has the installation's codec, and Plain has none.
	Encrypting, Plain client.Client
	// ByKeyFile has a client for each key file that a function names.
	ByKeyFile map[secret.File]client.Client
	// Throwaway says that Temporal's data ends with this process. See [Standalone.AwaitEvents].
	Throwaway bool

	events sync.Map // the id of each activity that was enqueued, if Throwaway, and its handle
}

var _ function.Temporal = (*Standalone)(nil)

// Run implements [function.Temporal].
func (s *Standalone) Run(ctx context.Context, a function.Activity) ([]byte, error) {
	options := client.StartActivityOptions{ScheduleToCloseTimeout: a.Timeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}}
	var result json.RawMessage
	err := retryOutages(ctx, a.Timeout+outageTimeout, func(ctx context.Context) error {
		if err := s.start(ctx, a, options); err != nil {
			return err
		}
		return s.handle(a).Get(ctx, &result)
	})
	if err == nil {
		return result, nil
	}
	if errors.Is(context.Cause(ctx), task.ErrWorkerStopping) {
		return nil, ctx.Err() // another worker will wait for it
	}
	if ctx.Err() != nil || errors.Is(err, errOutage) {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), s.cancel(ctx, a))
	}
	// An application error may wrap any of the others, so it comes first.
	if raised, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return nil, function.Raised(cmp.Or(raised.Type(), "Error"), raised.Message())
	}
	if temporal.IsTimeoutError(err) {
		return nil, function.TimedOut(a.Timeout)
	}
	if temporal.IsPanicError(err) || temporal.IsCanceledError(err) || temporal.IsTerminatedError(err) {
		return nil, asl.NewFailure(function.ErrorUnknown, "The activity did not finish: "+err.Error())
	}
	return nil, fmt.Errorf("activity %s on task queue %s: %w", a.Type, a.TaskQueue, err)
}

// Enqueue implements [function.Temporal].
func (s *Standalone) Enqueue(ctx context.Context, a function.Activity, maxAttempts int) error {
	options := client.StartActivityOptions{
		StartToCloseTimeout: a.Timeout, ScheduleToCloseTimeout: max(maxEventAge, a.Timeout),
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Minute, MaximumInterval: 5 * time.Minute, MaximumAttempts: int32(maxAttempts)},
	}
	if err := retryOutages(ctx, outageTimeout, func(ctx context.Context) error { return s.start(ctx, a, options) }); err != nil {
		return fmt.Errorf("queue the event as a standalone activity on task queue %s: %w", a.TaskQueue, err)
	}
	if s.Throwaway {
		s.events.Store(a.ID, s.handle(a))
	}
	return nil
}

// AwaitEvents waits until each event on a Throwaway Temporal has had its first attempt.
// Without it, an execution that ends with an Event invocation would never call the function.
func (s *Standalone) AwaitEvents(ctx context.Context) error {
	for id, handle := range s.events.Range {
		for {
			event, err := handle.(client.ActivityHandle).Describe(ctx, client.DescribeActivityOptions{})
			if err != nil {
				return fmt.Errorf("wait for Event invocation %s: %w", id, err)
			}
			if event.Status != enums.ACTIVITY_EXECUTION_STATUS_RUNNING || event.Attempt > 1 {
				break
			}
			_ = chore.Sleep(ctx, 20*time.Millisecond) // Describe reports that ctx has ended
		}
	}
	return nil
}

// start succeeds without starting anything if the id has been used.
func (s *Standalone) start(ctx context.Context, a function.Activity, options client.StartActivityOptions) error {
	options.ID, options.TaskQueue = a.ID, a.TaskQueue
	options.ActivityIDConflictPolicy = enums.ACTIVITY_ID_CONFLICT_POLICY_USE_EXISTING
	options.ActivityIDReusePolicy = enums.ACTIVITY_ID_REUSE_POLICY_REJECT_DUPLICATE
	arguments := []any{json.RawMessage(a.Input)}
	if a.Origin != nil {
		arguments = append(arguments, a.Origin)
	}
	_, err := s.clientFor(a).ExecuteActivity(ctx, options, a.Type, arguments...)
	if errors.As(err, new(*serviceerror.ActivityExecutionAlreadyStarted)) {
		return nil
	}
	return err
}

// cancel keeps a queued activity from starting, and asks a running one to stop.
func (s *Standalone) cancel(ctx context.Context, a function.Activity) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	return s.handle(a).Cancel(ctx, client.CancelActivityOptions{Reason: "The task was aborted or timed out."})
}

func (s *Standalone) handle(a function.Activity) client.ActivityHandle {
	return s.clientFor(a).GetActivityHandle(client.GetActivityHandleOptions{ActivityID: a.ID})
}

func (s *Standalone) clientFor(a function.Activity) client.Client {
	switch {
	case a.Unencrypted:
		return s.Plain
	case a.KeyFile != "":
		return s.ByKeyFile[a.KeyFile]
	default:
		return s.Encrypting
	}
}

var errOutage = errors.New("no reply from Temporal")

// retryOutages repeats request while Temporal or a key cannot be reached, until timeout. Failing
// at once would let Retry start a second activity beside one that is still running.
func retryOutages(ctx context.Context, timeout time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w within %v", errOutage, timeout))
	defer cancel()
	for {
		err := request(ctx)
		if !isOutage(err) {
			return err
		}
		if chore.Sleep(ctx, reconnectDelay) != nil {
			if errors.As(err, new(*codec.KeyError)) { // whose text may name the operator's files
				return fmt.Errorf("%w, as the key of the function's payloads is not available", context.Cause(ctx))
			}
			return context.Cause(ctx)
		}
	}
}

func isOutage(err error) bool {
	_, unavailable := errors.AsType[*serviceerror.Unavailable](err)
	_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
	_, busy := errors.AsType[*serviceerror.ResourceExhausted](err)
	_, lacksKey := errors.AsType[*codec.KeyError](err) // the function's worker may have got a new key first
	return unavailable || slow || busy || lacksKey || errors.Is(err, context.DeadlineExceeded)
}
