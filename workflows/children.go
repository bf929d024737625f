package workflows

import (
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// fanOut runs the child workflows that drive the strand's lanes or its Map Run. It returns
// when the strand has left the state, a child has failed or the run is stopping. No child is
// running by then. If work remains, the next call starts new children, which find it in the store.
func (s *strand) fanOut() {
	if s.beginsInParent() {
		s.lastFanOut, s.childDelay = s.effect.FanOut, 0
		s.driveLanesHere()
		return
	}
	ctx, cancelChildren := workflow.WithCancel(s.ctx)
	id, children := s.effect.FanOut, s.startChildren(ctx)
	if id != s.lastFanOut {
		s.lastFanOut, s.childDelay = id, 0
	}
	for len(children) > 0 && s.effect.FanOut == id && !s.stopping() {
		if s.effect.Kind == interp.Distribute {
			s.sleep(s.effect.After, children...) // a Map Run has no lanes that would notice the execution's timeout
		} else {
			s.await(children...)
		}
		failed := false
		children = slices.DeleteFunc(children, func(child workflow.Future) bool {
			failed = failed || (child.IsReady() && child.Get(ctx, nil) != nil)
			return child.IsReady()
		})
		if failed {
			s.childDelay = nextDelay(s.childDelay)
			s.effect.Kind, s.effect.Waits, s.effect.After = interp.Sleep, engine.ForRecovery, s.childDelay
			break
		}
		s.step()
	}

	cancelChildren()
	for _, child := range children {
		_ = child.Get(ctx, nil) // how it ended does not matter
	}
}

func (s *strand) startChildren(ctx workflow.Context) (children []workflow.Future) {
	for first := 0; first < max(s.effect.Lanes, 1); first += lanesPerChild {
		child := s.childInput(first)
		options := workflow.ChildWorkflowOptions{
			WorkflowID:            WorkflowID(s.RootID, child.First),
			WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
			WaitForCancellation:   true,
			StaticSummary:         child.Summary(),
			StaticDetails:         child.Details(),
		}
		children = append(children, workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), Name, child))
	}
	return children
}

func (s *strand) childInput(firstLane int) Input {
	child := s.Input
	child.MapRun, child.KeepsMarkers = s.effect.Kind == interp.Distribute, true
	child.State, child.Within, child.Items = s.effect.State, s.effect.State, s.effect.Waits == engine.ForItems
	child.First = interp.StrandID{FanOut: s.effect.FanOut, Lane: firstLane}
	child.Lanes = min(lanesPerChild, s.effect.Lanes-firstLane)
	return child
}
