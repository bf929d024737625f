// Package driver drives an execution and the children of its Map Runs in memory, taking every
// step in one goroutine. [Run] does so in real time, and [Driver.Step] on a clock that its caller sets.
//
// It serves Express executions, `stepstead test` and package runner, and promises nothing to other programs.
package driver

import (
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
)

// Options is what a Driver needs of its caller.
type Options struct {
	// Act takes a step of one execution that needs no time to pass, and reports whether there was one.
	// The default advances the strand that is due first.
	Act func(*interp.Execution) bool
	// MapRuns makes [Run] drive Map Runs, as Step always does.
	MapRuns bool
	// Read returns the items of a Map Run that has a Source, or an [*asl.Failure].
	Read func(*interp.MapRun) ([]asl.Item, error)
	// Observe, if not nil, is given the events of the executions that the Driver flushes.
	Observe func([]interp.Event)
	// ObserveEach is like Observe, and is also told whose events they are.
	ObserveEach func(*interp.Execution, []interp.Event)
	// Admit, if not nil, returns what a call of [Run] must wait for first, or nil. The task's timeout begins afterwards.
	Admit func(interp.Job) WaitFunc
	// Patient stops an Express execution's five minutes while any of its calls waits to be admitted.
	Patient bool
}

// A Driver belongs to one execution, which may be restored between its steps. The caller
// of Step flushes that one. Children share its World, and are never checkpointed.
type Driver struct {
	options Options
	runs    map[int64]*mapRun // with those that have closed, which a redrive may take up
	open    []*mapRun
	calls   *calls // nil outside Run
	// wake tells the Map Runs above a child that a reply has changed it.
	wake func()
}

// New returns a Driver.
func New(options Options) *Driver {
	if options.Act == nil {
		options.Act = advance
	}
	return &Driver{options: options, wake: func() {}}
}

func advance(x *interp.Execution) bool {
	next := x.Soonest()
	due := next.Kind == interp.Run || next.Kind != interp.Watch && !next.Until.After(x.World.Now())
	if due = due && x.Ending() == nil; due {
		x.Advance(next.Strand)
	}
	return due
}

// Step takes one step of an execution or of a child. If none is due, it first calls setClock with when one is.
func (d *Driver) Step(x *interp.Execution, setClock func(time.Time)) {
	if !d.act(x) {
		next := d.soonest(x)
		setClock(next.at)
		next.fire()
	}
	d.stopAbandoned(x)
}

func (d *Driver) act(x *interp.Execution) bool {
	if d.options.Act(x) {
		return true
	}
	for _, effect := range d.distributing(x) {
		run := d.runs[effect.MapRun.ID]
		if run == nil {
			if d.runs == nil {
				d.runs = map[int64]*mapRun{}
			}
			run = &mapRun{MapRun: effect.MapRun, driver: d, strand: effect.Strand}
			d.runs[run.ID] = run
		}
		if !run.open {
			d.open = append(d.open, run)
		}
		if run.act(x) {
			return true
		}
	}
	return false
}

func (d *Driver) distributing(x *interp.Execution) []interp.Effect {
	if d.calls != nil && !d.options.MapRuns {
		return nil
	}
	return x.Distributing()
}

// flush brings an execution's Map Runs and calls up to date with its steps, and hands on its events.
func (d *Driver) flush(x *interp.Execution) error {
	if d.calls != nil {
		d.calls.update(d, x)
	}
	d.stopAbandoned(x)
	changes, err := x.Flush()
	if len(changes.Events) > 0 && d.options.Observe != nil {
		d.options.Observe(changes.Events)
	}
	if d.options.ObserveEach != nil {
		d.options.ObserveEach(x, changes.Events)
	}
	return err
}

// A timer is the next thing that time will bring.
type timer struct {
	at   time.Time
	fire func()
}

func (d *Driver) soonest(x *interp.Execution) timer {
	own := x.Soonest()
	next := timer{own.Until, func() { x.Advance(own.Strand) }}
	if own.Kind == interp.Watch { // Act would have ended the job if it were done
		next.fire = func() { x.JobPolled(own.AttemptID(), own.Until) }
	}
	for _, effect := range d.distributing(x) {
		if child := d.runs[effect.MapRun.ID].soonest(); child.at.Before(next.at) {
			next = child
		}
	}
	return next
}

func (d *Driver) stopAbandoned(x *interp.Execution) {
	for _, run := range d.open {
		if effect := x.Effect(run.strand); run.open && (effect.MapRun == nil || effect.MapRun.ID != run.ID) {
			run.stop()
		}
	}
	d.open = slices.DeleteFunc(d.open, func(run *mapRun) bool { return !run.open })
}
