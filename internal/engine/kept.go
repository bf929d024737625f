package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// An ExpressHistory is that of an Express execution that has ended.
type ExpressHistory struct {
	Start     store.Start
	StartedAt time.Time
	Ending    *interp.Ending
	Events    []interp.Event
	// Shortened says that events are missing before the last.
	Shortened bool
	// Bytes is what it counts toward its machine's bound. If it is zero, only retention deletes it.
	Bytes int
}

// KeepExpress stores an Express execution as a closed one, so that it can be found, read and erased like any other.
func (e *Engine) KeepExpress(ctx context.Context, h ExpressHistory) error {
	return e.store.Write(ctx, func(tx *store.Tx) error {
		// A record remembers what it has saved, so each try of the transaction needs its own.
		record := newRecord(store.NewID(), h.Start)
		record.StartedAt, record.Origin.Shortened = h.StartedAt, h.Shortened
		starterARN := h.Start.StartedBy
		if h.Start.Child != nil {
			starterARN = record.ARN // which leads to its parent
		}
		// One that was run again has the same ARN.
		if earlier, err := tx.ExecutionID(record.ARN); err == nil {
			if err := tx.DeleteExecution(earlier); err != nil {
				return err
			}
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if inserted, err := tx.InsertExecution(record); !inserted || err != nil {
			return cmp.Or(err, ErrExecutionExists)
		}
		if err := linkToStarter(tx, record.ExecutionID, starterARN); err != nil {
			return err
		}
		if err := tx.SaveStep(record, store.Commit{}, int64(len(h.Events)), &interp.Changes{Events: h.Events}); err != nil {
			return err
		}
		if err := tx.CloseExecution(record, h.Ending); err != nil || h.Bytes == 0 {
			return err
		}
		return tx.SetKeptBytes(record.ExecutionID, h.Bytes)
	})
}
