package machinetest

import (
	"context"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// histories keeps the events of a run's execution, and then those of its children.
type histories struct {
	order []*interp.Execution
	of    map[*interp.Execution]*history
}

type history struct {
	trace.History
	details trace.Details
}

func (all *histories) add(x *interp.Execution, events []interp.Event) {
	if all.of[x] == nil {
		all.order, all.of[x] = append(all.order, x), &history{details: trace.Details{}}
	}
	h := all.of[x]
	for _, e := range events {
		_, members := e.AWSDetails(true)
		h.Events, h.details[e.ID] = append(h.Events, wire.Outline(e)), trace.Detail{Members: members}
	}
}

// explain returns the input and variables of the state that a test's execution ended in, or else of every state.
// It runs the test again, so that a test which needs no explaining keeps no events.
func (s *Suite) explain(ctx context.Context, t *test, everyState bool) (lines []string) {
	g, err := graph.Parse(s.text)
	if err != nil {
		return nil // it has compiled, so it is JSON
	}
	r := newRun(t, map[target]bool{})
	r.histories = &histories{of: map[*interp.Execution]*history{}}
	_ = s.execute(ctx, r) // the first run has reported that
	for i, x := range r.histories.order {
		h := r.histories.of[x]
		path := trace.Fold(g.From(h.FirstState()), h.Events)
		if !everyState {
			if v := path.Top.LastUnfinished(); v != nil {
				return trace.Shorten(h.details.Describe(v))
			}
			return nil
		}
		if i > 0 {
			lines = append(lines, "In "+x.Info().MachineName+", "+x.Info().Name+":")
		}
		for _, v := range path.Visits {
			lines = append(lines, h.details.Describe(v)...)
		}
	}
	return lines
}
