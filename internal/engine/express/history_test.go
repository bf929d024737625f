package express_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap/zaptest"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task/tasktest"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

func TestAReplayGivesTheHistoryThatWouldHaveBeenKept(t *testing.T) {
	scenarios := append(must(interptest.Scenarios()), interptest.Scenario{Name: "random", Input: "{}", Definition: `{"StartAt": "P", "States": {
		"P": {"Type": "Pass", "Parameters": {"id.$": "States.UUID()", "at.$": "$$.State.EnteredTime"}, "Next": "F"}, "F": {"Type": "Fail", "CausePath": "$.id"}}}`})
	for seed := range uint64(100) {
		scenarios = append(scenarios, interptest.Generate(seed))
	}
	for _, scenario := range scenarios {
		machine := must(asl.Load(scenario.Definition))
		for _, withHistory := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				world := driver.NewWorld()
				world.History = withHistory
				x := interp.Start(machine, interp.Info{Express: true, Input: value.TrustedDoc(scenario.Input), StartedAt: time.Now()}, world)
				x.Record()
				defer x.DropRecording()
				var want []interp.Event
				if err := express.Drive(t.Context(), x, new(tasktest.Caller), func(events []interp.Event) { want = append(want, events...) }); err != nil {
					t.Fatal(err)
				}
				got, whole := x.Replay(nil)
				if !whole || int64(len(got)) != x.LastEventID() {
					t.Errorf("%s: the replay has %d events of %d", scenario.Name, len(got), x.LastEventID())
				}
				if diff := cmp.Diff(want, got); withHistory && diff != "" {
					t.Errorf("%s (-kept +replayed):\n%s", scenario.Name, diff)
				}
			})
		}
	}
}

const failsAfterCall = `{"StartAt": "Call", "States": {"Call": {` + callState + `, "Next": "F"}, "F": {"Type": "Fail", "Error": "Oops"}}}`

func named(start store.Start, i int) store.Start {
	start.Name, start.ARN = fmt.Sprint(i), fmt.Sprintf("arn:aws:states:us-east-1:123456789012:express:%s:%d:id", start.Revision.MachineName, i)
	return start
}

func kept(t *testing.T, s *enginetest.DB, start store.Start) bool {
	_, err := s.Read(t.Context()).ExecutionID(start.ARN)
	if !errors.Is(err, store.ErrNotFound) {
		s.Check(err)
	}
	return err == nil
}

func TestAHistoryThatIsTooLongKeepsItsStartAndItsEnd(t *testing.T) {
	s := openStore(t, engine.Options{})
	w := startWorker(t, s, express.Options{})
	for i, test := range []struct {
		input      string
		mostEvents int
	}{{`{"n": 0}`, 5010}, {`{"n": 0, "large": "` + strings.Repeat("x", 200<<10) + `"}`, 30}} {
		start := named(createMachine(t, s, fmt.Sprint("m", i), `{"StartAt": "P", "States": {
			"P": {"Type": "Pass", "Parameters": {"n.$": "States.MathAdd($.n, 1)"}, "ResultPath": "$.next", "Next": "Q"},
			"Q": {"Type": "Pass", "InputPath": "$.next.n", "ResultPath": "$.n", "Next": "C"},
			"C": {"Type": "Choice", "Choices": [{"Variable": "$.n", "NumericLessThan": 4000, "Next": "P"}], "Default": "F"},
			"F": {"Type": "Fail", "Error": "Oops"}}}`, store.Logging{}), i)
		start.Input = test.input
		must(w.Execute(t.Context(), start))
		events := enginetest.Events(t, s.Store, start.ARN)
		last := events[len(events)-1]
		if len(events) < 10 || len(events) > test.mostEvents || last.ID != int64(len(events)) || *last.Details.Error != "Oops" || !s.Describe(start.ARN).Origin.Shortened {
			t.Errorf("%d events are kept, and the last is %+v", len(events), last)
		}
	}
}

func TestHistoriesAreKeptWithinBounds(t *testing.T) {
	var clock enginetest.SharedClock
	clock.Micros.Store(time.Now().UnixMicro() - 2e15)
	s := enginetest.Open(t, store.Options{Now: clock.Now})
	w := startWorker(t, s, express.Options{Caller: sleeper})
	flood, quiet := createMachine(t, s, "flood", failsAfterCall, store.Logging{}), createMachine(t, s, "quiet", failsAfterCall, store.Logging{})
	flood.Input = `"` + strings.Repeat("x", 250<<10) + `"`
	var stored []store.Start
	for i := 0; len(stored) == i; i++ {
		if must(w.Execute(t.Context(), named(flood, i))); kept(t, s, named(flood, i)) {
			stored = append(stored, named(flood, i))
		}
		if i == 200 {
			t.Fatal("every history of a flood is kept")
		}
	}
	quiet = named(quiet, 0)
	if must(w.Execute(t.Context(), quiet)); !kept(t, s, quiet) {
		t.Error("the flood has cost another machine its history")
	}

	s.Check(s.TrimKept(t.Context(), time.Time{}, 4<<20))
	if newest := stored[len(stored)-1]; kept(t, s, stored[0]) || !kept(t, s, newest) || !kept(t, s, quiet) {
		t.Error("a machine's bound on size must delete its own oldest histories, and only those")
	}
	clock.Micros.Add((8 * 24 * time.Hour).Microseconds())
	if s.Check(w.TrimHistories(t.Context())); kept(t, s, quiet) {
		t.Error("a history is kept for more than a week")
	}
}

func TestEveryKindOfFailureIsKept(t *testing.T) {
	s := openStore(t, engine.Options{})
	w := startWorker(t, s, express.Options{Caller: sleeper, Logger: zaptest.NewLogger(t)})
	fails := createMachine(t, s, "fails", failsAfterCall, store.Logging{})
	timesOut := createMachine(t, s, "slow", strings.Replace(oneCall, "{", `{"TimeoutSeconds": 1,`, 1), store.Logging{})
	timesOut.Input = "60"
	succeeds := named(createMachine(t, s, "succeeds", oneCall, store.Logging{}), 0)
	child := named(fails, 2)
	child.Child, child.Revision = &store.Lineage{Label: "Each"}, must(s.Unseal(t.Context(), child.Revision))

	must(w.Execute(t.Context(), succeeds))
	must(w.Start(t.Context(), named(fails, 1)))
	w.Begin(context.Background(), child, false).Finish(t.Context())
	must(w.Execute(t.Context(), named(timesOut, 3)))
	w.stop()
	if kept(t, s, succeeds) {
		t.Error("a success is kept")
	}
	for start, want := range map[string][]interp.EventType{
		named(fails, 1).ARN:    {interp.FailStateEntered, interp.ExecutionFailed},
		child.ARN:              {interp.FailStateEntered, interp.ExecutionFailed},
		named(timesOut, 3).ARN: {interp.LambdaFunctionStarted, interp.ExecutionTimedOut},
	} {
		events := enginetest.Events(t, s.Store, start)
		if got := []interp.EventType{events[len(events)-2].Type, events[len(events)-1].Type}; !slices.Equal(got, want) {
			t.Errorf("%s ends with %v", start, got)
		}
	}
}
