package console

import (
	"net/http"
	"strconv"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// summaryOf returns nil for a version, and to a caller who may not list the machine's executions.
func (r *request) summaryOf(m wire.Machine, byState bool) (*wire.MachineSummary, error) {
	if arn.Of(m.ARN).Qualifier() != "" {
		return nil, nil //nolint:nilnil // the page leaves it out
	}
	out, err := call(r, wire.SummarizeMachines, wire.SummarizeInput{Names: []string{m.Name}, ByState: byState})
	if len(out.Machines) == 0 {
		return nil, err
	}
	return &out.Machines[0], nil
}

// changeFlow pauses, resumes or caps a machine.
func (r *request) changeFlow() (err error) {
	machine := r.word("arn")
	switch r.word("do") {
	case "pause":
		_, err = call(r, wire.PauseMachine, wire.FlowInput{Machine: machine})
	case "resume":
		_, err = call(r, wire.ResumeMachine, wire.FlowInput{Machine: machine})
	case "cap":
		most, parseErr := strconv.Atoi(r.word("most"))
		if r.word("most") != "" && (parseErr != nil || most < 1) {
			return &wire.Error{Code: "Bad request", Message: "A cap is a number from 1 up. Leave it empty for none.", Status: http.StatusBadRequest}
		}
		_, err = call(r, wire.CapMachine, wire.CapInput{Machine: machine, MaxRunning: most})
	default:
		return errNoSuchPage
	}
	if err != nil {
		return err
	}
	return r.redirect(link(machinePath, "arn", machine))
}
