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
	// Fire fires the schedules that are due. It is not about a strand, and nor are the next two.
	Fire = "Fire"
	// Failure only fails, with the error of an attempt.
	Failure = "Failure"
	// CheckAttributes reports whether Temporal has the search attributes.
	CheckAttributes = "CheckAttributes"
)

// Register adds the activities of an engine's worker to a Temporal worker, and returns what they keep busy.
func Register(registry worker.ActivityRegistry, w *engine.Worker) *Busy {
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
	handOvers, busy := newHandOvers(), &Busy{byID: map[string]*busyExecution{}}
	byName := map[string]activityFunc{
		Step:       busy.around(failingWithAttempt(handOvers.around(w.Step))),
		Call:       busy.around(failingWithAttempt(call)),
		Poll:       failingWithAttempt(w.Poll),
		Abort:      handOvers.around(w.Abort),
		Distribute: distribute,
	}
	for name, do := range byName {
		registry.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: name})
	}
	registry.RegisterActivityWithOptions(w.Effects, activity.RegisterOptions{Name: Effects})
	registry.RegisterActivityWithOptions(fail, activity.RegisterOptions{Name: Failure})
	registry.RegisterDynamicActivity(dynamic(byName), activity.DynamicRegisterOptions{})
	return busy
}

// RegisterFire adds the activity [Fire] to a Temporal worker.
func RegisterFire(registry worker.ActivityRegistry, fireDue func(context.Context) error) {
	registry.RegisterActivityWithOptions(fireDue, activity.RegisterOptions{Name: Fire})
}
