package engine

import (
	"context"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/task"
)

// claim makes the operation the attempt's owner in place of another, or of none. It queues an attempt
// whose machine is paused, or that lacks a permit or a slot.
func (w *Worker) claim(x *execution, at *attempt, from string) {
	current := x.Effect(at.Strand)
	if current.Kind != interp.Call || current.Attempt.ID != at.Attempt || current.Attempt.Owner != from {
		return
	}
	if x.waitIfPaused(at.attemptID()) {
		return
	}
	if name := w.limitOf(current); name != "" && (at.permit == nil || at.permit.name != name) {
		x.Postpone(at.attemptID(), limitQueue(name))
		return
	}
	machineARN := x.record.Revision.MachineARN
	if at.releaseSlot == nil {
		at.releaseSlot = w.takeSlot(at, machineARN, current.Attempt.Parameters)
	}
	switch {
	case at.releaseSlot == nil:
		x.Enqueue(at.attemptID(), holdupQueue(NeedsSlot, machineARN))
		return
	case current.Attempt.Queue != "": // so its workflow is asleep already
		x.Enqueue(at.attemptID(), w.ownQueue())
	case at.slow:
		w.enqueueAwaited(x, at)
	}
	if from == "" {
		x.Claim(at.attemptID(), at.nonce)
	} else {
		x.TakeOver(at.attemptID(), from, at.nonce)
	}
}

// enqueueAwaited lets others take the call over if this worker dies. Until then a request tells its workflow of its end.
func (w *Worker) enqueueAwaited(x *execution, at *attempt) {
	x.Enqueue(at.attemptID(), w.ownQueue())
	x.SetAwaited(at.attemptID(), true)
}

func (w *Worker) limitOf(effect interp.Effect) string {
	if w.Limiter == nil {
		return ""
	}
	job := effect.Job()
	return w.Limiter.LimitOf(task.Call{Resource: job.Resource, Parameters: job.Parameters})
}

// takeOver deals with another's claim. While its owner lives, nothing is done. A
// dead owner may have sent the call, so it is taken over only if sending it
// again is harmless, and otherwise fails, for Retry to decide.
func (w *Worker) takeOver(ctx context.Context, at *attempt, effect Effect) (Effect, error) {
	owner := at.owner
	if alive, err := ownerIsAlive(w.engine.store.Read(ctx), owner, w.WorkerID); err != nil || alive {
		return effect, err
	}
	failure := w.Caller.Interrupted(at.call())
	return w.stepAttempt(ctx, at, func(x *execution) {
		if failure == nil {
			w.claim(x, at, owner)
		} else {
			x.Submitted(at.attemptID(), owner, interp.Outcome{Failure: failure})
		}
	})
}
