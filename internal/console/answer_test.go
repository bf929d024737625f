package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// asks waits for a token, and has a first retry at once.
func asks(payload string) string {
	return `{"QueryLanguage":"JSONata","StartAt":"Ask","States":{"Ask":{"Type":"Task","End":true,
		"Resource":"arn:aws:states:::lambda:invoke.waitForTaskToken","Retry":[{"ErrorEquals":["Again"],"IntervalSeconds":0}],
		"Arguments":{"FunctionName":"ask","Payload":"{% ` + payload + ` %}"}}}}`
}

// waitingAttempt returns the page that answers the attempt in progress, and its token.
func (s *site) waitingAttempt(e *store.Execution) (page, token string) {
	attempt := s.db.Settle(e.Generation)[0].Attempt
	return fmt.Sprintf("/answer?arn=%s&attempt=%d", e.ARN, attempt.ID), attempt.Token
}

func TestAnAnswerReachesOnlyTheAttemptThatItWasFor(t *testing.T) {
	s := newSite(t)
	e := s.run("approval", asks(`'https://example.test/approve?token=' & $states.context.Task.Token & '&ok'`), "{}")
	first, token := s.waitingAttempt(e)
	s.get(first).is(http.StatusOK).lacks("Task token").lacks(token)
	s.post(first, url.Values{"output": {"{\r\n no"}}).is(http.StatusBadRequest, "InvalidOutput", "Line 2, column 2", "{\n no")
	s.post(first, url.Values{"error": {"Again"}}).leadsTo("/console/execution")

	second, _ := s.waitingAttempt(e)
	s.post(first, url.Values{"output": {`"stale"`}}).is(http.StatusConflict, "Again", "A retry now waits", `"stale"</textarea>`, `action="/console`+second)
	s.post(second, url.Values{"output": {`"fresh"`}}).leadsTo("/console/execution")
	if got := s.db.Describe(e.ARN); got.Status != interp.Succeeded || got.Output != `"fresh"` {
		t.Errorf("it is %s with %s", got.Status, got.Output)
	}
}

func TestATokenThatTheHistoryLacksMustBePasted(t *testing.T) {
	s := newSite(t)
	e := s.run("approval", asks(`$count([$states.context.Task.Token])`), "{}")
	page, token := s.waitingAttempt(e)
	s.get(page).is(http.StatusOK, "Task token").lacks(token)
	s.post(page, url.Values{"output": {"{}"}}).is(http.StatusBadRequest, "taskToken")
	s.post(page, url.Values{"output": {"{"}, "token": {token}}).is(http.StatusBadRequest, `value="`+token)
	s.post(page, url.Values{"output": {"{}"}, "token": {" " + token + "\r\n"}}).leadsTo("/console/execution")
	if status := s.status(e); status != interp.Succeeded {
		t.Errorf("it is %s", status)
	}
}

func TestATokenThatAStateWasGivenIsNotItsOwn(t *testing.T) {
	s := newSite(t)
	e := s.run("twice", `{"StartAt":"First","States":{
		"First":{"Type":"Task","Resource":"arn:aws:states:::lambda:invoke.waitForTaskToken","Next":"Second",
			"Parameters":{"FunctionName":"ask","Payload.$":"$$.Task.Token"}},
		"Second":{"Type":"Task","Resource":"arn:aws:states:::lambda:invoke.waitForTaskToken","End":true,
			"Parameters":{"FunctionName":"ask","Payload":{"earlier.$":"$","own.$":"$$.Task.Token"}}}}}`, "{}")
	s.answerTwice(t, e)
}

// answerTwice gives a task its own token for its output, and then answers the next, which ends the execution.
func (s *site) answerTwice(t *testing.T, e *store.Execution) {
	t.Helper()
	first, token := s.waitingAttempt(e)
	s.post(first, url.Values{"output": {`"` + token + `"`}}).leadsTo("/console/execution")
	second, _ := s.waitingAttempt(e)
	s.post(second, url.Values{"output": {"{}"}}).leadsTo("/console/execution")
	if status := s.status(e); status != interp.Succeeded {
		t.Errorf("it is %s", status)
	}
}

func TestAnApproverSeesWhatIsAsked(t *testing.T) {
	s := newSite(t)
	e := s.run("approval", asks(`{'token': $states.context.Task.Token, 'question': 'Refund ' & $states.input.amount & '?'}`), `{"amount": 86.5, "by": "a customer"}`)
	page, token := s.waitingAttempt(e)
	s.get(page).is(http.StatusOK, "Refund 86.5?", "a customer", "(the task token)").lacks(token)
}

func TestALateAnswerSaysWhatCameFirstAndKeepsWhatWasTyped(t *testing.T) {
	winner := allowed("winner", "*")
	for name, test := range map[string]struct {
		page string
		form url.Values
		want []string
	}{
		"a success": {"", url.Values{"output": {`"granted"`}}, []string{"winner sent a success", "granted"}},
		"a failure": {"", url.Values{"error": {"Denied"}, "cause": {"Too much"}}, []string{"winner sent a failure", "Denied", "Too much"}},
		"a stop":    {"/stop?arn=", nil, []string{"It was aborted"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, admin, winner)
			e := s.run("approval", asks(`$states.context.Task.Token`), "{}")
			page, _ := s.waitingAttempt(e)
			s.signIn(winner)
			if test.page == "" {
				s.post(page, test.form).leadsTo("/console/execution")
			} else {
				s.post(test.page+e.ARN, test.form).leadsTo("/console/execution")
			}
			s.signIn(admin)
			s.post(page, url.Values{"output": {`"my reasons"`}}).is(http.StatusConflict, append(test.want, "my reasons", "/console/execution?arn=")...).lacks("Send success")
		})
	}
}

func TestALateAnswerSaysThatARetryIsToCome(t *testing.T) {
	s := newSite(t)
	page, _ := s.waitingAttempt(s.run("approval", strings.Replace(asks(`$states.context.Task.Token`), `"IntervalSeconds":0`, `"IntervalSeconds":3600`, 1), "{}"))
	s.post(page, url.Values{"error": {"Again"}}).leadsTo("/console/execution")
	s.post(page, url.Values{"output": {"42"}}).is(http.StatusConflict, "will be retried", `name="output" value="42"`).lacks("Send success")
}
