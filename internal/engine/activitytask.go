package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/store"
)

// unreadableTaskDelay is how long a task that cannot be read stays out of its queue.
const unreadableTaskDelay = 5 * time.Second

// An ActivityTask is an attempt that one of an activity's workers has been given.
type ActivityTask struct {
	Token string
	Input string
	TaskOwner
}

// TakeActivityTask waits for the oldest task of an activity and gives it to the caller
// alone. It returns nil if ctx ends first, and [store.ErrNotFound] if the activity does not exist.
// A [codec.KeyError] means that the only tasks there are cannot be had without the activity's key.
func (e *Engine) TakeActivityTask(ctx context.Context, activityARN, workerName string) (*ActivityTask, error) {
	queued := e.store.Subscribe(activityARN)
	defer queued.Close()
	recheck := time.NewTicker(store.RecheckInterval)
	defer recheck.Stop()
	for {
		task, err := e.TakeQueuedTask(ctx, activityARN, workerName)
		switch {
		case task != nil:
			queued.WakeNext() // one notification may have stood for several tasks
			return task, nil
		case err != nil && ctx.Err() == nil:
			return nil, err
		}
		select {
		case <-queued.C:
		case <-recheck.C:
		case <-ctx.Done():
			queued.WakeNext() // in case this poller received a notification and did nothing with it
			return nil, nil   //nolint:nilnil // an empty poll is no error
		}
	}
}

// TakeQueuedTask is TakeActivityTask without the waiting. It returns nil only once it has seen the queue empty.
func (e *Engine) TakeQueuedTask(ctx context.Context, activityARN, workerName string) (task *ActivityTask, err error) {
	var refusal error // of the activity's key
	for tryAgain := true; tryAgain; {
		// Idle pollers only read.
		activity, queuing, err := e.store.Read(ctx).HasQueued(activityARN)
		if err != nil || !queuing {
			return nil, cmp.Or(err, refusal)
		}
		var id string
		err = e.store.WriteOrSkip(ctx, func(tx *store.Tx) (err error) {
			if id, err = tx.OldestQueued(activityARN); err == nil {
				task, tryAgain, err = e.takeTask(tx, id, activity, workerName)
			}
			return err
		})
		switch keyErr, _ := errors.AsType[*codec.KeyError](err); {
		case err == nil:
			continue
		case errors.Is(err, store.ErrNotFound): // the queue has emptied
			err = nil
		case isRevoked(err) && keyErr.Key.Owner == activityARN:
			refusal, err = err, e.postponeTasks(ctx, activityARN, id, err)
		case isRevoked(err):
			failure := keyFailure(err)
			err = e.closeWithoutKey(ctx, id, func(x *execution) error {
				x.Fail(failure)
				return nil
			})
		case isUnreadable(err) && ctx.Err() == nil:
			err = e.postponeTasks(ctx, activityARN, id, err)
		}
		if task, tryAgain = nil, true; err != nil {
			return nil, err
		}
	}
	return task, nil
}

// postponeTasks takes an execution's tasks out of a queue for a while, so that those behind them
// are served. If an own key is the reason, the tasks of its whole revision go.
func (e *Engine) postponeTasks(ctx context.Context, activityARN, id string, reason error) error {
	summary, _ := e.store.Read(ctx).Summary(id) // for the log, where the id will do without it
	e.options.Logger.Warn("could not take a task from its queue; it will be tried again",
		zap.String("execution", summary.ARN), zap.String("executionId", id), zap.Error(reason))
	return e.store.Write(ctx, func(tx *store.Tx) error {
		return tx.PostponeTasks(activityARN, id, isOwnKeyError(reason), e.store.Now().Add(unreadableTaskDelay))
	})
}

// takeTask asks to be tried again if another poller was first, or the task's execution has just ended.
func (e *Engine) takeTask(tx *store.Tx, id string, activity store.Activity, workerName string) (task *ActivityTask, tryAgain bool, err error) {
	err = e.change(tx, id, func(x *execution) error {
		if tryAgain = x.held; tryAgain { // since it was found in the queue
			return nil
		}
		if err := tx.CheckActivityKey(activity, x.record.Revision.RoleARN); err != nil {
			return err
		}
		strand, err := tx.QueuedStrand(activity.ARN, id)
		if errors.Is(err, store.ErrNotFound) {
			tryAgain = true
			return nil
		} else if err != nil {
			return err
		}
		if current := x.Effect(strand); current.Attempt != nil && x.waitIfPaused(current.AttemptID()) {
			tryAgain = true
			return nil
		}
		attempt := x.Take(strand, workerName)
		tryAgain = attempt == nil && x.closing()
		if attempt != nil {
			task = &ActivityTask{Token: attempt.Token, Input: attempt.Parameters.Text(), TaskOwner: x.ownerOf(attempt.Token)}
			if attempt.TimeoutSeconds == 0 && attempt.HeartbeatSeconds == 0 {
				return nil
			}
		}
		x.wake(strand) // its timeouts start now, or its execution has just ended
		return nil
	})
	return task, tryAgain, err
}
