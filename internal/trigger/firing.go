package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
)

const (
	// In its turn an account has so many commits at once, of so many firings each.
	commitsPerTurn, firingsPerCommit = 4, 32
	// fireFor is how long [Dispatcher.FireDue] begins new rounds of turns.
	fireFor = 5 * time.Second
	// maxCounted bounds the work of counting one trigger's missed firings.
	maxCounted = 10_000

	// These are the codes of the firings that are withheld.
	firingMissed, storeRestored = "MISSED", "STORE_RESTORED"
)

// FireDue fires the schedules and the scheduled rules that are due, with accounts taking turns. A firing is
// committed with the move of its trigger's next firing, so any number of processes may call this at once.
func (d *Dispatcher) FireDue(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < fireFor; {
		reader, now := d.store.Read(ctx), d.store.Now()
		if restarts, err := reader.Restarts(); len(restarts) > 0 || err != nil {
			return err // it is not yet known which firings the database has forgotten
		}
		lostUntil, lostErr := reader.LostUntil()
		accounts, err := reader.AccountsDueToFire(now)
		if err := cmp.Or(lostErr, err); len(accounts) == 0 || err != nil {
			return err
		}
		for _, account := range accounts {
			err = errors.Join(err, d.fireAccount(ctx, account, now, lostUntil))
		}
		if err != nil {
			d.options.Logger.Error("could not fire a schedule; it will be tried again", zap.Error(err))
			return err
		}
	}
	return nil
}

func (d *Dispatcher) fireAccount(ctx context.Context, account string, now, lostUntil time.Time) error {
	due, err := store.WithKeys(ctx, d.store, func(q store.Reader) ([]store.Trigger, error) {
		return q.TriggersDueToFire(account, now, commitsPerTurn*firingsPerCommit)
	})
	slices.SortFunc(due, func(a, b store.Trigger) int { return strings.Compare(a.ARN, b.ARN) }) // so that two writes cannot deadlock
	var firings []firing
	for _, record := range due {
		if f, planErr := planFiring(record, now, lostUntil); planErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", record.ARN, planErr))
		} else {
			firings = append(firings, f)
		}
	}
	var commits errgroup.Group
	for batch := range slices.Chunk(firings, firingsPerCommit) {
		commits.Go(func() error {
			return d.store.Write(ctx, func(tx *store.Tx) (err error) {
				for i := 0; i < len(batch) && err == nil; i++ {
					err = d.fire(tx, batch[i])
				}
				return err
			})
		})
	}
	return errors.Join(err, commits.Wait())
}

// A firing is what is to be done about a trigger that is due.
type firing struct {
	record    store.Trigger
	scheduled time.Time
	// Either rule or schedule is set, as the record's kind says.
	rule     *compiledRule
	schedule Schedule
	// withheld, if not nil, says why its payloads are kept as undelivered, for an operator to send.
	withheld *Failure
	// missed counts the firings that it stands for if it is withheld.
	missed int
	// next is zero after the last firing.
	next    time.Time
	deletes bool
}

// planFiring does all that a damaged record could fail, so that it spoils no commit of other triggers' firings.
func planFiring(record store.Trigger, now, lostUntil time.Time) (firing, error) {
	t, err := timingOf(record)
	if err != nil {
		return firing{}, err
	}
	f := firing{record: record, scheduled: record.NextFiringAt.Add(-t.delay)}
	if record.Kind == store.Rule {
		f.rule, err = compileRule(record)
	} else {
		err = json.Unmarshal(record.Spec, &f.schedule, lenient)
	}
	t.Start = f.scheduled // which keeps a rate's phase
	table, tableErr := timetable.Parse(t.Spec)
	if err := cmp.Or(err, tableErr); err != nil {
		return firing{}, err
	}
	last := f.scheduled
	switch tooOld := now.Add(-t.makeUpWithin - t.delay); {
	case t.makeUpWithin > 0 && f.scheduled.Before(tooOld):
		last, f.missed = tooOld, 1
		for at, ok := table.Next(f.scheduled); ok && !at.After(last) && f.missed < maxCounted; at, ok = table.Next(at) {
			f.missed++
		}
		count := fmt.Sprint(f.missed)
		if f.missed == maxCounted {
			count += " or more"
		}
		f.withheld = permanent(firingMissed, "Firings that were more than %s late, and were not made: %s. This is the first, of %s.",
			t.makeUpWithin, count, f.scheduled.UTC().Format(time.RFC3339))
	case !record.NextFiringAt.After(lostUntil) && record.CreatedAt.Before(lostUntil):
		f.missed = 1
		f.withheld = permanent(storeRestored, "The database has gone back to an earlier time, so the firing of %s may have been made already.",
			f.scheduled.UTC().Format(time.RFC3339))
	}
	if next, ok := table.Next(last); ok {
		f.next = next.Add(t.delay)
	} else {
		f.deletes = t.deleteAfter && (table.Once() || !t.End.IsZero())
	}
	return f, nil
}

func (d *Dispatcher) fire(tx *store.Tx, f firing) error {
	if moved, err := tx.MoveNextFiring(f.record, f.next); !moved {
		return err // another process was first, or the trigger has changed
	}
	if f.deletes {
		if err := tx.DeleteTrigger(f.record); err != nil {
			return err
		}
	}
	deliver := d.Deliver
	if f.withheld != nil {
		tx.AfterCommit(func() { d.noteMissed(f) })
		deliver = func(tx *store.Tx, v Delivery) error { return d.Keep(tx, v, *f.withheld) }
	}
	if f.rule != nil {
		return f.rule.fireOnSchedule(tx, f.scheduled, deliver)
	}
	return deliver(tx, f.schedule.delivery(f.record.ARN, f.scheduled))
}

func (d *Dispatcher) noteMissed(f firing) {
	d.options.Logger.Error("a firing was not made; it is kept, and can be sent", zap.String("trigger", f.record.ARN), zap.String("reason", f.withheld.Message))
	for range f.missed {
		d.note(f.record.ARN, f.scheduled, Missed)
	}
}
