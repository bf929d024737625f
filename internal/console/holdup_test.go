package console_test

import (
	"net/http"
	"testing"

	"github.com/stepstead/stepstead/internal/engine"
)

func TestAHeldUpExecutionSaysWhyUntilItEnds(t *testing.T) {
	s := newSite(t)
	e := s.db.Begin(s.db.Define("order", `{"StartAt":"Pay","States":{"Pay":{"Type":"Task","Resource":"FN:pay","End":true}}}`), "order", "{}")
	withoutSlots, request := s.db.NewWorker(engine.WorkerOptions{WorkerID: "full"}), engine.Request{Generation: e.Generation}
	effect, err := withoutSlots.Step(t.Context(), request)
	s.db.Check(err)
	const tag, notice = ">needs slot<", "Pay</a> has been held up since"
	page := "/execution?arn=" + e.ARN
	s.get("/executions").is(http.StatusOK).lacks(tag)

	request.Attempt = effect.Attempt
	_, err = withoutSlots.Call(t.Context(), request)
	s.db.Check(err)
	s.get("/executions").is(http.StatusOK, tag)
	s.get(page).is(http.StatusOK, notice, "It waits for a slot")

	_, err = s.db.StopExecution(t.Context(), e.ARN, nil)
	s.db.Check(err)
	s.get("/executions").is(http.StatusOK).lacks(tag)
	s.get(page).is(http.StatusOK).lacks(notice)
}
