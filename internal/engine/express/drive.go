package express

import (
	"context"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/internal/task"
)

// Drive is [driver.Run] with the calls of a [task.Caller], and without Map Runs.
func Drive(ctx context.Context, x *interp.Execution, caller task.Caller, onEvents func([]interp.Event)) error {
	return drive(ctx, x, caller, driver.Options{Observe: onEvents})
}

func drive(ctx context.Context, x *interp.Execution, caller task.Caller, options driver.Options) error {
	call := func(ctx context.Context, runID string, info interp.Info, job interp.Job) (interp.Outcome, bool) {
		return task.Submit(ctx, caller, task.NewCall(runID, info, job))
	}
	return driver.Run(ctx, x, call, options)
}

// admit returns nil for a call that has no limit, unless its machine is paused.
func (x *execution) admit(job interp.Job) driver.WaitFunc {
	e, limiter := x.runner.options.Engine, x.runner.options.Limiter
	var machineARN, limit string
	if x.start.Revision != nil { // TestState has no machine
		machineARN = x.start.Revision.MachineARN
	}
	if limiter != nil {
		limit = limiter.LimitOf(task.Call{Resource: job.Resource, Parameters: job.Parameters})
	}
	if limit == "" && !e.IsPaused(machineARN) {
		return nil
	}
	return func(ctx context.Context) (context.Context, error) {
		for {
			if err := e.AwaitPaused(ctx, machineARN, false); err != nil || limit == "" {
				return ctx, err
			}
			inLine, leave := context.WithCancel(ctx)
			go func() {
				defer leave()
				_ = e.AwaitPaused(inLine, machineARN, true) // it fails once the call has left the line
			}()
			permit, err := limiter.Await(inLine, limit)
			if leave(); err == nil {
				context.AfterFunc(ctx, permit.Release) // if the call is not made
				return permit.Context(ctx), nil
			} else if ctx.Err() != nil {
				return ctx, err
			}
		}
	}
}
