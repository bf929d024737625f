package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
)

// A store that comes from a backup lacks the claims of the calls made since, so its open
// executions would make those calls again. This file tells which of them might, and fails those.

// SeenTooMuch is the reason to fail an execution whose workflow knows of events that the store lacks.
func SeenTooMuch(seen, last int64) string {
	return fmt.Sprintf("its workflow has seen event %d, and the store has only %d", seen, last)
}

// WorkflowHasClosed is the reason to fail an open execution whose workflow has ended.
const WorkflowHasClosed = "its workflow has closed since"

// failRestored fails an execution that may have gone further than the store knows.
func (x *execution) failRestored(reason string) {
	x.Fail(asl.NewFailure("Stepstead.StoreRestored", "The store has gone back to an earlier time, and the execution may have made calls "+
		"that its history lacks: "+reason+". A redrive would make them again."))
	x.wakeIfClosing()
}

// recoveredAtOnce is how many executions a recovery works on at a time.
const recoveredAtOnce = 16

// A WorkflowCheck reads the workflows of some strands, to tell whether they have gone past an execution's last event.
type WorkflowCheck func(ctx context.Context, workflow store.Workflow, strands []interp.StrandID, lastEventID int64) (Evidence, error)

// Evidence is what an execution's workflows show. The zero value says that it cannot have advanced.
type Evidence struct {
	// Reason says why it may have.
	Reason string
	// ProvesLoss says that no crash can explain that: the store, or the runtime, has lost what it had committed.
	ProvesLoss bool
}

// A Recovery carries out what an operator has decided about the executions that are held. Processes may run meanwhile.
type Recovery struct {
	Engine *Engine
	// CheckWorkflows is nil if the runtime has been restored too.
	CheckWorkflows WorkflowCheck
}

// A RecoveryReport is what became of the work that was open in a restored store.
type RecoveryReport struct {
	// LastChange is the newest start, redrive or end that the backup holds.
	LastChange time.Time         `json:"lastChange,omitzero"`
	Kept       int               `json:"kept"`
	Failed     []FailedExecution `json:"failed"`
	// DroppedExpress counts the asynchronous Express executions that will not be run again.
	DroppedExpress int64 `json:"droppedExpress"`
	// Installation is the new id of a copy.
	Installation string `json:"installation,omitzero"`
}

// A FailedExecution is one that a recovery failed, because it may have made calls which the store has lost.
type FailedExecution struct {
	ARN    string `json:"executionArn"`
	Reason string `json:"reason"`

	id string
}

// AcceptAsComplete releases all that is held, on an operator's word that the store lacks nothing.
func (r Recovery) AcceptAsComplete(ctx context.Context) error {
	return r.Engine.store.Write(ctx, func(tx *store.Tx) error {
		restarts, err := tx.Restarts()
		for _, restart := range restarts {
			err = errors.Join(err, endRestart(tx, restart.ID))
		}
		return errors.Join(err, tx.MarkOriginal())
	})
}

// AfterStore fails each held execution, unless it can be shown to have made no call since
// the backup, and releases the others. If nothing is held, it first holds all that is open.
func (r Recovery) AfterStore(ctx context.Context) (RecoveryReport, error) {
	isCopy, restarts, err := r.survey(ctx)
	if err == nil && (isCopy || len(restarts) == 0) {
		restarts, err = r.holdAll(ctx)
	}
	if err != nil {
		return RecoveryReport{}, err
	}
	return r.failUnsafe(ctx, restarts, r.whyUnsafe, func(*store.Tx) error { return nil })
}

// Detach makes a copy of a store an installation of its own. It disables every trigger, fails every open execution, and
// delivers no message about any, so that the original's workflows and jobs are left alone.
func (r Recovery) Detach(ctx context.Context) (RecoveryReport, error) {
	isCopy, restarts, err := r.survey(ctx)
	if err != nil {
		return RecoveryReport{}, err
	}
	if !isCopy && !slices.ContainsFunc(restarts, func(restart store.Restart) bool { return restart.Answered == 0 }) {
		return RecoveryReport{}, errors.New("the database is no copy: it is the one that the installation's processes last used")
	}
	if restarts, err = r.holdAll(ctx); err != nil {
		return RecoveryReport{}, err
	}
	var id string
	why := func(context.Context, store.Hold) (string, error) {
		return "the store is a copy, and the original has the execution", nil
	}
	report, err := r.failUnsafe(ctx, restarts, why, func(tx *store.Tx) (err error) {
		id, err = tx.RenewInstallation()
		// The deliveries that are pending, even those that announce these failures, are then not made.
		return errors.Join(err, tx.DisableTriggers(), tx.SaveLostUntil(r.Engine.store.Now()))
	})
	report.Installation = id
	return report, err
}

