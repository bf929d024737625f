package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

// A mending is one run of redrive, rerun, stop or bulk.
type mending struct {
	api *client.Client
	// out discards what it is given if the result is to be printed as JSON.
	out    io.Writer
	status *statusLine
	asJSON bool

	revision    string
	dryRun, yes bool
}

// run gives do a client for a subject's region, and prints do's result if JSON was asked for.
func (m *mending) run(cmd *cobra.Command, subject string, do func(context.Context) (any, error)) (err error) {
	if m.api, err = loadClient(cmd, subject); err != nil {
		return err
	}
	if m.out, m.status = cmd.OutOrStdout(), newStatusLine(cmd); m.asJSON {
		m.out = io.Discard
	}
	result, err := do(cmd.Context())
	if m.status.clear(); m.asJSON && (err == nil || errors.Is(err, errReported)) {
		return cmp.Or(writeJSON(cmd.OutOrStdout(), result), err)
	}
	return err
}

// newMendCommand completes a command that acts on one execution, or on all that a search finds.
func newMendCommand(
	kind wire.BulkKind, one func(ctx context.Context, m *mending, arn string) (any, error), cmd *cobra.Command, revisionHelp string,
) *cobra.Command {
	cmd.Use, cmd.Args = kind.Verb()+" [EXECUTION_ARN]", cobra.MaximumNArgs(1)
	cmd.Long += "\nGiven a search in place of an ARN, it counts what that finds, asks, and has the server " + kind.Verb() + " each.\n" + clientHelp
	var m mending
	readSearch := addSearchFlags(cmd)
	if revisionHelp != "" {
		cmd.Flags().StringVar(&m.revision, "revision", "", revisionHelp)
	}
	rate := cmd.Flags().String("rate", wire.DefaultBulkRate, "with a search, how many each second, minute or hour")
	cmd.Flags().BoolVar(&m.yes, "yes", false, "with a search, do not ask")
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "only say what would be done")
	cmd.Flags().BoolVar(&m.asJSON, "json", false, "print what was done as JSON")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		search, err := readSearch()
		cmd.Flags().Visit(func(given *pflag.Flag) {
			if given.Value.String() == "" && len(args) == 0 { // an unset variable in a script must not widen the search
				err = fmt.Errorf("--%s is empty", given.Name)
			}
		})
		switch hasSearch := search != (wire.Search{}); {
		case err != nil:
			return err
		case hasSearch == (len(args) == 1):
			return misuse(cmd, fmt.Errorf("%s takes either an EXECUTION_ARN or a search, such as --machine NAME", cmd.Name()), "")
		case !hasSearch:
			return m.run(cmd, args[0], func(ctx context.Context) (any, error) { return one(ctx, &m, args[0]) })
		}
		request := wire.CreateBulkActionInput{Action: kind, Search: search, Revision: m.revision, Rate: *rate}
		return m.run(cmd, cmp.Or(search.MapRunARN, search.Machine), func(ctx context.Context) (any, error) {
			return m.inBulk(ctx, request, cmd.InOrStdin())
		})
	}
	return cmd
}

func (m *mending) inBulk(ctx context.Context, request wire.CreateBulkActionInput, answers io.Reader) (a wire.BulkAction, err error) {
	if a, err = wire.CreateBulkAction.Call(ctx, m.api, request); err != nil {
		return a, err
	}
	id := wire.BulkActionInput{ID: a.ID}
	proceed := false
	if a, err = m.follow(ctx, a.ID); err == nil {
		proceed, err = m.review(ctx, a, answers)
	}
	if !proceed {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_, _ = wire.CancelBulkAction.Call(ctx, m.api, id) // if this fails, the count expires
		return a, err
	}
	// It is named first, since a confirmation may arrive although its answer does not.
	fmt.Fprintf(m.status, "This runs on the server. `stepstead bulk %s` follows it, and with --cancel ends it.\n", a.ID)
	if _, err = wire.ConfirmBulkAction.Call(ctx, m.api, id); err != nil {
		return a, err
	}
	return m.followToEnd(ctx, a.ID)
}

// review shows what has been counted, and reports whether to go on.
func (m *mending) review(ctx context.Context, a wire.BulkAction, answers io.Reader) (bool, error) {
	if a.Status != wire.BulkCounted {
		return false, errors.New(client.Printable(a.Problem))
	}
	warnOfUndecided(m.status, a.Coverage)
	fmt.Fprintf(m.out, "Found %d: %d to %s, and %d to skip.\n", a.Total, a.Pending(), a.Action.Verb(), a.Skipped)
	m.writeSkipped(a)
	switch {
	case m.dryRun || a.Total == 0:
		return false, nil
	case a.Pending() == 0:
		return false, errReported
	case m.yes:
		return true, nil
	}
	fmt.Fprintf(m.status, "%s%s %d at %s? [y/N] ", a.Action[:1], a.Action.Verb()[1:], a.Pending(), a.Rate)
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(answers).ReadString('\n') // no answer is a no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return false, errors.New("nothing was done: answer y, or give --yes")
		}
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
