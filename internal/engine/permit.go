package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/task"
)

// permitLife is how late a call may begin. After that its process may have been taken
// for dead, and a rate's late calls would come all at once. So it waits for another permit.
const permitLife = time.Second

// A Permit lets one call of a limit begin.
type Permit struct {
	// Release must be called once the call has returned, or will not be made. It may be called again.
	Release func()

	name string
	// since is its call's place in the line.
	since, beginning time.Time
	used             atomic.Bool
}

// newPermit needs the mutex.
func (l *Limiter) newPermit(name string, since, beginning time.Time) *Permit {
	own := l.usage(name)
	own.held++
	return &Permit{name: name, since: since, beginning: beginning, Release: sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		own.held--
		signal(l.changed)
	})}
}

type permitKey struct{}

// Context returns a context in which [Limiter.Do] uses the permit, and need not wait for one.
func (p *Permit) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, permitKey{}, p)
}

// Await waits in this process for a permit.
func (l *Limiter) Await(ctx context.Context, name string) (*Permit, error) {
	return l.await(ctx, name, l.engine.store.Now())
}

func (l *Limiter) await(ctx context.Context, name string, since time.Time) (*Permit, error) {
	w := &waiter{since: since, granted: make(chan *Permit, 1)}
	l.mu.Lock()
	own := l.usage(name)
	place, _ := slices.BinarySearchFunc(own.waiting, since.Add(1), func(w *waiter, t time.Time) int { return w.since.Compare(t) })
	own.waiting = slices.Insert(own.waiting, place, w)
	l.mu.Unlock()
	signal(l.changed)
	select {
	case p := <-w.granted:
		return p, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	own.waiting = slices.DeleteFunc(own.waiting, func(other *waiter) bool { return other == w })
	l.mu.Unlock()
	signal(l.changed)
	if len(w.granted) > 0 {
		(<-w.granted).Release()
	}
	return nil, context.Cause(ctx)
}

// Do makes a call within a limit. It returns an error only if ctx ends before the call's turn.
func (l *Limiter) Do(ctx context.Context, name string, call func()) error {
	return l.do(ctx, name, l.engine.store.Now(), call)
}

// DoQueued is Do for a call that is stored elsewhere, and so need not wait here for longer than maxWait.
// It then fails with [task.ErrorAtLimit], and has the same place in the line when it comes again.
func (l *Limiter) DoQueued(ctx context.Context, name string, queuedAt time.Time, maxWait time.Duration, call func()) error {
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if l.do(waiting, name, queuedAt, call) != nil {
		return asl.NewFailure(task.ErrorAtLimit, "It waits for its turn under the limit of the "+name+".")
	}
	return nil
}

func (l *Limiter) do(ctx context.Context, name string, since time.Time, call func()) (err error) {
	p, _ := ctx.Value(permitKey{}).(*Permit)
	if p == nil || p.name != name || p.used.Swap(true) {
		p, err = l.await(ctx, name, since)
	}
	for err == nil {
		if err = chore.Sleep(ctx, time.Until(p.beginning)); err == nil && time.Since(p.beginning) < permitLife {
			defer p.Release()
			call()
			return nil
		}
		if p.Release(); err == nil {
			p, err = l.await(ctx, name, p.since)
		}
	}
	return err
}

// Caller returns a Caller that keeps the calls of next within their limits.
func (l *Limiter) Caller(next task.Caller) task.Caller { return limitedCaller{next, l} }

type limitedCaller struct {
	task.Caller
	limiter *Limiter
}

func (c limitedCaller) Submit(ctx context.Context, call task.Call) (reply *value.Doc, err error) {
	name := c.limiter.LimitOf(call)
	if name == "" {
		return c.Caller.Submit(ctx, call)
	}
	var unsent error
	submit := func() { reply, err = c.Caller.Submit(ctx, call) }
	if deadline, _ := ctx.Deadline(); call.QueuedAt.IsZero() {
		unsent = c.limiter.Do(ctx, name, submit)
	} else {
		unsent = c.limiter.DoQueued(ctx, name, call.QueuedAt, time.Until(deadline)/2, submit)
	}
	return reply, cmp.Or(unsent, err)
}
