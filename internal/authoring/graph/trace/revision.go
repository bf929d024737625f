package trace

import (
	"context"
	"slices"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// A Revision is a definition that an execution ran, from an event until the next revision's.
type Revision struct {
	wire.Revision
	FirstEvent int64
	Graph      *graph.Graph
}

// ReadRevisions returns those that an execution has run, in order. It returns none unless a redrive changed the definition.
func (h History) ReadRevisions(ctx context.Context, client wire.Client, executionARN string) (revisions []Revision, err error) {
	for _, e := range h.Events {
		if !e.Corrects {
			continue
		}
		correction, err := wire.DescribeCorrection.Call(ctx, client, wire.DescribeCorrectionInput{ExecutionARN: executionARN, EventID: e.ID})
		if err != nil {
			return nil, err
		}
		if revisions == nil {
			revisions = []Revision{{Revision: correction.From, FirstEvent: 1}}
		}
		revisions = append(revisions, Revision{Revision: correction.To, FirstEvent: e.ID})
	}
	for i, r := range revisions {
		g, err := graph.Parse(r.Definition)
		if err != nil {
			return nil, err
		}
		revisions[i].Graph = g.From(h.FirstState())
	}
	return revisions, nil
}

// RevisionAt returns the revision that an event happened on, or nil if the execution has run only one.
func (t *Trace) RevisionAt(eventID int64) *Revision {
	for i, r := range slices.Backward(t.Revisions) {
		if r.FirstEvent <= eventID {
			return &t.Revisions[i]
		}
	}
	return nil
}

// RevisionOf returns the revision that a visit last ran on, or nil if the execution has run only one.
func (t *Trace) RevisionOf(v *Visit) *Revision { return t.RevisionAt(max(v.Entered, v.Resumed)) }
