// Package search finds executions by what is sealed in them: their errors, inputs and outputs.
//
// A search lists the executions that the store can pick by itself, and then opens each to decide.
// An index only shortens that list. It has keyed digests of errors and of the fields that machines declare,
// and [Index] fills it in the background, so that no start, step or close waits for it. The store
// lists whatever is not indexed yet along with what the index has, so a search never misses an execution.
package search

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/jsonata"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// pageTime is when a page ends, however little it has found.
	pageTime = time.Second
	// keyWait is how long a page may wait for keys. Executions whose keys take longer are undecided.
	keyWait = 5 * time.Second
	// A search reads this many executions at first, and twice as many each time up to maxBatch.
	minBatch, maxBatch = 16, 1000
)

// A Query says what to find, and for whom.
type Query struct {
	Filter store.ExecutionFilter
	// Error, if not empty, is the one that an execution ended with, or that of its first failure.
	Error string
	Where *Condition // may be nil
	// Children searches those of the Map Runs of the Filter's machines, or only of MapRun if that is not nil.
	Children bool
	MapRun   *store.MapRun

	WithInput bool
	// May reports whether the caller is allowed an action, such as DescribeExecution, on an ARN.
	May func(action, resource string) bool
}

// A Found is an execution, with those of its data that the caller may read.
type Found struct {
	// Of a child of a Map Run it has the ARNs, name, status, times and redrives, and the id if the child is Standard.
	store.ListedExecution
	MapRun *store.MapRun // nil unless it is a child

	Error, Input string
	FirstFailure store.FirstFailure
}

// A Result says how far a page went.
type Result struct {
	// Next is zero at the end of the search.
	Next    store.Position
	Scanned int
	// Undecided counts the executions that could not be read or evaluated. Problem says why, for the first.
	Undecided int
	Problem   string
	// ReadData says that the page depended on executions' data.
	ReadData bool
}

// Page shows visit what a search finds after a position, until visit returns false or a second has passed.
func Page(ctx context.Context, e *engine.Engine, query Query, after store.Position, visit func(Found) (more bool, err error)) (Result, error) {
	s := searcher{
		Query: query, store: e.Store(), visit: visit, began: time.Now(), position: after,
		memory: workspace{ctx: ctx, reservation: e.Memory().Reserve()},
	}
	defer s.memory.reservation.Release()
	s.Filter.Unsuccessful = s.Filter.Unsuccessful || s.Error != ""
	search := s.searchExecutions
	if s.Children {
		search = s.searchChildren
	}
	err := search(ctx)
	if errors.Is(err, errPageEnds) {
		s.result.Next, err = s.position, nil
	}
	return s.result, err
}

var errPageEnds = errors.New("the page ends")

// A searcher makes one page.
type searcher struct {
	Query
	store  *store.Store
	visit  func(Found) (bool, error)
	memory workspace
	began  time.Time

	// position is after all that has been looked at.
	position    store.Position
	moved, full bool
	result      Result
}

// advance moves on to the next execution, unless the page ends before it.
func (s *searcher) advance(ctx context.Context, to store.Position) error {
	if s.full || (s.moved && time.Since(s.began) > pageTime) {
		return errPageEnds
	}
	s.position, s.moved = to, true
	return ctx.Err()
}

func (s *searcher) needsPayloads() bool { return s.Where != nil || s.WithInput }

// needsData reports whether an execution that cannot be read must be left out.
func (s *searcher) needsData() bool { return s.needsPayloads() || s.Error != "" }

func (s *searcher) searchExecutions(ctx context.Context) error {
	s.useIndex(ctx)
	for batch := minBatch; ; {
		executions, next, err := s.store.Executions(ctx, s.Filter, store.Page{After: s.position, Limit: batch})
		if err != nil {
			return err
		}
		looked, err := s.lookAt(ctx, executions)
		if err != nil || (looked == len(executions) && next == store.Position{}) {
			return err
		}
		if s.full {
			return errPageEnds
		}
		batch = min(2*looked, maxBatch)
	}
}

