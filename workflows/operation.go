package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/trigger"
)

// OperationName is the type of the workflow behind a Nexus operation.
const OperationName = "NexusOperation"

// ClosedSignal tells that workflow that its execution has closed.
const ClosedSignal = "closed"

// OperationInput is what a native workflow gives the operation.
type OperationInput struct {
	MachineARN string          `json:"stateMachineArn"`
	Input      json.RawMessage `json:"input,omitempty"`
}

// Operation starts an execution and ends as that does. Temporal hands its result to the operation's caller.
func Operation(ctx workflow.Context, in OperationInput) (json.RawMessage, error) {
	// Even when cancelled it waits for the execution, which may have succeeded before it could be stopped.
	waiting, _ := workflow.NewDisconnectedContext(ctx)
	retry := &temporal.RetryPolicy{MaximumInterval: time.Minute}
	starting := workflow.WithActivityOptions(waiting, workflow.ActivityOptions{
		// An Express execution runs within the activity, for up to five minutes.
		StartToCloseTimeout: 10 * time.Minute, HeartbeatTimeout: 5 * activities.OperationHeartbeat, RetryPolicy: retry,
	})
	waiting = workflow.WithActivityOptions(waiting, workflow.ActivityOptions{StartToCloseTimeout: 20 * time.Second, RetryPolicy: retry})

	var state trigger.OperationState
	err := workflow.ExecuteActivity(starting, activities.StartExecution, in.MachineARN, string(in.Input)).Get(starting, &state)
	workflow.Go(waiting, func(stopping workflow.Context) {
		if ctx.Done().Receive(stopping, nil); state.Status == interp.Running {
			workflow.ExecuteActivity(stopping, activities.StopExecution, in.MachineARN) // its effect is what is awaited
		}
	})
	// The signal is committed with the execution's end. The timer is for one that is lost, as when Temporal is restored.
	closed := workflow.GetSignalChannel(waiting, ClosedSignal)
	for pause := time.Hour; err == nil && state.Status == interp.Running; pause = min(2*pause, 24*time.Hour) {
		closed.ReceiveWithTimeout(waiting, pause, nil)
		err = workflow.ExecuteActivity(waiting, activities.DescribeExecution, in.MachineARN).Get(waiting, &state)
	}
	switch {
	case err != nil:
		return nil, err
	case state.Status == interp.Succeeded:
		return json.RawMessage(state.Output), nil
	case state.Status == interp.Aborted && ctx.Err() != nil:
		return nil, ctx.Err()
	default:
		return nil, temporal.NewApplicationError(state.Cause, state.Error)
	}
}
