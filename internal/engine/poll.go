package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// A poll gets less time as a deadline nears, because one that hangs delays the timeout.
const shortestPollTimeout, longestPollTimeout = 10 * time.Second, 30 * time.Second

// Poll looks at the job of a .sync task. A runtime may bill each request, so Poll goes on looking for as long as
// ctx's deadline allows. Should this process die meanwhile, the strand becomes overdue and its workflow is woken.
func (w *Worker) Poll(ctx context.Context, request Request) (Effect, error) {
	deadline, _ := ctx.Deadline()
	if w.watches.TryAcquire(1) {
		defer w.watches.Release(1)
	} else {
		deadline = time.Time{}
	}
	replaced, leave := w.pollers.enter(request.operationKey())
	defer leave()
	for {
		effect, pause, err := w.pollOnce(ctx, request)
		if err != nil || !effect.is(interp.Watch, request.Attempt) || time.Until(deadline) < pause+2*longestPollTimeout {
			return effect, err
		}
		select {
		case <-time.After(pause):
		case <-replaced:
			return effect, nil
		case <-w.operations.draining:
			return effect, nil
		case <-ctx.Done():
			return effect, ctx.Err()
		}
	}
}

// pollers keeps one Poll for each job. A Poll is not told that its workflow has given it up, so it ends when the next begins.
type pollers struct {
	mu     sync.Mutex
	latest map[operationKey]chan struct{}
}

func (p *pollers) enter(job operationKey) (replaced chan struct{}, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier := p.latest[job]; earlier != nil {
		close(earlier)
	}
	replaced = make(chan struct{})
	p.latest[job] = replaced
	return replaced, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.latest[job] == replaced {
			delete(p.latest, job)
		}
	}
}

// pollOnce also returns the pause before the next poll.
func (w *Worker) pollOnce(ctx context.Context, request Request) (_ Effect, pause time.Duration, _ error) {
	var job interp.Job
	var info interp.Info
	var began time.Time
	effect, err := w.step(ctx, request, func(x *execution) {
		x.Advance(request.Strand)
		x.wakeLaterIfClosing(request.Strand)
		if current := x.Effect(request.Strand); current.Kind == interp.Watch {
			job, info, began = current.Job(), x.Info(), x.World.Now()
		}
	})
	if err != nil || !effect.is(interp.Watch, request.Attempt) {
		return effect, 0, err
	}

	look, cancel := context.WithTimeout(ctx, min(max(effect.After, shortestPollTimeout), longestPollTimeout))
	defer cancel()
	result, err := w.Caller.Poll(look, task.NewCall(request.Generation.Key(), info, job), job.Reply())
	outcome, ended := task.OutcomeOf(result, err)
	if !ended && ctx.Err() != nil {
		return Effect{}, 0, ctx.Err() // a poll that a stopping worker cut short must not count as the last
	}
	if !ended && err != nil {
		w.logger.Warn("could not look at a job", zap.String("execution", info.ARN), zap.String("state", job.State), zap.Error(secret.Redact(err)))
	}
	denial, denied := errors.AsType[*task.Denied](err)
	effect, err = w.step(ctx, request, func(x *execution) {
		defer x.wakeLaterIfClosing(request.Strand)
		switch {
		case ended:
			x.JobEnded(request.attemptID(), outcome)
			return
		case denied:
			x.Enqueue(request.attemptID(), holdupQueue(NeedsPermission, denial.Action))
		case err == nil: // another error says nothing about permission
			x.Enqueue(request.attemptID(), "")
		}
		if x.JobPolled(request.attemptID(), began); x.Effect(request.Strand).Kind == interp.Watch {
			pause = min(task.PollIntervalAt(began.Sub(job.StartedAt)), w.effectOf(x, request).After)
			x.setDue(request.Strand, x.World.Now().Add(pause))
		}
	})
	return effect, pause, err
}
