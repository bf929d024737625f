package engine

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// A wake-up can be lost although it was delivered: to a namespace that has since been left, or
// to a runtime that has since been restored. So the store has when each strand is due, and
// workers wake those that are overdue. That costs nothing for the executions that rightly wait.

const (
	// OverdueInterval is the pause between looks for overdue strands.
	OverdueInterval = 5 * time.Second
	// overdueAfter is more than a busy workflow needs for its next step, and than [longCall].
	overdueAfter = 15 * time.Second
	// overdueRetry is how much later a strand that was overdue is due again.
	overdueRetry = 20 * time.Second

	overdueStrandsAtOnce, overdueExecutionsAtOnce = 500, 16
)

// WakeOverdue starts or wakes the workflows of the strands that should have taken a step by now.
func (r *Reconciler) WakeOverdue(ctx context.Context) error {
	for dueAt := r.engine.store.Now().Add(-overdueAfter); ; {
		due, err := r.engine.store.LeaseDueStrands(ctx, dueAt, r.engine.store.Now().Add(overdueRetry), overdueStrandsAtOnce)
		if err != nil || len(due) == 0 {
			return err
		}
		var waking errgroup.Group
		waking.SetLimit(overdueExecutionsAtOnce)
		for id, strands := range due {
			waking.Go(func() error {
				err := r.wakeIfDue(ctx, id, strands)
				if isGone(err) || isUnreadable(err) || errors.Is(err, ErrHeld) { // its holdup says why it cannot go on
					return nil
				}
				return err
			})
		}
		if err := waking.Wait(); err != nil {
			return err
		}
	}
}

func (r *Reconciler) wakeIfDue(ctx context.Context, id string, strands []interp.StrandID) error {
	e := r.engine
	if waits, err := e.awaitsDelivery(ctx, id); waits || err != nil {
		return err
	}
	summary, err := e.store.Read(ctx).Summary(id)
	if err != nil {
		return err
	} else if summary.Status != interp.Running {
		return e.store.Write(ctx, func(tx *store.Tx) error { return tx.ClearDue(id) })
	}
	var toWake []interp.StrandID
	err = e.step(ctx, summary.Generation, 0, func(x *execution) { toWake = e.overdueOf(ctx, x, strands) })
	if err != nil || len(toWake) == 0 {
		return err
	}
	// A workflow that is new reads the store, and one with work pending will.
	status, err := r.check(ctx, summary.Workflow())
	for i := 0; i < len(toWake) && err == nil && !status.Missing && !status.Closed && !status.Busy; i++ {
		err = r.runtime.Wake(ctx, summary.Workflow(), toWake[i])
	}
	return err
}

// overdueOf returns those of the strands that are due indeed, and if there are any, the strands
// that start the workflows of lanes and Map Runs. It corrects the time of those that are not due.
func (e *Engine) overdueOf(ctx context.Context, x *execution, strands []interp.StrandID) (toWake []interp.StrandID) {
	for _, strand := range strands {
		switch effect, dueAt := x.Effect(strand), x.DueAt(strand); {
		case x.standing.Queued && x.Deadline.After(x.World.Now()):
			x.setDue(strand, x.Deadline)
		case dueAt.IsZero() || dueAt.After(x.World.Now()):
			x.setDue(strand, dueAt)
		case effect.Kind != interp.Distribute:
			toWake = append(toWake, strand)
		case !effect.Until.After(x.World.Now()) || !e.mapRunIsAttended(ctx, x, effect.MapRun.ID):
			toWake = append(toWake, strand, interp.StrandID{FanOut: effect.MapRun.ID})
		}
	}
	if len(toWake) > 0 {
		for effect := range x.Effects() {
			if effect.Kind == interp.FanOut {
				toWake = append(toWake, effect.Strand)
			}
		}
	}
	return toWake
}

// mapRunIsAttended reports whether a worker drives a Map Run, or it is idle and will be woken.
func (e *Engine) mapRunIsAttended(ctx context.Context, parent *execution, event int64) bool {
	reader := e.store.Read(ctx)
	mapRun, err := reader.MapRunOf(parent.record.ExecutionID, event)
	if err != nil {
		return false // a needless wake-up does no harm
	}
	driven, _ := ownerIsAlive(reader, mapRun.Owner, "")
	return driven || mapRun.WakeUp != nil
}

// setDue has the next save change when a strand is due.
func (x *execution) setDue(strand interp.StrandID, at time.Time) {
	x.alsoSave = append(x.alsoSave, func(tx *store.Tx) error { return tx.SetDue(x.record, strand.CheckpointKey(), at) })
}
