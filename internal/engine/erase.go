package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// An erasure is accepted in one commit, which marks the execution and posts a message. A worker then
// deletes from the leaves up, and each execution's workflows before its rows. So whatever a crash
// leaves can still be found from the execution, which is the last to go.

const (
	// eraseBatch is how many executions share a commit, and a search of the runtime.
	eraseBatch = 20
	// listingDelay lets the runtime's search catch up with the workflows of an execution that has just closed.
	listingDelay = 5 * time.Second
	// eraseTurn is how long one message works before another takes over, so that a long erasure is not taken for a stuck outbox.
	eraseTurn = 20 * time.Second

	erasingReason = "The execution is being erased"
)

// A NotErasableError says why an erasure was refused.
type NotErasableError struct{ Reason string }

func (e *NotErasableError) Error() string { return e.Reason }

// EraseExecution has a closed execution deleted, with its Map Runs' children and the executions that
// any of them started. It first gives the ARN of each of the latter to allow, whose error refuses it all.
func (e *Engine) EraseExecution(ctx context.Context, record *store.Execution, allow func(nestedARN string) error) error {
	reader, id := e.store.Read(ctx), record.ExecutionID
	if child := record.Origin.Child; child != nil {
		// A Map Run keeps its own copy of each child's input and outcome, and needs them to be redriven.
		return &NotErasableError{fmt.Sprintf("The execution is a child of the Map Run %s, and is erased with its parent", child.MapRunARN)}
	}
	if accepted, err := reader.IsErasing(id); accepted || err != nil {
		return err
	}
	lastClosedAt := record.ChangedAt
	err := visitNested(reader, id, func(nested *store.ExecutionSummary) error {
		if nested.Label != "" {
			return nil // the kept history of a Map Run's Express child is a part of its parent
		}
		if err := allow(nested.ARN); err != nil {
			return err
		}
		if nested.ChangedAt.After(lastClosedAt) {
			lastClosedAt = nested.ChangedAt
		}
		return checkClosed(reader, nested)
	})
	if err != nil {
		return err
	}
	return e.store.Write(ctx, func(tx *store.Tx) error {
		marked, err := markErasing(tx, id)
		if err != nil {
			return err
		}
		if marked.Generation != record.Generation || record.Status == interp.Running {
			return &NotErasableError{"The execution ran while it was being checked. Try again"}
		}
		return postErasure(tx, marked.Workflow(), lastClosedAt.Add(listingDelay).Sub(e.store.Now()))
	})
}

func visitNested(reader store.Reader, id string, visit func(*store.ExecutionSummary) error) error {
	for after := ""; ; {
		page, err := reader.StartedBy(id, after, store.ChildrenPerWrite)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, nested := range page {
			if err := visit(&nested); err != nil {
				return err
			}
			if err := visitNested(reader, nested.ExecutionID, visit); err != nil {
				return err
			}
			after = nested.ExecutionID
		}
	}
}

func checkClosed(reader store.Reader, summary *store.ExecutionSummary) error {
	if summary.Status == interp.Running {
		return &NotErasableError{summary.ARN + " is running. Stop it first"}
	}
	stopping, err := reader.RunningMapRunsOf(summary.ExecutionID)
	if len(stopping) > 0 {
		return &NotErasableError{"A Map Run of " + summary.ARN + " is still stopping. Try again once that has ended"}
	}
	return err
}

// markErasing takes the lock that a redrive takes, so that only one of the two succeeds.
func markErasing(tx *store.Tx, id string) (summary store.ExecutionSummary, err error) {
	if _, _, err = tx.LockExecution(id); err != nil {
		return summary, err
	}
	if summary, err = tx.Summary(id); err != nil {
		return summary, err
	}
	if err := checkClosed(tx.Reader, &summary); err != nil {
		return summary, err
	}
	return summary, tx.MarkErasing(id)
}

func postErasure(tx *store.Tx, workflow store.Workflow, delay time.Duration) error {
	return tx.InsertMessage(&store.Message{ID: store.NewID(), Kind: store.EraseExecution, Workflow: workflow}, max(delay, 0))
}

// linkToStarter records that a new execution is to be erased with the one whose Task state started it. For a
// Map Run's child that is its parent, since the child may be swept first. Another Express execution has no record while it runs.
func linkToStarter(tx *store.Tx, id, starterARN string) error {
	if starterARN == "" {
		return nil
	}
	starterID, err := topOfMapRuns(tx.Reader, starterARN)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return tx.SetStartedBy(id, starterID)
}

