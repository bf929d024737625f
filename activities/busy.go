package activities

import (
	"context"
	"sync"

	"go.temporal.io/sdk/activity"

	"github.com/stepstead/stepstead/internal/engine"
)

// Busy knows the executions that keep this process's local activities running. Their workflow
// tasks stay open meanwhile, so their workflows cannot hear that they have been cancelled.
type Busy struct {
	mu   sync.Mutex
	byID map[string]*busyExecution
}

type busyExecution struct {
	running int
	// began says that an activity has begun since the last look, and seen that there has been a look.
	began, seen bool
}

// Lasting returns the ids of the executions that were busy at its last call too, in no order.
func (b *Busy) Lasting() (ids []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, e := range b.byID {
		if e.running == 0 && !e.began {
			delete(b.byID, id)
		} else if e.seen {
			ids = append(ids, id)
		}
		e.began, e.seen = false, true
	}
	return ids
}

func (b *Busy) around(do activityFunc) activityFunc {
	return func(ctx context.Context, request engine.Request) (engine.Effect, error) {
		if activity.GetInfo(ctx).IsLocalActivity {
			b.add(request.Generation.ExecutionID, 1)
			defer b.add(request.Generation.ExecutionID, -1)
		}
		return do(ctx, request)
	}
}

func (b *Busy) add(id string, running int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.byID[id]
	if e == nil {
		e = new(busyExecution)
		b.byID[id] = e
	}
	e.running += running
	e.began = e.began || running > 0
}
