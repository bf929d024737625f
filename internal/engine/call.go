package engine

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	// recheck is the pause before another look at the store: for a claim that
	// another worker has just made, for queued calls, or after a failed commit.
	recheck = time.Second
	// A call that lasts longCall joins its worker's queue, from which another worker takes it if that one dies.
	longCall = 5 * time.Second
	// lateReply is how long a job's submission is awaited after its task has gone, so that the job can be stopped.
	lateReply = time.Minute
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

	next *nextCall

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

func (at *attempt) endedFromOutside(next Effect) bool {
	stopped := next.Ending != nil && next.Ending.Status == interp.Aborted
	return stopped || (at.job.Resource.Pattern == asl.WaitForToken && next.Attempt != at.Attempt)
}

func (w *Worker) call(ctx context.Context, op *operation) (Effect, error) {
	return w.seeThrough(ctx, &attempt{Request: op.request, op: op, nonce: newOwner(w.WorkerID)})
}

func (w *Worker) callSlowly(ctx context.Context, op *operation) (Effect, error) {
	return w.seeThrough(ctx, &attempt{Request: op.request, op: op, nonce: newOwner(w.WorkerID), slow: true})
}

// seeThrough returns once the attempt needs no call any longer, whoever made it, or is in a queue that others attend to.
func (w *Worker) seeThrough(ctx context.Context, at *attempt) (Effect, error) {
	for {
		effect, err := w.tryToCall(ctx, at)
		if err != nil || !at.needsCall || at.queue != "" {
			if effect.Waits == ForSlot && !at.fromQueue {
				signal(w.slots.wanted) // it may have been queued only because others were
			}
			effect.EndedFromOutside = at.endedFromOutside(effect)
			return effect, err
		}
		// Another worker has the claim. Soon it will have the reply, or detach the call.
		if err := chore.Sleep(ctx, recheck); err != nil {
			return effect, err
		}
	}
}

// tryToCall makes the call if it can have the claim.
func (w *Worker) tryToCall(ctx context.Context, at *attempt) (effect Effect, err error) {
	if isClosed(w.operations.draining) {
		return Effect{}, task.ErrWorkerStopping
	}
	defer at.giveUpSlot()
	// From before the claim, so that no abort goes unheard.
	aborts := w.engine.store.Subscribe(at.Generation.ExecutionID)
	defer aborts.Close()

	effect, err = w.stepAttempt(ctx, at, func(x *execution) {
		if x.Advance(at.Strand); !at.ownsIn(x) {
			x.SetAwaited(at.attemptID(), false) // this request cannot wait for another's call, and has replaced any that did
		}
		w.claim(x, at, "")
	})
	if err == nil && at.needsCall && at.owner != "" && at.owner != at.nonce {
		effect, err = w.takeOver(ctx, at, effect)
	}
	if err != nil || !at.holdsClaim() {
		return effect, err
	}
	return w.submit(ctx, at, effect, aborts.C)
}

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

