package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stepstead/stepstead/internal/store"
)

// count returns how many executions have been started.
func (s *site) count() int {
	executions, _, err := s.db.Executions(s.t.Context(), store.ExecutionFilter{Scope: store.Scope{Account: "123456789012", Region: "us-east-1"}}, store.Page{Limit: 100})
	s.db.Check(err)
	return len(executions)
}

func TestAFormActsOnceHoweverOftenItIsSent(t *testing.T) {
	s := newSite(t)
	page := "/start?arn=" + s.db.Define("order", waits).MachineARN
	form := url.Values{"once": {"a"}} // with no name, each start would be another execution

	var clicks sync.WaitGroup
	var locations [8]string
	for i := range locations {
		clicks.Go(func() { locations[i] = s.post(page, form).Header().Get("Location") })
	}
	clicks.Wait()
	for _, location := range locations {
		if location == "" || location != locations[0] {
			t.Fatalf("the clicks led to %q", locations)
		}
	}
	s.restart()
	s.post(page, form).is(http.StatusConflict, "Already sent", "Go to order")
	s.send(http.MethodPost, page, nil).is(http.StatusBadRequest, "no id")
	if count := s.count(); count != 1 {
		t.Errorf("%d executions began", count)
	}

	form.Set("input", `"edited"`)
	s.post(page, form).leadsTo("/console/execution")
	if count := s.count(); count != 2 {
		t.Errorf("after the form was edited, %d executions have begun", count)
	}
}

func TestTheSecondClickGetsTheAnswerThatTheBrowserAbandoned(t *testing.T) {
	s := newSite(t)
	page, _ := s.waitingAttempt(s.run("approval", asks(`$states.context.Task.Token`), "{}"))
	form := url.Values{"once": {"a"}, "output": {"{}"}}
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	first := httptest.NewRequestWithContext(abandoned, http.MethodPost, "http://localhost/console"+page, strings.NewReader(form.Encode()))
	first.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	s.console.ServeHTTP(httptest.NewRecorder(), first)
	s.post(page, form).leadsTo("/console/execution")
	s.get(page).is(http.StatusOK, "Someone sent a success")
}
