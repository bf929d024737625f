// Package express runs executions inside this process, with no Temporal and no
// checkpoints. [Drive] runs one execution, and a [Runner] is the
// service of Express executions around it.
//
// The guarantees are AWS's. A synchronous execution runs at most once: if the
// process dies, its caller gets no answer. An asynchronous one runs at least
// once: it is in the store before it is acknowledged, and if its worker goes
// away another runs it again from its first state, a few times at most.
//
// The history of one that fails is kept, within bounds. It is made afterwards, by replay, so that a success pays nothing for it.
//
// A start for which there is no memory is refused with [memory.ErrBusy].
package express

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// The defaults of Options.
const (
	DefaultMaxRunning = 1000
	DefaultGrace      = 20 * time.Second
)

var (
	// ErrThrottled refuses an execution because too many are running.
	ErrThrottled = errors.New("too many Express executions are running")
	// ErrStopping refuses an execution, or ends a synchronous one, because the Runner is stopping.
	ErrStopping = errors.New("the server is shutting down")
)

// A RoleError refuses an execution, with the reason that [Options.CheckRole] gave.
type RoleError struct{ error }

// Options configures a Runner. Engine, Caller and WorkerID are required.
type Options struct {
	Engine *engine.Engine
	Caller task.Caller
	// Limiter is nil if no call has a limit. Otherwise Caller must be one of its own.
	Limiter *engine.Limiter
	// WorkerID is that of a lease which is held until Run has returned.
	WorkerID string

	// MaxRunning bounds the executions that run at once.
	MaxRunning int
	// Grace is how long Run lets executions go on once it is told to stop.
	Grace time.Duration
	// CheckRole, if set, says why this process must not run executions of a role for now.
	CheckRole func(roleARN string) error
	// MayAdopt, if set, is false while the process should leave orphans to others, as when it drains.
	MayAdopt func() bool

	// KeepAll keeps the history of every failure, whatever the bounds, and those of successes within them. It leaves out Map Runs' children.
	KeepAll bool
	// OnEvents is given the events of executions whose machine has logging on.
	OnEvents func(engine.Progress)
	Counter  Counter
	Logger   *zap.Logger
}

// A Counter is told of every execution except those of TestState. One that is interrupted starts again.
type Counter interface {
	Started(machineARN string, isChild bool, at time.Time)
	Closed(engine.Closure)
	// HistoryDropped is told of a failure whose history is not kept.
	HistoryDropped()
}

type noCounter struct{}

func (noCounter) Started(string, bool, time.Time) {}
func (noCounter) Closed(engine.Closure)           {}
func (noCounter) HistoryDropped()                 {}

// A Runner runs Express executions. It is safe for concurrent use.
type Runner struct {
	options   Options
	store     *store.Store
	slots     *slots
	memory    *memory.Budget
	deletions deletions
	histories *histories

	// Executions run in lifetime, and not in the context of whoever started them.
	lifetime context.Context //nolint:containedctx // see above
	halt     context.CancelCauseFunc
}

// New returns a Runner that takes executions at once. Its owner must also call [Runner.Run].
func New(options Options) *Runner {
	options.Grace = cmp.Or(options.Grace, DefaultGrace)
	options.Counter = cmp.Or[Counter](options.Counter, noCounter{})
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	r := &Runner{
		options: options, store: options.Engine.Store(), memory: options.Engine.Memory(),
		slots: newSlots(cmp.Or(options.MaxRunning, DefaultMaxRunning)), histories: newHistories(options.Logger),
	}
	r.lifetime, r.halt = context.WithCancelCause(markNested(context.Background()))
	return r
}

// NewARN returns an ARN that no other execution has, since Express names need not be unique.
func NewARN(machine arn.ARN, name string) string {
	return machine.With(arn.Express, name+":"+uuid.NewString()).String()
}

// A Result is how a synchronous execution went.
type Result struct {
	StartedAt time.Time
	interp.Ending
}

// Execute runs an execution and waits for its end. If ctx ends first, the execution goes on.
func (r *Runner) Execute(ctx context.Context, start store.Start) (_ Result, err error) {
	if start.Revision, err = r.store.Unseal(ctx, start.Revision); err != nil {
		return Result{}, err
	}
	if err := r.checkRole(start.Revision.RoleARN); err != nil {
		return Result{}, err
	}
	x, err := r.admit(ctx, r.memory.ReserveWithin(ctx), start.Input)
	if err != nil {
		return Result{}, err
	}
	x.start = start
	startedAt := time.Now()
	if err := x.begin(r.lifetime, startedAt); err != nil {
		x.release()
		return Result{}, err
	}
	finish := func() error {
		defer x.release()
		return x.finish(r.lifetime)
	}
	if x.Ending() != nil {
		err = finish() // one that never waits needs no goroutine of its own
	} else {
		err = outlast(ctx, finish)
	}
	if err != nil {
		return Result{}, err
	}
	return Result{StartedAt: startedAt, Ending: *x.Ending()}, nil
}

func (r *Runner) checkRole(roleARN string) error {
	if r.options.CheckRole != nil {
		if err := r.options.CheckRole(roleARN); err != nil {
			return RoleError{err}
		}
	}
	return nil
}

// outlast returns the error of work, or that of ctx if it ends first. The work goes on.
func outlast(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Try drives the execution of a TestState request, within the Runner's bound. Unlike any
// other, it belongs to its caller: its call sees ctx's values, and it ends with ctx.
func (r *Runner) Try(ctx context.Context, test *interp.Execution) error {
	if err := r.checkRole(test.Info().RoleARN); err != nil {
		return err
	}
	x, err := r.admit(ctx, r.memory.ReserveWithin(ctx), test.Info().Input.Text())
	if err != nil {
		return err
	}
	defer x.release()
	ctx, cancel := context.WithCancelCause(markNested(ctx))
	defer cancel(nil)
	defer context.AfterFunc(r.lifetime, func() { cancel(ErrStopping) })()
	x.Execution = test
	if err := x.takeFirstStep(ctx); err != nil {
		return err
	}
	return x.drive(ctx)
}
