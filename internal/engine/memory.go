package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/memory"
)

// MemoryLimit returns the limit that the engine's budgets are parts of.
func (e *Engine) MemoryLimit() memory.Limit { return e.options.MemoryLimit }

// Memory returns the budget of this process's executions, of both types.
func (e *Engine) Memory() *memory.Budget { return e.memory }

// CallMemory returns the budget of the calls of Standard executions.
func (e *Engine) CallMemory() *memory.Budget { return e.callMemory }

// memoryHoldup is how long a step waits for memory before that shows on its execution, and how often it is renewed.
const memoryHoldup = 3 * time.Second

// AwaitMemory resizes a reservation however long that takes. A long wait shows on the execution.
func (e *Engine) AwaitMemory(ctx context.Context, id string, r *memory.Reservation, bytes int) error {
	if err := r.Resize(ctx, bytes, memory.Now); !errors.Is(err, memory.ErrBusy) {
		return err
	}
	waiting, stop := context.WithCancel(ctx)
	var noting sync.WaitGroup
	defer noting.Wait()
	defer stop()
	noting.Go(func() {
		for chore.Sleep(waiting, memoryHoldup) == nil {
			e.noteHoldup(waiting, id, NeedsMemory)
		}
	})
	return r.Resize(ctx, bytes, memory.Never)
}

// runWithinMemory runs a step, which waits wherever it needs more memory than is free. Like any slow step, it
// does so outside the write. If ctx ends or the worker stops meanwhile, the execution must be discarded.
func (e *Engine) runWithinMemory(ctx context.Context, step *queuedStep, x *execution, r *memory.Reservation) error {
	var interrupted error
	cpu := e.NewCPUMeter(x.Memory())
	x.World.ReserveMemory = func(bytes int) error {
		// Only a worker fails an execution that is too large. Serve may have less memory, and takes few steps.
		if !step.byWorker {
			bytes = min(bytes, e.memory.Share())
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer step.onWorkerStop(cancel)()
		cpu.Charge(ctx, bytes)
		err := e.AwaitMemory(ctx, x.record.ExecutionID, r, bytes)
		if err != nil && ctx.Err() != nil {
			interrupted = err
		}
		return err
	}
	err := step.do(x)
	x.World.ReserveMemory = nil
	return cmp.Or(interrupted, err)
}

// takeSlot returns nil if a call must wait in its machine's queue, for a slot or for memory.
func (w *Worker) takeSlot(at *attempt, machineARN string, parameters *value.Doc) (release func()) {
	releaseSlot := w.slots.take(machineARN, at.fromQueue)
	if releaseSlot == nil {
		return nil
	}
	bytes, reservation := memory.CallBytes(parameters.Size()), w.engine.callMemory.Reserve()
	if !reservation.AdmitNow(bytes) {
		releaseSlot()
		w.slots.noteLackOfMemory(machineARN, func() int { return w.engine.callMemory.Fits(bytes) })
		return nil
	}
	at.memory = reservation
	return func() {
		reservation.Release()
		releaseSlot()
	}
}