// lookAt looks at the first few executions, as many as their contents fit in memory.
func (s *searcher) lookAt(ctx context.Context, executions []store.ListedExecution) (looked int, err error) {
	var ids []string
	listed, readable := make([]bool, len(executions)), make([]bool, len(executions))
	for i, e := range executions {
		listed[i] = s.Filter.MachineID != "" || s.May("ListExecutions", e.MachineARN)
		hasData := s.needsData() || (e.Status != interp.Running && e.Status != interp.Succeeded)
		if readable[i] = listed[i] && hasData && s.May("DescribeExecution", e.ARN); readable[i] {
			ids = append(ids, e.ExecutionID)
		}
	}
	contents, err := s.store.SealedContents(ctx, ids, s.needsPayloads())
	if err != nil {
		return 0, err
	}
	for i, e := range executions {
		if readable[i] && len(contents) == 0 {
			return i, nil
		}
		if err := s.advance(ctx, e.Position()); err != nil {
			return i, err
		}
		switch found := (Found{ListedExecution: e}); {
		case readable[i]:
			if sealed := contents[0]; sealed != nil {
				err = s.consider(ctx, found, func(ctx context.Context) (store.Contents, error) { return s.store.OpenContents(ctx, sealed) })
			}
			contents = contents[1:]
		case listed[i] && len(s.Filter.Terms) == 0: // even to count one that the index has found would tell of its data
			err = s.consider(ctx, found, nil)
		}
		if err != nil {
			return i, err
		}
	}
	return len(executions), nil
}

var errDenied = errors.New("the caller is not allowed states:DescribeExecution on it")

// consider visits an execution if it matches. Open is nil if its contents are not to be read.
func (s *searcher) consider(ctx context.Context, found Found, open func(context.Context) (store.Contents, error)) error {
	matches, err := false, errDenied
	if open != nil {
		matches, err = s.match(ctx, &found, open)
	}
	problem := problemOf(err)
	switch {
	case errors.Is(err, store.ErrNotFound): // it has just been deleted
		return nil
	case err != nil && problem == "":
		return err
	case err != nil && s.needsData():
		s.undecided(found.ARN, problem)
	}
	// One that the index has found, and that does not match, may have had a first failure that the caller may not see.
	if matches || err != nil || len(s.Filter.Terms) == 0 || s.Filter.OfFields {
		s.result.Scanned++
	}
	if matches || (err != nil && !s.needsData()) {
		more, err := s.visit(found)
		s.full = !more
		return err
	}
	return nil
}

func (s *searcher) undecided(arn, problem string) {
	s.result.Undecided++
	s.result.Problem = cmp.Or(s.result.Problem, arn+": "+problem)
}

// match also fills in found's data.
func (s *searcher) match(ctx context.Context, found *Found, open func(context.Context) (store.Contents, error)) (bool, error) {
	keyCtx, cancel := context.WithTimeout(ctx, keyWait)
	defer cancel()
	contents, err := open(keyCtx)
	if err != nil {
		return false, err
	}
	s.result.ReadData = true
	if s.Where != nil {
		if holds, err := s.Where.holds(contents, &s.memory); !holds || err != nil {
			return false, err
		}
	}
	if found.Error = errorOf(contents); s.WithInput {
		found.Input = contents.Input
	}
	if found.Status == interp.Failed && found.ExecutionID != "" && s.May("GetExecutionHistory", found.ARN) {
		if contents.FirstFailure != nil {
			found.FirstFailure = *contents.FirstFailure
		} else if found.FirstFailure, err = firstFailure(ctx, s.store, found.ARN); err != nil {
			return false, err
		}
	}
	return s.Error == "" || s.Error == found.Error || s.Error == found.FirstFailure.Error, nil
}

// problemOf returns what to tell the caller of an error that is about one execution, and "" for any other.
func problemOf(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.As(err, new(*codec.KeyError)):
		return "its encryption key cannot be used"
	case errors.Is(err, codec.ErrCorrupt), errors.Is(err, codec.ErrNewerFormat):
		return "its record cannot be opened"
	case errors.Is(err, errDenied), errors.As(err, new(*jsonata.Error)), errors.As(err, new(*memory.TooLargeError)):
		return err.Error()
	default:
		return ""
	}
}
