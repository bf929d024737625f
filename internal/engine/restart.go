package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// A database that comes back from a restart, a failover or a restore may lack the claims of calls that
// have been made. So the store holds all that was open, and nothing held takes a step, makes a call, hands
// out a task or stops a job. Callbacks and stops are still recorded. This file releases what is shown to be safe.

// ErrHeld reports an execution that must wait until it is known what a restart of the database lost.
var ErrHeld = errors.New("the execution is held up, because the database has restarted and may have lost commits")

// refuseHeld returns [ErrHeld] for an execution that is held.
func refuseHeld(reader store.Reader, executionID string) error {
	held, err := reader.IsHeld(executionID)
	if held {
		return ErrHeld
	}
	return err
}

// refuseAfterRestart returns [ErrHeld] while the store may be an old copy of one that is still in use.
func refuseAfterRestart(reader store.Reader) error {
	restarts, err := reader.Restarts()
	if len(restarts) > 0 {
		return ErrHeld
	}
	return err
}

// endRestart releases all that is held for a restart. The tries at stopping a job while it was held must not count.
func endRestart(tx *store.Tx, id string) error {
	return errors.Join(tx.DeleteRestart(id), tx.ResetJobAttempts())
}

const (
	// After a failover, a process whose lease was itself lost gets this many passes to say so.
	passesForUnknownProcesses = 2
	// reminderPasses is how often the log repeats that an operator is needed.
	reminderPasses = 60
)

// A RestartWatcher decides what each restart of the database has lost. It is for one goroutine.
type RestartWatcher struct {
	recovery Recovery
	logger   *zap.Logger
	// progress has the restarts that the last pass saw, by id.
	progress     map[string]*restartProgress
	savedAddress string
}

type restartProgress struct {
	passes int
	// nextReminder is the pass at which the log says again that an operator is needed.
	nextReminder int
	// checkedEach says that this process has released all that it could, one by one.
	checkedEach bool
}

// NewRestartWatcher returns a RestartWatcher. A worker calls [RestartWatcher.Pass] once every [HeartbeatInterval].
func (e *Engine) NewRestartWatcher(check WorkflowCheck) *RestartWatcher {
	return &RestartWatcher{recovery: Recovery{Engine: e, CheckWorkflows: check}, logger: e.options.Logger}
}

// Pass acts on what is known so far.
func (w *RestartWatcher) Pass(ctx context.Context) error {
	s := w.recovery.Engine.store
	restarts, err := s.Read(ctx).Restarts()
	if err != nil {
		return err
	}
	before := w.progress
	w.progress = make(map[string]*restartProgress, len(restarts))
	for _, restart := range restarts {
		progress := before[restart.ID]
		if progress == nil {
			progress = new(restartProgress)
			w.logger.Warn("the database has restarted; open executions are held up until it is known what that lost", zap.Bool("newTimeline", restart.NewTimeline))
		}
		w.progress[restart.ID] = progress
		progress.passes++
		err = errors.Join(err, w.decide(ctx, restart, progress))
	}
	if address := s.ServerAddress(); len(restarts) == 0 && address != w.savedAddress {
		return s.Write(ctx, func(tx *store.Tx) error {
			saved, err := tx.SaveServerAddress(address)
			if saved {
				tx.AfterCommit(func() { w.savedAddress = address })
			}
			return err
		})
	}
	return err
}

func (w *RestartWatcher) decide(ctx context.Context, r store.Restart, progress *restartProgress) error {
	// A process that has come over from the old server shows that this is its successor, and no copy in a drill.
	successor := r.Answered > 0
	switch {
	case successor && r.Loss == "" && !r.NewTimeline && (r.Silent == 0 || progress.passes > passesForUnknownProcesses):
		// On one timeline, only a snapshot loses commits, and it would lack this process's last ones too.
		return w.release(ctx, r, "a process that outlived the restart found all its commits")
	case successor && r.Loss == "" && r.Silent == 0 && progress.passes > passesForUnknownProcesses:
		return w.release(ctx, r, "every process found all its commits")
	case r.Loss == "" && progress.passes <= missedHeartbeats:
		return nil // more may answer
	case successor:
		return w.releaseEach(ctx, r, progress)
	case r.Loss == "" && !r.NewTimeline && !r.NewAddress:
		return w.releaseUnlessLost(ctx, r)
	default:
		return w.remind(ctx, r, progress)
	}
}

