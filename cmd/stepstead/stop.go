package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/wire"
)

func newStopCommand() *cobra.Command {
	return newMendCommand(wire.BulkStop, stopOne, &cobra.Command{
		Short: "Abort running executions",
		Long:  "Abort an execution. One that has ended already stays as it is.",
	}, "")
}

func stopOne(ctx context.Context, m *mending, arn string) (any, error) {
	if m.dryRun {
		return nil, errDryRunOfOne
	}
	stopped, err := wire.StopExecution.Call(ctx, m.api, wire.StopInput{ExecutionARN: arn})
	if err == nil {
		fmt.Fprintf(m.out, "It ended at %s.\n", stopped.At.Local().Format(time.DateTime))
	}
	return stopped, err
}
