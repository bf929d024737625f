package console

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// A selection is what the inspector shows. If all is zero, that is the execution itself.
type selection struct {
	State  string
	Visit  *trace.Visit
	Strand *trace.Strand
	Event  int64
}

type executionPage struct {
	frame
	Execution              wire.Execution
	ParentARN, TemporalURL string

	// History is nil if the history cannot be read, and Tab then empty.
	History   *tracedHistory
	Tab       string
	Selected  selection
	Inspector inspector
	// Waiting has the first few tasks that wait for an answer.
	Waiting      []*trace.Visit
	TolerantRuns []tolerantRun
	CaughtItems  caughtItems

	Canvas   canvas
	Timeline timeline
	Events   eventList
}

func (r *request) showExecution() error {
	e, err := r.describeExecution(r.word("arn"))
	if err != nil {
		return err
	}
	p := &executionPage{frame: frame{Title: e.Name, Section: "executions", Refresh: refreshFor(e.Status)}, Execution: e}
	if parent := stringIn(e.Input, "AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID"); arn.Of(parent).Kind() == arn.Execution {
		p.ParentARN = parent
	}
	if e.MapRunARN != "" {
		p.ParentARN = r.visibleMapRun(e.MapRunARN).ExecutionARN
	}
	// A Map Run has a record of each Express child, but only failures may have a history.
	isExpressChild := e.MapRunARN != "" && arn.Of(e.ARN).Kind() == arn.Express
	if !isExpressChild || e.Status == interp.Failed || e.Status == interp.TimedOut {
		err = r.addHistory(p)
	}
	if refused, ok := errors.AsType[*wire.Error](err); ok && isExpressChild && refused.Code == "ResourceNotFound" {
		err = nil
	}
	return r.showAgain("execution.html", p, err)
}

func (r *request) addHistory(p *executionPage) (err error) {
	if p.History, err = r.historyOf(p.Execution.ARN); err != nil {
		return err
	}
	p.TemporalURL, p.Selected, p.Waiting = r.workflowURL(p.History.WorkflowID), r.selection(p.History), p.History.waiting()
	if p.Inspector, err = r.inspect(p.History, p.Selected); err != nil {
		return err
	}
	if err := r.addMapRunFailures(p); err != nil {
		return err
	}
	switch p.Tab = r.param("tab"); p.Tab {
	case "timeline":
		p.Timeline = newTimeline(r, p.History, p.Selected)
	case "events":
		p.Events = newEventList(r, p.History, p.Selected)
	default:
		p.Tab = "graph"
		return p.draw()
	}
	return nil
}

func (r *request) selection(c *tracedHistory) selection {
	s := selection{State: r.param("state"), Visit: c.Visit(r.number("visit")), Strand: c.Strand(r.param("walk"))}
	if id := r.number("event"); id >= 1 && id <= int64(len(c.Events)) {
		return selection{Event: id}
	}
	// A state that was selected before it was reached stays selected once it is.
	if s.State != "" {
		s.Visit = c.View(s.Strand).Visits[s.State]
	}
	if s.Visit != nil {
		s.State, s.Strand = s.Visit.State, nil
	}
	if item := r.word("item"); item != "" && s.Visit != nil {
		for _, w := range s.Visit.Strands() {
			if strconv.Itoa(w.Index) == item {
				return selection{Strand: w}
			}
		}
	}
	return s
}

// Corrected returns the revision that a redrive moved the execution to, or nil.
func (p *executionPage) Corrected() *trace.Revision {
	if p.History == nil {
		return nil
	}
	return p.History.RevisionAt(int64(len(p.History.Events)))
}

// AgainARN is what "Run again" starts. It is never a version that a redrive may have left.
func (p *executionPage) AgainARN() string {
	switch e := p.Execution; {
	case p.Corrected() != nil:
		return cmp.Or(p.Corrected().VersionARN, e.MachineARN)
	case p.History == nil && !e.RedrivenAt.IsZero():
		return e.MachineARN
	default:
		return cmp.Or(e.AliasARN, e.VersionARN, e.MachineARN)
	}
}

// focus is the strand that the graph is narrowed to, or nil.
func (p *executionPage) focus() *trace.Strand {
	if visit := cmp.Or(p.Selected.Visit, p.History.Visit(p.Selected.Event)); visit != nil {
		return visit.Strand
	}
	return p.Selected.Strand
}

// Enclosing returns the branches and items around the selection, outermost first.
func (p *executionPage) Enclosing() []*trace.Strand {
	if w := p.focus(); w != nil {
		return w.Path()
	}
	return nil
}

func (p *executionPage) draw() (err error) {
	view := p.History.View(p.focus())
	for block, w := range view.Strands {
		mark := view.Blocks[block]
		mark.URL, mark.Selected = p.StrandURL(w), w == p.Selected.Strand
		view.Blocks[block] = mark
	}
	p.markTolerantRuns(view)
	view.Blocks[p.History.drawing.Top] = graph.Mark{Outcome: graph.Succeeded, URL: p.URL()}
	p.Canvas, err = p.History.drawing.canvas(view.Marks, p.Selected.State, func(name string) string {
		if visit := view.Visits[name]; visit != nil {
			return p.VisitURL(visit)
		}
		return p.URL("state", name)
	})
	return err
}

// URL is that of the same tab with another selection.
func (p *executionPage) URL(pairs ...string) string { return p.urlOn(p.Tab, pairs...) }

func (p *executionPage) urlOn(tab string, pairs ...string) string {
	if tab == "graph" {
		tab = ""
	}
	return link(executionPath, append([]string{"arn", p.Execution.ARN, "tab", tab}, pairs...)...)
}

func (p *executionPage) VisitURL(v *trace.Visit) string   { return p.URL("visit", idText(v.Entered)) }
func (p *executionPage) StrandURL(w *trace.Strand) string { return p.URL("walk", w.Key()) }
func (p *executionPage) EventURL(id int64) string         { return p.URL("event", idText(id)) }

// TabURL is that of another tab with the same selection.
func (p *executionPage) TabURL(tab string) string { return p.urlOn(tab, p.Selected.pair()...) }

func (s selection) pair() []string {
	switch {
	case s.Event != 0:
		return []string{"event", idText(s.Event)}
	case s.Visit != nil:
		return []string{"visit", idText(s.Visit.Entered)}
	case s.Strand != nil:
		return []string{"walk", s.Strand.Key()}
	default:
		return []string{"state", s.State}
	}
}

// Key changes with the selection, so that the inspector starts afresh.
func (s selection) Key() string { return link("", s.pair()...) }

func idText(id int64) string { return strconv.FormatInt(id, 10) }
