package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/task"
)

// maxEventCalls bounds the Event invocations that one worker has in flight.
const maxEventCalls = 1000

// EventQueue returns the Temporal task queue of a store's Event invocations. It is
// not the executions' queue, so that slow functions cannot use up their activity slots.
func EventQueue(installation string) string { return TaskQueue(installation) + "-events" }

// EventOptions is what [DeliverEvents] works with.
type EventOptions struct {
	Temporal  client.Client
	TaskQueue string
	// Functions returns the function of that name if Stepstead itself calls it, and otherwise nil.
	Functions func(name string) integration.Function
	// Grace is the longest that stop waits for the calls in flight.
	Grace  time.Duration
	Logger *zap.Logger
}

// DeliverEvents invokes functions with their queued events, until stop is called. The
// calls in flight are cancelled when stop's context ends, and Temporal retries them.
func DeliverEvents(ctx context.Context, options EventOptions) (stop func(context.Context), err error) {
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	polling := temporalworker.New(options.Temporal, options.TaskQueue, temporalworker.Options{
		DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: maxEventCalls,
		BackgroundActivityContext: calls, WorkerStopTimeout: options.Grace,
	})
	polling.RegisterDynamicActivity(func(ctx context.Context, arguments converter.EncodedValues) error {
		info := activity.GetInfo(ctx)
		name := info.ActivityType.Name
		f := options.Functions(name)
		if f == nil {
			return fmt.Errorf("this worker has no function %q", name)
		}
		call := integration.Invocation{Name: name, Key: info.ActivityID, QueuedAt: info.ScheduledTime}
		if err := arguments.Get((*json.RawMessage)(&call.Payload), &call.Origin); err != nil { // an older event has no origin
			return err
		}
		return deliver(ctx, f, call, options.Logger)
	}, activity.DynamicRegisterOptions{})
	if err := polling.Start(); err != nil {
		cancel()
		return nil, fmt.Errorf("start the Temporal worker for Event invocations: %w", err)
	}
	return func(grace context.Context) {
		defer cancel()
		defer context.AfterFunc(grace, cancel)()
		polling.Stop()
	}, nil
}

func deliver(ctx context.Context, f integration.Function, call integration.Invocation, logger *zap.Logger) error {
	info := activity.GetInfo(ctx)
	retry, err := function.Deliver(ctx, f, call, int(info.Attempt))
	if err == nil {
		return nil
	}
	name := "Lambda.SdkClientException"
	if failure, ok := errors.AsType[*asl.Failure](err); ok {
		name, _ = failure.Parts()
	}
	if name == task.ErrorAtLimit {
		return temporal.NewApplicationErrorWithOptions(name, "", temporal.ApplicationErrorOptions{
			NextRetryDelay: time.Millisecond, Category: temporal.ApplicationErrorCategoryBenign,
		})
	}
	logger.Warn("an Event invocation failed", zap.String("function", info.ActivityType.Name), zap.String("requestId", info.ActivityID),
		zap.String("error", name), zap.Int32("attempt", info.Attempt), zap.Bool("retry", retry))
	// The cause may quote a payload, so it goes in the details, which the SDK encrypts and does not log.
	return temporal.NewApplicationErrorWithOptions(name, "", temporal.ApplicationErrorOptions{
		NonRetryable: !retry, Details: []any{err.Error()}, Category: temporal.ApplicationErrorCategoryBenign,
	})
}
