package quota

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/internal/store"
)

const (
	// allowancesPerQuota makes an allowance a twentieth of its quota, which bounds how far one process can exceed that.
	allowancesPerQuota = 20
	// refusalMemory is how long a process refuses without asking the store again.
	refusalMemory = 100 * time.Millisecond
)

// An allowance is how many starts a process may admit under one quota before it asks the store again.
type allowance struct {
	quota, left  int64
	refusedUntil time.Time
}

func allowanceOf(quota int64) int64 { return max(quota/allowancesPerQuota, 1) }

// ensure reports whether a start is left, and asks for more if none is.
func (a *allowance) ensure(quota int64, ask func() (int64, error)) (ok bool, err error) {
	if quota != a.quota {
		*a = allowance{quota: quota}
	}
	if quota > 0 && a.left <= 0 && time.Now().After(a.refusedUntil) {
		granted, err := ask()
		if err != nil {
			return false, err
		}
		if a.left = granted; granted <= 0 {
			a.refusedUntil = time.Now().Add(refusalMemory)
		}
	}
	return quota == 0 || a.left > 0, nil
}

func (a *account) roomToOpen(ctx context.Context, s *store.Store, q *store.Account) (int64, error) {
	starting := a.starting.Load() // first, so that a start which commits meanwhile is not missed
	open, err := s.Read(ctx).CountOpen(q.ID)
	return min(q.OpenExecutions-open-starting, allowanceOf(q.OpenExecutions)), err
}

// reserveStarts takes from a token bucket that all processes share. It holds a second's starts.
func reserveStarts(ctx context.Context, s *store.Store, q *store.Account) (granted int64, err error) {
	interval := time.Second / time.Duration(q.StartsPerSecond)
	err = s.Write(ctx, func(tx *store.Tx) error {
		usedTo, err := tx.LockStarts(q.ID)
		if err != nil {
			return err
		}
		now := s.Now()
		if full := now.Add(-time.Second); usedTo.Before(full) {
			usedTo = full
		}
		if granted = min(int64(now.Sub(usedTo)/interval), allowanceOf(q.StartsPerSecond)); granted <= 0 {
			return nil
		}
		return tx.UseStarts(q.ID, usedTo.Add(time.Duration(granted)*interval))
	})
	return granted, err
}
