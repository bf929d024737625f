package store_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

func TestAPayloadThatALoopRepeatsIsStoredOnce(t *testing.T) {
	const turns, size = 20, 40_000
	db, random := enginetest.Open(t, store.Options{}), rand.New(rand.NewPCG(2, 2))
	var payload []byte
	for len(payload) < size {
		payload = strconv.AppendInt(payload, random.Int64(), 36)
	}
	input := `"` + string(payload) + `"`
	e := db.Begin(db.Define("m", fmt.Sprintf(`{"QueryLanguage":"JSONata","StartAt":"Begin","States":{
		"Begin":{"Type":"Pass","Assign":{"turn":0},"Next":"Call"},
		"Call":{"Type":"Task","Resource":"FN:echo","Assign":{"turn":"{%% $turn + 1 %%}"},"Next":"More"},
		"More":{"Type":"Choice","Choices":[{"Condition":"{%% $turn < %d %%}","Next":"Call"}],"Default":"Done"},
		"Done":{"Type":"Succeed"}}}`, turns)), "run", input)
	for range turns {
		db.Stepper(e.Generation)(func(x *interp.Execution) {
			x.Advance(interp.Root)
			call := x.Effect(interp.Root)
			x.Claim(call.AttemptID(), "test")
			x.Submitted(call.AttemptID(), "test", interp.Outcome{Output: call.Attempt.Parameters})
		})
	}
	for _, query := range []store.HistoryQuery{{ARN: e.ARN, Limit: 1000}, {ARN: e.ARN, Limit: 7, Reverse: true}} {
		for first := true; first || query.From != 0; first = false {
			page, next, err := db.History(t.Context(), query)
			db.Check(err)
			for _, event := range page {
				for _, data := range []string{event.Details.Input, event.Details.Output} {
					if data != "" && data != input {
						t.Fatalf("event %d has %.40s", event.ID, data)
					}
				}
			}
			query.From = next
		}
	}
	stored, err := db.Count(t.Context(), `SELECT SUM(LENGTH(data)) FROM events`)
	if db.Check(err); db.Describe(e.ARN).Status != interp.Succeeded || stored > 3*size {
		t.Errorf("the history takes %d bytes", stored)
	}
}
