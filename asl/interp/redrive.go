package interp

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl"
)

// RedriveWindow is how long after it closed an execution may be redriven.
const RedriveWindow = 14 * 24 * time.Hour

// WhyNotRedrivable returns the reason, in AWS's words, that an execution cannot be
// redriven, or "" if it can.
func WhyNotRedrivable(status Status, lastEventID int64, limits Limits, startedAt, closedAt, now time.Time) string {
	switch {
	case status == Running || status == Succeeded:
		return notRedrivableIn(status)
	case lastEventID >= limits.History()-1:
		return "Execution history event limit exceeded"
	case now.Sub(startedAt) >= MaxStandardDuration:
		return "Execution has exceeded the max execution time"
	case now.Sub(closedAt) > RedriveWindow:
		return "Execution redrivable period exceeded"
	default:
		return ""
	}
}

func notRedrivableIn(status Status) string {
	return fmt.Sprintf("Execution is %s and cannot be redriven", status)
}

// A Resumption is a state that a redrive runs again.
type Resumption struct {
	State string
	// Within names the enclosing branches and items, outermost first, as in "Ship[2]".
	Within []string
	// FailsAgain is what [FailsAgain] says of the state.
	FailsAgain bool
}

// FailsAgain reports whether a redrive that resumes at a state, which may be nil, is bound to fail there.
// That is so for a Fail state, unless a state around it might retry or catch the failure.
func FailsAgain(state *asl.State) bool {
	if state == nil || state.Type != asl.FailState {
		return false
	}
	for around := state.Parent; around != nil; around = around.Parent {
		if len(around.Retry) > 0 || len(around.Catch) > 0 {
			return false
		}
	}
	return true
}

// planRedrive returns where a redrive on the given machine would resume, or
// every reason that the execution does not fit that machine.
func (x *Execution) planRedrive(machine *asl.Machine) ([]Resumption, error) {
	var plan []Resumption
	var mismatches []error
	seen := map[string]bool{}
	for s := range x.root.tree {
		if err := s.fits(machine); err != nil && !seen[err.Error()] {
			mismatches, seen[err.Error()] = append(mismatches, err), true
		}
		if s.FanOut == nil || s.FanOut.busy == 0 {
			plan = append(plan, Resumption{State: s.State, Within: s.place(), FailsAgain: FailsAgain(machine.State(s.State))})
		}
	}
	return plan, errors.Join(mismatches...)
}

// fits checks that a strand can go on in another machine.
func (s *strand) fits(machine *asl.Machine) error {
	old, state := s.state, machine.State(s.State)
	switch {
	case state == nil:
		return fmt.Errorf("the state %q no longer exists", s.State)
	case nameOf(state.Parent) != nameOf(old.Parent) || state.Branch != old.Branch:
		return fmt.Errorf("the state %q has moved to another branch", s.State)
	case s.Phase != entering && state.Type != old.Type:
		return fmt.Errorf("the state %q was a %s and is now a %s", s.State, old.Type, state.Type)
	case s.FanOut != nil && len(state.Branches) != len(old.Branches):
		return fmt.Errorf("the state %q had %d branches and now has %d", s.State, len(old.Branches), len(state.Branches))
	case s.FanOut != nil && state.Map != nil && state.Map.Distribution != nil:
		return fmt.Errorf("the state %q was an inline Map and is now a Distributed Map", s.State)
	case s.Distribution != nil:
		return s.Distribution.Run.fits(state.Map.Distribution)
	default:
		return nil
	}
}

// fits checks that a Map Run can go on under other fields, which are nil for an inline Map.
func (m *MapRun) fits(fields *asl.Distribution) error {
	switch {
	case fields == nil:
		return fmt.Errorf("the state %q was a Distributed Map and is now an inline Map", m.State)
	case fields.Express != m.Express:
		return fmt.Errorf("the state %q has changed its ExecutionType", m.State)
	case (fields.Writer.Parameters != nil) != (m.Target != nil):
		return fmt.Errorf("the state %q has changed whether it exports its results", m.State)
	case wantsResults(fields) && !m.WantsResults:
		return fmt.Errorf("the state %q now uses the results that its Map Run discards", m.State)
	default:
		return nil
	}
}

func nameOf(state *asl.State) string {
	if state == nil {
		return ""
	}
	return state.Name
}

