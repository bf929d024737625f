package engine

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// claimedRecheck is how soon a Map Run that another worker drives is looked at again.
	claimedRecheck = 5 * time.Second
	// longestIdle only guards against a lost wake-up.
	longestIdle = 24 * time.Hour
)

var (
	// errIdle ends the operation of a Map Run that can only wait, and whose workflow will be woken.
	errIdle         = errors.New("the Map Run is idle")
	errStillClosing = errors.New("the Map Run has yet to close")
)

// A MapRunDriver drives Map Runs, as the package maprun does.
type MapRunDriver interface {
	// Drive returns when the Map Run has closed, or has been released because it is idle.
	Drive(ctx context.Context, executionID string, event int64, draining <-chan struct{}) (closed bool, err error)
}

// Distribute drives the Map Run that the request's Attempt names. Its effect is
// Over once that has closed, and otherwise Await. Like a call, the work belongs
// to the process and not to the request.
func (w *Worker) Distribute(ctx context.Context, request Request, heartbeat func()) (Effect, error) {
	effect, err := w.driveMapRun(ctx, request, heartbeat)
	if err == nil && effect.Kind == interp.Over {
		if mapRun, err := w.engine.store.Read(ctx).MapRunOf(request.Generation.ExecutionID, request.Attempt); err == nil && mapRun.Status == interp.Failed {
			effect.Visits = []Visit{{FailedLane: true}}
		}
	}
	return effect, err
}

func (w *Worker) driveMapRun(ctx context.Context, request Request, heartbeat func()) (Effect, error) {
	request.Strand, request.Shows = interp.Root, false // to learn whether the execution is still open, and not behind
	if effect, err := w.step(ctx, request, func(*execution) {}); err != nil || effect.Kind == interp.Over {
		return Effect{Format: Format, Kind: interp.Over}, err
	}
	if effect, err := w.awaitToEnd(ctx, request, w.distribute, heartbeat); !errors.Is(err, errIdle) {
		return effect, err
	}
	// The operation may have ended just before this request came, and this request may be the answer to its wake-up.
	mapRun, err := w.engine.store.Read(ctx).MapRunOf(request.Generation.ExecutionID, request.Attempt)
	if err == nil && mapRun.WakeUp == nil {
		return Effect{Format: Format, Kind: interp.Await}, nil
	}
	return Effect{Format: Format, Kind: interp.Await, After: longestIdle}, err
}

// closeMapRun drives a Map Run that its parent has given up on. It fails while that is still open,
// and the work goes on in the background. So its message stays in the outbox, and outlives any worker.
func (w *Worker) closeMapRun(ctx context.Context, generation store.Generation, event int64) error {
	if mapRun, err := w.engine.store.Read(ctx).MapRunOf(generation.ExecutionID, event); err == nil && !mapRun.Decided() {
		return nil // it closed, and has been redriven since
	}
	effect, _, err := w.await(ctx, Request{Generation: generation, Attempt: event}, w.distribute, quickCall)
	if err == nil && effect.Kind != interp.Over {
		return errStillClosing
	}
	return err
}

func (w *Worker) distribute(ctx context.Context, op *operation) (Effect, error) {
	switch closed, err := w.MapRuns.Drive(ctx, op.request.Generation.ExecutionID, op.request.Attempt, w.operations.draining); {
	case closed:
		return Effect{Format: Format, Kind: interp.Over}, nil
	case errors.Is(err, ErrMapRunClaimed):
		return Effect{Format: Format, Kind: interp.Await, After: claimedRecheck}, nil
	case err == nil:
		return Effect{}, errIdle
	default:
		return Effect{}, err
	}
}
