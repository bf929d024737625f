package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"text/tabwriter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe EXECUTION_ARN",
		Short: "Show an execution's status, input, and output or error",
		Long:  "Show an execution. For one that did not succeed, also show the input and variables of the state that it ended in.\n" + clientHelp,
		Args:  cobra.ExactArgs(1),
	}
	asJSON := addJSONFlag(cmd, "the answer of DescribeExecution")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := loadClient(cmd, args[0])
		if err != nil {
			return err
		}
		e, err := wire.DescribeAnyExecution.Call(cmd.Context(), api, wire.DescribeExecutionInput{ExecutionARN: args[0]})
		if err != nil {
			return err
		}
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), e)
		}
		// It takes a permission of its own, without which the trigger is left out.
		trace, _ := wire.TraceExecution.Call(cmd.Context(), api, wire.TraceExecutionInput{ExecutionARN: e.ARN, After: math.MaxInt32})
		if err := writeExecution(cmd.OutOrStdout(), e, cmp.Or(trace.Trigger, new(wire.Firing)).TriggerARN); err != nil || e.Status == interp.Running || e.Status == interp.Succeeded {
			return err
		}
		lines, err := describeStates(cmd.Context(), api, e.ARN, false, func(line string) string { return line })
		if err != nil {
			report(client.NewTerminal(cmd.ErrOrStderr()), "Its last state cannot be shown: ", err)
		}
		for _, line := range lines {
			fmt.Fprintln(cmd.OutOrStdout(), client.Printable(line))
		}
		return nil
	}
	return cmd
}

func writeExecution(w io.Writer, e wire.Execution, triggerARN string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range [][2]string{
		{"Execution", e.ARN},
		{"Status", string(e.Status)},
		{"Machine", e.MachineARN},
		{"Began on", e.VersionARN},
		{"Alias", e.AliasARN},
		{"Map Run", e.MapRunARN},
		{"Item of", e.Processor},
		{"Started", localTime(e.StartedAt.Time)},
		{"Started by", triggerARN},
		{"Redriven", localTime(e.RedrivenAt.Time)},
		{"Ended", localTime(e.StoppedAt.Time)},
		{"Input", e.Input},
		{"Output", e.Output},
		{"Error", aws.ToString(e.Error)},
		{"Cause", aws.ToString(e.Cause)},
	} {
		if row[1] != "" {
			fmt.Fprintf(table, "%s\t%s\n", row[0], client.Printable(row[1]))
		}
	}
	return table.Flush()
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
