package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// A call that has a limit needs a permit. A Standard attempt waits for one in the queue "needs limit NAME",
// while its workflow sleeps. Any other call waits in its process. Each process keeps a row in the store
// with how many permits it holds and wants, and grants itself more, under a lock, when their turn has come.

const (
	// limitTopic is notified when a call joins a limit's queue, and when a process's usage changes.
	limitTopic = "limits"
	// usageLife is how long a usage counts after it was written, even if its process has lost its lease.
	// It exceeds permitLife by more than clocks should differ.
	usageLife = 5 * time.Second
	// takenFor is how long an attempt that has a permit stays out of its queue, unless it is claimed.
	takenFor = 5 * time.Second
)

// Limits are the settings' limits on calls.
type Limits interface {
	// LimitOf names the limit that a call has, or returns "". It reads only Resource and Parameters.
	LimitOf(task.Call) string
	// Limit returns the zero Limit for a name that has none.
	Limit(name string) task.Limit
}

// A Limiter keeps the calls of all processes within their limits. Each process has one.
type Limiter struct {
	Limits
	engine   *Engine
	workerID string
	changed  chan struct{}

	mu sync.Mutex
	// local has the limits that this process uses, or whose row may still say so.
	local map[string]*localUsage
	// callQueued is nil unless the process is a worker that takes new calls. It must release the permit, if there is one.
	callQueued func(queue string, entry store.QueueEntry, p *Permit)
}

type localUsage struct {
	held    int
	waiting []*waiter // oldest first
}

// A waiter is a call that waits in this process, or else an attempt in a queue.
type waiter struct {
	since   time.Time
	granted chan *Permit // nil for an attempt
	entry   store.QueueEntry
}

// NewLimiter returns the Limiter of a process that holds a lease. Its owner must call [Limiter.Run].
func (e *Engine) NewLimiter(workerID string, limits Limits) *Limiter {
	return &Limiter{Limits: limits, engine: e, workerID: workerID, changed: make(chan struct{}, 1), local: map[string]*localUsage{}}
}

// Run grants permits and returns them, until ctx ends.
func (l *Limiter) Run(ctx context.Context) {
	notices := l.engine.store.Subscribe(limitTopic)
	defer notices.Close()
	for ctx.Err() == nil {
		pause, err := l.serveAll(ctx)
		if err != nil && ctx.Err() == nil {
			l.engine.options.Logger.Warn("could not let limited calls begin; it will be tried again", zap.Error(err))
			pause = recheck
		}
		select {
		case <-l.changed:
		case <-notices.C:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), recheck)
	defer cancel()
	_, _ = l.serveAll(last) // at worst the last permits come free with the lease
}

// serveAll returns how soon to look again if nothing changes.
func (l *Limiter) serveAll(ctx context.Context) (pause time.Duration, err error) {
	l.mu.Lock()
	names, isWorker := slices.Collect(maps.Keys(l.local)), l.callQueued != nil
	l.mu.Unlock()
	if isWorker {
		var queues []string
		queues, err = l.engine.store.Read(ctx).UnattendedQueues(limitQueue(""), workerQueues)
		for _, queue := range queues {
			if name, isLimit := strings.CutPrefix(queue, limitQueue("")); isLimit && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	pauses, errs := make([]time.Duration, len(names)), make([]error, len(names))
	var serving sync.WaitGroup
	for i, name := range names {
		serving.Go(func() { pauses[i], errs[i] = l.serve(ctx, name) })
	}
	serving.Wait()
	if pause = lostNotice; len(names) > 0 {
		pause = slices.Min(pauses)
	}
	return pause, errors.Join(err, errors.Join(errs...))
}

func limitQueue(name string) string { return holdupQueue(NeedsPermit, name) }

// serve grants what it can of one limit. It writes only if that changes something.
func (l *Limiter) serve(ctx context.Context, name string) (pause time.Duration, err error) {
	s := l.engine.store
	t, err := l.plan(s.Read(ctx), name)
	if err == nil && t.changes() {
		err = s.Write(ctx, func(tx *store.Tx) (err error) {
			if err := tx.LockLimit(name); err != nil {
				return err
			}
			if t, err = l.plan(tx.Reader, name); err != nil || !t.changes() {
				return err
			}
			return l.save(tx, name, t)
		})
	}
	if err != nil {
		return 0, err
	}
	l.handOut(name, t)
	if len(t.paused) > 0 {
		return takePause, nil
	}
	if untilNext := t.nextCall.Sub(s.Now()) - grantAhead; t.interval > 0 && t.nextCall.After(t.now.Add(grantAhead)) {
		return min(untilNext, recheck), nil
	}
	return recheck, nil // a process that holds permits may have died
}

func (l *Limiter) plan(reader store.Reader, name string) (*turn, error) {
	t := &turn{now: l.engine.store.Now(), clock: time.Now()}
	others, nextCall, err := reader.Usages(name, t.now.Add(-usageLife))
	if err != nil {
		return nil, err
	}
	t.stored = others[l.workerID]
	delete(others, l.workerID)

	l.mu.Lock()
	own, isWorker := *l.usage(name), l.callQueued != nil
	own.waiting = slices.Clone(own.waiting)
	l.mu.Unlock()

	room := t.room(l.Limit(name), nextCall, own.held, others)
	var queued []store.QueueEntry
	if room > 0 && (isWorker || len(own.waiting) > 0) {
		queued, err = reader.QueueEntries(limitQueue(name), room)
	}
	t.choose(room, own, queued, isWorker, others)
	return t, err
}

func (l *Limiter) save(tx *store.Tx, name string, t *turn) error {
	for i, w := range t.chosen {
		if w.granted != nil {
			continue
		}
		if taken, err := tx.TakeEntry(limitQueue(name), w.entry, t.now.Add(takenFor)); err != nil {
			return err
		} else if !taken {
			t.chosen[i] = nil // it is taking a step
			t.usage.Held--
		}
	}
	tx.Notify(limitTopic)
	return tx.SaveUsage(name, t.now.Add(-usageLife), l.workerID, t.usage, t.nextCall)
}

// handOut follows the commit of a turn. A permit that nobody wants any longer is returned by the next.
func (l *Limiter) handOut(name string, t *turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.usage(name)
	for i, w := range t.chosen {
		if place := slices.Index(own.waiting, w); place >= 0 {
			own.waiting = slices.Delete(own.waiting, place, place+1)
			w.granted <- l.newPermit(name, w.since, t.beginning(i))
		} else if w != nil && w.granted == nil && l.callQueued != nil {
			l.callQueued(limitQueue(name), w.entry, l.newPermit(name, w.since, t.beginning(i)))
		}
	}
	for i := 0; i < len(t.paused) && l.callQueued != nil; i++ {
		l.callQueued(limitQueue(name), t.paused[i], nil)
	}
	if own.held == 0 && len(own.waiting) == 0 && t.usage == (store.Usage{}) {
		delete(l.local, name)
	}
}

// usage needs the mutex.
func (l *Limiter) usage(name string) *localUsage {
	if l.local[name] == nil {
		l.local[name] = new(localUsage)
	}
	return l.local[name]
}

// serveQueues sets who makes the calls that wait in the store. Nil is nobody in this process.
func (l *Limiter) serveQueues(callQueued func(string, store.QueueEntry, *Permit)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.callQueued = callQueued
	signal(l.changed)
}
