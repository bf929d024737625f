// Package trace reads an execution's history, and finds the outcome of each state, branch,
// item and attempt. It keeps no payloads, only the ids of the events that have them.
package trace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// A Trace is the path that an execution took.
type Trace struct {
	Top *Strand
	// Visits has the visits of every strand, in the order that they began.
	Visits []*Visit
	// Handled has the visits whose failure was caught, or was tolerated by an inline Map.
	Handled []*Visit
	// Revisions is empty unless a redrive changed the definition.
	Revisions []Revision

	graph   *graph.Graph
	visitOf map[int64]*Visit
	strands map[string]*Strand
}

// A Span is the time and the outcome of some work. Ended is zero while it is running.
type Span struct {
	Outcome      graph.Outcome
	Began, Ended time.Time
}

func (s *Span) open() bool { return s.Outcome == graph.Running }

func (s *Span) close(outcome graph.Outcome, at time.Time) { s.Outcome, s.Ended = outcome, at }

// A Strand is one pass through a States block: the top level, a branch or an item.
type Strand struct {
	Span
	// Owner and Attempt are nil at the top level.
	Owner   *Visit
	Attempt *Attempt
	Index   int
	Visits  []*Visit

	// hasHandled says that one of [Trace.Handled] is in it, at any depth.
	hasHandled bool
}

// A Visit lasts from the entry into a state to the exit, through retries and redrives.
type Visit struct {
	Span
	State    string
	Type     asl.StateType
	Strand   *Strand
	Attempts []*Attempt
	// Assigned names the variables that it set.
	Assigned []string

	// Entered and Exited are event ids. The first has the input, and the second the output and the variables.
	Entered, Exited int64
	Failure         Failure
	// Resumed is the event with which the latest redrive reopened it, or zero.
	Resumed int64

	// beforeRedrive is its outcome before a redrive. It is cleared by the visit's next event.
	beforeRedrive graph.Outcome
}

// A Failure is an error and the event that has its cause. It is zero if the history has none.
type Failure struct {
	Error string
	Event int64
}

// An Attempt is one try at a Task, a Parallel or a Map.
type Attempt struct {
	Span
	// These are event ids. Opened has a task's parameters, and Closed its result.
	// Submitted has the service's reply to a .sync or .waitForTaskToken task.
	Opened, Started, Submitted, Closed int64
	Failure                            Failure

	// Strands has the branches, or the items that have begun, of Length in all.
	Strands []*Strand
	Length  int
	// MapRun is the event that has the ARN of a Distributed Map's Map Run.
	MapRun int64
}

// Visit returns the visit that an event belongs to, or nil.
func (t *Trace) Visit(eventID int64) *Visit { return t.visitOf[eventID] }

// Attempt returns the attempt that an event opened, with its visit, or nil.
func (t *Trace) Attempt(opened int64) (*Visit, *Attempt) {
	if v := t.visitOf[opened]; v != nil {
		if i := slices.IndexFunc(v.Attempts, func(a *Attempt) bool { return a.Opened == opened }); i >= 0 {
			return v, v.Attempts[i]
		}
	}
	return nil, nil
}

// LatestLike returns the latest visit to v's state in the same branch or item. That is
// another than v after a loop, or after an enclosing Parallel or Map was retried.
func (t *Trace) LatestLike(v *Visit) *Visit {
	for _, other := range slices.Backward(t.Visits) {
		if other.State == v.State && slices.EqualFunc(other.Strand.Path(), v.Strand.Path(), func(a, b *Strand) bool { return a.Index == b.Index }) {
			return other
		}
	}
	return v
}

// Strand returns the branch or item that has a key, or nil.
func (t *Trace) Strand(key string) *Strand { return t.strands[key] }

// Key names a branch or an item within its execution.
func (w *Strand) Key() string { return strandKey(w.Attempt, w.Index) }

func strandKey(a *Attempt, index int) string { return fmt.Sprintf("%d.%d", a.Opened, index) }

// Title is "Branch 0" or "Item 3".
func (w *Strand) Title() string {
	if w.Owner.Type == asl.MapState {
		return fmt.Sprintf("Item %d", w.Index)
	}
	return fmt.Sprintf("Branch %d", w.Index)
}

// Path returns the branches and items that hold w, outermost first, and w itself unless it is the top level.
func (w *Strand) Path() []*Strand {
	if w.Owner == nil {
		return nil
	}
	return append(w.Owner.Strand.Path(), w)
}

// Last returns the latest visit, or nil.
func (w *Strand) Last() *Visit { return last(w.Visits) }

// Last returns the latest attempt, or nil.
func (v *Visit) Last() *Attempt { return last(v.Attempts) }

// Strands returns the branches or items of the latest attempt.
func (v *Visit) Strands() []*Strand {
	if a := v.Last(); a != nil {
		return a.Strands
	}
	return nil
}

// FailedVisit returns the innermost visit that w failed in, or nil.
func (w *Strand) FailedVisit() *Visit {
	v := w.Last()
	if v == nil || v.Outcome != graph.Failed {
		return nil
	}
	var latest *Visit // failures before it were tolerated
	for _, inner := range v.Strands() {
		if found := inner.FailedVisit(); found != nil && (latest == nil || !found.Ended.Before(latest.Ended)) {
			latest = found
		}
	}
	return cmp.Or(latest, v)
}

// LastUnfinished returns the innermost visit that w failed in, or one that it was aborted in, or nil.
func (w *Strand) LastUnfinished() *Visit { return cmp.Or(w.FailedVisit(), w.abortedVisit()) }

func (w *Strand) abortedVisit() *Visit {
	v := w.Last()
	if v == nil || v.Outcome != graph.Aborted {
		return nil
	}
	for _, inner := range v.Strands() {
		if found := inner.abortedVisit(); found != nil {
			return found
		}
	}
	return v
}

// Variables returns, for each variable that a visit could read, the event that had last set it.
func (v *Visit) Variables() map[string]int64 {
	events := map[string]int64{}
	if owner := v.Strand.Owner; owner != nil {
		events = owner.Variables()
	}
	for _, earlier := range v.Strand.Visits[:slices.Index(v.Strand.Visits, v)] {
		for _, name := range earlier.Assigned {
			events[name] = earlier.Exited
		}
	}
	return events
}

func last[T any](items []*T) *T {
	if len(items) == 0 {
		return nil
	}
	return items[len(items)-1]
}
