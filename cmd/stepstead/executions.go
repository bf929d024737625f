package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newExecutionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "executions",
		Short: "Find executions by time, error, state, name or data",
		Long:  "List executions, the last to have started or ended first, with the states that each is in or failed in, and its error.\n" + clientHelp,
		Args:  cobra.NoArgs,
	}
	var query wire.FindExecutionsInput
	readSearch := addSearchFlags(cmd)
	cmd.Flags().StringVar(&query.GroupBy, "group-by", "", "count them by error or by state")
	cmd.Flags().BoolVar(&query.IncludeInput, "inputs", false, "print the inputs of all of them, as a JSON array")
	limit := cmd.Flags().Int("limit", 100, "the most executions to show; 0 for all")
	asJSON := addJSONFlag(cmd, "the executions")
	cmd.MarkFlagsMutuallyExclusive("group-by", "inputs")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *limit < 0 {
			return errors.New("--limit must not be negative")
		}
		if query.IncludeInput && !cmd.Flags().Changed("limit") {
			*limit = 0
		}
		if query.Search, err = readSearch(); err != nil {
			return err
		}
		api, err := loadClient(cmd, cmp.Or(query.MapRunARN, query.Machine))
		if err != nil {
			return err
		}
		status, out := newStatusLine(cmd), cmd.OutOrStdout()
		found, err := wire.Find(cmd.Context(), api, query, *limit, func(sofar wire.FindExecutionsOutput) bool {
			status.show("Searching: %d looked at", sofar.Scanned)
			return true
		})
		if status.clear(); err != nil {
			return err
		}
		defer warnOfUndecided(status, found.Coverage)
		if found.NextToken != "" {
			defer fmt.Fprintf(status, "There may be more than these %d: raise --limit.\n", len(found.Executions))
		}
		switch {
		case *asJSON && query.GroupBy != "":
			return writeJSON(out, found.Groups)
		case *asJSON:
			return writeJSON(out, found.Executions)
		case query.GroupBy != "":
			return writeGroups(out, query.GroupBy, found.Groups)
		case query.IncludeInput:
			return wire.WriteInputs(out, found.Executions)
		default:
			return writeExecutions(out, found.Executions)
		}
	}
	return cmd
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// writeExecutions has a column of errors only if there are any.
func writeExecutions(w io.Writer, executions []wire.FoundExecution) error {
	hasErrors := slices.ContainsFunc(executions, func(e wire.FoundExecution) bool { return e.Error+e.FirstFailure.Error != "" })
	table := newTable(w)
	writeRow := func(status, started, state, failure, arn string) {
		if hasErrors {
			state += "\t" + failure
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", status, started, state, arn)
	}
	writeRow("STATUS", "STARTED", "STATE", "ERROR", "EXECUTION")
	for _, e := range executions {
		states := strings.Join(e.States, ", ")
		if len(e.Holdups) > 0 {
			states += " (needs " + e.Holdups[0].Reason + ")"
		}
		writeRow(string(e.Status), e.StartedAt.Local().Format(time.DateTime),
			withFirst(states, e.FirstFailure.State), withFirst(e.Error, e.FirstFailure.Error), e.ARN)
	}
	return table.Flush()
}

// withFirst returns a cell that has a state or an error, and that of the first failure.
func withFirst(last, first string) string {
	if first != "" {
		last += " (first " + first + ")"
	}
	return client.Printable(last)
}

func writeGroups(w io.Writer, by string, groups []wire.Group) error {
	table := newTable(w)
	fmt.Fprintf(table, "COUNT\t%s\n", strings.ToUpper(by))
	for _, g := range groups {
		fmt.Fprintf(table, "%d\t%s\n", g.Count, withFirst(cmp.Or(g.Value, "(none)"), g.FirstFailure))
	}
	return table.Flush()
}
