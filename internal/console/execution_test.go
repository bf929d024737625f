package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

// ask calls the API, as an SDK would.
func ask[In, Out any](s *site, op wire.Operation[In, Out], in In) Out {
	s.t.Helper()
	out, err := op.Call(s.t.Context(), api.New(api.Options{Engine: s.db.Engine}).Client(new(http.Request), auth.Caller{}, "us-east-1"), in)
	s.db.Check(err)
	return out
}

func TestAPageFollowsARedriveToAnotherRevision(t *testing.T) {
	const first = `{"StartAt":"Both","States":{"Both":{"Type":"Parallel","End":true,"Branches":[
		{"StartAt":"Fine","States":{"Fine":{"Comment":"as it was","Type":"Pass","End":true}}},
		{"StartAt":"Call","States":{"Call":{"Type":"Task","Resource":"FN:fail","End":true}}}]}}}`
	second := strings.NewReplacer(`"as it was","Type":"Pass","End":true}`, `"as it is","Type":"Pass","Next":"More"},"More":{"Type":"Succeed"}`,
		"FN:", interptest.FunctionARN).Replace(first)
	s := newSite(t)
	machine := s.db.Define("order", first).MachineARN
	version := ask(s, wire.PublishVersion, wire.PublishVersionInput{MachineARN: machine}).ARN
	execution := ask(s, wire.StartExecution, wire.StartInput{MachineARN: version, Input: new(`{"error":"Boom"}`)}).ARN
	s.db.Settle(s.db.Describe(execution).Generation)
	page := "/execution?arn=" + execution
	s.get(page).is(http.StatusOK, "<dt>Version</dt>", "/start?arn="+version+"&")

	ask(s, wire.UpdateMachine, wire.UpdateMachineInput{MachineARN: machine, Settings: wire.Settings{Definition: second}})
	revision := ask(s, wire.RedriveOnRevision, wire.RedriveOnRevisionInput{ExecutionARN: execution, Revision: wire.Latest}).RevisionID
	s.db.Settle(s.db.Describe(execution).Generation)
	s.get(page).is(http.StatusOK, "Redriven on</dt><dd>revision "+revision, "Began on</dt><dd>version 1", "/start?arn="+machine+"&", "Branch 0: succeeded")
	s.get(page+"&state=Fine").is(http.StatusOK, "on version 1", "as it was").lacks("as it is")

	ask(s, wire.PublishVersion, wire.PublishVersionInput{MachineARN: machine})
	s.get(page+"&state=Call").is(http.StatusOK, "lambda, on version 2", "/start?arn="+machine+":2&")
}

func TestAStopThatComesTooLateSaysSo(t *testing.T) {
	s := newSite(t)
	e := s.run("quick", `{"StartAt":"Done","States":{"Done":{"Type":"Succeed"}}}`, "{}")
	s.get("/stop?arn="+e.ARN).is(http.StatusOK, "Too late", "Succeeded")
	s.post("/stop?arn="+e.ARN, nil).is(http.StatusConflict, "Too late", "Succeeded")

	e = s.run("slow", waits, "{}")
	s.post("/stop?arn="+e.ARN, url.Values{"error": {"Withdrawn"}}).leadsTo("/console/execution")
	s.post("/stop?arn="+e.ARN, nil).is(http.StatusConflict, "Too late", "Aborted")
	s.get("/execution?arn="+e.ARN).is(http.StatusOK, `Aborted in <a id="culprit"`, "<strong>Withdrawn</strong>")
}

func TestAnExecutionNamesItsTrigger(t *testing.T) {
	s := newSite(t)
	start := enginetest.NewStart(s.db.Define("orders", waits), "a", "{}")
	start.Cause = store.Cause{TriggerARN: "arn:aws:events:us-east-1:123456789012:rule/paid", ID: "1"}
	_, err := s.db.StartExecution(t.Context(), start)
	s.db.Check(err)
	s.get("/execution?arn="+start.ARN).is(http.StatusOK, "Started by", ">rule/paid<")
}

func TestATimeoutHasABanner(t *testing.T) {
	clock := interptest.NewClock()
	s := &site{t: t, db: enginetest.Open(t, store.Options{Now: clock.Now})}
	s.restart()
	e := s.run("slow", strings.Replace(waits, "{", `{"TimeoutSeconds":90,`, 1), "{}")
	clock.Time = clock.Time.Add(90 * time.Second)
	s.db.Stepper(e.Generation)(func(x *interp.Execution) { x.Advance(interp.Root) })
	s.get("/execution?arn="+e.ARN).is(http.StatusOK, `Timed out after 1 min 30 s in <a id="culprit"`, ">Rest</a>")
}

func TestCaughtAndToleratedFailuresShowFromOutside(t *testing.T) {
	s := newSite(t)
	const definition = `{"StartAt":"Each","States":{"Each":{"Type":"Map","ToleratedFailureCount":1,"End":true,"ItemProcessor":{"StartAt":"Call","States":{
		"Call":{"Type":"Task","Resource":"FN:fail","End":true,"Catch":[{"ErrorEquals":["Mild"],"Next":"Shrug"}]},"Shrug":{"Type":"Succeed"}}}}}}`
	e := s.run("caught", definition, `[{},{"error":"Mild"}]`)
	s.get("/execution?state=Each&arn="+e.ARN).is(http.StatusOK, "(Item 1) failed with <strong>Mild</strong>, which was caught", "1 of 2 caught",
		`title="Item 0"><svg class="mark succeeded"`, `title="Item 1"><svg class="mark caught"`)
	e = s.run("tolerated", definition, `[{"error":"Grave"},{}]`)
	s.get("/execution?arn="+e.ARN).is(http.StatusOK, "Succeeded", "(Item 0) failed with <strong>Grave</strong>, which was tolerated", "1 of 2 failed")
}

func TestInputThatIsNotJSONIsBlamedAtItsPlace(t *testing.T) {
	s := newSite(t)
	s.post("/start?arn="+s.db.Define("order", waits).MachineARN, url.Values{"input": {`{"x":1,}`}}).
		is(http.StatusBadRequest, "Line 1, column 8: Unexpected character ('}'")
}
