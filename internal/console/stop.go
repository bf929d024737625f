package console

import (
	"net/http"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
)

type stopPage struct {
	frame
	ARN, Error, Cause string
	// Ended is the execution, if it has ended without this page's doing.
	Ended *wire.Execution
}

func (r *request) newStopPage() *stopPage {
	return &stopPage{frame: frame{Title: "Stop the execution", Section: "executions"}, ARN: r.word("arn"), Error: r.word("error"), Cause: r.param("cause")}
}

func (r *request) askToStop() error {
	p := r.newStopPage()
	if err := r.require("StopExecution", p.ARN); err != nil {
		return err
	}
	r.noteEnd(p, interp.Running)
	return r.show("stop.html", p)
}

// stop looks at the execution before and after, because StopExecution also succeeds for one that has ended.
func (r *request) stop() error {
	p := r.newStopPage()
	if r.noteEnd(p, interp.Running) {
		return r.show("stop.html", p)
	}
	failure := wire.Failure{Error: optional(p.Error), Cause: optional(p.Cause)}
	if _, err := call(r, wire.StopExecution, wire.StopInput{ExecutionARN: p.ARN, Failure: failure}); err != nil || r.noteEnd(p, interp.Aborted) {
		return r.showAgain("stop.html", p, err)
	}
	return r.conclude("The execution is no longer running.", p.ARN)
}

// noteEnd reports whether the execution has ended with another status than the expected one, and makes the page say so.
// An execution that cannot be described is left for StopExecution to judge.
func (r *request) noteEnd(p *stopPage, expected interp.Status) bool {
	if !r.may("DescribeExecution", p.ARN) {
		return false
	}
	e, err := call(r, wire.DescribeExecution, wire.DescribeExecutionInput{ExecutionARN: p.ARN, IncludedData: wire.MetadataOnly})
	if err != nil || e.Status == expected || e.StoppedAt.IsZero() {
		return false
	}
	p.Ended, p.Refusal = &e, &wire.Error{Code: "Too late", Message: "The execution had already ended, so nothing was stopped.", Status: http.StatusConflict}
	return true
}