// submit makes the call and commits its reply. Before that it takes a step only to
// queue a long call, at the attempt's deadline, and when the attempt may have been aborted.
func (w *Worker) submit(ctx context.Context, at *attempt, effect Effect, aborts <-chan struct{}) (Effect, error) {
	sent := w.send(ctx, at)
	queueAt := time.Now().Add(w.longCall)
	var err error
	var wanted bool
	for err == nil && ctx.Err() == nil && at.holdsClaim() {
		pause := effect.After
		if at.queue == "" {
			pause = min(pause, time.Until(queueAt))
		} else if !at.awaited {
			at.op.detach()
		}
		select {
		case <-aborts:
			w.operations.recheckAll(at.Generation.ExecutionID) // only one of them hears it
			continue
		case <-at.op.recheck:
		case <-sent.returned:
		case <-time.After(pause):
		}
		effect, err = w.stepAttempt(ctx, at, func(x *execution) {
			// Asked only now, so that a reply that came while the store was away beats a timeout.
			if isClosed(sent.returned) && sent.answered {
				wanted = x.Submitted(at.attemptID(), at.nonce, sent.reply)
				w.claimNext(x, at)
			} else if x.Advance(at.Strand); !time.Now().Before(queueAt) && at.ownsIn(x) && at.queue == "" {
				w.enqueueAwaited(x, at)
			}
		})
	}
	if next := at.next; next != nil {
		if at.next = nil; err != nil {
			next.needsCall = false // if it was claimed all the same, this process is stopping, and another takes it over
		}
		effect = w.beginNext(next, effect)
	}
	switch {
	case at.owner != at.nonce:
		// This process was taken for dead, and the new owner goes on with whatever the call started.
		sent.cancel(task.ErrWorkerStopping)
	case err == nil && !wanted:
		if !at.job.Resource.StartsJob() {
			sent.cancel(nil)
		}
		w.operations.running.Go(func() { w.cancelLateJob(ctx, at, sent) })
	default:
		sent.cancel(nil)
	}
	return effect, err
}

func (at *attempt) ownsIn(x *execution) bool {
	current := x.Effect(at.Strand)
	return current.Kind == interp.Call && current.Attempt.Owner == at.nonce
}

// A submission is a call on its way.
type submission struct {
	cancel   context.CancelCauseFunc
	returned chan struct{}
	// Once it has returned: the reply, unless it was cancelled.
	reply    interp.Outcome
	answered bool
}

func (w *Worker) send(ctx context.Context, at *attempt) *submission {
	call, revisionID := at.call(), at.revision.ID
	call.MayWatch = true
	if call.Resource.Pattern.RunsJob() {
		ctx = context.WithValue(ctx, waiterKey{}, new(wakeMessage(at.workflow, at.Strand).Message))
	}
	if at.permit != nil {
		ctx = at.permit.Context(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	ctx, _ = at.memory.BeginCall(ctx, 0) // fails only while it waits, and the call has its memory already
	sent := &submission{cancel: cancel, returned: make(chan struct{})}
	go func() {
		defer close(sent.returned)
		began := time.Now()
		sent.reply, sent.answered = task.Submit(ctx, w.Caller, call)
		w.callTimes.note(revisionID, call.State, time.Since(began))
	}()
	return sent
}

// cancelLateJob stops a job whose task was aborted, or timed out, while it was being submitted.
func (w *Worker) cancelLateJob(ctx context.Context, at *attempt, sent *submission) {
	defer sent.cancel(nil)
	defer time.AfterFunc(lateReply, func() { sent.cancel(nil) }).Stop()
	if <-sent.returned; !sent.answered || sent.reply.Failure != nil || !sent.reply.Running && !at.job.Resource.StartsJob() {
		return
	}
	job := at.job
	job.Submitted = sent.reply.Output.Text()
	stop := cancelMessage(at.workflow, at.revision, job)
	if err := w.engine.store.Write(ctx, func(tx *store.Tx) error { return w.engine.post(tx, stop) }); err != nil {
		w.logger.Warn("could not stop a job", zap.String("execution", at.workflow.ARN), zap.String("state", job.State), zap.Error(err))
	}
}

// stepAttempt takes a step however long the store needs, since what the operation knows
// is known nowhere else. A failed commit may have taken effect all the same, so do must be safe to repeat.
func (w *Worker) stepAttempt(ctx context.Context, at *attempt, do func(*execution)) (Effect, error) {
	for {
		effect, err := w.step(ctx, at.Request, func(x *execution) {
			at.observe(x)
			wasQueued, awaited := at.needsCall && at.everQueued, at.awaited
			do(x)
			switch at.observe(x); {
			case !wasQueued || at.needsCall:
			case awaited:
				x.wakeLaterIfClosing(at.Strand)
			default:
				x.wake(at.Strand)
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
