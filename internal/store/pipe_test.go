package store_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

func TestOverlappingBatchesRecordEachMessageOnce(t *testing.T) {
	var clock enginetest.SharedClock
	dbs, errRepeat := enginetest.Peers(t, clock.Now), errors.New("repeat")
	keys := []string{"a", "b", "c", "d", "e"}
	var deliveries [5]atomic.Int32
	for _, err := range enginetest.Race(dbs, 40, func(i int, db *enginetest.DB) error {
		first, second := i%5, (i+1+i/5%4)%5
		err := db.Write(t.Context(), func(tx *store.Tx) error {
			allNew, err := tx.RecordMessages([]string{keys[first], keys[second]})
			if err == nil && !allNew {
				return errRepeat
			}
			return err
		})
		if err == nil {
			deliveries[first].Add(1)
			deliveries[second].Add(1)
		}
		return err
	}) {
		if err != nil && !errors.Is(err, errRepeat) {
			t.Error(err)
		}
	}
	db := dbs[0]
	afterSweepAt := func(elapsed time.Duration) map[string]bool {
		clock.Micros.Store(elapsed.Microseconds())
		db.Check(db.Expire(time.Hour))
		delivered, err := db.Read(t.Context()).DeliveredMessages(keys)
		db.Check(err)
		return delivered
	}
	delivered := afterSweepAt(store.PipeMemory)
	for i, key := range keys {
		if count := deliveries[i].Load(); count > 1 || delivered[key] != (count == 1) || len(delivered) != 4 {
			t.Errorf("%s was delivered %d times, and the store has %v", key, count, delivered)
		}
	}
	if left := afterSweepAt(store.PipeMemory + time.Second); len(left) > 0 {
		t.Errorf("after their time the store has %v", left)
	}
}
