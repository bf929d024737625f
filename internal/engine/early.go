package engine

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// maxBegunEarly is how many calls are kept until the runtime asks for them.
// One that is forgotten costs that request only a look at the store.
const maxBegunEarly = 1 << 12

// beginEarly begins the quick call that is a strand's next effect, if the request asks for that.
func (w *Worker) beginEarly(request Request, next Effect) Effect {
	if !request.BeginEarly || next.Kind != interp.Call || next.Slow {
		return next
	}
	request.Attempt, request.Seen = next.Attempt, next.Seen
	if request.Item != nil {
		request.Item = new(next.Item)
	}
	if op, err := w.operations.join(request, w.call); err == nil {
		w.begunEarly.Add(request.operationKey(), op)
		next.BegunEarly = true
	}
	return next
}

// CallQuickly is [Worker.Call] that waits only briefly. If the call takes longer it goes on, and its effect is Slow.
func (w *Worker) CallQuickly(ctx context.Context, request Request) (Effect, error) {
	effect, finished, err := w.awaitQuickCall(ctx, request)
	switch {
	case err != nil:
		return effect, err
	case !finished:
		return request.stillCalling(), nil
	default:
		return w.beginEarly(request, effect), nil
	}
}

// awaitQuickCall waits for a call for as long as it can still be a quick one.
func (w *Worker) awaitQuickCall(ctx context.Context, request Request) (effect Effect, finished bool, err error) {
	op, begun := w.begunEarly.Peek(request.operationKey())
	if !begun {
		return w.await(ctx, request, w.call, w.quickLimit(request.Strand))
	}
	w.begunEarly.Remove(request.operationKey())
	if effect, finished, err = op.wait(ctx, w.quickLimit(request.Strand)-time.Since(op.began)); finished && effect.After > 0 {
		effect.After -= time.Since(op.finishedAt)
	}
	return effect, finished, err
}
