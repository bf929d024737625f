package console

import (
	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
)

type startPage struct {
	frame
	// ARN is that of a machine, a version or an alias.
	ARN, Name, Input string
	// Waits says that the page waits for an Express execution's result.
	Waits bool
	// Result is that of an Express execution, which has a page of its own only if its history is Kept.
	Result *wire.Execution
	Kept   bool
	// Unwatched is the ARN of an Express execution that began without this page waiting for it.
	Unwatched string
}

func (r *request) newStartPage() *startPage {
	machine := r.word("arn")
	m, _ := r.machineNamed(arn.Of(machine).Machine().String(), wire.MetadataOnly) // starting it gives the error, if there is one
	return &startPage{
		frame: frame{Title: "Start an execution", Section: "machines"}, ARN: machine,
		Waits: m.IsExpress() && r.may("StartSyncExecution", machine),
	}
}

// askToStart puts a name in the form, so that sending the form twice starts only one execution.
func (r *request) askToStart() (err error) {
	p := r.newStartPage()
	if err := r.require("StartExecution", p.ARN); err != nil && !p.Waits {
		return err
	}
	p.Name, p.Input = uuid.NewString(), "{}"
	if like := r.word("like"); like != "" {
		var earlier wire.Execution
		earlier, err = r.describeExecution(like)
		p.Input = earlier.Input
	}
	return r.showAgain("start.html", p, err)
}

func (r *request) start() error {
	p := r.newStartPage()
	p.Name, p.Input = r.word("name"), r.param("input")
	operation := wire.StartExecution
	if p.Waits {
		operation = wire.StartSyncExecution
	}
	started, err := call(r, operation, wire.StartInput{MachineARN: p.ARN, Name: p.Name, Input: optional(p.Input)})
	switch {
	case err != nil:
		return r.showAgain("start.html", p, locateSyntaxError(err, p.Input))
	case p.Waits:
		_, err := call(r, wire.DescribeAnyExecution, wire.DescribeExecutionInput{ExecutionARN: started.ARN, IncludedData: wire.MetadataOnly})
		p.Name, p.Result, p.Kept = uuid.NewString(), &started, err == nil
		return r.show("start.html", p)
	case arn.Of(started.ARN).Kind() == arn.Express:
		p.Name, p.Unwatched = uuid.NewString(), started.ARN
		return r.show("start.html", p)
	default:
		return r.conclude("The execution has started.", started.ARN)
	}
}
