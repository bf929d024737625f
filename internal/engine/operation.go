package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/task"
)

// Call sees an attempt through: it claims it, calls its resource and commits the reply with the next step.
//
// The call is an operation of the process, and does not belong to the request. So a request that times out,
// is cancelled or comes twice neither breaks the call nor repeats it. Call returns early if the call must wait its
// turn, or is another process's. The workflow is then woken when the call ends, as it is if this process dies.
func (w *Worker) Call(ctx context.Context, request Request) (Effect, error) {
	effect, finished, err := w.await(ctx, request, w.callSlowly, LongestRequest)
	if !finished {
		effect = request.stillCalling()
	}
	return effect, err
}

// LongestRequest is how long [Worker.Call] waits. A call that lasts longer needs another request.
const LongestRequest = time.Hour

func (r Request) stillCalling() Effect {
	return Effect{Format: Format, Kind: interp.Call, Waits: ForCall, Seen: r.Seen, Attempt: r.Attempt, Slow: true}
}

const heartbeatInterval = 6 * time.Second

// awaitToEnd is await that waits however long it takes.
func (w *Worker) awaitToEnd(ctx context.Context, request Request, do operationFunc, heartbeat func()) (Effect, error) {
	for {
		if effect, finished, err := w.await(ctx, request, do, heartbeatInterval); finished || err != nil {
			return effect, err
		}
		heartbeat()
	}
}

// await joins the operation of the request's attempt and waits a while for it to finish.
func (w *Worker) await(ctx context.Context, request Request, do operationFunc, limit time.Duration) (effect Effect, finished bool, err error) {
	op, err := w.operations.join(request, do)
	if err != nil {
		return effect, false, err
	}
	return op.wait(ctx, limit)
}

// Drain claims no more attempts and waits for the calls in flight to be
// committed. If ctx ends first it breaks them off, and they count as interrupted.
func (w *Worker) Drain(ctx context.Context) { w.operations.drain(ctx) }

// An operationFunc does the work of an operation.
type operationFunc func(context.Context, *operation) (Effect, error)

// An operation is the work on one attempt or one Map Run. It outlives the requests that wait for it.
type operation struct {
	request Request
	began   time.Time
	// asked says that a request has waited for it.
	asked atomic.Bool
	// recheck asks it to take a step, since its attempt may have been aborted.
	recheck chan struct{}
	// detached is closed by detach, once no request needs to wait for it.
	detached chan struct{}
	detach   func()
	finished chan struct{}

	// These are set once it has finished.
	finishedAt time.Time
	effect     Effect
	err        error
}

// wait is done if the operation finishes or is detached within the limit.
func (op *operation) wait(ctx context.Context, limit time.Duration) (effect Effect, done bool, err error) {
	op.asked.Store(true)
	select {
	case <-op.finished:
	case <-op.detached:
	case <-ctx.Done():
		return effect, false, ctx.Err()
	case <-time.After(limit):
	}
	if isClosed(op.finished) {
		return op.effect, true, op.err
	}
	return Effect{Format: Format, Kind: interp.Run, Seen: op.request.Seen, Attempt: op.request.Attempt}, isClosed(op.detached), nil
}

type operationKey struct {
	executionID string
	attempt     int64
}

func (r Request) operationKey() operationKey {
	return operationKey{r.Generation.ExecutionID, r.Attempt}
}

// operations runs at most one operation for each attempt or Map Run.
type operations struct {
	mu sync.Mutex
	// byExecution has them by their execution's id, and then by their request's Attempt.
	byExecution map[string]map[int64]*operation
	running     sync.WaitGroup
	draining    chan struct{}

	lifetime context.Context //nolint:containedctx // operations outlive the requests that start them
	breakOff func()
}

func newOperations() *operations {
	ops := &operations{byExecution: map[string]map[int64]*operation{}, draining: make(chan struct{})}
	lifetime, end := context.WithCancelCause(context.Background())
	ops.lifetime, ops.breakOff = lifetime, func() { end(task.ErrWorkerStopping) }
	return ops
}

// join returns the operation of the request's attempt, and starts it if there is none.
func (ops *operations) join(request Request, do operationFunc) (*operation, error) {
	ops.mu.Lock()
	defer ops.mu.Unlock()
	id := request.Generation.ExecutionID
	if op := ops.byExecution[id][request.Attempt]; op != nil {
		return op, nil
	}
	if isClosed(ops.draining) {
		return nil, task.ErrWorkerStopping
	}
	return ops.start(request, do), nil
}

// replace starts an operation that holds its attempt's claim already, even while draining. Only another operation may call it.
func (ops *operations) replace(request Request, do operationFunc) *operation {
	ops.mu.Lock()
	defer ops.mu.Unlock()
	return ops.start(request, do)
}

func (ops *operations) start(request Request, do operationFunc) *operation {
	id := request.Generation.ExecutionID
	op := &operation{request: request, began: time.Now(), recheck: make(chan struct{}, 1), detached: make(chan struct{}), finished: make(chan struct{})}
	op.detach = sync.OnceFunc(func() { close(op.detached) })
	if ops.byExecution[id] == nil {
		ops.byExecution[id] = map[int64]*operation{}
	}
	ops.byExecution[id][request.Attempt] = op
	ops.running.Go(func() {
		op.effect, op.err = do(ops.lifetime, op)
		op.finishedAt = time.Now()
		ops.mu.Lock()
		if ops.byExecution[id][request.Attempt] == op {
			delete(ops.byExecution[id], request.Attempt)
		}
		if len(ops.byExecution[id]) == 0 {
			delete(ops.byExecution, id)
		}
		ops.mu.Unlock()
		close(op.finished)
	})
	return op
}

// recheckAll has each operation of an execution take a step.
func (ops *operations) recheckAll(executionID string) {
	ops.mu.Lock()
	defer ops.mu.Unlock()
	for _, op := range ops.byExecution[executionID] {
		signal(op.recheck)
	}
}

func (ops *operations) olderThan(age time.Duration) (old []*operation) {
	ops.mu.Lock()
	defer ops.mu.Unlock()
	for _, ofExecution := range ops.byExecution {
		for _, op := range ofExecution {
			if time.Since(op.began) >= age {
				old = append(old, op)
			}
		}
	}
	return old
}

func (ops *operations) drain(ctx context.Context) {
	ops.mu.Lock()
	if !isClosed(ops.draining) {
		close(ops.draining)
	}
	ops.mu.Unlock()
	defer context.AfterFunc(ctx, ops.breakOff)()
	ops.running.Wait()
	ops.breakOff()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
