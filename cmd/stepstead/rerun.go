package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/wire"
)

var errDryRunOfOne = errors.New("--dry-run needs a search, such as --name NAME")

func newRerunCommand() *cobra.Command {
	return newMendCommand(wire.BulkRerun, rerunOne, &cobra.Command{
		Short: "Start new executions with the inputs of earlier ones",
		Long:  "Start a new execution with the input of an earlier one. For a Map Run's child, only the Map's ItemProcessor runs.",
	}, "start latest, a version or an alias, and not what the execution was started through")
}

func rerunOne(ctx context.Context, m *mending, arn string) (any, error) {
	if m.dryRun {
		return nil, errDryRunOfOne
	}
	rerun, err := wire.RerunExecution.Call(ctx, m.api, wire.RerunInput{ExecutionARN: arn, Revision: m.revision})
	if err == nil {
		fmt.Fprintln(m.out, rerun.ExecutionARN)
	}
	return rerun, err
}
