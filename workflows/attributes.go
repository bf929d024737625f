package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
)

// The search attributes of a root workflow whose Input is Indexed.
var (
	MachineAttribute = temporal.NewSearchAttributeKeyKeyword("StepsteadMachine")
	StatusAttribute  = temporal.NewSearchAttributeKeyKeyword("StepsteadStatus")
	StateAttribute   = temporal.NewSearchAttributeKeyKeyword("StepsteadState")
)

// index updates the search attributes. Each update is billed, so it comes only before a wait in another state, and at the end.
func (r *run) index(ctx workflow.Context, status interp.Status, state string) {
	if !r.Indexed || r.format < leanFormat || (status == interp.Running && state == r.indexedState) {
		return
	}
	r.indexedState = state
	// An update of an attribute that Temporal lacks fails the workflow task. The task's next try asks again.
	var registered bool
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	err := workflow.ExecuteLocalActivity(localOptions(ctx, ""), activities.CheckAttributes).Get(ctx, &registered)
	if err != nil || !registered {
		return
	}
	stateUpdate := StateAttribute.ValueSet(state)
	if state == "" {
		stateUpdate = StateAttribute.ValueUnset()
	}
	_ = workflow.UpsertTypedSearchAttributes(ctx, StatusAttribute.ValueSet(string(status)), stateUpdate) // fails only for no updates
}
