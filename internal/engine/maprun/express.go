package maprun

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// expressChildren are those of one Map Run that are in this process.
type expressChildren struct {
	*mapRun
	// unrecorded has each child from its start until its ending is committed.
	unrecorded map[int64]bool
	ended      []interp.Child
	// outputs is the memory of those that have ended. A child that runs has its own.
	outputs     *memory.Reservation
	outputBytes int
	endings     chan interp.Child
	running     sync.WaitGroup
}

func newExpressChildren(r *mapRun) *expressChildren {
	return &expressChildren{
		mapRun: r, unrecorded: map[int64]bool{}, outputs: r.Engine.Memory().Reserve(), endings: make(chan interp.Child, interp.MaxMapRunConcurrency),
	}
}

// errAborted stops the children of a Map Run that has its final status.
var errAborted = errors.New("the Map Run has ended")

// dispatchExpress returns once the Map Run has its final status and no child runs.
func (r *mapRun) dispatchExpress(ctx context.Context) error {
	e := newExpressChildren(r)
	lifetime, halt := context.WithCancelCause(ctx)
	defer func() {
		halt(task.ErrWorkerStopping)
		e.running.Wait()
		e.outputs.Release()
	}()

	// What the store shows as running may be a dead worker's, or started by a commit that seemed to fail.
	unsure := true
	for {
		err := r.retry(ctx, "dispatch", func(ctx context.Context) (err error) {
			if r.claim.Decided() {
				halt(errAborted)
			}
			if unsure {
				err = e.adopt(ctx, lifetime)
			}
			if err == nil {
				err = e.exchange(ctx, lifetime)
			}
			unsure = err != nil
			return err
		})
		switch {
		case err != nil:
			return err
		case r.claim.Decided() && len(e.unrecorded) == 0:
			return nil
		case r.claim.Decided():
			halt(errAborted)
		case r.isDraining() && len(e.unrecorded) == 0:
			return task.ErrWorkerStopping
		}
		e.await(ctx)
	}
}

func (e *expressChildren) adopt(ctx, lifetime context.Context) error {
	for from := int64(0); ; {
		children, err := e.claim.Running(ctx, from)
		if err != nil || len(children) == 0 {
			return err
		}
		for _, child := range children {
			if !e.unrecorded[child.Ordinal] {
				e.start(lifetime, child)
			}
			from = child.Ordinal + 1
		}
	}
}

// capacity returns how many more children this worker can take. No Map Run is left with none.
func (e *expressChildren) capacity() int {
	switch {
	case e.isDraining(), len(e.nextToRecord()) < len(e.ended): // new children would only add to those that wait
		return 0
	case e.Engine.Memory().Room() > 0:
		return store.ChildrenPerWrite
	case len(e.unrecorded) == len(e.ended):
		return 1
	default:
		return 0
	}
}

func (e *expressChildren) exchange(ctx, lifetime context.Context) error {
	if len(e.ended) == 0 && min(e.claim.Startable(), e.capacity()) == 0 {
		return e.claim.Refresh(ctx)
	}
	recording := e.nextToRecord()
	started, err := e.claim.Exchange(ctx, recording, e.capacity())
	if err != nil {
		return err
	}
	for _, end := range recording {
		e.outputBytes -= len(end.Output)
		delete(e.unrecorded, end.Ordinal)
	}
	e.outputs.Set(e.outputBytes)
	clear(recording) // or their outputs would stay in memory
	e.ended = e.ended[len(recording):]
	for _, child := range started {
		e.start(lifetime, child)
	}
	return nil
}

// nextToRecord returns as many endings as one commit should claim.
func (e *expressChildren) nextToRecord() []interp.Child {
	count, bytes := 0, 0
	for ; count < len(e.ended) && !store.FillsWrite(count, bytes); count++ {
		bytes += len(e.ended[count].Output)
	}
	return e.ended[:count]
}

func (e *expressChildren) note(end interp.Child) {
	e.outputBytes += len(end.Output)
	e.outputs.Set(e.outputBytes)
	e.ended = append(e.ended, end)
}

// start takes a child's first step on the caller's goroutine. So a Map Run whose
// children only compute takes one core, and leaves the rest to other executions.
func (e *expressChildren) start(lifetime context.Context, child interp.Child) {
	e.unrecorded[child.Ordinal] = true
	// One that runs again has its five minutes afresh.
	execution := e.Express.Begin(lifetime, e.claim.StartOf(child), e.claim.MachineDeleted)
	ending := interp.Child{Ordinal: child.Ordinal, Items: child.Items}
	if end := execution.Ending(); end != nil {
		ending.SetEnding(end)
		e.note(ending)
		return
	}
	e.running.Go(func() {
		if execution.Finish(lifetime); errors.Is(context.Cause(lifetime), errAborted) {
			execution.Stop()
		}
		if end := execution.Ending(); end != nil { // otherwise the next owner runs it again
			ending.SetEnding(end)
			e.endings <- ending
		}
	})
}

// await returns when there may be something to record or to start.
func (e *expressChildren) await(ctx context.Context) {
	if len(e.ended) == 0 && min(e.claim.Startable(), e.capacity()) == 0 {
		select {
		case end := <-e.endings:
			e.note(end)
		case <-e.changed:
		case <-time.After(recheck):
		case <-ctx.Done():
		}
	}
	for range len(e.endings) {
		e.note(<-e.endings)
	}
}
