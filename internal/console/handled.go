package console

import (
	"fmt"
	"slices"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// An execution's page names a few of the failures that were handled, and looks at its latest Map Runs for more.
const maxHandledShown, maxMapRunsChecked = 3, 10

// FirstHandled returns the first failures that were caught or tolerated.
func (c *tracedHistory) FirstHandled() excerpt[*trace.Visit] {
	return excerpt[*trace.Visit]{c.Handled[:min(len(c.Handled), maxHandledShown)], len(c.Handled)}
}

// A flawedRun is a Map Run that has failed items, and has not failed itself.
type flawedRun struct {
	wire.MapRun
	Visit  *trace.Visit
	Failed int64
}

// flawedRuns leaves out the Map Runs that the caller may not see.
func (r *request) flawedRuns(c *tracedHistory) (runs []flawedRun, err error) {
	var starts []int64
	for _, v := range slices.Backward(c.Visits) {
		if a := v.Last(); a != nil && a.MapRun != 0 && (a.Outcome == graph.Succeeded || a.Outcome == graph.Running) && len(starts) < maxMapRunsChecked {
			starts = append(starts, a.MapRun)
		}
	}
	d, err := r.detailsOf(c, starts...)
	for _, id := range slices.Backward(starts) {
		run := r.visibleMapRun(d.Text(id, "mapRunArn"))
		if failed := run.Items.Failed + run.Items.TimedOut; failed > 0 {
			runs = append(runs, flawedRun{run, c.Visit(id), failed})
		}
	}
	return runs, err
}

// markFlawedRuns puts their counts on the graph, which otherwise shows nothing of a Map Run's children.
func (p *executionPage) markFlawedRuns(view *trace.View) {
	for _, run := range p.FlawedRuns {
		if s := p.History.drawing.State(run.Visit.State); s != nil && len(s.Blocks) == 1 && view.Visits[s.Name] == run.Visit {
			view.Blocks[s.Blocks[0]] = graph.Mark{
				Outcome: graph.Failed, Note: fmt.Sprintf("%d of %d failed", run.Failed, run.Items.Total),
				URL: link(mapRunPath, "arn", run.ARN),
			}
		}
	}
}
