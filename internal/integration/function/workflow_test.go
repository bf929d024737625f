package function_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/task"
)

// cancellations notes the ids of the workflows that it is asked to cancel.
type cancellations struct {
	function.Temporal
	ids []string
}

func (c *cancellations) CancelWorkflow(_ context.Context, w function.Workflow) error {
	c.ids = append(c.ids, w.ID)
	return nil
}

func TestAWorkflowThatIsAwaitedCanBeCancelledWithoutItsReply(t *testing.T) {
	const prefix = "arn:aws:states:us-east-1:123456789012:"
	const machine = `{"StateMachineArn": "arn:aws:states:eu-west-1:999999999999:stateMachine:ship:live"}`
	temporal := new(cancellations)
	targets := map[string]function.Target{"ship": {TaskQueue: "shop", Workflow: "{name}Order", Unencrypted: true}}
	caller := integration.New(integration.Options{Functions: function.New(targets, temporal, ""), Machines: function.NewMachines(targets, temporal), NoAWS: true})
	for _, c := range []struct{ action, parameters, want string }{
		{"lambda:invoke", `{"FunctionName": "ship"}`, "key"},
		{"lambda:invoke", `{"FunctionName": "ship", "InvocationType": "Event"}`, ""},
		{"lambda:invoke.waitForTaskToken", `{"FunctionName": "ship"}`, "key"},
		{"states:startExecution.waitForTaskToken", machine, prefix + "execution:ship:key"},
		{"states:startExecution.sync", machine, prefix + "execution:ship:key"},
		{"states:startExecution", machine, ""},
	} {
		resource, err := asl.ParseResource("arn:aws:states:::" + c.action)
		call := task.Call{Resource: resource, Parameters: c.parameters, Key: "key", ExecutionARN: prefix + "execution:m:e"}
		if temporal.ids = nil; err == nil && caller.StartsWorkflow(call) {
			err = caller.Cancel(t.Context(), call, task.Running)
		}
		if err != nil || !slices.Equal(temporal.ids, strings.Fields(c.want)) {
			t.Errorf("%s %s: cancelled %q, %v", c.action, c.parameters, temporal.ids, err)
		}
		if to := caller.Route(call).To; to != "workflow shipOrder on task queue shop" {
			t.Errorf("%s goes to %s", c.action, to)
		}
	}
}

func TestAWorkflowsSettingsAreChecked(t *testing.T) {
	for want, target := range map[string]function.Target{
		"workflow and task-queue must be given": {TaskQueue: "q"},
		"workflow goes with task-queue":         {Workflow: "W", URL: "http://127.0.0.1"},
		"exclude each other":                    {Workflow: "W", TaskQueue: "q", Activity: "A"},
		"either a key-file or unencrypted":      {Workflow: "W", TaskQueue: "q"},
		"do not apply to a workflow":            {Workflow: "W", TaskQueue: "q", Unencrypted: true, Limit: task.Limit{MaxConcurrency: 1}},
	} {
		if err := target.ValidateMachine(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
