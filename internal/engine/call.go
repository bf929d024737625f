package engine

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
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
	if at.next != nil {
		effect, at.next = w.beginNext(at.next, effect, err), nil
	}
	switch {
	case at.owner != at.nonce:
		// This process was taken for dead, and the new owner goes on with whatever the call started.
		sent.cancel(task.ErrWorkerStopping)
	case err == nil && !wanted && (at.job.Resource.StartsJob() || w.engine.startsWorkflow(at.job)):
		w.operations.running.Go(func() { w.cancelLateJob(ctx, at, sent) })
	default:
		sent.cancel(nil)
	}
	return effect, err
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
	if <-sent.returned; !sent.answered || sent.reply.Failure != nil {
		return
	}
	job := at.job
	job.Submitted = sent.reply.Output.Text()
	stop := cancelMessage(at.workflow, at.revision, job)
	if err := w.engine.store.Write(ctx, func(tx *store.Tx) error { return w.engine.post(tx, stop) }); err != nil {
		w.logger.Warn("could not stop a job", zap.String("execution", at.workflow.ARN), zap.String("state", job.State), zap.Error(err))
	}
}
