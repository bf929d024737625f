package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// ReconcileInterval is the pause between passes, and how old an execution must be to be checked.
	ReconcileInterval = 5 * time.Second
	// A pass checks a page of executions each second. After fastPages it slows down, since each
	// check has the runtime load a workflow, and a great many that wait should cost nothing.
	reconcilePage, fastPages, slowPause = 20, 50, 5 * time.Second
	// newestChecked is how many of the newest executions a slow page adds.
	newestChecked = 2

	// StuckAfter is how long a workflow may wait for a worker before it counts as stuck.
	StuckAfter = time.Minute
)

// A Reconciler checks that each open execution has a workflow, and that it can move.
type Reconciler struct {
	engine  *Engine
	runtime Runtime
	logger  *zap.Logger

	mu sync.Mutex
	// stuck has the ids of the executions whose workflow could not move when it was last checked.
	stuck map[string]bool
}

// NewReconciler returns a Reconciler. Its owner calls [Reconciler.Pass] again and again.
func (e *Engine) NewReconciler(runtime Runtime) *Reconciler {
	return &Reconciler{engine: e, runtime: runtime, stuck: map[string]bool{}, logger: chore.Sampled(e.options.Logger, 5*time.Minute)}
}

// Stuck counts the executions that cannot move: their workflow is stuck, they lack a
// permission, or something that no operator asked for has held them up for [StuckAfter].
func (r *Reconciler) Stuck(ctx context.Context) (int, error) {
	holdups, err := r.engine.Holdups(ctx, "")
	r.mu.Lock()
	stuck := maps.Clone(r.stuck)
	r.mu.Unlock()
	for _, h := range holdups {
		if h.Reason == NeedsPermission || (!h.Reason.isIntended() && r.engine.store.Now().Sub(h.Since) >= StuckAfter) {
			stuck[h.ExecutionID] = true
		}
	}
	return len(stuck), err
}

// noteStuck adds what a pass has found, or after a whole pass keeps only that.
func (r *Reconciler) noteStuck(found map[string]bool, wholePass bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wholePass {
		clear(r.stuck)
	}
	maps.Copy(r.stuck, found)
}

// Pass checks every open execution once.
func (r *Reconciler) Pass(ctx context.Context) error {
	return r.pass(ctx, func(pause time.Duration) error { return chore.Sleep(ctx, pause) })
}

// pass pauses only after a page that lacked no workflow, so an emptied namespace fills as fast
// as the runtime allows. Of several workers one then leads, and the others find its work done.
func (r *Reconciler) pass(ctx context.Context, sleep func(time.Duration) error) error {
	found := &findings{stuck: map[string]bool{}}
	var after store.ExecutionSummary
	before, pause := time.Now().Add(-ReconcileInterval), time.Second
	for pages := 0; ; pages++ {
		if pages >= fastPages {
			pause = slowPause
			// A fault that strikes all new executions must not wait for the next pass.
			oldEnough := time.Now().Add(-StuckAfter - ReconcileInterval)
			newest, err := r.engine.store.Running(ctx, store.ExecutionSummary{ChangedAt: oldEnough.Add(-pause)}, oldEnough, newestChecked)
			if err != nil {
				return err
			}
			r.checkPage(ctx, newest, found)
		}
		page, err := r.engine.store.Running(ctx, after, before, reconcilePage)
		if err != nil {
			return err
		}
		restarted := r.checkPage(ctx, page, found)
		// What could not be checked may still be stuck.
		r.noteStuck(found.stuck, len(page) < reconcilePage && found.firstErr == nil)
		if len(page) < reconcilePage {
			return found.firstErr
		}
		if after = page[len(page)-1]; !restarted {
			if err := sleep(pause); err != nil {
				return err
			}
		}
	}
}

// findings are what one pass has found so far.
type findings struct {
	mu    sync.Mutex
	stuck map[string]bool // by id
	// One execution that cannot be mended must not hide those after it.
	firstErr error
}

// checkPage reports whether it started a workflow for any of the executions.
func (r *Reconciler) checkPage(ctx context.Context, page []store.ExecutionSummary, found *findings) (restarted bool) {
	var checks sync.WaitGroup
	for _, summary := range page {
		checks.Go(func() {
			status, err := r.check(ctx, summary.Workflow())
			found.mu.Lock()
			defer found.mu.Unlock()
			found.firstErr, restarted = cmp.Or(found.firstErr, err), restarted || (status.Missing && err == nil)
			if status.WhyStuck != "" {
				found.stuck[summary.ExecutionID] = true
				r.logger.Warn("an execution is stuck", zap.String("execution", summary.ARN), zap.String("reason", status.WhyStuck))
			}
		})
	}
	checks.Wait()
	return restarted
}

// Check checks one execution now, if it is open.
func (r *Reconciler) Check(ctx context.Context, executionID string) error {
	summary, err := r.engine.store.Read(ctx).Summary(executionID)
	if err == nil && summary.Status == interp.Running {
		_, err = r.check(ctx, summary.Workflow())
	}
	if isGone(err) {
		return nil
	}
	return err
}

// check starts a workflow that the runtime has lost, which goes on from the
// checkpoints, and closes the execution of one that has closed.
func (r *Reconciler) check(ctx context.Context, workflow store.Workflow) (WorkflowStatus, error) {
	if waits, err := r.engine.awaitsDelivery(ctx, workflow.Generation.ExecutionID); waits || err != nil {
		return WorkflowStatus{Busy: true}, err
	}
	status, err := r.runtime.Status(ctx, workflow)
	switch {
	case err != nil:
	case status.Missing:
		// That a held execution's workflow is missing is evidence, which a new workflow would hide.
		if err = refuseHeld(r.engine.store.Read(ctx), workflow.Generation.ExecutionID); err == nil {
			err = r.runtime.Start(ctx, r.engine.withInput(ctx, workflow))
		}
	case status.Cancelled:
		// The workflow does this too, but only once its present task has ended.
		err = r.engine.step(ctx, workflow.Generation, 0, func(x *execution) { x.Stop(closedByOperator("cancelled", "")) })
	case status.Closed:
		// If the workflow closed in good order since it was listed, so has the execution, and this does nothing.
		err = r.engine.step(ctx, workflow.Generation, 0, func(x *execution) {
			if status.Terminated {
				x.Stop(closedByOperator("terminated", status.Reason))
			} else {
				// A workflow closes by itself only after its execution, so a restore has opened that again.
				x.failRestored(WorkflowHasClosed)
			}
		})
	}
	if errors.Is(err, ErrHeld) {
		return WorkflowStatus{}, nil
	} else if isGone(err) {
		err = nil
	}
	return status, err
}

// closedByOperator is the failure of an execution whose workflow was ended from outside.
func closedByOperator(how, reason string) *asl.Failure {
	cause := fmt.Sprintf("The execution's workflow was %s in Temporal.", how)
	if reason != "" {
		cause += " Reason: " + shorten(reason, causeBytes)
	}
	return asl.NewFailure("Stepstead.WorkflowClosed", cause)
}
