package engine

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// An attempt that must wait, or whose call takes long, is put in a queue in the store. Its workflow sleeps until the
// step that ends the call wakes it. Only while the attempt is Awaited does a request bring the workflow that news.
//
//	needs slot MACHINE   waits for any worker that has a slot for the machine
//	needs pause MACHINE  waits until the machine is resumed, and then for a slot
//	needs limit NAME     waits for a permit, which a [Limiter] grants
//	worker ID            is in flight in that worker. Another takes it over if that loses its lease.

const (
	workerQueues = "worker "

	// maxTakenAtOnce is how many calls a worker takes from one queue before it turns to the next.
	maxTakenAtOnce = 100
	// takePause lets slots that come free at about the same time share a look at the store.
	takePause = 10 * time.Millisecond
	// ownQueueInterval is how soon a call is broken off if the notification of its abort was lost.
	ownQueueInterval = 5 * time.Second
)

func (w *Worker) ownQueue() string { return workerQueues + w.WorkerID }

// Run makes the calls that wait in queues, takes over those of workers that are gone, and admits executions, until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { chore.Every(ctx, ownQueueInterval, w.logger, "check the calls in flight", w.checkOwnQueue) })
	running.Go(func() { w.engine.onEach(ctx, admissionTopic, "admit executions", w.admitExecutions) })
	if w.Limiter != nil {
		w.Limiter.serveQueues(func(queue string, entry store.QueueEntry, p *Permit) {
			running.Go(func() { _ = w.takeQueuedCall(ctx, queue, entry, p) }) // if that fails, it is back in its queue soon
		})
		defer w.Limiter.serveQueues(nil)
	}
	for chore.Sleep(ctx, takePause) == nil {
		took, err := w.takeQueuedCalls(ctx)
		if err != nil && ctx.Err() == nil {
			w.logger.Warn("could not take up queued calls; they will be tried again", zap.Error(err))
		} else if took {
			continue
		}
		select {
		case <-w.slots.wanted:
		case <-time.After(recheck):
		case <-ctx.Done():
		}
	}
}

// takeQueuedCalls takes some calls from each queue that this worker can serve, and reports whether there were any.
func (w *Worker) takeQueuedCalls(ctx context.Context) (took bool, err error) {
	reader := w.engine.store.Read(ctx)
	queues, err := reader.UnattendedQueues(holdupQueue(NeedsResume, ""), workerQueues)
	if err != nil {
		return false, err
	}
	var taking errgroup.Group
	take := func(queue string, most int) {
		if most == 0 || err != nil {
			return
		}
		var entries []store.QueueEntry
		entries, err = reader.QueueEntries(queue, most)
		for _, entry := range entries {
			took = true
			taking.Go(func() error { return w.takeQueuedCall(ctx, queue, entry, nil) })
		}
	}
	paused := sync.OnceValues(reader.PausedMachines)
	// A machine that has been resumed may have two queues. The older comes first.
	byMachine := map[string][]string{}
	for _, queue := range queues {
		if machineARN, needsSlot := strings.CutPrefix(queue, holdupQueue(NeedsSlot, "")); needsSlot {
			byMachine[machineARN] = append(byMachine[machineARN], queue)
		} else if machineARN, wasPaused := strings.CutPrefix(queue, holdupQueue(NeedsResume, "")); wasPaused {
			if still, err := paused(); err == nil && !slices.Contains(still, machineARN) {
				byMachine[machineARN] = slices.Insert(byMachine[machineARN], 0, queue)
			}
		} else if strings.HasPrefix(queue, workerQueues) && queue != w.ownQueue() { // which lacks a lease only after this process was paused
			take(queue, maxTakenAtOnce)
		}
	}
	machineARNs := slices.Sorted(maps.Keys(byMachine))
	w.slots.setQueuing(machineARNs)
	for _, machineARN := range machineARNs {
		for _, queue := range byMachine[machineARN] {
			take(queue, w.slots.available(machineARN, maxTakenAtOnce))
			_ = taking.Wait() // so that the next queue sees what is left; the error is returned below
		}
	}
	return took, errors.Join(err, taking.Wait())
}

// takeQueuedCall returns once the call has left its queue, or after a second, since it then goes on by itself. The permit may be nil.
func (w *Worker) takeQueuedCall(ctx context.Context, queue string, entry store.QueueEntry, permit *Permit) error {
	request := Request{Generation: entry.Generation, Strand: entry.Strand}
	brief, cancel := context.WithTimeout(ctx, recheck)
	defer cancel()
	effect, err := w.step(brief, request, func(x *execution) {
		current := x.Effect(entry.Strand)
		if current.Kind == interp.Call && current.Attempt.Queue == queue {
			x.SetAwaited(current.AttemptID(), false) // the request was its last worker's
		}
		// An activity's task goes back to its workers.
		if current.Kind == interp.Await && current.Attempt.Queue == queue && !x.waitIfPaused(current.AttemptID()) {
			x.Postpone(current.AttemptID(), "")
		}
		x.wakeLaterIfClosing(entry.Strand)
	})
	var op *operation
	if request.Attempt = effect.Attempt; err == nil && effect.Kind == interp.Await {
		op, err = w.operations.join(request, func(ctx context.Context, op *operation) (Effect, error) {
			return w.seeThrough(ctx, &attempt{Request: op.request, op: op, nonce: newOwner(w.WorkerID), fromQueue: true, permit: permit})
		})
	}
	if permit != nil {
		go func() {
			if op != nil {
				<-op.finished
			}
			permit.Release() // if no call has
		}()
	}
	if op != nil {
		_, _, err = op.wait(ctx, recheck)
	}
	if err == nil || errors.Is(err, task.ErrWorkerStopping) || ctx.Err() != nil {
		return err
	}
	// One execution that cannot be read must not block those behind it.
	return w.engine.postponeTasks(ctx, queue, entry.Generation.ExecutionID, err)
}

// checkOwnQueue has each call take a step that has left this worker's queue without it, as by an abort.
func (w *Worker) checkOwnQueue(ctx context.Context) error {
	long := w.operations.olderThan(w.longCall)
	if len(long) == 0 {
		return nil
	}
	entries, err := w.engine.store.Read(ctx).QueueEntries(w.ownQueue(), math.MaxInt32)
	if err != nil {
		return err
	}
	stillQueued := make(map[store.QueueEntry]bool, len(entries))
	for _, entry := range entries {
		stillQueued[store.QueueEntry{Generation: entry.Generation, Strand: entry.Strand}] = true
	}
	for _, op := range long {
		if !stillQueued[store.QueueEntry{Generation: op.request.Generation, Strand: op.request.Strand}] {
			signal(op.recheck)
		}
	}
	return nil
}
