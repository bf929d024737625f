package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
)

func newRedriveCommand() *cobra.Command {
	return newMendCommand(wire.BulkRedrive, redriveOne, &cobra.Command{
		Short: "Resume executions that did not succeed, on a corrected definition if you like",
		Long:  "Resume an execution from where it stopped. What has succeeded does not run again.",
	}, "go on with this definition of the machine: latest, a version or a revision's id")
}

type redriveResult struct {
	ExecutionARN string            `json:"executionArn"`
	Redriven     bool              `json:"redriven"`
	RevisionID   string            `json:"revisionId,omitzero"`
	Resumes      []wire.Resumption `json:"resumes,omitempty"`
}

// redriveOne says what will run before it does, and runs the very revision that it checked.
func redriveOne(ctx context.Context, m *mending, arn string) (any, error) {
	request := wire.RedriveOnRevisionInput{ExecutionARN: arn, Revision: m.revision, DryRun: true}
	plan, err := wire.RedriveOnRevision.Call(ctx, m.api, request)
	showsPlan := m.revision != "" || m.dryRun
	if err != nil && showsPlan { // a plain redrive needs no plan, and gives its own error
		return nil, err
	}
	result := redriveResult{ExecutionARN: arn, Redriven: !m.dryRun}
	if showsPlan {
		result.RevisionID, result.Resumes = plan.RevisionID, plan.Resumes
		fmt.Fprintf(m.out, "On revision %s, the execution resumes at:\n", plan.RevisionID)
	}
	for _, resumption := range result.Resumes {
		fmt.Fprintf(m.out, "  %s\n", client.Printable(strings.Join(append(resumption.Within, resumption.State), " > ")))
	}
	if state := plan.FailsAgainAt(); state != "" {
		fmt.Fprintf(m.status, "A redrive can only reach the Fail state %q again. `stepstead rerun` starts afresh with the same input.\n", state)
	}
	switch {
	case m.dryRun:
		return result, nil
	case m.revision == "":
		_, err = wire.RedriveExecution.Call(ctx, m.api, wire.RedriveInput{ExecutionARN: arn})
	default:
		request.Revision, request.DryRun = plan.RevisionID, false
		_, err = wire.RedriveOnRevision.Call(ctx, m.api, request)
	}
	if err == nil {
		fmt.Fprintln(m.out, "Redriven.")
	}
	return result, err
}
