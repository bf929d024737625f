package search

import (
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

// Index brings the index up to date. Machines take turns, and any number of processes may call it at once.
func Index(ctx context.Context, e *engine.Engine) error {
	s := e.Store()
	for {
		machineIDs, err := s.MachinesToIndex(ctx)
		if err != nil || len(machineIDs) == 0 {
			return err
		}
		key, err := s.SearchKey(ctx)
		if errors.Is(err, store.ErrNotFound) {
			if err = s.MakeSearchKey(ctx); err == nil {
				key, err = s.SearchKey(ctx)
			}
		}
		if err != nil {
			return err
		}
		anyBehind := false
		for _, id := range machineIDs {
			x := indexer{store: s, key: key, machineID: id, memory: workspace{ctx: ctx, reservation: e.Memory().Reserve()}}
			behind, batchErr := x.indexBatch(ctx)
			x.memory.reservation.Release()
			anyBehind, err = anyBehind || (behind && batchErr == nil), errors.Join(err, batchErr)
		}
		if !anyBehind {
			return err
		}
	}
}

// An indexer indexes a batch of one machine's executions.
type indexer struct {
	store     *store.Store
	key       store.SearchKey
	machineID string
	fields    []Field
	memory    workspace
}

// indexBatch reports whether to go on at once. After a short batch it is better
// to wait, since an execution that closes meanwhile is then indexed only once.
func (x *indexer) indexBatch(ctx context.Context) (behind bool, err error) {
	declared, err := store.WithKeys(ctx, x.store, func(q store.Reader) (store.Declaration, error) { return q.Declaration(x.machineID) })
	if err != nil {
		return false, err
	}
	if declared.Fields != "" && !declared.InForce {
		return true, x.store.MarkUnindexed(ctx, x.machineID)
	}
	if x.fields, err = ParseFields(declared.Fields); err != nil {
		return false, err
	}
	executions, err := x.store.Unindexed(ctx, x.machineID, declared.Fields != "")
	if err != nil || len(executions) == 0 {
		return false, err
	}
	ids := make([]string, len(executions))
	for i, e := range executions {
		ids[i] = e.ExecutionID
	}
	contents, err := x.store.SealedContents(ctx, ids, len(x.fields) > 0)
	if err != nil {
		return false, err
	}
	entries := make([]store.IndexEntry, len(contents))
	for i, sealed := range contents {
		entry := &entries[i]
		entry.ExecutionSummary = executions[i]
		if err := x.fill(ctx, entry, sealed); errors.Is(err, memory.ErrBusy) || ctx.Err() != nil {
			return false, err
		} else if err != nil { // every search will try it, and report it
			entry.Terms = []store.Term{errorTerm(x.key, store.ScopeOf(entry.ARN), unknown), unknownFieldsTerm(x.key, x.machineID)}
		}
	}
	saved, err := x.store.SaveTerms(ctx, x.machineID, declared.Fields, entries)
	return saved > 0 && (len(executions) == store.IndexBatch || saved < len(executions)), err
}

// errOwnKey keeps a machine's own key the only way to its data: the installation's could test guesses against terms.
var errOwnKey = errors.New("the execution has a key of its own")

func (x *indexer) fill(ctx context.Context, entry *store.IndexEntry, sealed *store.SealedContents) error {
	switch revision, err := x.store.Revision(ctx, entry.RevisionID); {
	case err != nil || sealed == nil:
		return err
	case revision.HasOwnKey():
		return errOwnKey
	}
	contents, err := x.store.OpenContents(ctx, sealed)
	if err != nil {
		return err
	}
	var first store.FirstFailure
	if entry.Status == interp.Failed {
		if first, err = firstFailure(ctx, x.store, entry.ARN); err != nil {
			return err
		}
		entry.FirstFailure = &first
	}
	for _, name := range []string{errorOf(contents), first.Error} {
		if name != "" {
			entry.Terms = append(entry.Terms, errorTerm(x.key, store.ScopeOf(entry.ARN), name))
		}
	}
	if len(x.fields) == 0 {
		return nil
	}
	if err := x.memory.hold(contents); err != nil {
		return err
	}
	doc := document(contents)
	for _, f := range x.fields {
		v, defined, err := x.memory.eval(f.expr, doc)
		if err != nil {
			return err
		} else if defined {
			entry.Terms = append(entry.Terms, f.term(x.key, x.machineID, v))
		}
	}
	return nil
}

func errorOf(c store.Contents) string {
	if c.Failure == nil || c.Failure.Name == nil {
		return ""
	}
	return *c.Failure.Name
}
