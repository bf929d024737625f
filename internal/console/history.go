package console

import (
	"errors"
	"net/http"
	"slices"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// A tracedHistory is an execution's history, with what it shows of each state in the graph.
type tracedHistory struct {
	trace.History
	*trace.Trace
	arn     string
	drawing *drawing
}

func (r *request) historyOf(executionARN string) (*tracedHistory, error) {
	known, _ := r.histories.Get(executionARN)
	history, err := known.Update(r.http.Context(), r, executionARN)
	if errors.Is(err, trace.ErrTooLong) {
		return nil, &wire.Error{Code: "Too long", Message: sentence(err.Error()) + ".", Status: http.StatusUnprocessableEntity}
	} else if err != nil {
		return nil, err
	}
	r.remember(executionARN, history)

	revision, err := call(r, wire.DescribeMachineForAnyExecution, wire.DescribeExecutionInput{ExecutionARN: executionARN})
	if err != nil {
		return nil, err
	}
	d, err := r.drawingOf(revision.Definition, history.FirstState())
	if err != nil {
		return nil, err
	}
	revisions, err := history.ReadRevisions(r.http.Context(), r, executionARN)
	if err != nil {
		return nil, err
	}
	return &tracedHistory{history, trace.Fold(d.Graph, history.Events, revisions...), executionARN, d}, nil
}

// stateOf returns a visit's state as the revision that it ran on has it.
func (c *tracedHistory) stateOf(v *trace.Visit) *graph.State {
	if revision := c.RevisionOf(v); revision != nil {
		return revision.Graph.State(v.State)
	}
	return c.drawing.State(v.State)
}

// remember caches a history, and evicts the oldest ones until at most eventsKept events are cached.
func (c *Console) remember(executionARN string, history trace.History) {
	c.histories.Add(executionARN, history)
	budget := eventsKept
	for _, kept := range slices.Backward(c.histories.Values()) {
		if budget -= len(kept.Events); budget < 0 {
			c.histories.RemoveOldest()
		}
	}
}

func (r *request) detailsOf(c *tracedHistory, ids ...int64) (trace.Details, error) {
	return trace.ReadDetails(r.http.Context(), r, c.arn, ids...)
}

// stringIn returns a string member of JSON text, or "".
func stringIn(text, member string) string {
	object, _ := value.Parse(text)
	found, _ := value.Member[string](object, member)
	return found
}
