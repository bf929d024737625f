package trace

import (
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// A redrive resumes the top level with ExecutionRedriven, and each unfinished
// item with another MapIterationStarted. Every branch within that strand links to
// the same event, so the branches are told apart by their states.

// reopen resumes a strand and its unfinished branches.
func (b *builder) reopen(w *Strand, by *wire.Event) {
	w.close(graph.Running, time.Time{})
	b.resumed[by.ID] = append(b.resumed[by.ID], w)
	v := w.Last()
	if v == nil || v.Exited != 0 || v.Type == asl.FailState {
		return
	}
	v.beforeRedrive, v.Failure, v.Resumed = v.Outcome, Failure{}, by.ID
	v.close(graph.Running, time.Time{})
	if a := v.Last(); a != nil && v.Type != asl.TaskState {
		a.close(graph.Running, time.Time{})
		a.Failure = Failure{}
		for _, branch := range a.Strands {
			if v.Type == asl.ParallelState && branch.Outcome != graph.Succeeded {
				b.reopen(branch, by)
			}
		}
	}
}

// resumedAtEntry returns the strand that resumes by entering a state, or nil.
func (b *builder) resumedAtEntry(e *wire.Event) *Strand {
	s := b.graph.State(e.State)
	for _, w := range b.resumed[e.PreviousID] {
		if v := w.Last(); w.open() && (v == nil || !v.open()) && (s == nil || s.Enclosing == b.blockOf(w)) {
			return w
		}
	}
	return nil
}

// resumedVisit returns the visit that resumes with an event, or nil.
func (b *builder) resumedVisit(e *wire.Event) *Visit {
	for _, w := range b.resumed[e.PreviousID] {
		if v := w.Last(); v != nil && v.State == e.State {
			return v
		}
	}
	return nil
}
