package trigger

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

type timerLog []string

func (l *timerLog) SetTimer(_ context.Context, at time.Time) error { return l.add("set", at) }

func (l *timerLog) CancelTimer(_ context.Context, at time.Time) error { return l.add("cancel", at) }

func (l *timerLog) add(what string, at time.Time) error {
	if at.IsZero() {
		*l = append(*l, what+" at once")
	} else {
		*l = append(*l, what+" "+at.UTC().Format("04:05"))
	}
	return nil
}

func TestTheTimerFollowsTheEarliestFiring(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	now := noon
	db := enginetest.Open(t, store.Options{Now: func() time.Time { return now }})
	d := New(Options{Engine: db.Engine})
	var set time.Time
	want := func(requests ...string) {
		t.Helper()
		var log timerLog
		var err error
		set, err = d.updateTimer(t.Context(), &log, set)
		require.NoError(t, err)
		assert.Equal(t, timerLog(requests), log)
	}
	add := func(name string, after time.Duration) store.Trigger {
		record := store.Trigger{ARN: "arn:aws:scheduler:us-east-1:123456789012:schedule/default/" + name, Kind: store.Schedule, NextFiringAt: noon.Add(after)}
		db.Check(db.Write(t.Context(), func(tx *store.Tx) error { return tx.InsertTrigger(&record, nil) }))
		return record
	}
	remove := func(record store.Trigger) {
		db.Check(db.Write(t.Context(), func(tx *store.Tx) error { return tx.DeleteTrigger(record) }))
	}

	want()
	late := add("late", 10*time.Minute)
	want("set 10:00")
	want()
	early := add("early", 1500*time.Millisecond)
	want("cancel 10:00", "set 00:02")
	now = noon.Add(3 * time.Second)
	want()
	now = noon.Add(5 * time.Second) // the timer has been lost
	want("set at once")
	want("set at once")
	remove(early)
	want("set 10:00")
	remove(late)
	want("cancel 10:00")
	want()
}
