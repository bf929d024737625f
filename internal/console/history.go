package console

import (
	"errors"
	"iter"
	"maps"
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

func (r *request) traceExecution(in wire.TraceExecutionInput) (wire.TraceExecutionOutput, error) {
	return call(r, wire.TraceExecution, in)
}

func (r *request) historyOf(executionARN string) (*tracedHistory, error) {
	known, _ := r.histories.Get(executionARN)
	history, err := known.Update(r.traceExecution, executionARN)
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

// details has the data of some events, by id.
type details map[int64]detail

type detail struct {
	members *value.Object
	tokens  []string
}

func (r *request) detailsOf(c *tracedHistory, ids ...int64) (details, error) {
	all := details{}
	for batch, err := range r.detailBatches(c, ids) {
		if err != nil {
			return nil, err
		}
		maps.Copy(all, batch)
	}
	return all, nil
}

// detailBatches yields as many events at a time as fit in one response. It skips the ids that are zero.
func (r *request) detailBatches(c *tracedHistory, ids []int64) iter.Seq2[details, error] {
	return func(yield func(details, error) bool) {
		rest := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id int64) bool { return id == 0 })
		for len(rest) > 0 {
			out, err := r.traceExecution(wire.TraceExecutionInput{ExecutionARN: c.arn, EventIDs: rest[:min(len(rest), wire.MaxDetailedEvents)]})
			batch := details{}
			for _, event := range out.Events {
				parsed, _ := value.Parse(string(event.Details)) // some types of event have none
				members, _ := parsed.(*value.Object)
				batch[event.ID] = detail{members, event.Tokens}
				rest = rest[slices.Index(rest, event.ID)+1:]
			}
			if !yield(batch, err) || len(batch) == 0 {
				return
			}
		}
	}
}

func (d details) text(eventID int64, member string) string {
	text, _ := value.Member[string](d[eventID].members, member)
	return text
}

func (d details) variable(eventID int64, name string) string {
	assigned, _ := value.Member[*value.Object](d[eventID].members, "assignedVariables")
	text, _ := value.Member[string](assigned, name)
	return text
}

// stringIn returns a string member of JSON text, or "".
func stringIn(text, member string) string {
	object, _ := value.Parse(text)
	found, _ := value.Member[string](object, member)
	return found
}
