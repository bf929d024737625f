// Package worker makes Temporal the engine's runtime. A [Runtime] starts, wakes and describes
// workflows, and a [Worker] polls for their tasks.
//
// It is part of the adapter between the engine and Temporal, and promises nothing to
// other programs. They run a worker through package stepstead.
package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/workflows"
)

// otherActivities is how many activities may run beside those that wait for calls: steps, polls and Map Runs.
const otherActivities = 3000

// workflowPollers replaces the SDK's two, behind which a new execution waits for seconds while another opens a wide Map.
const workflowPollers = 8

// Options is what a Worker works with.
type Options struct {
	Runtime *Runtime
	Engine  *engine.Worker
	// Reconciler is told of the workflows that an operator terminates.
	Reconciler *engine.Reconciler
	// Triggers has the schedules to fire.
	Triggers *trigger.Dispatcher
	// Build, unless it is zero, pins each workflow that this worker begins to workers of the same build.
	Build Build
	// OnFatal is called if polling stops for good, as when the namespace is deleted.
	OnFatal func(error)
	Logger  *zap.Logger
}

// A Worker runs the workflow and its activities.
type Worker struct {
	Options
	polling      temporalworker.Worker
	busy         *activities.Busy
	terminations terminations

	stopChores context.CancelFunc
	chores     sync.WaitGroup
}

// Start returns a running Worker, which outlives ctx.
func Start(ctx context.Context, options Options) (*Worker, error) {
	w := &Worker{Options: options}
	w.polling = temporalworker.New(w.Runtime.Client, TaskQueue(w.Runtime.Installation), temporalworker.Options{
		// Each call in flight may hold an activity or a workflow task, and as many jobs may be watched. None waits for a slot.
		MaxConcurrentActivityExecutionSize:      2*w.Engine.MaxCalls + otherActivities,
		MaxConcurrentWorkflowTaskExecutionSize:  w.Engine.MaxCalls + otherActivities,
		MaxConcurrentLocalActivityExecutionSize: w.Engine.MaxCalls + otherActivities,
		MaxConcurrentWorkflowTaskPollers:        workflowPollers,
		DeadlockDetectionTimeout:                payload.DeadlockTimeout,
		WorkerStopTimeout:                       time.Second,
		DeploymentOptions:                       w.Build.deployment(),
		OnFatalError:                            w.OnFatal,
	})
	w.polling.RegisterWorkflowWithOptions(workflows.Execute, workflow.RegisterOptions{Name: workflows.Name})
	w.polling.RegisterWorkflowWithOptions(workflows.Timer, workflow.RegisterOptions{Name: workflows.TimerName})
	w.busy = activities.Register(w.polling, w.Engine)
	attributes := &attributeCheck{temporal: w.Runtime.Client}
	w.polling.RegisterActivityWithOptions(attributes.registered, activity.RegisterOptions{Name: activities.CheckAttributes})
	activities.RegisterFire(w.polling, w.Triggers.FireDue)
	if err := w.polling.Start(); err != nil {
		return nil, fmt.Errorf("start the Temporal worker: %w", err)
	}
	ctx, w.stopChores = context.WithCancel(context.WithoutCancel(ctx))
	w.chores.Go(func() { w.Engine.Run(ctx) })
	w.chores.Go(func() { w.Triggers.KeepTimerSet(ctx, w.Runtime) })
	w.chores.Go(func() {
		chore.Every(ctx, engine.OverdueInterval, w.Logger, "wake overdue executions", w.Reconciler.WakeOverdue)
	})
	w.chores.Go(func() {
		chore.Every(ctx, engine.ReconcileInterval, w.Logger, "reconcile with Temporal", w.Reconciler.Pass)
	})
	w.chores.Go(func() {
		chore.Every(ctx, lookInterval, w.Logger, "look for terminated workflows", w.lookForTerminated)
	})
	w.chores.Go(func() { chore.Every(ctx, lookInterval, w.Logger, "look for cancelled workflows", w.checkBusy) })
	return w, nil
}

// Drain takes no more work, and lets the calls in flight finish until ctx ends.
// Another worker takes up their workflows at once, and waits for the replies.
func (w *Worker) Drain(ctx context.Context) {
	w.stopChores()
	w.chores.Go(func() { w.Engine.Drain(ctx) })
	w.polling.Stop()
	w.chores.Wait()
}
