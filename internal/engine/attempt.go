package engine

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// attempt is what an operation knows of its attempt.
type attempt struct {
	Request
	op *operation
	// nonce names this operation as an owner.
	nonce string
	// fromQueue says that this worker took the attempt from a queue.
	fromQueue bool
	// slow says that it joins this worker's queue with its claim.
	slow        bool
	permit      *Permit             // nil unless it was taken from the queue of a limit
	releaseSlot func()              // nil until it has a slot
	memory      *memory.Reservation // which comes with the slot
	next        *nextCall           // nil until the step of its reply claims the call that follows

	// everQueued is needed because a v0.1.0 process drops the queue when it writes the checkpoint.
	everQueued bool
	// These are as of the last step.
	needsCall, awaited bool
	owner, queue       string
	// These are as of the last step at which it needed the call.
	job      interp.Job
	info     interp.Info
	revision *store.Revision
	workflow store.Workflow
}

func (at *attempt) call() task.Call { return task.NewCall(at.Generation.Key(), at.info, at.job) }

func (at *attempt) giveUpSlot() {
	if at.releaseSlot != nil {
		at.releaseSlot()
		at.releaseSlot = nil
	}
}

func (at *attempt) holdsClaim() bool { return at.needsCall && at.owner == at.nonce }

func (at *attempt) ownsIn(x *execution) bool {
	current := x.Effect(at.Strand)
	return current.Kind == interp.Call && current.Attempt.Owner == at.nonce
}

func (at *attempt) endedFromOutside(next Effect) bool {
	stopped := next.Ending != nil && next.Ending.Status == interp.Aborted
	return stopped || (at.job.Resource.Pattern == asl.WaitForToken && next.Attempt != at.Attempt)
}

// stepAttempt takes a step however long the store needs, since what the operation knows
// is known nowhere else. A failed commit may have taken effect all the same, so do must be safe to repeat.
func (w *Worker) stepAttempt(ctx context.Context, at *attempt, do func(*execution)) (Effect, error) {
	for {
		effect, err := w.step(ctx, at.Request, func(x *execution) {
			at.observe(x)
			neededCall, workflowSleeps := at.needsCall, at.everQueued && !at.awaited
			isSlow := at.everQueued || time.Since(at.op.began) >= w.quickLimit(at.Strand)
			do(x)
			at.observe(x)
			if ended := neededCall && !at.needsCall; ended && workflowSleeps {
				x.wake(at.Strand)
			} else if ended && isSlow {
				x.wakeLaterIfClosing(at.Strand)
			}
		})
		if err != nil || effect.Kind == interp.Over {
			at.needsCall = false // what was observed may be from a try that was rolled back
		}
		if err == nil || ctx.Err() != nil {
			return effect, err
		}
		// Before the claim there is nothing to lose, and another worker may be better placed.
		if at.owner != at.nonce || errors.Is(err, ErrUnknownExecution) {
			return effect, err
		}
		if err := chore.Sleep(ctx, recheck); err != nil {
			return effect, err
		}
	}
}

func (at *attempt) observe(x *execution) {
	current := x.Effect(at.Strand)
	isCurrent := current.Attempt != nil && current.Attempt.ID == at.Attempt
	if isCurrent {
		at.owner, at.queue, at.awaited = current.Attempt.Owner, current.Attempt.Queue, current.Attempt.Awaited
		at.everQueued = at.everQueued || at.queue != ""
	}
	if at.needsCall = isCurrent && current.Kind == interp.Call; at.needsCall && at.owner != "" {
		at.job, at.info, at.revision, at.workflow = current.Job(), x.Info(), x.record.Revision, x.workflow()
	}
}