func (r Recovery) survey(ctx context.Context) (isCopy bool, restarts []store.Restart, err error) {
	err = r.Engine.store.CheckOriginal(ctx)
	if isCopy = errors.Is(err, store.ErrCopied); err != nil && !isCopy {
		return false, nil, err
	}
	restarts, err = r.Engine.store.Read(ctx).Restarts()
	return isCopy, restarts, err
}

// holdAll refuses a store that is in use, since the executions that are at work there would all fail.
func (r Recovery) holdAll(ctx context.Context) ([]store.Restart, error) {
	s := r.Engine.store
	if err := r.requireUnused(ctx); err != nil {
		return nil, err
	}
	if err := s.Write(ctx, func(tx *store.Tx) error { return tx.InsertRestart("an operator has said that it was restored") }); err != nil {
		return nil, err
	}
	return s.Read(ctx).Restarts()
}

// failUnsafe fails the held executions for which why gives a reason, and then ends the restarts in one write with also.
func (r Recovery) failUnsafe(
	ctx context.Context, restarts []store.Restart, why func(context.Context, store.Hold) (string, error), also func(*store.Tx) error,
) (report RecoveryReport, err error) {
	report.LastChange = restarts[0].LastChange
	// All are checked before any fails, so that trouble with the runtime leaves everything to the next try.
	var mu sync.Mutex
	var checked sync.Map // an execution may be held for several restarts
	var earlier []FailedExecution
	var toClose []string // the executions whose Map Runs may be left running
	for _, restart := range restarts {
		err := r.eachHold(ctx, restart.ID, func(hold store.Hold) (err error) {
			if _, again := checked.LoadOrStore(hold.ExecutionID, true); again {
				return nil
			}
			var reason string
			if hold.Status == interp.Running {
				reason, err = why(ctx, hold)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case reason != "":
				report.Failed = append(report.Failed, FailedExecution{hold.ARN, reason, hold.ExecutionID})
			case hold.Status == interp.Running:
				report.Kept++
				return err
			case hold.Status == interp.Failed && hold.LastEventID > hold.LastEventThen:
				earlier = append(earlier, FailedExecution{ARN: hold.ARN, Reason: "it has failed while it was held up, and its cause says why"})
			}
			toClose = append(toClose, hold.ExecutionID)
			return err
		})
		if err != nil {
			return report, err
		}
	}
	var failing errgroup.Group
	failing.SetLimit(recoveredAtOnce)
	for _, x := range report.Failed {
		failing.Go(func() error { return r.fail(ctx, x.id, x.Reason) })
	}
	if err := failing.Wait(); err != nil {
		return report, err
	}
	report.Failed = append(report.Failed, earlier...)
	for _, id := range toClose {
		if err := r.closeMapRuns(ctx, id); err != nil {
			return report, err
		}
	}
	err = r.Engine.store.Write(ctx, func(tx *store.Tx) error {
		report.DroppedExpress = 0
		for _, restart := range restarts {
			dropped, err := tx.DeleteHeldExpressStarts(restart.ID)
			if err := errors.Join(err, tx.SaveLostUntil(restart.NoticedAt), endRestart(tx, restart.ID)); err != nil {
				return err
			}
			report.DroppedExpress += dropped
		}
		return errors.Join(also(tx), tx.MarkOriginal())
	})
	return report, err
}

// requireUnused watches the leases for a few of their heartbeats.
func (r Recovery) requireUnused(ctx context.Context) error {
	reader := r.Engine.store.Read(ctx)
	before, err := reader.Heartbeats()
	if err != nil || len(before) == 0 {
		return err
	}
	if err := chore.Sleep(ctx, missedHeartbeats*HeartbeatInterval); err != nil {
		return err
	}
	after, err := reader.Heartbeats()
	if err == nil && !maps.Equal(before, after) {
		return errors.New("the store is in use: stop every serve and worker first")
	}
	return err
}

