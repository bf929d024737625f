// Package trigger starts executions, and calls other targets, when something happens outside them.
//
// Rules, schedules, pipes and webhooks differ only in where a payload comes from. Each makes a
// [Delivery] of it, and gives that to the one [Dispatcher]. A delivery's id follows from its cause
// and names the execution that it starts, so a firing that is repeated starts nothing.
//
// A Standard machine is started in the commit of the firing, if it can be. Any other delivery is a
// row of that commit, which workers try until it succeeds or its target's retry policy is used up.
package trigger

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// Options configures a Dispatcher. Limits, Observe and Logger may be left out.
type Options struct {
	Engine  *engine.Engine
	Express *express.Runner
	// Buses must be the one whose Announce the engine calls.
	Buses *Buses
	// Caller calls the targets that are not Stepstead's own.
	Caller  task.Caller
	Checker Checker
	// Limits apply to the executions that triggers start.
	Limits interp.Limits
	// Observe is told what came of each attempt at a delivery.
	Observe func(Result)
	Logger  *zap.Logger
}

// A Checker checks a target as it would a Task state.
type Checker interface {
	CheckTask(asl.TaskUse) []asl.TaskProblem
	// CheckLocal returns nil if a call's role may make a request that Stepstead itself carries out.
	CheckLocal(task.Call, policy.Request) error
	// NeedsRole reports whether a call must have a role.
	NeedsRole() bool
}

// A Result is what came of an attempt at a delivery.
type Result string

// A delivery that has Failed is kept, and can be sent again.
const (
	Delivered    Result = "DELIVERED"
	Retrying     Result = "RETRYING"
	DeadLettered Result = "DEAD_LETTERED"
	Failed       Result = "FAILED"
	// Missed is a firing that was not made, because it was too late or may have been made already.
	Missed Result = "MISSED"
)

// A Dispatcher hands payloads to targets. It is safe for concurrent use.
type Dispatcher struct {
	options Options
	store   *store.Store
	rates   destinationRates

	mu sync.Mutex
	// firings has the last firings that are yet to be saved, by the trigger's ARN.
	firings map[string]store.Firing
}

// New returns a Dispatcher. Each process must call [Dispatcher.SaveFirings], and each worker [Dispatcher.Run].
func New(options Options) *Dispatcher {
	options.Logger = chore.Sampled(cmp.Or(options.Logger, zap.NewNop()), time.Minute)
	return &Dispatcher{options: options, store: options.Engine.Store(), rates: newDestinationRates(), firings: map[string]store.Firing{}}
}

// note records what came of a firing. It is not part of the firing's commit,
// since all of a busy trigger's firings would then queue for the lock on its row.
func (d *Dispatcher) note(triggerARN string, firedAt time.Time, result Result) {
	if d.options.Observe != nil {
		d.options.Observe(result)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !firedAt.Before(d.firings[triggerARN].At) {
		d.firings[triggerARN] = store.Firing{At: firedAt, Result: string(result)}
	}
}

// SaveFirings writes the last firing of each trigger that has fired in this process since it was last called.
func (d *Dispatcher) SaveFirings(ctx context.Context) error {
	d.mu.Lock()
	firings := d.firings
	d.firings = map[string]store.Firing{}
	d.mu.Unlock()
	if len(firings) == 0 {
		return nil
	}
	return d.store.SaveFirings(ctx, firings)
}
