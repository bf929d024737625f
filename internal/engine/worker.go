package engine

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// WorkerOptions is what a Worker works with.
type WorkerOptions struct {
	Caller  task.Caller
	MapRuns MapRunDriver
	// Limiter is nil if no call has a limit. Otherwise Caller must be one of its own.
	Limiter *Limiter
	// WorkerID is that of a lease which is held until Drain has returned.
	WorkerID string
	// MaxCalls bounds the calls in flight.
	MaxCalls int
}

// A Worker answers the runtime's requests in one process. Each request takes a step of
// one strand and returns the strand's [Effect]: what it waits for now.
//
// Any request may be repeated at any time, as after a crash. A step that finds its work done changes
// nothing and returns the present effect, and a task is called only by whoever holds its claim.
type Worker struct {
	WorkerOptions
	engine *Engine
	logger *zap.Logger
	// commit is the engine's step, in which tests make faults.
	commit func(context.Context, store.Generation, int64, func(*execution)) error

	longCall time.Duration

	slots      *slots
	operations *operations
	// begunEarly keeps the calls that were begun before the runtime asked for them, until it does.
	begunEarly *lru.Cache[operationKey, *operation]
	callTimes  callTimes
	// watches bounds the jobs that are polled without a request for each poll.
	watches *semaphore.Weighted
	pollers pollers
	// unknownTries counts the requests about executions that the store lacks.
	unknownTries *lru.Cache[Request, int]
}

// NewWorker returns a Worker. Its owner must call [Worker.Run], and [Worker.Drain] when the process stops.
func (e *Engine) NewWorker(options WorkerOptions) *Worker {
	begunEarly, _ := lru.New[operationKey, *operation](maxBegunEarly) // fails only for a size below one
	unknownTries, _ := lru.New[Request, int](maxUnknownRequests)
	return &Worker{
		WorkerOptions: options, engine: e, logger: e.options.Logger, commit: e.step, longCall: longCall,
		slots: newSlots(options.MaxCalls), operations: newOperations(), begunEarly: begunEarly, callTimes: newCallTimes(),
		watches: semaphore.NewWeighted(int64(options.MaxCalls)), pollers: pollers{latest: map[operationKey]chan struct{}{}}, unknownTries: unknownTries,
	}
}

// A Request names the strand that the runtime asks about.
type Request struct {
	Generation store.Generation `json:"run"`
	Strand     interp.StrandID  `json:"strand,omitzero"`
	// Seen is the newest event that the workflow has heard of.
	Seen int64 `json:"seen,omitzero"`
	// Attempt is the event that began the attempt to call or to poll, or the Map Run to drive.
	Attempt int64 `json:"attempt,omitzero"`
	// BeginEarly lets Effects or CallQuickly begin the quick call that comes next. The runtime must then ask for that call.
	BeginEarly bool `json:"launch,omitzero"`

	// Shows says that the workflow knows of [Visit], and so wants those of steps that it missed.
	Shows bool `json:"shows,omitzero"`
	// Item is the index of the strand's item, if it is a Map's lane.
	Item *int `json:"item,omitzero"`
	// Brief asks for less of the execution's data.
	Brief bool `json:"brief,omitzero"`
	// FanOut and FanOutState name the fan-out or the Map Run that the top level has waited for in a child workflow.
	FanOut      int64  `json:"fanOut,omitzero"`
	FanOutState string `json:"fanOutState,omitzero"`
}

// missed reports whether what the request waits for has ended without it.
func (r Request) missed(current interp.Effect) bool {
	if r.Attempt != 0 {
		return r.Shows && (current.Attempt == nil || current.Attempt.ID != r.Attempt)
	}
	return r.FanOut != 0 && current.FanOut != r.FanOut && (current.MapRun == nil || current.MapRun.ID != r.FanOut)
}

func (r Request) attemptID() interp.AttemptID {
	return interp.AttemptID{Strand: r.Strand, ID: r.Attempt}
}

// Step runs whatever is due on a strand.
func (w *Worker) Step(ctx context.Context, request Request) (Effect, error) {
	effect, err := w.step(ctx, request, func(x *execution) { x.advanceIfAdmitted(request.Strand) })
	return w.overIfGone(ctx, request, effect, err)
}

// Effects returns the effects of several lanes, from the request's onward, and runs no state.
func (w *Worker) Effects(ctx context.Context, request Request, lanes int) ([]Effect, error) {
	lane := func(i int) Request {
		other := request
		other.Strand.Lane += i
		return other
	}
	effects := make([]Effect, lanes)
	first, err := w.step(ctx, request, func(x *execution) {
		for i := 1; i < lanes; i++ {
			effects[i] = w.effectOf(x, lane(i))
		}
	})
	if effects[0] = first; err != nil || first.Kind == interp.Over {
		return effects[:1], err
	}
	for i, effect := range effects {
		effects[i] = w.beginEarly(lane(i), effect)
	}
	return effects, nil
}

// Abort stops an execution whose workflow an operator has cancelled.
func (w *Worker) Abort(ctx context.Context, request Request) (Effect, error) {
	effect, err := w.step(ctx, request, func(x *execution) { x.Stop(closedByOperator("cancelled", "")) })
	return w.overIfGone(ctx, request, effect, err)
}

// step commits a step and returns the strand's effect.
func (w *Worker) step(ctx context.Context, request Request, do func(*execution)) (effect Effect, err error) {
	arn := zap.Skip() // until the store has been read
	var seen sighting
	err = w.commit(ctx, request.Generation, request.Seen, func(x *execution) {
		arn = zap.String("execution", x.Info().ARN)
		seen = sight(x, request, do)
		effect = w.effectOf(x, request)
	})
	switch {
	case err == nil:
		w.addVisits(ctx, request, seen, &effect)
	case errors.Is(err, ErrSuperseded):
		return Effect{Format: Format, Kind: interp.Over}, nil
	case errors.Is(err, store.ErrNotFound):
		err = ErrUnknownExecution
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrHeld) {
		w.logger.Warn("could not commit a step; it will be tried again", arn, zap.String("executionId", request.Generation.ExecutionID), zap.Error(err))
	}
	return effect, err
}
