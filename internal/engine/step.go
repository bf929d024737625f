package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
)

// ErrSuperseded reports a step of a generation that a redrive has replaced.
var ErrSuperseded = errors.New("the execution has been redriven since")

// Step calls step with an execution and its revision, and commits what it did. If
// another change gets in first, it calls step again, and only the last call counts.
// The caller has seen the history up to seenEvent. Step must not keep the execution.
//
// The execution has failed by the time that step sees it if the machine's key has been
// revoked, or if the caller knows more of it than the store, which must have been restored.
// While the store may be only a copy, or the execution is held, Step returns [ErrHeld] instead.
func (e *Engine) Step(ctx context.Context, generation store.Generation, seenEvent int64, step func(*interp.Execution, *store.Revision)) error {
	return e.step(ctx, generation, seenEvent, func(x *execution) { step(x.Execution, x.record.Revision) })
}

func (e *Engine) step(ctx context.Context, generation store.Generation, seenEvent int64, step func(*execution)) error {
	var failure *asl.Failure
	do := func(x *execution) error {
		if x.held {
			return ErrHeld
		}
		order := cmp.Or(cmp.Compare(generation.Epoch, x.record.Epoch), cmp.Compare(generation.Redrives, x.record.Redrives))
		if ahead := order > 0 || (order == 0 && seenEvent > x.LastEventID()); ahead {
			if err := refuseAfterRestart(e.store.Read(context.WithoutCancel(ctx))); err != nil {
				return err
			}
		}
		switch {
		case order < 0:
			return ErrSuperseded
		case order > 0:
			x.failRestored("it has been redriven since")
		case seenEvent > x.LastEventID():
			x.failRestored(SeenTooMuch(seenEvent, x.LastEventID()))
		case failure != nil:
			x.Fail(failure)
		}
		step(x)
		return nil
	}
	err := e.enqueue(ctx, generation.ExecutionID, &queuedStep{do: do, byWorker: true})
	if isRevoked(err) {
		failure = keyFailure(err)
		return e.closeWithoutKey(ctx, generation.ExecutionID, do)
	} else if errors.As(err, new(*codec.KeyError)) {
		e.noteHoldup(ctx, generation.ExecutionID, NeedsKey)
	}
	return err
}

// isGone reports the error of a step whose execution closed, and has been redriven or deleted since.
func isGone(err error) bool {
	return errors.Is(err, ErrSuperseded) || errors.Is(err, store.ErrNotFound)
}

// StopExecution aborts an execution and returns when it closed. One that has
// closed already stays as it is. The failure may be nil, and then
// the execution is stopped even if its data cannot be read.
func (e *Engine) StopExecution(ctx context.Context, arn string, failure *asl.Failure) (stoppedAt time.Time, err error) {
	id, err := e.store.Read(ctx).ExecutionID(arn)
	if err != nil {
		return time.Time{}, err
	}
	stop := func(x *execution) error {
		x.Stop(failure)
		stoppedAt = x.Ending().At
		x.wakeIfClosing()
		return nil
	}
	err = e.store.Write(ctx, func(tx *store.Tx) error { return e.change(tx, id, stop) })
	if failure == nil && isLost(err) {
		err = e.closeWithoutKey(ctx, id, stop)
	}
	return stoppedAt, err
}

// change locks an execution, lets do change it and writes the changes. It is
// for what takes little time. Whatever runs states goes through [Engine.evaluate].
func (e *Engine) change(tx *store.Tx, id string, do func(*execution) error) error {
	x, err := e.lock(tx, id)
	if err != nil {
		return err
	}
	if err := do(x); err != nil {
		return err
	}
	return e.save(tx, x)
}

// save writes what the interpreter has changed, and caches the execution under a new
// commit id. Unless tx commits, no row has that id and the cached execution is never used.
func (e *Engine) save(tx *store.Tx, x *execution) error {
	err := e.flush(tx, x)
	if err == nil {
		e.cache.put(x)
	}
	return err
}

func (e *Engine) flush(tx *store.Tx, x *execution) error {
	changes, err := x.Flush()
	if err := errors.Join(x.lookupErr, secret.Redact(err)); err != nil {
		return err
	}
	if !changes.Empty() {
		if err := e.saveChanges(tx, x, &changes); err != nil {
			return err
		}
	}
	for _, m := range x.messages {
		if err := e.post(tx, m); err != nil {
			return err
		}
	}
	for _, write := range x.alsoSave {
		if err := write(tx); err != nil {
			return err
		}
	}
	x.messages, x.alsoSave = nil, nil
	return nil
}

func (e *Engine) saveChanges(tx *store.Tx, x *execution, changes *interp.Changes) error {
	if err := x.newCommit(tx, changes); err != nil {
		return err
	}
	if err := tx.SaveStep(x.record, x.commit, x.LastEventID(), changes); err != nil {
		return err
	}
	if !x.held { // or the step would be taken for one from before the restart
		tx.RememberStep(store.StepSubject{ExecutionID: x.record.ExecutionID}, x.LastEventID())
	}
	for _, c := range changes.Put {
		if arn.Of(c.Queue).Kind() == arn.Activity {
			tx.Notify(c.Queue)
		} else if strings.HasPrefix(c.Queue, limitQueue("")) {
			tx.Notify(limitTopic)
		}
	}
	if slices.ContainsFunc(changes.Events, func(event interp.Event) bool { return event.Type == interp.TaskStateAborted }) {
		tx.Notify(x.record.ExecutionID) // the task's call may be in flight
	}
	if e.options.OnEvents != nil && len(changes.Events) > 0 {
		progress := Progress{ExecutionARN: x.record.ARN, Redrives: x.record.Redrives, Logging: x.record.Revision.Logging, Events: changes.Events}
		tx.AfterCommit(func() { e.options.OnEvents(progress) })
	}
	for _, job := range append(changes.Abandoned, e.workflowsOf(changes.Unanswered)...) {
		x.messages = append(x.messages, cancelMessage(x.workflow(), x.record.Revision, job))
	}
	for _, change := range changes.MapRuns {
		if err := e.saveMapRunChange(tx, x, change); err != nil {
			return err
		}
	}
	if err := e.announceOpening(tx, x, changes.Events); err != nil || !x.closing() {
		return err
	}
	return e.saveEnding(tx, x)
}

func (e *Engine) saveEnding(tx *store.Tx, x *execution) error {
	end := x.Ending()
	if x.record.Status = end.Status; end.Status != interp.Succeeded {
		tx.Notify(x.record.ExecutionID) // it may have calls in flight
	}
	if e.options.OnClosed != nil {
		closure := x.closure()
		tx.AfterCommit(func() { e.options.OnClosed(closure) })
	}
	if x.standing.Capped {
		tx.Notify(admissionTopic)
	}
	if err := tx.CloseExecution(x.record, end); err != nil {
		return err
	}
	if err := e.announce(tx, x, end.At, end); err != nil {
		return err
	}
	switch origin := x.record.Origin; {
	case origin.Child != nil:
		return e.reportToMapRun(tx, x)
	case origin.Waiter != nil:
		return e.post(tx, message{Message: *origin.Waiter})
	default:
		return nil
	}
}
