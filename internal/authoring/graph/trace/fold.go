package trace

import (
	"cmp"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// Fold reads a history from its first event. The trace is shown on the given graph. If there
// are revisions, each event is read with the graph of the one that it happened on.
func Fold(g *graph.Graph, events []wire.Event, revisions ...Revision) *Trace {
	b := &builder{
		Trace:    &Trace{Top: new(Strand), Revisions: revisions, graph: g, visitOf: make(map[int64]*Visit, len(events)), strands: map[string]*Strand{}},
		strandOf: make(map[int64]*Strand, len(events)), resumed: map[int64][]*Strand{},
	}
	for i := range events {
		if r := b.RevisionAt(events[i].ID); r != nil {
			b.graph = r.Graph
		}
		b.now = events[i].Time
		b.apply(&events[i])
	}
	b.graph = g
	b.findHandled()
	return b.Trace
}

// A builder assigns events to strands by previousEventId. That names the last event
// of the same strand, or of a strand nested in it.
type builder struct {
	*Trace
	now      time.Time
	strandOf map[int64]*Strand
	// entry is the latest …StateEntered.
	entry *wire.Event
	// resumed has the strands that each event of a redrive reopened.
	resumed map[int64][]*Strand
}

func (b *builder) apply(e *wire.Event) {
	switch {
	case strings.HasPrefix(string(e.Type), "Execution"):
		b.applyToExecution(e)
	case e.Type.EntersState():
		b.enter(e)
	case strings.HasSuffix(string(e.Type), "StateAborted"):
		b.abortBranches(e)
	default:
		if v := b.find(e); v != nil {
			b.strandOf[e.ID], b.visitOf[e.ID], v.beforeRedrive = v.Strand, v, ""
			b.applyToVisit(v, e)
		}
	}
}

func (b *builder) applyToExecution(e *wire.Event) {
	b.strandOf[e.ID] = b.Top
	switch e.Type {
	case interp.ExecutionStarted:
		b.Top.Span = b.begin()
	case interp.ExecutionRedriven:
		b.reopen(b.Top, e)
	case interp.ExecutionSucceeded:
		b.closeStrand(b.Top, graph.Succeeded)
	case interp.ExecutionFailed:
		b.failEnclosing(e, nil)
		b.closeStrand(b.Top, graph.Failed)
		// A Fail state and a runtime error have no event of their own.
		for v := b.Top.FailedVisit(); v != nil; v = v.Strand.Owner {
			if v.Failure.Event == 0 || v.Failure.Error != e.Error && v.Strand == b.Top {
				v.Failure = Failure{e.Error, e.ID}
			}
		}
	default:
		b.closeStrand(b.Top, graph.Aborted)
	}
}

func (b *builder) begin() Span { return Span{Outcome: graph.Running, Began: b.now} }

// linked returns the strand of e's previous event.
func (b *builder) linked(e *wire.Event) *Strand { return cmp.Or(b.strandOf[e.PreviousID], b.Top) }

func (b *builder) enter(e *wire.Event) {
	w := cmp.Or(b.resumedAtEntry(e), b.linked(e))
	if before := b.visitOf[e.PreviousID]; before != nil && before.Type == asl.ParallelState && before.Exited == 0 && before.Last() != nil {
		w = b.branchOf(before, e.State)
	}
	v := &Visit{
		Span: b.begin(), State: e.State, Strand: w, Entered: e.ID,
		Type: asl.StateType(strings.TrimSuffix(string(e.Type), "StateEntered")),
	}
	w.Visits, b.Visits = append(w.Visits, v), append(b.Visits, v)
	w.close(graph.Running, time.Time{})
	b.strandOf[e.ID], b.visitOf[e.ID], b.entry = w, v, e
	if v.Type == asl.FailState {
		b.closeStrand(w, graph.Failed)
	}
}

// branchOf returns the branch that begins with a state. One that the graph no longer has takes the next in order.
func (b *builder) branchOf(parallel *Visit, state string) *Strand {
	if s := b.graph.State(state); s != nil && s.Enclosing.Owner != nil && s.Enclosing.Owner.Name == parallel.State {
		return b.strand(parallel, s.Enclosing.Index)
	}
	for index := 0; ; index++ {
		if w := b.strand(parallel, index); len(w.Visits) == 0 {
			return w
		}
	}
}

// strand returns a branch or an item of a visit's latest attempt, and begins it if it is new.
func (b *builder) strand(v *Visit, index int) *Strand {
	a := v.Last()
	key := strandKey(a, index)
	if b.strands[key] == nil {
		b.strands[key] = &Strand{Span: b.begin(), Owner: v, Attempt: a, Index: index}
		a.Strands = append(a.Strands, b.strands[key])
	}
	return b.strands[key]
}

// find returns the visit that an event belongs to, or nil.
func (b *builder) find(e *wire.Event) *Visit {
	if entry := b.entry; e.Type == interp.EvaluationFailed && entry != nil && entry.ID == e.ID-1 && entry.PreviousID == e.PreviousID {
		return b.visitOf[entry.ID] // its previousEventId is that of the entry, and not the entry itself
	}
	if v := b.resumedVisit(e); v != nil {
		return v
	}
	for w := b.linked(e); ; w = w.Owner.Strand {
		if v := w.Last(); v != nil && v.State == e.State {
			return v
		}
		if w.Owner == nil {
			return nil
		}
	}
}

func (b *builder) applyToVisit(v *Visit, e *wire.Event) {
	name := string(e.Type)
	switch {
	case e.Type.ExitsState():
		b.exit(v, e)
	case e.Type == interp.EvaluationFailed:
		v.Failure = Failure{e.Error, e.ID}
	case e.Type == interp.ParallelStateStarted, e.Type == interp.MapStateStarted, strings.HasSuffix(name, "Scheduled"):
		b.attempt(v, e)
	case v.Last() == nil: // a fan-out failed before it began
	case strings.HasPrefix(name, "MapIteration"):
		b.applyToItem(v, e)
	case strings.HasPrefix(name, "MapRun"):
		b.applyToMapRun(v, e)
	case e.Type == interp.TaskSubmitted:
		v.Last().Submitted = e.ID
	case strings.HasSuffix(name, "Started"):
		v.Last().Started = e.ID
	case strings.HasSuffix(name, "Succeeded"):
		v.Last().Closed = e.ID
		b.closeAttempt(v, graph.Succeeded)
	case v.Type == asl.TaskState:
		v.Failure = Failure{e.Error, e.ID}
		fallthrough
	default:
		b.failEnclosing(e, v)
		b.closeAttempt(v, graph.Failed)
	}
}

func (b *builder) attempt(v *Visit, e *wire.Event) {
	b.failEnclosing(e, v) // a fan-out that is retried has no event for its failure
	b.closeAttempt(v, graph.Failed)
	a := &Attempt{Span: b.begin(), Opened: e.ID, Length: e.Length}
	v.Attempts, v.Failure = append(v.Attempts, a), Failure{}
	if s := b.graph.State(v.State); s != nil && v.Type == asl.ParallelState {
		a.Length = len(s.Blocks)
		for index := range s.Blocks {
			b.strand(v, index)
		}
	}
}

func (b *builder) applyToItem(v *Visit, e *wire.Event) {
	w := b.strands[strandKey(v.Last(), e.Index)]
	switch {
	case e.Type == interp.MapIterationStarted && w == nil:
		w = b.strand(v, e.Index)
	case w == nil:
		return
	case e.Type == interp.MapIterationStarted:
		b.reopen(w, e)
	case e.Type == interp.MapIterationSucceeded:
		b.closeStrand(w, graph.Succeeded)
	case e.Type == interp.MapIterationFailed:
		b.closeStrand(w, graph.Failed)
	default:
		b.closeStrand(w, graph.Aborted)
	}
	b.strandOf[e.ID] = w
}

func (b *builder) applyToMapRun(v *Visit, e *wire.Event) {
	switch e.Type {
	case interp.MapRunStarted:
		v.Last().MapRun = e.ID
	case interp.MapRunFailed:
		v.Failure = Failure{e.Error, e.ID}
	default:
	}
}

func (b *builder) exit(v *Visit, e *wire.Event) {
	outcome := graph.Succeeded
	if e.Caught {
		outcome = graph.Caught
		b.closeAttempt(v, graph.Failed)
	} else {
		v.Failure = Failure{}
	}
	v.Exited, v.Assigned = e.ID, e.Assigned
	v.close(outcome, b.now)
	// A branch has no event for its end.
	if s, owner := b.graph.State(v.State), v.Strand.Owner; s != nil && s.Ends && !e.Caught && owner != nil && owner.Type == asl.ParallelState {
		v.Strand.close(graph.Succeeded, b.now)
	}
}
