package engine

import (
	"context"
	"slices"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// The runtime's history shows the states that ran, for people to read. They come from the events of the
// request's own step. If a callback or another request took the step, its events are read from the store.

const (
	// An effect has at most maxVisits, of which the newest have about visitBytes of data between them.
	maxVisits, briefVisits, visitBytes = 24, 4, 3 * excerptBytes
	// How many events are read to find the end of an attempt, and that of a fan-out.
	eventsAfterAttempt, eventsAfterFanOut = 1000, 100
)

// A Visit is what a step saw of one state.
type Visit struct {
	State string `json:"state"`
	// Item is the index of the Map item that it is in.
	Item   *int    `json:"item,omitzero"`
	Error  string  `json:"error,omitzero"`
	Cause  string  `json:"cause,omitzero"`
	Input  Excerpt `json:"input,omitzero"`
	Output Excerpt `json:"output,omitzero"`
	// Omitted counts the visits before this one that there was no room for.
	Omitted int `json:"omittedBefore,omitzero"`

	// Entered and Exited say whether the state began and ended in this step.
	Entered bool `json:"entered,omitzero"`
	Exited  bool `json:"exited,omitzero"`
	// AttemptFailed says that a task's attempt failed, whether or not that was retried or caught.
	AttemptFailed bool `json:"attemptFailed,omitzero"`
	// FailedLane says that the request's branch or item failed here, and its fan-out with it.
	FailedLane bool `json:"failedLane,omitzero"`
}

// A sighting is what a step keeps of its execution, so that its visits can be worked out after its commit.
type sighting struct {
	arn       string
	showsData bool
	input     string // of the strand's state before the step
	// missedUpTo is the newest event before the step, if the request has missed some.
	missedUpTo  int64
	recent      *recentEvents
	events      []interp.Event
	failedState string
}

// sight takes a step and watches it.
func sight(x *execution, request Request, step func(*execution)) sighting {
	// The runtime's copy is sealed with the installation's key, and would outlive the machine's own.
	s := sighting{arn: x.record.ARN, showsData: !x.record.Revision.HasOwnKey(), recent: &x.recent}
	if request.missed(x.Effect(request.Strand)) {
		s.missedUpTo = x.LastEventID()
	} else {
		s.input = x.Input(request.Strand)
	}
	step(x)
	if s.events = x.NewEvents(); x.Ending() != nil {
		s.failedState = x.Ending().State
	}
	return s
}

func (w *Worker) addVisits(ctx context.Context, request Request, s sighting, effect *Effect) {
	if s.missedUpTo > 0 {
		s.events = append(w.missedEvents(ctx, request, s), s.events...)
	}
	laneIsOver := request.Strand != interp.Root && effect.Kind == interp.Over
	visits := s.visits(request.Item, laneIsOver)
	if last := len(visits) - 1; last >= 0 && visits[last].State == effect.State && !visits[last].Exited && !visits[last].AttemptFailed {
		visits = visits[:last] // the effect itself shows that state
	}
	effect.Visits = fit(visits, request, s.showsData)
	if laneIsOver && len(visits) == 0 && effect.Ending != nil && effect.Ending.Status == interp.Failed {
		effect.Ending = nil // the error is another lane's
	}
}

// visits returns the visits in the events, with their data whole. The item is the strand's before them.
func (s sighting) visits(item *int, laneIsOver bool) (visits []Visit) {
	events := s.events
	// Lanes may be in the same state at once, so an event belongs to the visit of the event that it links to.
	byEvent, byState, items := map[int64]int{}, map[string]int{}, map[int64]*int{}
	for _, event := range events {
		if event.Type == interp.ExecutionFailed {
			event.State = s.failedState
		}
		index, known := byEvent[event.PreviousID]
		if !known || visits[index].State != event.State {
			index, known = byState[event.State]
		}
		switch {
		case event.Type == interp.MapIterationStarted:
			items[event.ID] = event.Details.Index
		case event.Details.Index != nil || event.Type == interp.MapStateFailed: // an item has ended
		case event.PreviousID < events[0].ID:
			items[event.ID] = item
		default:
			items[event.ID] = items[event.PreviousID]
		}
		if laneIsOver && !known && event.Type.IsOfFanOut() {
			laneIsOver = false // what follows is its parent's
			markFailedLane(visits, event.Type)
		}

		failed := event.Type.FailsAttempt() || event.Type == interp.EvaluationFailed || event.Type == interp.ExecutionFailed
		if entered := event.Type.EntersState(); entered || (!known && event.State != "" && (failed || event.Type.ExitsState())) {
			visit := Visit{State: event.State, Item: items[event.ID], Entered: entered, Input: Excerpt(event.Details.Input)}
			if !entered && len(visits) == 0 {
				visit.Input = Excerpt(s.input)
			}
			index, known = len(visits), true
			visits, byState[event.State] = append(visits, visit), index
		}
		if !known {
			continue
		}
		byEvent[event.ID] = index
		if visit := &visits[index]; event.Type.ExitsState() {
			visit.Exited, visit.Output = true, Excerpt(event.Details.Output)
		} else if failed && (visit.Error == "" || event.Type != interp.ExecutionFailed) {
			visit.Error, visit.Cause = event.Details.Failure().Parts()
			visit.AttemptFailed = visit.AttemptFailed || event.Type.FailsAttempt()
		}
	}
	if laneIsOver && len(events) > 0 && events[len(events)-1].Type == interp.ExecutionFailed {
		markFailedLane(visits, interp.ExecutionFailed)
	}
	return visits
}

// markFailedLane is given the visits up to the event that ended their lane's fan-out.
func markFailedLane(visits []Visit, end interp.EventType) {
	if last := len(visits) - 1; last >= 0 && !visits[last].Exited && end != interp.MapStateSucceeded && end != interp.ParallelStateSucceeded {
		visits[last].FailedLane = true
	}
}

// fit cuts visits down to what an effect may hold.
func fit(visits []Visit, request Request, showsData bool) []Visit {
	most, room := maxVisits, visitBytes
	if request.Brief {
		most, room = briefVisits, 0
	}
	var kept []Visit
	omitted := 0
	for i, visit := range visits {
		if i > 0 && i <= len(visits)-most && !visit.FailedLane {
			omitted++
			continue
		}
		visit.Omitted, omitted = omitted, 0
		kept = append(kept, visit)
	}
	for i := range slices.Backward(kept) {
		switch v := &kept[i]; {
		case !showsData:
			v.Input, v.Output, v.Error, v.Cause = "", "", "", ""
		case room > 0:
			v.Input, v.Output, v.Cause = excerpt(string(v.Input), excerptBytes), excerpt(string(v.Output), excerptBytes), shorten(v.Cause, causeBytes)
			room -= v.bytes()
		default:
			v.Input, v.Output, v.Cause = excerpt(string(v.Input), briefBytes), excerpt(string(v.Output), briefBytes), shorten(v.Cause, briefBytes)
		}
	}
	return kept
}

func (v *Visit) bytes() int {
	return len(v.State) + len(v.Error) + len(v.Cause) + len(v.Input) + len(v.Output)
}

// missedEvents returns what came of the attempt or the fan-out that a request
// still waits for, although it has ended. It returns none if they cannot be read.
func (w *Worker) missedEvents(ctx context.Context, request Request, s sighting) []interp.Event {
	if request.Attempt == 0 {
		limit := int(min(s.missedUpTo-request.FanOut, eventsAfterFanOut))
		events := w.readEvents(ctx, store.HistoryQuery{ARN: s.arn, From: s.missedUpTo, Reverse: true, Limit: limit})
		end := slices.IndexFunc(events, func(e interp.Event) bool { return e.State == request.FanOutState && e.Type.IsOfFanOut() })
		events = events[:end+1]
		slices.Reverse(events)
		return events
	}
	count := min(max(s.missedUpTo-request.Attempt+1, 0), eventsAfterAttempt)
	events := s.recent.get(request.Attempt, int(count), func(from int64, limit int) []interp.Event {
		return w.readEvents(ctx, store.HistoryQuery{ARN: s.arn, From: from, Limit: limit})
	})
	linked := map[int64]bool{request.Attempt: true}
	return slices.DeleteFunc(events, func(e interp.Event) bool {
		linked[e.ID] = linked[e.ID] || linked[e.PreviousID]
		return !linked[e.ID]
	})
}

func (w *Worker) readEvents(ctx context.Context, query store.HistoryQuery) []interp.Event {
	if query.Limit <= 0 {
		return nil
	}
	events, _, err := w.engine.store.History(ctx, query)
	if err != nil {
		return nil
	}
	return events
}
