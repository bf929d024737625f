package workflows

import (
	"github.com/stepstead/stepstead/asl/interp"
)

// A child workflow costs more than many quick calls. So a fan-out of the top level begins in its parent's
// run, with local activities only. Once a lane must wait, a child takes all lanes up from the store.

func (s *strand) beginsInParent() bool {
	e := s.effect
	return e.Format >= leanFormat && e.Kind == interp.FanOut && s.id == interp.Root && e.Lanes <= lanesPerChild && e.FanOut != s.lastFanOut
}

// driveLanesHere returns with the strand's next effect, which is the same fan-out if a lane must wait.
func (s *strand) driveLanesHere() {
	lanes := newRun(s.ctx, s.childInput(0))
	lanes.inParent, lanes.effects, lanes.heading, lanes.path = true, s.effects, s.heading, s.path
	lanes.driveAll()
	s.effects, s.Seen, s.markersAtRisk = lanes.effects, max(s.Seen, lanes.Seen), max(s.markersAtRisk, lanes.markersAtRisk)
	s.failure = lanes.failure
	switch {
	case lanes.ending != nil:
		s.over, s.ending = true, lanes.ending
		s.showStatus()
		s.stop()
	case lanes.over:
		s.step()
	case lanes.continueAsNew:
		s.continueAsNew = true
		s.stop()
	}
}

// mustWait reports whether the strand's effect needs more than a local activity.
func (s *strand) mustWait() bool {
	switch s.effect.Kind {
	case interp.Run, interp.Idle, interp.Over:
		return false
	default:
		return s.effect.Kind != interp.Call || s.effect.Slow
	}
}
