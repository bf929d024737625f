package driver

import (
	"context"
	cryptorand "crypto/rand"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// NewWorld returns the world of an execution that runs in real time and keeps no checkpoints.
func NewWorld() interp.World {
	began := time.Now()
	now := func() time.Time { return began.Add(time.Since(began)) } // reads one clock, where time.Now reads two
	return interp.World{Now: now, Rand: sharedRand, NewToken: cryptorand.Text}
}

// sharedRand draws on the runtime's generator, which needs no seeding and no lock.
var sharedRand = rand.New(runtimeSource{})

type runtimeSource struct{}

func (runtimeSource) Uint64() uint64 { return rand.Uint64() }

// A CallFunc makes a task's call, in a goroutine of its own. It may go without an answer only if ctx has ended.
// The runID is new for each [Run], since a second run of an execution may number its attempts differently.
type CallFunc func(ctx context.Context, runID string, info interp.Info, job interp.Job) (reply interp.Outcome, answered bool)

// A WaitFunc returns the context in which to make a call, once that may be made. It fails only if ctx has ended.
type WaitFunc func(ctx context.Context) (context.Context, error)

// Run drives an execution in real time, to its end or until ctx ends, and leaves no call
// running. Nothing else may flush the execution: Observe is given its events, in order.
//
// Run polls no job and receives no callback. A task that waits for one ends only by its mock or its timeout.
func Run(ctx context.Context, x *interp.Execution, call CallFunc, options Options) error {
	d := New(options)
	d.calls = &calls{ctx: ctx, call: call}
	defer d.calls.stop()
	for {
		acted := ctx.Err() == nil && d.act(x)
		if err := d.flush(x); err != nil || x.Ending() != nil {
			return err
		}
		if !acted && ctx.Err() == nil {
			d.await(ctx, x)
		}
		for r := d.calls.poll(); r != nil; r = d.calls.poll() {
			d.calls.apply(r)
		}
		if ctx.Err() != nil && x.Ending() == nil {
			return context.Cause(ctx)
		}
	}
}

// await waits for a reply or a timer, and applies whichever comes first.
func (d *Driver) await(ctx context.Context, x *interp.Execution) {
	next := d.soonest(x)
	select {
	case r := <-d.calls.replies:
		d.calls.apply(r)
	case <-time.After(next.at.Sub(x.World.Now())):
		next.fire()
	case <-ctx.Done():
	}
}

// calls are the running calls of an execution and its children. Their goroutines only send replies.
type calls struct {
	ctx   context.Context
	call  CallFunc
	runID string // also owns the claims

	byStrand map[caller]*runningCall
	replies  chan *runningCall
	running  sync.WaitGroup

	// unadmitted counts the calls that wait, of which there has been one since waitingSince, and for waited before.
	unadmitted   int
	waitingSince time.Time
	waited       time.Duration
}

type caller struct {
	x      *interp.Execution
	strand interp.StrandID
}

type runningCall struct {
	driver  *Driver
	x       *interp.Execution
	attempt interp.AttemptID
	cancel  context.CancelFunc
	reply   interp.Outcome
	// waits says that the call has yet to be made. In place of a reply it gives send, which makes it.
	waits bool
	send  func()
}

// update starts the calls that the last steps of x asked for, and cancels those that it no longer wants.
func (c *calls) update(d *Driver, x *interp.Execution) {
	for strand := range x.Changed() {
		effect := x.Effect(strand)
		wantsCall := effect.Kind == interp.Call
		if running := c.byStrand[caller{x, strand}]; running != nil {
			if wantsCall && running.attempt == effect.AttemptID() {
				continue
			}
			running.cancel()
			c.setWaits(running, false)
			delete(c.byStrand, caller{x, strand})
		}
		if wantsCall {
			c.start(d, x, effect.AttemptID())
		}
	}
}

func (c *calls) start(d *Driver, x *interp.Execution, id interp.AttemptID) {
	if c.byStrand == nil {
		c.byStrand, c.replies, c.runID = map[caller]*runningCall{}, make(chan *runningCall), cryptorand.Text()
	}
	ctx, cancel := context.WithCancel(c.ctx)
	running := &runningCall{driver: d, x: x, attempt: id, cancel: cancel}
	c.byStrand[caller{x, id.Strand}] = running
	var wait WaitFunc
	if d.options.Admit != nil {
		wait = d.options.Admit(x.Effect(id.Strand).Job())
	}
	if wait == nil {
		c.send(ctx, running)
		return
	}
	c.setWaits(running, true)
	c.running.Go(func() {
		if ctx, err := wait(ctx); err == nil {
			running.send = func() { c.send(ctx, running) }
			c.report(ctx, running)
		}
	})
}

func (c *calls) send(ctx context.Context, r *runningCall) {
	if !r.x.Claim(r.attempt, c.runID) {
		return
	}
	info, job := r.x.Info(), r.x.Effect(r.attempt.Strand).Job()
	c.running.Go(func() {
		var answered bool
		if r.reply, answered = c.call(ctx, c.runID, info, job); answered {
			c.report(ctx, r)
		}
	})
}

func (c *calls) report(ctx context.Context, r *runningCall) {
	select {
	case c.replies <- r:
	case <-ctx.Done():
	}
}

// setWaits notes whether a call waits to be admitted, and excuses a patient execution for as long as any does.
func (c *calls) setWaits(r *runningCall, waits bool) {
	if r.waits == waits {
		return
	}
	switch r.waits = waits; {
	case !r.driver.options.Patient:
	case waits:
		if c.unadmitted++; c.unadmitted == 1 {
			c.waitingSince = r.x.World.Now()
			r.x.Excuse(interp.MaxStandardDuration)
		}
	default:
		if c.unadmitted--; c.unadmitted == 0 {
			c.waited += r.x.World.Now().Sub(c.waitingSince)
			r.x.Excuse(c.waited)
		}
	}
}

// poll returns a call whose reply has come, or nil.
func (c *calls) poll() *runningCall {
	select {
	case r := <-c.replies:
		return r
	default:
		return nil
	}
}

func (c *calls) apply(r *runningCall) {
	if send := r.send; send != nil {
		r.send = nil
		c.setWaits(r, false)
		send()
	} else {
		r.x.Submitted(r.attempt, c.runID, r.reply)
	}
	r.driver.wake()
}

func (c *calls) stop() {
	for _, running := range c.byStrand {
		running.cancel()
	}
	c.running.Wait()
}
