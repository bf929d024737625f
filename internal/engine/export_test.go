package engine

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/internal/store"
)

// SeeCall spares a test a call that lasts so long.
func (w *Worker) SeeCall(revisionID, state string, took time.Duration) {
	w.callTimes.note(revisionID, state, took)
}

// AroundSteps has a function decide whether each of the worker's steps is committed, and what the worker hears of it.
func (w *Worker) AroundSteps(around func(commit func() error) error) {
	w.commit = func(ctx context.Context, generation store.Generation, seen int64, step func(*execution)) error {
		return around(func() error { return w.engine.step(ctx, generation, seen, step) })
	}
}

// IsAsked reports whether a request has begun to wait for its call, which must be in flight.
func (w *Worker) IsAsked(request Request) bool {
	op, _ := w.operations.join(request, nil)
	return op.asked.Load()
}

func (w *Worker) QueueAfter(d time.Duration) { w.longCall = d }

func (w *Worker) CheckOwnQueue(ctx context.Context) error { return w.checkOwnQueue(ctx) }

func (w *Worker) CloseMapRun(ctx context.Context, generation store.Generation, event int64) error {
	return w.closeMapRun(ctx, generation, event)
}

func (r Recovery) WhyUnsafe(ctx context.Context, hold store.Hold) (string, error) {
	return r.whyUnsafe(ctx, hold)
}

func (r Recovery) Fail(ctx context.Context, id, reason string) error { return r.fail(ctx, id, reason) }

// PassWith is Pass with another way to pause.
func (r *Reconciler) PassWith(ctx context.Context, sleep func(time.Duration) error) error {
	return r.pass(ctx, sleep)
}

const TriesBeforeGone = triesBeforeGone

const ReconcilePage, FastPages, SlowPause = reconcilePage, fastPages, slowPause

// These are the three parts of [Outbox.Run], so that a test decides when the table is read and written.
func (o *Outbox) DeliverAll(ctx context.Context)         { o.deliverAll(ctx) }
func (e *Engine) QueueOverdue(ctx context.Context) error { return e.queueOverdue(ctx) }
func (e *Engine) SyncOutbox(ctx context.Context) error   { return e.updateOutbox(ctx) }

// HeldMessages counts those that are queued or being delivered.
func (e *Engine) HeldMessages() int {
	e.deliveries.mu.Lock()
	defer e.deliveries.mu.Unlock()
	return len(e.deliveries.held)
}
