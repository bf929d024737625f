package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/trigger"
)

// The activities of the workflow behind a Nexus operation. Each takes the machine's ARN, and the first also the input.
const (
	StartExecution    = "StartExecution"
	DescribeExecution = "DescribeExecution"
	StopExecution     = "StopExecution"
)

// OperationHeartbeat is how often StartExecution shows that it still waits for an Express execution.
const OperationHeartbeat = 3 * time.Second

// maxOperationOutput leaves room, within the 2 MiB that Temporal takes, for the output to be quoted and sealed.
const maxOperationOutput = 512 << 10

// RegisterEndpoint adds the activities of an endpoint's operations.
func RegisterEndpoint(registry worker.ActivityRegistry, endpoint *trigger.Endpoint) {
	operation := func(ctx context.Context, machineARN string) trigger.Operation {
		return trigger.Operation{WorkflowID: activity.GetInfo(ctx).WorkflowExecution.ID, MachineARN: machineARN}
	}
	registry.RegisterActivityWithOptions(func(ctx context.Context, machineARN, input string) (trigger.OperationState, error) {
		beating, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			for chore.Sleep(beating, OperationHeartbeat) == nil {
				activity.RecordHeartbeat(beating)
			}
		}()
		return limitOutput(endpoint.Start(ctx, operation(ctx, machineARN), input, activity.GetInfo(ctx).Attempt > 1))
	}, activity.RegisterOptions{Name: StartExecution})
	registry.RegisterActivityWithOptions(func(ctx context.Context, machineARN string) (trigger.OperationState, error) {
		return limitOutput(endpoint.Poll(ctx, operation(ctx, machineARN)))
	}, activity.RegisterOptions{Name: DescribeExecution})
	registry.RegisterActivityWithOptions(func(ctx context.Context, machineARN string) error {
		return endpoint.Stop(ctx, operation(ctx, machineARN))
	}, activity.RegisterOptions{Name: StopExecution})
}

func limitOutput(state trigger.OperationState, err error) (trigger.OperationState, error) {
	if len(state.Output) > maxOperationOutput {
		state = trigger.OperationState{
			Status: interp.Failed, Error: asl.ErrorDataLimitExceeded, Cause: "The execution succeeded, but a Nexus operation returns at most 512 KiB.",
		}
	}
	return state, err
}
