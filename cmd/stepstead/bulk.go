package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newBulkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bulk [ID]",
		Short: "List, follow or cancel redrives, reruns and stops in bulk",
		Long:  "List the bulk actions of the last week, or follow one to its end and say what it skipped.\n" + clientHelp,
		Args:  cobra.MaximumNArgs(1),
	}
	var m mending
	cancel := cmd.Flags().Bool("cancel", false, "leave alone the executions that it has not reached")
	cmd.Flags().BoolVar(&m.asJSON, "json", false, "print the result as JSON")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return m.run(cmd, "", func(ctx context.Context) (any, error) {
			switch {
			case len(args) == 0 && *cancel:
				return nil, errors.New("--cancel needs the ID of a bulk action")
			case len(args) == 0:
				return m.list(ctx)
			case !*cancel:
				return m.followToEnd(ctx, args[0])
			}
			a, err := wire.CancelBulkAction.Call(ctx, m.api, wire.BulkActionInput{ID: args[0]})
			if err == nil {
				fmt.Fprintln(m.out, progressOf(a))
			}
			return a, err
		})
	}
	return cmd
}

func (m *mending) list(ctx context.Context) ([]wire.BulkAction, error) {
	listed, err := wire.ListBulkActions.Call(ctx, m.api, wire.Empty{})
	if err != nil {
		return nil, err
	}
	table := newTable(m.out)
	fmt.Fprintln(table, "STATUS\tCREATED\tACTION\tDONE\tSKIPPED\tTOTAL\tID")
	for _, a := range listed.BulkActions {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%s\n", a.Status, a.CreatedAt.Local().Format(time.DateTime), a.Action.Verb(), a.Done, a.Skipped, a.Total, a.ID)
	}
	return listed.BulkActions, table.Flush()
}

func progressOf(a wire.BulkAction) string {
	if a.Status == wire.BulkCounting {
		return fmt.Sprintf("Counting: %d found of %d looked at. %s", a.Total, a.Coverage.Scanned, a.Problem)
	}
	return client.Printable(strings.TrimSpace(fmt.Sprintf("%s: %d of %d done, %d skipped. %s", a.Status, a.Done, a.Total, a.Skipped, a.Problem)))
}

// follow shows an action's progress while the server is at work on it, and returns it with all that it has skipped.
func (m *mending) follow(ctx context.Context, id string) (wire.BulkAction, error) {
	request := wire.DescribeBulkActionInput{ID: id, Page: wire.Page{MaxResults: 1}}
	a, err := wire.DescribeBulkAction.Call(ctx, m.api, request)
	for pause := 20 * time.Millisecond; err == nil && a.Status.Busy(); pause = min(2*pause, 500*time.Millisecond) {
		m.status.show("%s", progressOf(a))
		if err = chore.Sleep(ctx, pause); err == nil {
			a, err = wire.DescribeBulkAction.Call(ctx, m.api, request)
		}
	}
	for request.MaxResults = wire.MaxPageSize; err == nil && a.NextToken != ""; {
		var page wire.BulkAction
		request.NextToken = a.NextToken
		page, err = wire.DescribeBulkAction.Call(ctx, m.api, request)
		a.SkippedExecutions, a.NextToken = append(a.SkippedExecutions, page.SkippedExecutions...), page.NextToken
	}
	m.status.clear()
	return a, err
}

// followToEnd fails unless the action has acted on all that it counted.
func (m *mending) followToEnd(ctx context.Context, id string) (wire.BulkAction, error) {
	a, err := m.follow(ctx, id)
	if err != nil {
		return a, err
	}
	fmt.Fprintln(m.out, progressOf(a))
	if m.writeSkipped(a); a.Status != wire.BulkDone || a.Skipped > 0 {
		err = errReported
	}
	return a, err
}

func (m *mending) writeSkipped(a wire.BulkAction) {
	const shown = 10
	for _, skipped := range a.SkippedExecutions[:min(shown, len(a.SkippedExecutions))] {
		fmt.Fprintf(m.out, "  %s: %s\n", skipped.ARN, client.Printable(skipped.Reason))
	}
	if more := len(a.SkippedExecutions) - shown; more > 0 {
		fmt.Fprintf(m.out, "  and %d more, which --json lists\n", more)
	}
	if gone := a.Skipped - len(a.SkippedExecutions); gone > 0 {
		fmt.Fprintf(m.out, "  %d that have been deleted, or that you may not describe\n", gone)
	}
}
