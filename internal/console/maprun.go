package console

import (
	"cmp"
	"slices"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
)

const childrenPerPage = 25

// A share is the items of a Map Run that have one status, and their part of its bar in hundredths.
type share struct {
	Status   interp.Status
	Count    int64
	X, Width float64
}

// Listable reports whether its items have executions yet.
func (s share) Listable() bool { return s.Status != interp.Pending }

func sharesOf(c wire.MapRunCounts) (shares []share) {
	var x float64
	for _, s := range []share{
		{Status: interp.Succeeded, Count: c.Succeeded},
		{Status: interp.Failed, Count: c.Failed},
		{Status: interp.TimedOut, Count: c.TimedOut},
		{Status: interp.Aborted, Count: c.Aborted},
		{Status: interp.Running, Count: c.Running},
		{Status: interp.PendingRedrive, Count: c.PendingRedrive},
		{Status: interp.Pending, Count: c.Pending},
	} {
		if s.Count > 0 {
			s.X, s.Width = x, 100*float64(s.Count)/float64(max(c.Total, s.Count))
			shares, x = append(shares, s), x+s.Width
		}
	}
	return shares
}

type mapRunPage struct {
	frame
	Run    wire.MapRun
	Status interp.Status
	// Failure is that of the Map Run itself.
	Failure  failure
	Children []child
	// Unlisted says that the caller may not list the children.
	Unlisted bool
	Cursor   cursor
}

type child struct {
	wire.Execution
	// Caught has the first failures that it went on after, if it succeeded.
	Caught []wire.Event
}

func (r *request) showMapRun() error {
	run, err := r.describeMapRun(r.word("arn"))
	if err != nil {
		return err
	}
	p := &mapRunPage{
		frame: frame{Title: "Map Run: " + arn.Of(run.ARN).Label(), Section: "executions", Refresh: refreshFor(run.Status)},
		Run:   run, Status: interp.Status(r.word("status")),
	}
	p.Failure, err = r.failureOfMapRun(run)
	return r.showAgain("map-run.html", p, cmp.Or(err, r.listChildren(p)))
}

// failureOfMapRun reads the parent's history, since DescribeMapRun has no error.
func (r *request) failureOfMapRun(run wire.MapRun) (failure, error) {
	if run.Status != interp.Failed || !r.may("GetExecutionHistory", run.ExecutionARN) || !r.may("DescribeStateMachineForExecution", run.ExecutionARN) {
		return failure{}, nil
	}
	c, err := r.historyOf(run.ExecutionARN)
	if err != nil {
		return failure{}, err
	}
	for _, v := range slices.Backward(c.Visits) {
		for _, a := range v.Attempts {
			f := cmp.Or(a.Failure, v.Failure) // an attempt that awaits its retry has none yet
			if a.MapRun == 0 || f.Event == 0 {
				continue
			}
			if d, err := r.detailsOf(c, a.MapRun, f.Event); err != nil || d.Text(a.MapRun, "mapRunArn") == run.ARN {
				return failure{f.Error, d.Text(f.Event, "cause")}, err
			}
		}
	}
	return failure{}, nil
}

func (r *request) listChildren(p *mapRunPage) error {
	if p.Unlisted = !r.may("ListExecutions", p.Run.ARN); p.Unlisted {
		return nil
	}
	listed, err := call(r, wire.ListExecutions,
		wire.ListExecutionsInput{MapRunARN: p.Run.ARN, Status: p.Status, Page: wire.Page{MaxResults: childrenPerPage, NextToken: r.param("token")}})
	p.Cursor = r.cursor(listed.NextToken)
	for _, e := range listed.Executions {
		c := child{Execution: e}
		switch {
		case err != nil: // the rest are listed without their failures
		case (e.Status == interp.Failed || e.Status == interp.TimedOut) && r.may("DescribeExecution", e.ARN):
			var described wire.Execution
			described, err = r.describeExecution(e.ARN)
			c.Input, c.Failure = described.Input, described.Failure
		case e.Status == interp.Succeeded && arn.Of(e.ARN).Kind() == arn.Execution && r.may("GetExecutionHistory", e.ARN):
			c.Caught, err = r.caughtIn(e.ARN)
		}
		p.Children = append(p.Children, c)
	}
	return err
}

// caughtIn returns the first exits by a Catch in an execution's first page of events, each with its state's last error.
func (r *request) caughtIn(executionARN string) (caught []wire.Event, err error) {
	page, err := call(r, wire.TraceExecution, wire.TraceExecutionInput{ExecutionARN: executionARN})
	lastErrors := map[string]string{}
	for _, e := range page.Events {
		if e.Error != "" {
			lastErrors[e.State] = e.Error
		}
		if e.Caught && len(caught) < maxHandledShown {
			e.Error = lastErrors[e.State]
			caught = append(caught, e)
		}
	}
	return caught, err
}
