package console

import (
	"fmt"
	"slices"

	"github.com/stepstead/stepstead/asl/interp"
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

// A tolerantRun is a Map Run that has failed items, and has not failed itself.
type tolerantRun struct {
	wire.MapRun
	Visit  *trace.Visit
	Failed int64
}

// caughtItems are the children of a Map Run that succeeded after they caught a failure.
type caughtItems struct {
	RunARN string
	Visit  *trace.Visit
	// Children are among the Checked newest of all that Succeeded.
	Children  []child
	Checked   int
	Succeeded int64
}

// addMapRunFailures leaves out the Map Runs that the caller may not see.
func (r *request) addMapRunFailures(p *executionPage) error {
	var starts []int64
	for _, v := range slices.Backward(p.History.Visits) {
		if a := v.Last(); a != nil && a.MapRun != 0 && (a.Outcome == graph.Succeeded || a.Outcome == graph.Running) && len(starts) < maxMapRunsChecked {
			starts = append(starts, a.MapRun)
		}
	}
	d, err := r.detailsOf(p.History, starts...)
	var run wire.MapRun
	for _, id := range slices.Backward(starts) {
		run = r.visibleMapRun(d.Text(id, "mapRunArn"))
		if failed := run.Items.Failed + run.Items.TimedOut; failed > 0 {
			p.TolerantRuns = append(p.TolerantRuns, tolerantRun{run, p.History.Visit(id), failed})
		}
	}
	// Only its history says what a child caught. So one page of the latest Map Run's is read, and not at each refresh of a running parent.
	if err != nil || run.Executions.Succeeded == 0 || p.Execution.Status == interp.Running {
		return err
	}
	listed := mapRunPage{Run: run, Status: interp.Succeeded}
	err = r.listChildren(&listed)
	p.CaughtItems = caughtItems{RunARN: run.ARN, Visit: p.History.Visit(starts[0]), Checked: len(listed.Children), Succeeded: run.Executions.Succeeded}
	p.CaughtItems.Children = slices.DeleteFunc(listed.Children, func(c child) bool { return len(c.Caught) == 0 })
	return err
}

// markTolerantRuns puts their counts on the graph, which otherwise shows nothing of a Map Run's children.
func (p *executionPage) markTolerantRuns(view *trace.View) {
	for _, run := range p.TolerantRuns {
		if s := p.History.drawing.State(run.Visit.State); s != nil && len(s.Blocks) == 1 && view.Visits[s.Name] == run.Visit {
			view.Blocks[s.Blocks[0]] = graph.Mark{
				Outcome: graph.Failed, Note: fmt.Sprintf("%d of %d failed", run.Failed, run.Items.Total),
				URL: link(mapRunPath, "arn", run.ARN),
			}
		}
	}
}
