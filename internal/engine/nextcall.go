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

// claimNext may be repeated with its step, and may then find the call claimed or queued. A queued one is left to its queue.
func (w *Worker) claimNext(x *execution, at *attempt) {
	current, revision := x.Effect(at.Strand), x.record.Revision
	isFree := current.Kind == interp.Call && current.Attempt.Owner == "" && current.Attempt.Queue == ""
	if at.next == nil {
		endedQuickly := at.Strand == interp.Root && at.op.asked.Load() && at.queue == ""
		if !isFree || !endedQuickly || isClosed(w.operations.draining) || w.effectOf(x, at.Request).Slow {
			return
		}
		at.next = &nextCall{attempt{Request: at.Request, nonce: newOwner(w.WorkerID)}, w.engine.store.Subscribe(at.Generation.ExecutionID)}
		at.next.releaseSlot = w.takeSlot(&at.next.attempt, revision.MachineARN, current.Attempt.Parameters)
	}
	next := &at.next.attempt
	if isFree && next.releaseSlot != nil {
		next.Attempt, next.Seen = current.Attempt.ID, x.LastEventID()
		w.claim(x, next, "")
	}
	next.observe(x)
}

// beginNext makes the call that claimNext has claimed, given the result of its step. An
// error means that this process is stopping, so another takes over a claim that was committed all the same.
func (w *Worker) beginNext(next *nextCall, effect Effect, err error) Effect {
	release := func() {
		next.aborts.Close()
		next.giveUpSlot()
	}
	if err != nil || !next.holdsClaim() || !effect.is(interp.Call, next.Attempt) {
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
