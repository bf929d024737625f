package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/store"
)

// countedPerTurn keeps the write of a turn short.
const countedPerTurn = 500

// bulkQuery returns an action's search. Without a status it finds what runs for a stop, and otherwise what did not succeed.
func (c *call) bulkQuery(ctx context.Context, a *bulkAction) (q search.Query, err error) {
	if err = c.authorize(toSearch(c.scope, a.Search)); err == nil {
		q, err = c.parseSearch(ctx, a.Search)
	}
	if a.Action == wire.BulkStop {
		q.Filter.Status = interp.Running
	} else if q.Filter.Status == "" {
		q.Filter.Unsuccessful = true
	}
	return q, err
}

// count adds a page of the search to the action's items.
func (c *call) count(ctx context.Context, t *turn) error {
	a := &t.after
	query, err := c.bulkQuery(ctx, a)
	if err != nil {
		return err
	}
	var items []store.BulkItem
	var parent store.ExecutionSummary
	covered, next, err := c.search(ctx, query, a.Position, func(found search.Found) (more bool, err error) {
		counted := found.ExecutionSummary
		if found.MapRun != nil {
			if parent.ExecutionID != found.MapRun.ExecutionID {
				parent, err = c.store.Read(ctx).Summary(found.MapRun.ExecutionID)
			}
			counted = parent
		}
		items = append(items, store.BulkItem{
			Ordinal: int64(a.Total + len(items) + 1), ARN: found.ARN, ExecutionID: counted.ExecutionID, Redrives: counted.Redrives,
			Reason: c.whySkip(ctx, a, found, counted),
		})
		return len(items) < countedPerTurn, err
	})
	if err != nil {
		return err
	}
	c.audit(nil)
	if a.Total+len(items) > maxBulkItems {
		return invalid("The search finds more than %d executions. Narrow it, such as by time.", maxBulkItems)
	}
	for _, item := range items {
		if a.Total++; item.Reason != "" {
			a.Skipped++
		}
	}
	a.Coverage.Add(covered)
	if t.saved, a.Position = items, next; next == (store.Position{}) {
		a.Status = wire.BulkCounted
	}
	return nil
}

// whySkip returns a reason that is known at the count, so that the caller hears of it before confirming.
// Starter is the execution itself, or a child's parent.
func (c *call) whySkip(ctx context.Context, a *bulkAction, found search.Found, starter store.ExecutionSummary) string {
	if found.MapRun == nil && arn.Of(found.ARN).Kind() != arn.Execution {
		return "It is an Express execution"
	}
	var denial error
	switch a.Action {
	case wire.BulkStop:
		denial = c.denial("StopExecution", found.ARN)
	case wire.BulkRerun:
		denial = cmp.Or(c.denial("DescribeExecution", found.ARN), c.denialOfRerun(ctx, starter, a.Revision))
	case wire.BulkRedrive:
		denial = c.denial("RedriveExecution", found.ARN)
		// If the definition cannot be read, the redrive will say so.
		machine, err := c.definitionOf(ctx, cmp.Or(a.Revision, found.RevisionID))
		if denial == nil && err == nil && interp.FailsAgain(machine.State(found.FailedState)) {
			return fmt.Sprintf("A redrive could only reach the Fail state '%s' again. Rerun it instead.", found.FailedState)
		}
	}
	if denial != nil {
		return denial.Error()
	}
	return ""
}

// denialOfRerun returns nil if it cannot tell what would be started. The rerun itself will then say why.
func (c *call) denialOfRerun(ctx context.Context, starter store.ExecutionSummary, revision string) error {
	e, target := store.Execution{ExecutionSummary: starter}, ""
	var err error
	if e.Revision, err = c.store.Revision(ctx, starter.RevisionID); err == nil {
		target, err = c.rerunTarget(ctx, &e, revision)
	}
	if err == nil {
		return c.denial("StartExecution", target)
	}
	return nil
}
