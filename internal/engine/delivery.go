package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	deliveriesAtOnce = 16
	// Messages that a crash or an outage left behind are looked for this often, and taken this many at a time.
	overdueInterval, overdueBatch = time.Second, 64
	// Acknowledgements and renewals of leases are gathered this long, to share a commit.
	updateInterval = 100 * time.Millisecond

	cancelTimeout = 30 * time.Second
	// The pause between tries to stop a job doubles up to maxCancelPause, so that cancelRetries take
	// about six hours. Other messages are tried every few seconds, without end.
	maxCancelPause, cancelRetries = 5 * time.Minute, 78
)

// An Outbox delivers the messages that commits have posted: to the runtime, and to the services whose jobs must stop.
type Outbox struct {
	Engine  *Engine
	Runtime Runtime
	Caller  task.Caller
	// Worker is nil in a process that has none. An Outbox with a worker also delivers what other processes have left behind.
	Worker *Worker
}

// Run delivers each new message at once, and overdue ones as they are found, until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	e := o.Engine
	var running sync.WaitGroup
	running.Go(func() { o.deliverAll(ctx) })
	if o.Worker != nil {
		running.Go(func() { chore.Every(ctx, overdueInterval, e.options.Logger, "read the outbox", e.queueOverdue) })
	}
	chore.Every(ctx, updateInterval, e.options.Logger, "update the outbox", e.updateOutbox)
	running.Wait()
	_ = e.updateOutbox(context.WithoutCancel(ctx)) // at worst they are delivered again
}

func (e *Engine) updateOutbox(ctx context.Context) error {
	if update := e.deliveries.nextUpdate(); len(update) > 0 {
		return e.store.UpdateOutbox(ctx, update)
	}
	return nil
}

// queueOverdue leases no faster than this process delivers, so that workers share what is overdue.
func (e *Engine) queueOverdue(ctx context.Context) error {
	for {
		for e.deliveries.hasOverdue() {
			select {
			case <-e.deliveries.overdueTaken:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		messages, err := e.OverdueMessages(ctx, overdueBatch)
		for _, m := range messages {
			e.deliveries.add(overdueSender, m)
		}
		if err != nil || len(messages) == 0 {
			return err
		}
	}
}

// deliverAll queues the fresh messages and delivers the queued ones, until ctx ends.
func (o *Outbox) deliverAll(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for range deliveriesAtOnce {
		running.Go(func() { o.deliverQueued(ctx, &running) })
	}
	for {
		select {
		case m := <-o.Engine.FreshMessages():
			o.Engine.deliveries.add(senderOf(m), m)
		case <-ctx.Done():
			return
		}
	}
}

func (o *Outbox) deliverQueued(ctx context.Context, running *sync.WaitGroup) {
	for queue := o.Engine.deliveries; ctx.Err() == nil; {
		switch m, found := queue.take(); {
		case !found:
			select {
			case <-queue.nonEmpty:
			case <-ctx.Done():
			}
		case m.Kind == store.CancelJob, m.Kind == store.EraseExecution:
			// A slow service or a large erasure must not hold up the messages to the runtime.
			running.Go(func() { queue.finish(m, o.tryToDeliver(ctx, m)) })
		default:
			queue.finish(m, o.tryToDeliver(ctx, m))
		}
	}
}

// tryToDeliver returns when to try again, or zero for never.
func (o *Outbox) tryToDeliver(ctx context.Context, m store.Message) (dueAt time.Time) {
	e, pause := o.Engine, messageLease
	switch err := o.deliver(ctx, m); {
	case err == nil:
		return time.Time{}
	case ctx.Err() != nil:
		pause = 0 // this process is stopping, and another may try at once
	case errors.Is(err, ErrHeld):
	case m.Kind != store.CancelJob:
		e.options.Logger.Warn("could not deliver a message; it will be tried again",
			zap.String("kind", string(m.Kind)), zap.String("execution", m.ARN), zap.Error(err))
	case m.Attempts >= cancelRetries:
		e.reportJobLeft(m, err)
		return time.Time{}
	default:
		pause = min(pause<<min(m.Attempts, 10), maxCancelPause)
		e.options.Logger.Warn("could not stop a job; it will be tried again", append(jobFields(m), zap.Duration("after", pause), zap.Error(err))...)
	}
	return e.store.Now().Add(pause)
}

// reportJobLeft tells of a job that no task waits for, and that nothing more will be done to stop.
func (e *Engine) reportJobLeft(m store.Message, reason error) {
	e.unsampledLogger.Error("gave up stopping a job; it may still be running", append(jobFields(m), zap.Error(reason))...)
	if e.options.OnJobLeft != nil {
		e.options.OnJobLeft()
	}
}

// jobFields say where to find a job in its execution's history. Its own name may hold users' data.
func jobFields(m store.Message) []zap.Field {
	fields := []zap.Field{zap.String("execution", m.ARN)}
	if job := m.Job; job != nil { // it cannot be read without its machine's key
		fields = append(fields, zap.String("state", job.State), zap.String("resource", job.Resource.ARN), zap.Int64("scheduledEventId", job.Attempt))
	}
	return fields
}

func (o *Outbox) deliver(ctx context.Context, m store.Message) error {
	// A held execution's job may be another's to finish, and its workflow must stay as the restart found it.
	if m.Kind == store.CancelJob || (m.Kind == store.StartWorkflow && m.Attempts > 0) {
		if err := refuseHeld(o.Engine.store.Read(ctx), m.Generation.ExecutionID); err != nil {
			return err
		}
	}
	switch m.Kind {
	case store.StartWorkflow:
		return o.Runtime.Start(ctx, o.Engine.withInput(ctx, m.Workflow))
	case store.WakeStrand:
		return o.Runtime.Wake(ctx, m.Workflow, m.Strand)
	case store.CancelJob:
		return o.cancelJob(ctx, m)
	case store.EraseExecution:
		return o.erase(ctx, m)
	case store.CloseMapRun:
		return o.Worker.closeMapRun(ctx, m.Generation, m.MapRun) // never fresh, so only a worker gets it
	default:
		return fmt.Errorf("a message of kind %q needs a newer worker", m.Kind)
	}
}

func (o *Outbox) cancelJob(ctx context.Context, m store.Message) error {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	info := interp.Info{ARN: m.ARN, RoleARN: m.RoleARN, Region: m.Region}
	err := task.Cancel(ctx, o.Caller, m.Generation.Key(), info, *m.Job)
	// A poll would meet the same failure, and take it for the job's. A task that waits for a token has no poll.
	if err == nil || errors.As(err, new(*asl.Failure)) || m.Job.Resource.Pattern == asl.WaitForToken {
		return secret.Redact(err)
	}
	// Some services refuse to stop a job that has ended.
	return secret.Redact(secret.WithoutPanic(func() error {
		if _, ended := task.OutcomeOf(o.Caller.Poll(ctx, task.NewCall(m.Generation.Key(), info, *m.Job), m.Job.Reply())); ended {
			return nil
		}
		return err
	}))
}
