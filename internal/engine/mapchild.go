package engine

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// nextChildren returns at most limit of the children that may start now.
func (c *MapRunClaim) nextChildren(reader store.Reader, r *store.MapRun, limit int) ([]interp.Child, error) {
	switch limit = min(limit, r.Startable(), store.ChildrenPerWrite); {
	case limit == 0:
		return nil, nil
	case r.RedrivesNext():
		return reader.ChildrenIn(c.Parent, r, interp.PendingRedrive, 0, limit)
	default:
		return reader.ChildrenFrom(c.Parent, r, r.Started, limit)
	}
}

// Running returns some of the running children from an ordinal on, or none after the last.
func (c *MapRunClaim) Running(ctx context.Context, from int64) ([]interp.Child, error) {
	return c.readChildren(ctx, func(reader store.Reader) ([]interp.Child, error) {
		return reader.ChildrenIn(c.Parent, c.MapRun, interp.Running, from, store.ChildrenPerWrite)
	})
}

// StartOf describes the execution of a child.
func (c *MapRunClaim) StartOf(child interp.Child) store.Start {
	origin := c.Parent.Origin
	return store.Start{
		Revision: c.Parent.Revision, ARN: child.ARN, Name: child.Name, Input: child.Input,
		TraceHeader: origin.TraceHeader, TestCase: origin.TestCase, Limits: origin.Limits, Cause: store.Cause{Depth: origin.Cause.Depth},
		Child: &store.Lineage{
			MapRun: c.ID, MapRunARN: c.ARN, ParentARN: c.ExecutionARN, Ordinal: child.Ordinal, Items: child.Items,
			State: c.Plan.State, Label: arn.Of(c.Plan.MachineARN).Label(),
		},
	}
}

// Exchange records the Express children that have ended, and returns at most limit that
// the owner is to run now. An ending may be given again, if its commit may have failed.
func (c *MapRunClaim) Exchange(ctx context.Context, ended []interp.Child, limit int) (started []interp.Child, err error) {
	err = c.change(ctx, func(tx *store.Tx, r *store.MapRun) (err error) {
		if err := endChildren(tx, c.Parent, r, interp.Running, ended...); err != nil {
			return err
		}
		if started, err = c.nextChildren(tx.Reader, r, limit); len(started) == 0 || err != nil {
			return err
		}
		if err := c.checkMachine(tx.Reader); err != nil {
			return err
		}
		now := c.engine.store.Now()
		for i := range started {
			r.Start(&started[i], now)
		}
		return tx.SaveChildStarts(r, started...)
	})
	return started, err
}

// errNotStartable undoes the start of a child, when the Map Run has changed since the child was chosen.
var errNotStartable = errors.New("no child may start")

// StartChild starts or redrives the next Standard child. It returns the child's
// summary as of that commit, or nil if it started none.
func (c *MapRunClaim) StartChild(ctx context.Context) (started *store.ExecutionSummary, err error) {
	next, err := c.readChildren(ctx, func(reader store.Reader) ([]interp.Child, error) { return c.nextChildren(reader, c.MapRun, 1) })
	if err != nil {
		return nil, err
	} else if len(next) == 0 {
		return nil, c.Refresh(ctx)
	}
	err = c.engine.store.Write(ctx, func(tx *store.Tx) (err error) {
		started, err = c.startChild(tx, next[0])
		return err
	})
	if errors.Is(err, errNotStartable) {
		return nil, c.Refresh(ctx)
	}
	return started, err
}

func (c *MapRunClaim) startChild(tx *store.Tx, child interp.Child) (started *store.ExecutionSummary, err error) {
	e, id := c.engine, c.ChildExecutionID(child.Ordinal)
	var x *execution
	if child.Status == interp.Pending {
		record := newRecord(id, c.StartOf(child))
		record.Epoch = c.Parent.Epoch
		x, err = e.begin(tx, record)
	} else {
		x, err = c.redriveChild(tx, id)
	}
	refusal, refused := errors.AsType[*NotRedrivableError](err)
	if err != nil && !refused {
		return nil, err
	}
	err = c.changeIn(tx, func(r *store.MapRun) error {
		switch {
		case r.Startable() == 0:
			return errNotStartable
		case refused:
			from := child.Status
			child.Status, child.WhyNotRedrivable = interp.Failed, refusal.Reason
			return endChildren(tx, c.Parent, r, from, child)
		default:
			r.Start(&child, e.store.Now())
			return tx.SaveChildStarts(r, child)
		}
	})
	if err != nil || refused {
		return nil, err
	}
	started = new(x.record.ExecutionSummary)
	started.LastEventID = x.LastEventID()
	return started, e.save(tx, x)
}

// redriveChild redrives a child on its parent's revision, which may be a corrected one.
func (c *MapRunClaim) redriveChild(tx *store.Tx, id string) (*execution, error) {
	x, err := c.engine.lock(tx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &NotRedrivableError{"Execution is no longer kept"}
	} else if err != nil {
		return nil, err
	}
	if _, err := x.redrive(tx, c.Parent.Revision); err != nil {
		return nil, err
	}
	return x, x.reopen(tx, c.Parent.Epoch, "")
}

// StopChildren aborts the Standard children of a Map Run that has its final status.
func (c *MapRunClaim) StopChildren(ctx context.Context) error {
	for {
		running, err := c.Running(ctx, 0)
		if err != nil {
			return err
		}
		if len(running) == 0 {
			return c.Refresh(ctx)
		}
		var stops errgroup.Group
		stops.SetLimit(8) // enough to share commits
		for _, child := range running {
			stops.Go(func() error {
				return c.engine.store.Write(ctx, func(tx *store.Tx) error {
					// Any change stops it: see stopIfMapRunIsEnding.
					return c.engine.change(tx, c.ChildExecutionID(child.Ordinal), func(*execution) error { return nil })
				})
			})
		}
		if err := stops.Wait(); err != nil {
			return err
		}
	}
}
