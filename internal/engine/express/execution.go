package express

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// An execution is one that a Runner runs, with its memory.
//
// When memory is short it waits where it stands, so that it repeats no call. If it
// then runs out of time, and may be run again, it is: with its memory reserved beforehand.
type execution struct {
	*interp.Execution
	runner   *Runner
	start    store.Start
	onEvents func([]interp.Event)
	// machineDeleted, if not nil, is asked before each step.
	machineDeleted func() bool
	// atLeastOnce allows it to be run again.
	atLeastOnce bool

	cpu    engine.CPUMeter
	memory *memory.Reservation
	// throttles refuses it if its first step would have to wait. It has called nothing by then.
	throttles bool
	// mostWanted is the most memory that it has asked for, and reservedAhead what this run began with.
	mostWanted, reservedAhead int
	// interrupted is why a wait for memory was given up. The ending that came of that does not count.
	interrupted error
}

// startingBytes returns the memory that an execution needs for its first step.
func startingBytes(input string) int { return interp.MinMemory + value.ParsedBytes(input) }

// admit takes a slot and memory for a new execution. A task's call waits for
// the memory, since a refusal would fail the task for what others are using.
func (r *Runner) admit(ctx context.Context, reservation *memory.Reservation, input string) (*execution, error) {
	x := &execution{runner: r, memory: reservation, throttles: !memory.IsCall(ctx)}
	if err := r.slots.take(isNested(ctx)); err != nil {
		return nil, err
	}
	if err := reservation.Admit(ctx, startingBytes(input), x.waitUntil(memory.Never)); err != nil {
		r.slots.release()
		return nil, err
	}
	return x, nil
}

// release undoes admit.
func (x *execution) release() {
	x.memory.Release()
	x.runner.slots.release()
}

func (x *execution) waitUntil(deadline time.Time) time.Time {
	if x.throttles {
		return memory.Now
	}
	return deadline
}

// begin starts the execution and takes its first step.
func (x *execution) begin(ctx context.Context, startedAt time.Time) (err error) {
	options, revision := &x.runner.options, x.start.Revision
	machine, err := revision.Machine()
	if err != nil {
		return err
	}
	info := x.start.Info(startedAt)
	info.Express = true
	world := driver.NewWorld()
	world.Mock = options.Engine.Mocks(revision.MachineName, x.start.TestCase)
	if options.OnEvents != nil && revision.Logging.Enabled() {
		world.History = true
		x.onEvents = func(events []interp.Event) {
			if x.interrupted == nil {
				options.OnEvents(engine.Progress{ExecutionARN: x.start.ARN, Express: true, Logging: revision.Logging, Events: events})
			}
		}
	}
	if now := world.Now; x.machineDeleted != nil {
		// Each step begins by reading the clock, on the one goroutine that may change the World.
		world.Now = func() time.Time {
			x.World.MachineDeleted = x.machineDeleted()
			return now()
		}
	}
	defer recoverInto(&err)
	x.Execution = interp.Start(machine, info, world)
	x.Record()
	if err = x.takeFirstStep(ctx); err == nil {
		options.Counter.Started(revision.MachineARN, x.start.Child != nil, startedAt)
	}
	return err
}

func (x *execution) takeFirstStep(ctx context.Context) (err error) {
	defer recoverInto(&err)
	x.cpu = x.runner.options.Engine.NewCPUMeter(x.Memory())
	x.World.ReserveMemory = func(bytes int) error { return x.reserveMemory(ctx, bytes) }
	x.Advance(interp.Root)
	x.throttles = false
	return x.interrupted
}

func (x *execution) reserveMemory(ctx context.Context, bytes int) error {
	x.cpu.Charge(ctx, bytes)
	x.mostWanted = max(x.mostWanted, bytes)
	err := x.memory.Resize(ctx, max(bytes, x.reservedAhead), x.waitUntil(x.Deadline))
	if err != nil && (ctx.Err() != nil || x.throttles && errors.Is(err, memory.ErrBusy)) {
		x.interrupted = err
	}
	return err
}

// finish drives an execution that has begun, counts its end, and keeps the history of a failure.
func (x *execution) finish(ctx context.Context) error {
	err := x.drive(ctx)
	for err == nil && x.mustRunAgain() {
		if err = x.beginAgain(ctx); err == nil {
			err = x.drive(ctx)
		}
	}
	if end := x.Ending(); end != nil && x.interrupted == nil {
		x.runner.options.Counter.Closed(closureOf(&x.start, x.Info().StartedAt, *end))
		x.keepHistory(ctx)
	}
	x.DropRecording()
	return err
}

func closureOf(start *store.Start, startedAt time.Time, end interp.Ending) engine.Closure {
	return engine.Closure{ExecutionARN: start.ARN, Revision: start.Revision, IsChild: start.Child != nil, BeganAt: startedAt, Ending: end}
}

// mustRunAgain reports whether the execution may have run out of time only because others had the memory.
func (x *execution) mustRunAgain() bool {
	return x.atLeastOnce && x.Ending().Status == interp.TimedOut && x.memory.Waited() && x.reservedAhead < x.runner.memory.LeastBorrowed()
}

// beginAgain first waits for four times the memory that the execution has asked for. The second time it
// waits for the share, so there is no third. It does not fill the share, which its synchronous children need too.
func (x *execution) beginAgain(ctx context.Context) error {
	budget := x.runner.memory
	x.runner.options.Logger.Warn("an Express execution timed out after waiting for memory; it will be run again", zap.String("execution", x.start.ARN))
	if x.reservedAhead > 0 {
		x.reservedAhead = budget.LeastBorrowed()
	} else {
		x.reservedAhead = min(4*max(x.mostWanted, interp.MinMemory), budget.LeastBorrowed())
	}
	x.Execution = new(interp.Execution) // lets go of the last run's data
	x.memory.Release()
	if x.interrupted = x.memory.Resize(ctx, x.reservedAhead, memory.Never); x.interrupted != nil {
		return x.interrupted
	}
	x.memory.ForgetWaits()
	return x.begin(ctx, time.Now())
}

func (x *execution) drive(ctx context.Context) (err error) {
	defer recoverInto(&err)
	options := driver.Options{Observe: x.onEvents, Admit: x.admit, Patient: x.atLeastOnce}
	if err = drive(ctx, x.Execution, chargingCaller{x.runner.options.Caller, x.memory}, options); x.interrupted != nil {
		return x.interrupted
	}
	return err
}

// A chargingCaller adds each call's request and reply to its execution's memory.
type chargingCaller struct {
	task.Caller
	memory *memory.Reservation
}

func (c chargingCaller) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	ctx, err := c.memory.BeginCall(ctx, memory.CallBytes(len(call.Parameters)))
	if err != nil {
		return nil, err
	}
	return c.Caller.Submit(ctx, call)
}

// recoverInto keeps a bug that one execution meets from ending all the others.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = secret.RedactPanic(cause)
	}
}