func (s *strand) place() []string {
	if s.within == nil {
		return nil
	}
	return append(s.parent().place(), fmt.Sprintf("%s[%d]", s.parent().State, s.Index))
}

// A Correction is another definition for a redrive to go on with.
type Correction struct {
	Machine                  *asl.Machine
	RoleARN                  string
	FromRevision, ToRevision string
}

// Redrive reopens an execution that did not succeed, at the states where it
// stopped, and returns those. The correction may be nil. It changes nothing if it
// returns an error.
func (x *Execution) Redrive(correction *Correction) ([]Resumption, error) {
	end := Ending{Status: Running}
	if x.End != nil {
		end = *x.End
	}
	if reason := WhyNotRedrivable(end.Status, x.LastEvent, x.info.Limits, x.info.StartedAt, end.At, x.World.Now()); reason != "" {
		return nil, errors.New(reason)
	}
	if correction == nil {
		correction = &Correction{Machine: x.machine, RoleARN: x.info.RoleARN}
	}
	plan, err := x.planRedrive(correction.Machine)
	if err != nil {
		return nil, err
	}
	replanned, err := x.replanMapRuns(correction.Machine)
	if err != nil {
		return nil, err
	}

	x.machine, x.info.RoleARN = correction.Machine, correction.RoleARN
	x.End, x.Deadline = nil, time.Time{}
	x.begin()
	x.Redrives, x.RedrivenAt = x.Redrives+1, x.Time
	x.setDeadline()
	redriven := x.record(&Event{Type: ExecutionRedriven, Details: Details{
		RedriveCount: x.Redrives, FromRevision: correction.FromRevision, ToRevision: correction.ToRevision,
	}})

	strands := slices.Collect(x.root.tree)
	if i := slices.IndexFunc(strands, (*strand).outOfRedrives); i >= 0 {
		// The strand keeps its Map Run, so that no later redrive runs its children a second time.
		s := strands[i]
		cause := fmt.Sprintf("The Map Run of the state '%s' has reached the maximum number of redrives (%d).", s.State, MaxMapRunRedrives)
		x.failExecution(asl.NewFailure(asl.ErrorRuntime, cause), s.State, redriven)
		return plan, nil
	}
	for _, s := range strands {
		x.rewind(s, redriven, replanned[s])
	}
	for _, s := range slices.Backward(strands) {
		if s.FanOut != nil && !s.dropped && x.End == nil {
			x.fill(s.FanOut)
		}
	}
	return plan, nil
}

// replanMapRuns evaluates the fields of each Map Run to resume in a new definition, which planRedrive has checked.
func (x *Execution) replanMapRuns(machine *asl.Machine) (map[*strand]*distribution, error) {
	replanned := map[*strand]*distribution{}
	for s := range x.root.tree {
		if s.Phase != inMapRun || machine == x.machine {
			continue
		}
		d, err := x.replan(s, machine.State(s.State))
		if err != nil {
			return nil, fmt.Errorf("the Map Run of the state %q cannot go on: %w", s.State, err)
		}
		replanned[s] = d
	}
	return replanned, nil
}

func (s *strand) outOfRedrives() bool {
	return s.Distribution != nil && s.Distribution.Redrives >= MaxMapRunRedrives
}

// rewind takes a strand back to the start of its state. A fan-out keeps the results that it has.
func (x *Execution) rewind(s *strand, redriven int64, replanned *distribution) {
	s.state, s.Retries, s.itemInput, s.Last = x.machine.State(s.State), nil, nil, redriven
	x.journal.touch(s)
	if s.within != nil {
		s.Last = x.recordIteration(s, MapIterationStarted, s.parent().Last)
	}
	switch {
	case s.Phase == entering || s.Phase == inFanOut:
	case s.Phase == inMapRun:
		x.resumeMapRun(s, replanned)
	case s.state.Type == asl.FailState:
		x.setPhase(s, entering)
	case s.Attempt != nil && s.Attempt.Kept != nil && s.Attempt.Kept.Failure == nil && s.Attempt.KeptUntil.IsZero():
		// SendTaskSuccess was acknowledged, so its output is used and the task does not run again.
		s.Attempt.KeptUntil, s.Attempt.TimeoutSeconds, s.Attempt.HeartbeatSeconds = x.Time, 0, 0
		s.Attempt.Queue, s.Attempt.Awaited = "", false
	default:
		x.setPhase(s, starting)
		s.Until = x.Time
	}
}
