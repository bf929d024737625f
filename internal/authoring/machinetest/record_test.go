package machinetest

import (
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/source"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

// A server runs executions in a real store, on a virtual clock.
type server struct {
	*enginetest.DB
	clock *interptest.Clock
}

func newServer(t *testing.T) server {
	clock := interptest.NewClock()
	return server{enginetest.Open(t, store.Options{Now: clock.Now}), clock}
}

// finish runs an execution to its end. Its calls take time, and are answered in a random order.
func (s server) finish(executionARN string, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	act := func(x *interp.Execution) bool {
		calls := slices.DeleteFunc(slices.Collect(x.Effects()), func(e interp.Effect) bool { return e.Kind != interp.Call })
		if x.Soonest().Kind != interp.Run && len(calls) > 0 {
			call := calls[random.IntN(len(calls))]
			if reply, answers := interptest.Reply(call.Job().Resource, call.Job().Parameters); answers && x.Claim(call.AttemptID(), "simulation") {
				s.clock.Time = s.clock.Time.Add(3 * time.Millisecond)
				return x.Submitted(call.AttemptID(), "simulation", reply)
			}
		}
		return interptest.Act(x)
	}
	interptest.SimulateWith(driver.New(driver.Options{Act: act}), s.Stepper(s.Describe(executionARN).Generation), s.clock)
}

// repeat records an execution, and returns the file, whose test must pass.
func (s server) repeat(t *testing.T, executionARN string) string {
	t.Helper()
	file, err := Record(t.Context(), api.New(api.Options{Engine: s.Engine}).Client(new(http.Request), auth.Caller{}, region), executionARN)
	if err != nil {
		t.Fatal(err)
	}
	text, err := source.FormatYAML(file)
	if err != nil {
		t.Fatal(err)
	}
	report := mustRun(t, writeFile(t, filepath.Join(t.TempDir(), "recorded.test.yaml"), text), Options{})
	if passed, _ := report.Count(); passed != 1 {
		t.Errorf("%s\nfrom\n%s", textOf(t, report), text)
	}
	return text
}

func TestARecordedExecutionEndsTheSameWay(t *testing.T) {
	scenarios, err := interptest.Scenarios()
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(60) {
		scenarios = append(scenarios, interptest.Generate(seed))
	}
	s := newServer(t)
	for i, scenario := range scenarios {
		if strings.Contains(scenario.Definition, "DISTRIBUTED") {
			continue // only a worker stores a Map Run's children
		}
		t.Run(scenario.Name, func(t *testing.T) {
			e := s.Begin(s.Define(scenario.Name, scenario.Definition), "real", scenario.Input)
			s.finish(e.ARN, uint64(i))
			s.repeat(t, e.ARN)
		})
	}
}

func TestEachItemGetsItsOwnOutcomesWhateverTheOrderOfCalls(t *testing.T) {
	const definition = `{"QueryLanguage":"JSONata","StartAt":"Each","States":{
		"Each":{"Type":"Map","Next":"Report","ItemProcessor":{"StartAt":"Look","States":{
			"Look":{"Type":"Task","Resource":"FN:echo","Next":"Ship"},
			"Ship":{"Type":"Task","Resource":"FN:fail","End":true,"Output":"{% $states.result.n %}",
				"Arguments":{"n":"{% $states.input %}","key":"{% $uuid() %}","error":"{% $states.context.State.RetryCount < $states.input % 3 ? 'Busy' : null %}"},
				"Retry":[{"ErrorEquals":["Busy"]}]}}}},
		"Report":{"Type":"Fail","Error":"{% $string($states.input) %}"}}}`
	s := newServer(t)
	e := s.Begin(s.Define("orders", definition), "real", "[0,1,2,3,4,5,6,7]")
	s.finish(e.ARN, 1)
	if text := s.repeat(t, e.ARN); !strings.Contains(text, `error: "[0,1,2,3,4,5,6,7]"`) || !strings.Contains(text, "error: Busy") || strings.Contains(text, "after") {
		t.Error(text)
	}
}

func TestARecordingSkipsWhatARedriveMadeUpFor(t *testing.T) {
	const definition = `{"QueryLanguage":"JSONata","StartAt":"Pay","States":{
		"Pay":{"Type":"Task","Resource":"FN:fail","Arguments":{"error":"{% $states.context.Execution.RedriveCount = 0 ? 'Early' : null %}"},"Next":"Ship"},
		"Ship":{"Type":"Task","Resource":"FN:fail","Arguments":{"error":"Late"},"End":true}}}`
	s := newServer(t)
	e := s.Begin(s.Define("orders", definition), "real", "{}")
	s.finish(e.ARN, 1)
	_, err := s.RedriveExecution(t.Context(), engine.Redrive{ARN: e.ARN})
	s.Check(err)
	s.finish(e.ARN, 1)
	if text := s.repeat(t, e.ARN); !strings.Contains(text, "error: Late") {
		t.Error(text)
	}
}