// topOfMapRuns returns the id of an execution, or of its nearest ancestor that is no Map Run's child.
func topOfMapRuns(reader store.Reader, executionARN string) (string, error) {
	if arn.Of(executionARN).Kind() == arn.Express {
		mapRun, err := reader.MapRunOfExpressChild(executionARN)
		if err != nil {
			return "", err
		}
		return topOfMapRuns(reader, mapRun.ExecutionARN)
	}
	id, err := reader.ExecutionID(executionARN)
	if err != nil || arn.Of(executionARN).Label() == "" {
		return id, err
	}
	child, err := reader.ExecutionMetadata(id)
	if err != nil {
		return "", err
	}
	mapRun, err := reader.MapRun(child.Origin.Child.MapRun)
	if err != nil {
		return "", err
	}
	return topOfMapRuns(reader, mapRun.ExecutionARN)
}

var errTurnOver = errors.New("the erasure goes on with another message")

// An eraser takes one turn at an erasure.
type eraser struct {
	*Engine
	runtime Runtime
	until   time.Time
	// hasJob has the ids of the executions whose jobs, with their data, are in the outbox until they are stopped.
	hasJob map[string]bool
}

// erase delivers the message that [Engine.EraseExecution] posted.
func (o *Outbox) erase(ctx context.Context, m store.Message) error {
	e := o.Engine
	// If the store is only a copy, the workflows are the original's.
	if err := refuseAfterRestart(e.store.Read(ctx)); err != nil {
		return err
	}
	hasJob, err := e.store.ExecutionsWithJobs(ctx)
	if err != nil {
		return err
	}
	var delay time.Duration
	err = eraser{e, o.Runtime, time.Now().Add(eraseTurn), hasJob}.erase(ctx, []string{m.Generation.ExecutionID})
	if obstacle, ok := errors.AsType[*NotErasableError](err); ok {
		delay = messageLease
		e.options.Logger.Warn("an erasure is waiting", zap.String("execution", m.ARN), zap.String("reason", obstacle.Reason))
	} else if !errors.Is(err, errTurnOver) {
		return err
	}
	return e.store.Write(ctx, func(tx *store.Tx) error { return postErasure(tx, m.Workflow, delay) })
}

// erase deletes those of some executions that still exist, after all that is below them.
func (r eraser) erase(ctx context.Context, ids []string) error {
	var workflows []store.Workflow
	err := r.store.Write(ctx, func(tx *store.Tx) error {
		workflows = nil
		for _, id := range ids {
			if summary, err := markErasing(tx, id); err == nil {
				workflows = append(workflows, summary.Workflow())
			} else if !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		return nil
	})
	if err != nil || len(workflows) == 0 {
		return err
	}
	for _, w := range workflows {
		if r.hasJob[w.Generation.ExecutionID] {
			return &NotErasableError{"A job of " + w.ARN + " has yet to be stopped"}
		}
		if err := r.eraseBelow(ctx, w.Generation.ExecutionID); err != nil {
			return err
		}
	}
	if err := r.runtime.Delete(ctx, workflows); err != nil {
		return fmt.Errorf("delete its workflows: %w", err)
	}
	return r.commit(ctx, func(tx *store.Tx) error {
		for _, id := range ids {
			r.cache.take(id)
			if err := tx.EraseExecution(id); err != nil {
				return err
			}
		}
		return nil
	})
}

// commit ends the turn only after a deletion, so that each turn gets somewhere.
func (r eraser) commit(ctx context.Context, deleteRows func(*store.Tx) error) error {
	if err := r.store.Write(ctx, deleteRows); err != nil || time.Now().Before(r.until) {
		return err
	}
	return errTurnOver
}

func (r eraser) eraseBelow(ctx context.Context, id string) error {
	reader := r.store.Read(ctx)
	mapRuns, err := reader.MapRunsOf(id)
	for i := 0; i < len(mapRuns) && err == nil; i++ {
		err = r.eraseChildren(ctx, mapRuns[i])
	}
	for err == nil {
		var nested []store.ExecutionSummary
		if nested, err = reader.StartedBy(id, "", eraseBatch); len(nested) == 0 || err != nil {
			break
		}
		ids := make([]string, len(nested))
		for i := range nested {
			ids[i] = nested[i].ExecutionID
		}
		err = r.erase(ctx, ids)
	}
	return err
}

// eraseChildren needs no cursor, because the Map Run's rows of a child go only after the child's execution has.
func (r eraser) eraseChildren(ctx context.Context, mapRun *store.MapRun) error {
	for {
		from, err := r.store.Read(ctx).FirstChild(mapRun)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		to := from + store.ChildrenPerWrite
		if !mapRun.Express && from < mapRun.Started {
			to = min(from+eraseBatch, mapRun.Started)
			var ids []string
			for ordinal := from; ordinal < to; ordinal++ {
				ids = append(ids, mapRun.ChildExecutionID(ordinal))
			}
			if err := r.erase(ctx, ids); err != nil {
				return err
			}
		}
		if err := r.commit(ctx, func(tx *store.Tx) error { return tx.DeleteChildren(mapRun, from, to) }); err != nil {
			return err
		}
	}
}
