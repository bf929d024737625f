package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// searchChildren goes through one Map Run after another, each in the order of its items. It reads the
// Map Run's own copies of inputs and outcomes, which Express children have too. A position has the
// ids of a Map Run and its parent, and the ordinal of the next child.
func (s *searcher) searchChildren(ctx context.Context) error {
	var parentID string
	var runID int64
	if s.position.Text != "" {
		_, _ = fmt.Sscan(s.position.Text, &parentID, &runID) // the caller can only forge a place in the same search
	}
	if s.MapRun != nil {
		return s.searchMapRun(ctx, s.MapRun, s.position.Number)
	}
	resumed := runID
	for before := runID + 1; ; {
		run, err := s.store.Read(ctx).MapRunBefore(s.Filter, parentID, before)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		var from int64
		if parentID, before = run.ExecutionID, run.ID; run.ID == resumed {
			from = s.position.Number
		} else {
			err = s.advance(ctx, childPosition(run, 0))
		}
		if err == nil && s.May("ListExecutions", run.ARN) {
			err = s.searchMapRun(ctx, run, from)
		}
		if err != nil {
			return err
		}
	}
}

func childPosition(run *store.MapRun, next int64) store.Position {
	return store.Position{Number: next, Text: fmt.Sprint(run.ExecutionID, " ", run.ID)}
}

func (s *searcher) searchMapRun(ctx context.Context, run *store.MapRun, from int64) error {
	for {
		children, err := store.WithKeys(ctx, s.store, func(q store.Reader) ([]interp.Child, error) {
			parent, err := q.ExecutionMetadata(run.ExecutionID)
			switch status := s.Filter.Status; {
			case err != nil:
				return nil, err
			case status == "" || status == interp.Succeeded:
				return q.ChildrenFrom(parent, run, from, store.ChildrenPerWrite)
			default:
				return q.ChildrenIn(parent, run, status, from, store.ChildrenPerWrite)
			}
		})
		if problem := problemOf(err); problem != "" {
			s.undecided(run.ARN, problem)
			return nil
		} else if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil || len(children) == 0 {
			return err
		}
		for _, child := range children {
			if from = child.Ordinal + 1; child.Status == interp.Pending { // and so are all that follow
				return nil
			}
			if err := s.advance(ctx, childPosition(run, from)); err != nil {
				return err
			}
			if err := s.considerChild(ctx, run, child); err != nil {
				return err
			}
		}
	}
}

// considerChild first does for a child what the store does for other executions.
func (s *searcher) considerChild(ctx context.Context, run *store.MapRun, child interp.Child) error {
	found, f := Found{MapRun: run}, s.Filter
	found.MachineARN, found.ARN, found.Name, found.Status, found.Redrives = run.MachineARN, child.ARN, child.Name, child.Status, child.RedriveCount
	found.StartedAt, found.ChangedAt = child.StartedAt, slices.MaxFunc([]time.Time{child.StartedAt, child.RedrivenAt, child.StoppedAt}, time.Time.Compare)
	switch {
	case f.Status != "" && f.Status != child.Status,
		f.Unsuccessful && !slices.Contains([]interp.Status{interp.Failed, interp.TimedOut, interp.Aborted}, child.Status),
		f.Name != "" && f.Name != child.Name,
		!strings.Contains(child.Name, strings.ToLower(f.NameContains)), // a child's name is a UUID
		found.ChangedAt.Before(f.Since),
		!f.Until.IsZero() && !found.ChangedAt.Before(f.Until):
		return nil
	}
	if !run.Express {
		found.ExecutionID = run.ChildExecutionID(child.Ordinal)
	}
	if f.State != "" {
		states, err := found.States(ctx, s.store)
		if err != nil || !slices.ContainsFunc(states, func(state string) bool { return strings.EqualFold(state, f.State) }) {
			return err
		}
	}
	if !s.May("DescribeExecution", child.ARN) {
		return s.consider(ctx, found, nil)
	}
	return s.consider(ctx, found, func(context.Context) (store.Contents, error) {
		return store.Contents{Input: child.Input, Output: child.Output, Failure: child.Failure}, nil
	})
}

// States is [store.Store.States]. An Express child has none.
func (f *Found) States(ctx context.Context, s *store.Store) ([]string, error) {
	if f.MapRun == nil {
		return s.States(ctx, &f.ExecutionSummary)
	}
	if f.MapRun.Express || f.Status == interp.Succeeded {
		return nil, nil
	}
	child, err := s.Read(ctx).Summary(f.ExecutionID)
	if errors.Is(err, store.ErrNotFound) { // it has expired before its parent
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.States(ctx, &child)
}
