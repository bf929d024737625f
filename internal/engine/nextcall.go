package engine

import (
	"context"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// The step that commits a reply also claims the quick call that follows it, so a chain of tasks
// takes one commit for each. That call is then at most one ahead of what the runtime has asked for.

// A nextCall is the attempt that follows another.
type nextCall struct {
	attempt
	aborts *store.Subscription
}

// claimNext may be repeated with its step.
func (w *Worker) claimNext(x *execution, at *attempt) {
	current, revision := x.Effect(at.Strand), x.record.Revision
	if at.next == nil {
		if at.Strand != interp.Root || !at.op.asked.Load() || at.queue != "" || isClosed(w.operations.draining) ||
			current.Kind != interp.Call || current.Attempt.Owner != "" || w.effectOf(x, at.Strand).Slow {
			return
		}
		at.next = &nextCall{attempt{Request: at.Request, nonce: newOwner(w.WorkerID)}, w.engine.store.Subscribe(at.Generation.ExecutionID)}
		at.next.releaseSlot = w.takeSlot(&at.next.attempt, revision.MachineARN, current.Attempt.Parameters)
	}
	next := &at.next.attempt
	if current.Kind == interp.Call && next.releaseSlot != nil {
		next.Attempt, next.Seen = current.Attempt.ID, x.LastEventID()
		w.claim(x, next, "")
	}
	next.observe(x)
}

// beginNext makes the call that claimNext has claimed, if its step was committed with the given effect.
func (w *Worker) beginNext(next *nextCall, effect Effect) Effect {
	release := func() {
		next.aborts.Close()
		next.giveUpSlot()
	}
	if !next.holdsClaim() || !effect.is(interp.Call, next.Attempt) {
		release()
		return effect
	}
	next.Seen, effect.Slow = effect.Seen, false
	w.begunEarly.Add(next.operationKey(), w.operations.replace(next.Request, func(ctx context.Context, op *operation) (Effect, error) {
		next.op = op
		after, err := w.submit(ctx, &next.attempt, effect, next.aborts.C)
		if release(); err == nil && next.needsCall {
			return w.seeThrough(ctx, &next.attempt)
		}
		after.EndedFromOutside = next.endedFromOutside(after)
		return after, err
	}))
	return effect
}
