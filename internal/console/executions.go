package console

import (
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
)

const executionsPerPage = 50

// A search is a form and what it found.
type search struct {
	Query wire.FindExecutionsInput
	// OfMachine says that the page, and not the form, names the machine.
	OfMachine bool
	Found     []wire.FoundExecution
	Cursor    cursor
	Refused   bool
}

func (search) Statuses() []interp.Status {
	return []interp.Status{interp.Running, interp.Succeeded, interp.Failed, interp.TimedOut, interp.Aborted}
}

// refresh is only for a first page, and not for a search by state, which may read many executions.
func (s search) refresh() time.Duration {
	if s.Refused || s.Query.NextToken != "" || s.Query.State != "" {
		return 0
	}
	return runningRefresh
}

func (r *request) search(machineARN string) (search, error) {
	s := search{OfMachine: machineARN != "", Query: wire.FindExecutionsInput{
		Search: wire.Search{Machine: machineARN, Status: r.word("status"), Name: r.word("name"), State: r.param("state")},
		Page:   wire.Page{MaxResults: executionsPerPage, NextToken: r.param("token")},
	}}
	if !s.OfMachine {
		s.Query.Machine = r.word("machine")
	}
	found, err := call(r, wire.FindExecutions, s.Query)
	s.Found, s.Cursor, s.Refused = found.Executions, r.cursor(found.NextToken), err != nil
	return s, err
}

type executionsPage struct {
	frame
	Search search
}

func (r *request) showExecutions() error {
	if name := r.word("name"); arn.Of(name).Kind() == arn.Execution {
		return r.redirect(link(executionPath, "arn", name))
	}
	s, err := r.search("")
	p := &executionsPage{frame{Title: "Executions", Section: "executions", Refresh: s.refresh()}, s}
	return r.showAgain("executions.html", p, err)
}
