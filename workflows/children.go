package workflows

import (
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// fanOut runs the child workflows that drive the strand's lanes or its Map Run. It returns
// when the strand has left the state, a child has failed or the run is stopping. No child is
// running by then. If work remains, the next call starts new children, which find it in the store.
func (s *strand) fanOut() {
	if s.id == interp.Root {
		s.failure = nil
	}
	if s.beginsInParent() {
		s.lastFanOut, s.childDelay = s.effect.FanOut, 0
		s.driveLanesHere()
		return
	}
	ctx, cancelChildren := workflow.WithCancel(s.ctx)
	id, children := s.effect.FanOut, s.startChildren(ctx)
	s.hasChildren = true
	defer func() { s.hasChildren = false }()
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
			failed = (child.IsReady() && !s.childEnded(child)) || failed
			return child.IsReady()
		})
		if failed {
			s.childDelay = nextDelay(s.childDelay)
			if s.effect.Kind, s.effect.After = interp.Sleep, s.childDelay; s.effect.Waits != forReplacement {
				s.effect.Waits = engine.ForRecovery
			}
			break
		}
		s.step()
	}

	cancelChildren()
	for _, child := range children {
		s.childEnded(child)
	}
}

// childEnded waits for a child, and reports whether it drove its lanes to their end, be that a failure.
func (s *strand) childEnded(child workflow.Future) bool {
	err := child.Get(s.ctx, nil)
	var failure engine.Visit
	if activities.Details(err, laneFailed, &failure) {
		if s.id == interp.Root {
			s.failure = &failure
		}
		return true
	}
	if temporal.IsTerminatedError(err) {
		s.replacedChild, s.effect.Waits = true, forReplacement
	}
	return err == nil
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
	child.Data, child.MayFail, child.Indexed = s.effect.Input, s.effect.Format >= leanFormat, false
	child.State, child.Within, child.Items = s.effect.State, s.effect.State, s.effect.Waits == engine.ForItems
	child.First = interp.StrandID{FanOut: s.effect.FanOut, Lane: firstLane}
	child.Lanes = min(lanesPerChild, s.effect.Lanes-firstLane)
	return child
}