// whyUnsafe says why an execution may have advanced since the backup, or nothing if it cannot have.
func (r Recovery) whyUnsafe(ctx context.Context, hold store.Hold) (string, error) {
	if r.CheckWorkflows == nil {
		return "Temporal was restored too", nil
	}
	strands, reason, err := r.examine(ctx, hold)
	if err != nil || reason != "" {
		return reason, err
	}
	evidence, err := r.CheckWorkflows(ctx, hold.Workflow(), strands, hold.LastEventThen)
	return evidence.Reason, err
}

// proofOfLoss says how an execution's workflows show that commits were lost, or nothing if they do not.
func (r Recovery) proofOfLoss(ctx context.Context, hold store.Hold) (string, error) {
	if hold.Status != interp.Running {
		return "", nil
	}
	strands, _, err := r.examine(ctx, hold)
	if err != nil && !isUnreadable(err) {
		return "", err
	}
	evidence, err := r.CheckWorkflows(ctx, hold.Workflow(), append(strands, interp.Root), hold.LastEventThen)
	if !evidence.ProvesLoss {
		return "", err
	}
	return evidence.Reason, err
}

// examine returns an execution's busy strands, and why it may have advanced in a way that their workflows would not show.
func (r Recovery) examine(ctx context.Context, hold store.Hold) (strands []interp.StrandID, reason string, err error) {
	err = r.Engine.evaluate(ctx, hold.ExecutionID, func(x *execution) error {
		reason, strands = "", nil
		if x.record.Origin.Child != nil {
			reason = "it is the child of a Map Run"
		}
		for effect := range x.Effects() {
			strands = append(strands, effect.Strand)
			if how := howItMayHaveAdvanced(effect, x.World.Now()); how != "" {
				reason = fmt.Sprintf("the state %q %s", effect.State.Name, how)
			}
		}
		if x.LastEventID() != hold.LastEventThen {
			reason = "it has had a callback while it was held up"
		}
		return nil
	})
	if isLost(err) {
		return nil, "its data could not be read", nil
	}
	return strands, reason, err
}

// howItMayHaveAdvanced is empty for a strand that could advance only through its workflow, whose history would show that.
func howItMayHaveAdvanced(effect interp.Effect, now time.Time) string {
	switch {
	case effect.Kind == interp.Call:
		return "was making its call"
	case effect.Kind == interp.Distribute:
		return "had a Map Run under way"
	case effect.Kind == interp.Run || !effect.Until.After(now):
		return "was due to go on"
	case effect.Attempt == nil:
		return ""
	case effect.Job().StartedAt.IsZero():
		return "had a task on offer to an activity's workers"
	case effect.Job().Resource.Service == "states" || effect.Job().Resource.Service == "aws-sdk:sfn":
		return "waited for another execution" // whose failure its Retry would answer by starting it again
	default:
		return ""
	}
}

// fail works even if the execution's data cannot be read.
func (r Recovery) fail(ctx context.Context, id, reason string) error {
	do := func(x *execution) error {
		x.failRestored(reason)
		return nil
	}
	err := r.Engine.evaluate(ctx, id, do)
	if isLost(err) {
		return r.Engine.closeWithoutKey(ctx, id, do)
	}
	return err
}

// closeMapRuns closes those of an execution that has closed. A worker would write their
// results, over those that they may have ended with since the backup.
func (r Recovery) closeMapRuns(ctx context.Context, executionID string) error {
	reader := r.Engine.store.Read(ctx)
	events, err := reader.RunningMapRunsOf(executionID)
	for i := 0; i < len(events) && err == nil; i++ {
		var mapRun *store.MapRun
		if mapRun, err = reader.MapRunOf(executionID, events[i]); err == nil {
			err = r.Engine.closeMapRunWithoutKey(ctx, mapRun.ID)
		}
	}
	return err
}

func (r Recovery) eachHold(ctx context.Context, restartID string, do func(store.Hold) error) error {
	for after := ""; ; {
		holds, err := r.Engine.store.Read(ctx).Holds(restartID, after, recoveredAtOnce)
		if err != nil || len(holds) == 0 {
			return err
		}
		var page errgroup.Group
		for _, hold := range holds {
			page.Go(func() error {
				if err := do(hold); err != nil {
					return fmt.Errorf("%s: %w", hold.ARN, err)
				}
				return nil
			})
		}
		if err := page.Wait(); err != nil {
			return err
		}
		after = holds[len(holds)-1].ExecutionID
	}
}
