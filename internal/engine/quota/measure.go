package quota

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/internal/store"
)

const (
	measurePause = time.Minute
	// After a slow measurement the pause is this many times as long, to spare the database.
	pauseFactor = 20
	// measureLease keeps other workers from measuring the same account.
	measureLease = 10 * time.Minute
)

// Measure records what each account with a quota of stored bytes has stored, if that is due.
func (e *Enforcer) Measure(ctx context.Context) (err error) {
	for _, a := range e.accounts.Range {
		if q := a.(*account).quotas.Load(); q.StoredBytes > 0 && !q.MeasureAt.After(e.store.Now()) {
			err = errors.Join(err, measure(ctx, e.store, *q))
		}
	}
	return err
}

func measure(ctx context.Context, s *store.Store, a store.Account) (err error) {
	began := s.Now()
	if leased, err := s.SaveMeasurement(ctx, a, began.Add(measureLease)); !leased {
		return err
	}
	a.MeasureAt = began.Add(measureLease)
	if a.MeasuredBytes, err = s.Read(ctx).MeasureBytes(a.ID); err != nil {
		return err
	}
	_, err = s.SaveMeasurement(ctx, a, s.Now().Add(max(measurePause, pauseFactor*s.Now().Sub(began))))
	return err
}
