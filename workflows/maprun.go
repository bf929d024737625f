package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// driveMapRun runs the activity that starts a Map Run's children. The activity returns
// whenever it would only wait, and the workflow then sleeps until it is woken.
func (r *run) driveMapRun() {
	s := r.newStrand(r.stoppable, r.First, engine.Effect{State: r.State})
	for !s.stopping() {
		s.effect.Attempt, s.effect.Waits = r.First.FanOut, engine.ForMapRun
		s.executeRegular(activities.Distribute, workflow.ActivityOptions{
			StartToCloseTimeout: interp.MaxStandardDuration, HeartbeatTimeout: heartbeatTimeout,
		}, nil)
		s.effect.Waits = cmp.Or(s.effect.Waits, engine.ForMapRun)
		s.sleep(s.effect.After)
		s.countEffect()
	}
}
