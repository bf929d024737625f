package trigger

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
)

// timerGrace is how long after its time a timer counts as lost.
const timerGrace = 3 * time.Second

// A Timer has some worker call [Dispatcher.FireDue] at a time, or at once for the zero time.
// All workers set the same timers, and one that is set already is left as it is.
type Timer interface {
	SetTimer(ctx context.Context, at time.Time) error
	CancelTimer(ctx context.Context, at time.Time) error
}

// KeepTimerSet keeps a timer set for the earliest next firing, if there is one, until ctx ends.
func (d *Dispatcher) KeepTimerSet(ctx context.Context, timer Timer) {
	var set time.Time
	chore.Every(ctx, store.RecheckInterval, d.options.Logger, "set the timer of the schedules", func(ctx context.Context) (err error) {
		set, err = d.updateTimer(ctx, timer, set)
		return err
	})
}

// updateTimer is given the time of the timer that it set before, and returns that of the one that is set now.
func (d *Dispatcher) updateTimer(ctx context.Context, timer Timer, set time.Time) (time.Time, error) {
	reader, now := d.store.Read(ctx), d.store.Now()
	earliest, err := reader.EarliestFiring()
	if err != nil {
		return set, err
	}
	wanted := earliest.Add(time.Second - 1).Truncate(time.Second) // the firings of one second share a timer
	if wanted.Equal(set) && (set.IsZero() || now.Before(set.Add(timerGrace))) {
		return set, nil
	}
	if set.After(now) {
		if err := timer.CancelTimer(ctx, set); err != nil {
			return set, err
		}
	}
	switch {
	case earliest.IsZero():
	case earliest.After(now):
		if err = timer.SetTimer(ctx, wanted); err == nil {
			return wanted, nil
		}
	default:
		var restarts []store.Restart
		if restarts, err = reader.Restarts(); len(restarts) == 0 && err == nil { // until then nothing would fire
			err = timer.SetTimer(ctx, time.Time{})
		}
	}
	return time.Time{}, err
}