// release ends a restart, unless a loss has been recorded since it was read.
func (w *RestartWatcher) release(ctx context.Context, r store.Restart, why string) error {
	err := w.recovery.Engine.store.Write(ctx, func(tx *store.Tx) error {
		if loss, err := tx.LockRestart(r.ID); err != nil || loss != r.Loss {
			return err
		}
		tx.AfterCommit(func() {
			w.logger.Info("no execution is held up by the database's restart any longer", zap.String("reason", why))
		})
		if r.Loss != "" {
			return errors.Join(tx.SaveLostUntil(r.NoticedAt), endRestart(tx, r.ID))
		}
		return endRestart(tx, r.ID)
	})
	if errors.Is(err, store.ErrNotFound) { // another worker was first
		return nil
	}
	return err
}

// releaseEach releases the executions that cannot have advanced, whatever was lost.
func (w *RestartWatcher) releaseEach(ctx context.Context, r store.Restart, progress *restartProgress) error {
	s := w.recovery.Engine.store
	if !progress.checkedEach {
		err := w.recovery.eachHold(ctx, r.ID, func(hold store.Hold) error {
			if hold.Status != interp.Running {
				return nil
			}
			if reason, err := w.recovery.whyUnsafe(ctx, hold); isUnreadable(err) {
				return nil // it stays held, and must not keep the others so
			} else if reason != "" || err != nil {
				return err
			}
			return s.Write(ctx, func(tx *store.Tx) error { return tx.DeleteHold(r.ID, hold.ExecutionID) })
		})
		if progress.checkedEach = err == nil; err != nil {
			return err
		}
	}
	return w.remind(ctx, r, progress)
}

var errLossFound = errors.New("a loss has been found")

// releaseUnlessLost is for a server that came back in its place with no process left, as after a power cut.
// A snapshot that was put in its place looks just the same, except to the workflows.
func (w *RestartWatcher) releaseUnlessLost(ctx context.Context, r store.Restart) error {
	err := w.recovery.eachHold(ctx, r.ID, func(hold store.Hold) error {
		proof, err := w.recovery.proofOfLoss(ctx, hold)
		if proof == "" || err != nil {
			return err
		}
		err = w.recovery.Engine.store.Write(ctx, func(tx *store.Tx) error { return tx.SaveLoss(r.ID, fmt.Sprintf("%s: %s", hold.ARN, proof)) })
		if err == nil {
			err = errLossFound
		}
		return err
	})
	switch {
	case errors.Is(err, errLossFound):
		return nil
	case err != nil:
		return err
	default:
		return w.release(ctx, r, "it is the same server, and no workflow has seen more than it has")
	}
}

// remind logs now and then what waits for an operator. It ends a successor's restart once nothing does.
func (w *RestartWatcher) remind(ctx context.Context, r store.Restart, progress *restartProgress) error {
	if progress.passes < progress.nextReminder {
		return nil
	}
	progress.nextReminder = progress.passes + reminderPasses
	held, err := w.recovery.Engine.store.Read(ctx).CountHolds(r.ID)
	if err != nil {
		return err
	}
	if held == 0 && r.Answered > 0 {
		if r.Loss != "" {
			w.logger.Error("the database has lost commits, but none of an execution that it has open", zap.String("reason", r.Loss))
		}
		return w.release(ctx, r, "none of them can have advanced")
	}
	w.logger.Error("executions are held up until an operator runs `stepstead restored`",
		zap.Int64("held", held), zap.String("reason", WhyOperatorIsNeeded(r)), zap.String("lastChange", r.LastChange.Format(time.RFC3339)))
	return nil
}

// WhyOperatorIsNeeded says why workers may not be able to release all that is held for a restart. It is empty for an ordinary one.
func WhyOperatorIsNeeded(r store.Restart) string {
	switch {
	case r.Loss != "":
		return "the database has lost commits: " + r.Loss
	case r.Answered > 0 && r.NewTimeline && r.Silent > 0:
		return "the database has failed over, and a process that used it before has not confirmed its commits"
	case r.Answered > 0:
		return ""
	case r.NewTimeline:
		return "the database is on a new timeline, and no process that used it before is here: it was restored, or is a copy"
	case r.NewAddress:
		return "the database has restarted at another address, and no process that used it before is here: it was moved, or is a copy"
	default:
		return ""
	}
}
