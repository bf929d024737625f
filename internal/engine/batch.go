package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// maxStepInWrite is how long a write waits for the interpreter, since other writes may be waiting for it.
const maxStepInWrite = 10 * time.Millisecond

var errChangedMeanwhile = errors.New("the execution changed while a step was evaluated")

// A queuedStep waits for the steps of its execution that came before it.
type queuedStep struct {
	do func(*execution) error
	// byWorker is false for a step of the API's, such as a callback.
	byWorker bool
	// onWorkerStop arranges for cancel to be called if the caller is broken off by its worker's stop.
	onWorkerStop func(cancel context.CancelCauseFunc) (undo func() bool)
	// begin reports whether the caller still waits. If so, it waits until it is answered.
	begin  func() bool
	result chan error
}

func (s *queuedStep) answer(err error) {
	if s.begin() {
		s.result <- err
	}
}

// evaluate commits a change that runs states, and so may take any time.
// Do may be called again, and only its last call counts.
func (e *Engine) evaluate(ctx context.Context, id string, do func(*execution) error) error {
	return e.enqueue(ctx, id, &queuedStep{do: do})
}

func (e *Engine) enqueue(ctx context.Context, id string, step *queuedStep) error {
	step.result = make(chan error, 1)
	step.onWorkerStop = func(cancel context.CancelCauseFunc) func() bool {
		return context.AfterFunc(ctx, func() {
			if errors.Is(context.Cause(ctx), task.ErrWorkerStopping) {
				cancel(task.ErrWorkerStopping)
			}
		})
	}
	// A step that has begun is finished even if ctx ends. Otherwise one that always outlasts its caller would never commit.
	step.begin = sync.OnceValue(context.AfterFunc(ctx, func() { step.result <- ctx.Err() }))
	if e.queues.add(id, step) {
		go e.serveQueue(context.WithoutCancel(ctx), id)
	}
	return <-step.result
}

func (e *Engine) serveQueue(ctx context.Context, id string) {
	reservation := e.memory.Reserve()
	defer reservation.Release()
	for steps := e.queues.drop(id, 0); len(steps) > 0; {
		answered := e.commitBatch(ctx, id, steps, reservation)
		if answered > 0 {
			reservation.Release() // so that a busy execution lets others have their turn
		}
		steps = e.queues.drop(id, answered)
	}
}

// commitBatch commits the first of an execution's queued steps in one write, and returns how many it has answered.
func (e *Engine) commitBatch(ctx context.Context, id string, steps []*queuedStep, reservation *memory.Reservation) (answered int) {
	var b batch
	err := e.store.Write(ctx, func(tx *store.Tx) error {
		b.discard() // if the write is being repeated
		b = batch{memory: reservation}
		return e.runBatch(ctx, tx, id, steps, &b)
	})
	defer b.discard()
	if err != nil {
		b.discard()
		for _, step := range steps {
			step.answer(err)
		}
		return len(steps)
	}
	for _, step := range steps[:b.saved] {
		step.answer(nil)
	}
	switch {
	case b.lacking > 0:
		_ = e.AwaitMemory(ctx, id, reservation, b.lacking) // ctx never ends, and it is within the share
		return 0
	case b.slowStep != nil:
		if err = b.awaitSlowStep(); err == nil {
			err = e.saveSlowStep(ctx, b.execution)
		}
		if errors.Is(err, errChangedMeanwhile) {
			return b.saved
		}
	case b.stepErr != nil:
		err = b.stepErr
	default:
		return b.saved
	}
	steps[b.saved].answer(err)
	return b.saved + 1
}

// A batch is the result of running queued steps in one write. It ends at the first step that fails or is slow.
type batch struct {
	execution *execution
	memory    *memory.Reservation
	// lacking is the memory of an execution that did not fit. It has been dropped, and no step has run.
	lacking int
	saved   int
	// interrupt ends a step's wait for memory.
	interrupt context.CancelFunc
	// The step after those that were saved may have failed, or be running still.
	stepErr  error
	slowStep <-chan error
}

func (b *batch) awaitSlowStep() error {
	slowStep := b.slowStep
	b.slowStep = nil
	return <-slowStep
}

// discard returns when no step is running. It does not wait for memory, whose holder may be waiting to write.
func (b *batch) discard() {
	if b.interrupt != nil {
		b.interrupt()
	}
	if b.slowStep != nil {
		_ = b.awaitSlowStep()
	}
}

func (e *Engine) runBatch(ctx context.Context, tx *store.Tx, id string, steps []*queuedStep, b *batch) error {
	x, err := e.lock(tx, id)
	if err != nil {
		return err
	}
	if bytes := min(x.Memory(), e.memory.Share()); b.memory.Resize(ctx, bytes, memory.Now) != nil {
		b.lacking = bytes
		return nil //nolint:nilerr // the wait for memory is outside the write
	}
	b.execution = x
	ctx, b.interrupt = context.WithCancel(ctx)
	for closeAt := time.Now().Add(maxStepInWrite); b.saved < len(steps) && (b.saved == 0 || time.Now().Before(closeAt)); b.saved++ {
		step := steps[b.saved]
		if !step.begin() {
			continue
		}
		evaluated := make(chan error, 1)
		go func() {
			evaluated <- secret.WithoutPanic(func() error { return e.runWithinMemory(ctx, step, x, b.memory) })
		}()
		select {
		case b.stepErr = <-evaluated:
		case <-time.After(maxStepInWrite):
			b.slowStep = evaluated
		}
		if b.stepErr != nil || b.slowStep != nil {
			return nil //nolint:nilerr // the steps before it still commit
		}
		if err := e.flush(tx, x); err != nil {
			return err
		}
	}
	e.cache.put(x)
	return nil
}

// saveSlowStep saves a step that went on outside any write, if the execution is still as the step found it.
func (e *Engine) saveSlowStep(ctx context.Context, x *execution) error {
	flushed := false
	return e.store.Write(ctx, func(tx *store.Tx) error {
		commit, standing, err := tx.LockExecution(x.record.ExecutionID)
		if err != nil {
			return err
		}
		if flushed || commit != x.commit || standing != x.standing { // the interpreter gives out its changes only once
			return errChangedMeanwhile
		}
		flushed = true
		return e.save(tx, x)
	})
}

// stepQueues runs the steps of each execution one at a time, in order. So a thousand
// lanes take only one place among the waiting writes, and share commits.
type stepQueues struct {
	mu   sync.Mutex
	byID map[string][]*queuedStep
}

// add reports whether the queue is new, and so needs serving.
func (q *stepQueues) add(id string, step *queuedStep) (first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.byID[id] = append(q.byID[id], step)
	return len(q.byID[id]) == 1
}

// drop removes the steps that have been answered and returns the rest. A queue ends when none is left.
func (q *stepQueues) drop(id string, answered int) []*queuedStep {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.byID[id][:answered])
	rest := q.byID[id][answered:]
	if q.byID[id] = rest; len(rest) == 0 {
		delete(q.byID, id)
	}
	return rest
}
