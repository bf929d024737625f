package interp

import (
	"iter"
	"time"

	"github.com/stepstead/stepstead/asl"
)

// An EffectKind is what a strand needs from its driver.
type EffectKind string

// The kinds of effect. At an effect's Until the driver calls Advance or, for Watch, polls once more.
const (
	// Run: the last step yielded. Advance again.
	Run EffectKind = "run"
	// Sleep: nothing can happen before Until.
	Sleep EffectKind = "sleep"
	// Call: Claim the attempt, call its resource, and report with Submitted.
	Call EffectKind = "call"
	// Watch: poll the attempt's job, and report with JobEnded or JobPolled. A token may end it sooner.
	Watch EffectKind = "watch"
	// Await: a worker will Take the attempt, or Answer its token.
	Await EffectKind = "await"
	// FanOut: drive the lanes, until one of them is Over.
	FanOut EffectKind = "fanOut"
	// Distribute: drive the Map Run, and report with MapRunEnded.
	Distribute EffectKind = "distribute"
	// Idle: the lane has no more work, though others of its fan-out have.
	Idle EffectKind = "idle"
	// Over: the strand's fan-out has ended, or the execution has.
	Over EffectKind = "over"
)

// An Effect is what a strand is waiting for. It is valid until the next step.
type Effect struct {
	Kind   EffectKind
	Strand StrandID
	State  *asl.State // nil if Idle or Over
	Until  time.Time
	Item   int // the index of the Map item that the strand runs, or zero

	Attempt *Attempt // of Call, Watch and Await; read only
	MapRun  *MapRun  // of Distribute; read only

	// A FanOut's strands are StrandID{FanOut, 0} to StrandID{FanOut, Lanes-1}.
	FanOut int64
	Lanes  int
}

// AttemptID names the effect's attempt.
func (e Effect) AttemptID() AttemptID { return AttemptID{e.Strand, e.Attempt.ID} }

// Job describes the effect's attempt.
func (e Effect) Job() Job { return e.Attempt.job(e.State) }

// Effect returns what a strand is waiting for.
func (x *Execution) Effect(id StrandID) Effect {
	s := x.strand(id)
	switch {
	case x.End != nil || (s == nil && x.fanOuts[id.FanOut] == nil):
		return Effect{Kind: Over, Strand: id}
	case s == nil:
		return Effect{Kind: Idle, Strand: id}
	default:
		return x.effectOf(s)
	}
}

// DueAt returns when a strand next needs its driver to act, unless a reply or a callback comes first.
// It is zero for a strand that waits only for its lanes, or has nothing left to do.
func (x *Execution) DueAt(id StrandID) time.Time {
	switch effect := x.Effect(id); {
	case effect.Kind == FanOut, effect.Kind == Idle, effect.Kind == Over:
		return time.Time{}
	case effect.Kind == Sleep, effect.Kind == Await, effect.Kind == Call && effect.Attempt.Queue != "":
		return effect.Until
	default:
		return x.Time
	}
}

// Effects iterates over the effects of all busy strands, parents first. The loop must take no step.
func (x *Execution) Effects() iter.Seq[Effect] {
	return func(yield func(Effect) bool) {
		if x.End == nil {
			x.root.walk(func(s *strand) bool { return yield(x.effectOf(s)) })
		}
	}
}

// Input returns the raw input of the state that a strand is in, as JSON, or "".
func (x *Execution) Input(id StrandID) string {
	if s := x.strand(id); s != nil && x.End == nil {
		return s.Input.Text()
	}
	return ""
}

func (x *Execution) effectOf(s *strand) Effect {
	effect := Effect{Strand: s.ID, State: s.state, Until: earliest(s.Until, x.Deadline)}
	if parent := s.parent(); parent != nil && parent.state.Type == asl.MapState {
		effect.Item = s.Index
	}
	switch s.Phase {
	case entering:
		effect.Kind = Run
	case starting, waiting:
		effect.Kind = Sleep
	case inFanOut:
		effect.Kind, effect.FanOut, effect.Lanes = FanOut, s.FanOut.ID, s.FanOut.Lanes
	case inMapRun:
		effect.Kind, effect.MapRun = Distribute, s.Distribution.Run
	case inTask:
		a := s.Attempt
		effect.Kind, effect.Attempt = attemptKind(a, s.resource()), a
		effect.Until = earliest(earliest(a.deadlines()), earliest(a.KeptUntil, x.Deadline))
	}
	if effect.Kind == Sleep && x.reached(effect.Until) {
		effect.Kind = Run
	}
	return effect
}

func attemptKind(a *Attempt, resource *asl.Resource) EffectKind {
	switch {
	case !a.KeptUntil.IsZero():
		return Sleep
	case resource.Kind == asl.Activity:
		return Await
	case a.Submitted == nil:
		return Call
	case resource.Pattern != asl.WaitForToken:
		return Watch
	default:
		return Await
	}
}
