package trace

import (
	"context"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// An Execution is what a server has of one, but for its data.
type Execution struct {
	History
	*Trace
	// Machine is its present revision. For a Map Run's child, that is the parent's whole definition.
	Machine wire.Machine
}

// Read returns an execution's history and its trace.
func Read(ctx context.Context, client wire.Client, executionARN string) (e Execution, err error) {
	if e.History, err = e.Update(ctx, client, executionARN); err != nil {
		return e, err
	}
	if e.Machine, err = wire.DescribeMachineForAnyExecution.Call(ctx, client, wire.DescribeExecutionInput{ExecutionARN: executionARN}); err != nil {
		return e, err
	}
	g, err := graph.Parse(e.Machine.Definition)
	if err != nil {
		return e, err
	}
	revisions, err := e.ReadRevisions(ctx, client, executionARN)
	e.Trace = Fold(g.From(e.FirstState()), e.Events, revisions...)
	return e, err
}
