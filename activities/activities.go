// Package activities has the Temporal activities of Stepstead's workflow. Each passes one
// request to the engine, and returns the effect of a strand: what it waits for now.
//
// It is part of the adapter between the engine and Temporal, and promises nothing to
// other programs. They run a worker through package stepstead.
package activities

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/stepstead/stepstead/internal/engine"
)

// The names of the activities. Histories record them, so none may change.
const (
	Step       = "Step"
	Effects    = "Survey"
	Call       = "Call"
	Poll       = "Poll"
	Abort      = "Abort"
	Distribute = "Distribute"
	// Fire fires the schedules that are due. It is the one activity that is not about a strand.
	Fire = "Fire"
)

// Register adds the activities of an engine's worker to a Temporal worker.
func Register(registry worker.ActivityRegistry, w *engine.Worker) {
	call := func(ctx context.Context, request engine.Request) (engine.Effect, error) {
		// A local activity costs a tenth of a regular one, but delays its workflow's timers and signals.
		if activity.GetInfo(ctx).IsLocalActivity {
			return w.CallQuickly(ctx, request)
		}
		return w.Call(ctx, request)
	}
	distribute := func(ctx context.Context, request engine.Request) (engine.Effect, error) {
		return w.Distribute(ctx, request, func() { activity.RecordHeartbeat(ctx) })
	}
	// A workflow follows a failed Abort with another, and any other failed activity with a Step.
	handOvers := newHandOvers()
	registry.RegisterActivityWithOptions(handOvers.around(w.Step), activity.RegisterOptions{Name: Step})
	registry.RegisterActivityWithOptions(w.Effects, activity.RegisterOptions{Name: Effects})
	registry.RegisterActivityWithOptions(call, activity.RegisterOptions{Name: Call})
	registry.RegisterActivityWithOptions(w.Poll, activity.RegisterOptions{Name: Poll})
	registry.RegisterActivityWithOptions(handOvers.around(w.Abort), activity.RegisterOptions{Name: Abort})
	registry.RegisterActivityWithOptions(distribute, activity.RegisterOptions{Name: Distribute})
}

// RegisterFire adds the activity [Fire] to a Temporal worker.
func RegisterFire(registry worker.ActivityRegistry, fireDue func(context.Context) error) {
	registry.RegisterActivityWithOptions(fireDue, activity.RegisterOptions{Name: Fire})
}
