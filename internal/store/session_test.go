package store_test

import (
	"testing"
	"time"

	"github.com/stepstead/stepstead/internal/engine/enginetest"
)

func TestOnlyOneReplicaFindsAFormNew(t *testing.T) {
	isNew := make([]bool, 8)
	errs := enginetest.Race(enginetest.Peers(t, time.Now), len(isNew), func(i int, db *enginetest.DB) (err error) {
		isNew[i], err = db.InsertSentForm(t.Context(), "form a", time.Hour)
		return err
	})
	count := 0
	for i, err := range errs {
		if err != nil {
			t.Fatal(err)
		} else if isNew[i] {
			count++
		}
	}
	if count != 1 {
		t.Errorf("it was new %d times", count)
	}
}
