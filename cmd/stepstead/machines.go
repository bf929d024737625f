package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newMachinesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "machines",
		Short: "Show for each machine what runs, what fails and how long it takes",
		Long: "Show each machine's running executions, those that closed in the last 24 hours, and the median time of the latest that succeeded.\n" +
			"It leaves out the machines whose executions you may not list.\n" + clientHelp,
		Args: cobra.NoArgs,
	}
	asJSON := addJSONFlag(cmd, "the machines")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		api, err := loadClient(cmd, "")
		if err != nil {
			return err
		}
		var machines []wire.MachineSummary
		for page := (wire.Page{MaxResults: wire.MaxPageSize}); ; {
			found, err := wire.FindMachines.Call(cmd.Context(), api, wire.FindMachinesInput{Page: page})
			if err != nil {
				return err
			}
			summarized, err := wire.SummarizeMachines.Call(cmd.Context(), api, wire.SummaryOf(found.Machines))
			if err != nil {
				return err
			}
			if machines, page.NextToken = append(machines, summarized.Machines...), found.NextToken; page.NextToken == "" {
				break
			}
		}
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), machines)
		}
		return writeMachines(cmd.OutOrStdout(), machines)
	}
	return cmd
}

func writeMachines(w io.Writer, machines []wire.MachineSummary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MACHINE\tRUNNING\tSUCCEEDED\tFAILED\tMEDIAN\tFLOW")
	for _, m := range machines {
		counts, median := fmt.Sprintf("%d\t%d", m.Running, m.Succeeded), "-"
		if m.IsExpress() {
			counts = "-\t-"
		} else if m.Succeeded > 0 {
			median = m.Median().Round(time.Millisecond).String()
		}
		var flow []string
		if !m.PausedAt.IsZero() {
			flow = append(flow, "paused")
		}
		if m.MaxRunning > 0 {
			flow = append(flow, fmt.Sprintf("cap %d (%d waiting)", m.MaxRunning, m.Queued))
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", m.Name, counts, m.Failed, median, strings.Join(flow, ", "))
	}
	return table.Flush()
}
