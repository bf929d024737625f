package engine

import (
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// Format is the version of the effects that this release writes. A workflow leaves a newer one for another worker.
const Format = 3

// An Effect is an [interp.Effect] as the runtime records it. It is small whatever
// the size of the data, and is all that a replay needs.
type Effect struct {
	// Visits are the states that led to this effect. They are first, for readers of the Web UI.
	Visits []Visit `json:"states,omitzero"`

	Format int               `json:"format"`
	Kind   interp.EffectKind `json:"kind"`
	State  string            `json:"state,omitzero"`
	// Waits says in the user's terms what the state waits for. Only labels depend on it.
	Waits Reason `json:"waits,omitzero"`
	// Item is the index of the Map item that the strand is working on.
	Item int `json:"item,omitzero"`
	// Input is the state's input, for the Web UI. Releases that read "input" and "output" take them for strings.
	Input Excerpt `json:"stateInput,omitzero"`
	Seen  int64   `json:"seen,omitzero"`
	// After is how long from now to step again in any case. It is not a time, so
	// that the worker's clock and the runtime's need not agree.
	After time.Duration `json:"after,omitzero"`

	Attempt int64 `json:"attempt,omitzero"`
	// Slow says that a Call should be made with [Worker.Call], and not [Worker.CallQuickly].
	Slow bool `json:"slow,omitzero"`
	// BegunEarly says that a Call is under way already, so the runtime need not hurry to ask for it.
	BegunEarly bool `json:"launched,omitzero"`
	// EndedFromOutside says that a stop or a callback ended the attempt, so a wake-up is on its way.
	EndedFromOutside bool `json:"overtaken,omitzero"`

	// FanOut is the event that started the fan-out or the Map Run.
	FanOut int64 `json:"fanOut,omitzero"`
	Lanes  int   `json:"lanes,omitzero"`

	// Ending is set once the execution has closed.
	Ending *Ending `json:"ending,omitzero"`
}

// An Ending is how an execution closed, with the start of its output or cause.
type Ending struct {
	Status interp.Status `json:"status"`
	State  string        `json:"state,omitzero"` // that it failed in
	Output Excerpt       `json:"result,omitzero"`
	Error  string        `json:"error,omitzero"`
	Cause  string        `json:"cause,omitzero"`
}

// ShownBytes returns the size of what the effect holds only for people to read.
func (e *Effect) ShownBytes() int {
	const overhead = 64 // of a visit's keys and flags
	bytes := len(e.Input)
	for i := range e.Visits {
		bytes += overhead + e.Visits[i].bytes()
	}
	return bytes
}

// FailedAttempt returns the first visit in which an attempt failed.
func (e *Effect) FailedAttempt() (_ Visit, found bool) {
	for _, visit := range e.Visits {
		if visit.AttemptFailed {
			return visit, true
		}
	}
	return Visit{}, false
}

func (e *Effect) is(kind interp.EffectKind, attempt int64) bool {
	return e.Kind == kind && e.Attempt == attempt
}

func (w *Worker) effectOf(x *execution, request Request) Effect {
	strand, inputBytes := request.Strand, excerptBytes
	if request.Brief {
		inputBytes = briefBytes
	}
	current, revision := x.Effect(strand), x.record.Revision
	effect := Effect{Format: Format, Kind: current.Kind, Item: current.Item, Seen: x.LastEventID(), FanOut: current.FanOut, Lanes: current.Lanes}
	if x.standing.Queued && x.Ending() == nil {
		return Effect{Format: Format, Kind: interp.Await, Waits: ForCap, Seen: effect.Seen, After: x.Deadline.Sub(x.World.Now())}
	}
	if current.State != nil {
		effect.State, effect.Input, effect.After = current.State.Name, excerpt(x.Input(strand), inputBytes), current.Until.Sub(x.World.Now())
		effect.Waits = reasonOf(current)
	}
	// A job's result is of no use after the execution's own timeout, so polls come faster as a deadline nears.
	if current.Kind == interp.Watch && effect.After > time.Second {
		effect.After /= 2
	}
	if current.Attempt != nil {
		effect.Attempt = current.Attempt.ID
	}
	if current.MapRun != nil {
		effect.FanOut = current.MapRun.ID
	}
	if current.Kind == interp.Call && current.Attempt.Queue != "" && !current.Attempt.Awaited {
		effect.Kind = interp.Await // see callqueue.go
	} else if current.Kind == interp.Call {
		effect.Slow = current.Attempt.Owner != "" || w.callTimes.latest(revision.ID, effect.State) > w.quickLimit(strand)
	}
	if end := x.Ending(); end != nil {
		effect.Ending = &Ending{Status: end.Status, State: end.State}
		if end.Output != nil {
			effect.Ending.Output = excerpt(end.Output.Text(), excerptBytes)
		}
		if end.Failure != nil {
			name, cause := end.Failure.Parts()
			effect.Ending.Error, effect.Ending.Cause = name, shorten(cause, causeBytes)
		}
	}
	// The runtime's copy is sealed with the installation's key, and would outlive the machine's own.
	if revision.HasOwnKey() {
		if effect.Input = ""; effect.Ending != nil {
			effect.Ending = &Ending{Status: effect.Ending.Status, State: effect.Ending.State}
		}
	}
	return effect
}
