package express_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openStore(t testing.TB, options engine.Options) *enginetest.DB {
	return enginetest.Open(t, store.Options{}).With(options)
}

func createMachine(t testing.TB, s *enginetest.DB, name, definition string, logging store.Logging) store.Start {
	saved := must(s.CreateMachine(t.Context(), store.Creation{Revision: store.Revision{
		MachineARN: "arn:" + name, MachineName: name, Type: store.Express, Definition: definition, Logging: logging,
	}}))
	return store.Start{Revision: must(s.Machine(t.Context(), saved.ARN)).Revision, ARN: "arn:execution", Name: "execution", Input: `"in"`}
}

// A worker is a running Runner with its lease.
type worker struct {
	*express.Runner
	lease *engine.Lease
	stop  func()
}

func startWorker(t testing.TB, s *enginetest.DB, options express.Options) worker {
	lease := must(s.NewLease(t.Context()))
	options.Engine, options.WorkerID = s.Engine, lease.WorkerID()
	runner := express.New(options)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		runner.Run(ctx)
	})
	stop := func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return worker{runner, lease, stop}
}

// A gate is a Caller that tells of each call and holds it until the gate opens.
type gate struct {
	task.Caller
	calls chan task.Call
	open  chan struct{}
}

func newGate() *gate { return &gate{calls: make(chan task.Call, 10), open: make(chan struct{})} }

func (g *gate) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	g.calls <- call
	select {
	case <-g.open:
		return value.TrustedDoc(call.Parameters), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// endings returns an OnEvents that reports the type of each execution's last event.
func endings() (func(engine.Progress), <-chan interp.EventType) {
	types := make(chan interp.EventType, 10)
	return func(p engine.Progress) {
		if last := p.Events[len(p.Events)-1].Type; strings.HasPrefix(string(last), "Execution") && last != interp.ExecutionStarted {
			types <- last
		}
	}, types
}

var logAll = store.Logging{Level: "ALL"}

func TestACallerThatHangsUpCancelsNothing(t *testing.T) {
	s, g := openStore(t, engine.Options{}), newGate()
	onEvents, ended := endings()
	w := startWorker(t, s, express.Options{Caller: g, OnEvents: onEvents})
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { <-g.calls; hangUp() }()
	if _, err := w.Execute(ctx, createMachine(t, s, "m", oneCall, logAll)); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v", err)
	}
	close(g.open)
	if got := <-ended; got != interp.ExecutionSucceeded {
		t.Errorf("the execution ended with %s", got)
	}
}

func TestEqualStartsAreSeparateAndBounded(t *testing.T) {
	s, g := openStore(t, engine.Options{}), newGate()
	w := startWorker(t, s, express.Options{Caller: g, MaxRunning: 2})
	start := createMachine(t, s, "m", oneCall, store.Logging{})
	must(w.Start(t.Context(), start))
	must(w.Start(t.Context(), start))
	if first, second := <-g.calls, <-g.calls; first.Key == second.Key {
		t.Error("two executions share an idempotency key")
	}
	_, startErr := w.Start(t.Context(), start)
	_, executeErr := w.Execute(t.Context(), start)
	if !errors.Is(startErr, express.ErrThrottled) || !errors.Is(executeErr, express.ErrThrottled) {
		t.Errorf("errors beyond the bound = %v and %v", startErr, executeErr)
	}
	close(g.open)
}

func TestNestingNeitherDeadlocksNorRunsAway(t *testing.T) {
	s := openStore(t, engine.Options{})
	start := createMachine(t, s, "m", oneCall, store.Logging{})
	var w worker
	depth := 0
	recurse := function{submit: func(ctx context.Context, _ task.Call) (*value.Doc, error) {
		depth++
		result, err := w.Execute(ctx, start)
		if err != nil {
			return value.DocOf(err.Error()), nil
		}
		return result.Output, nil
	}}
	w = startWorker(t, s, express.Options{Caller: recurse, MaxRunning: 3})
	result := must(w.Execute(t.Context(), start))
	if result.Output.Value() != express.ErrThrottled.Error() || depth != 6 {
		t.Errorf("got %s at depth %d", describe(result.Ending), depth)
	}
}

func TestAnAcceptedStartOutlivesItsWorker(t *testing.T) {
	s, first, second := openStore(t, engine.Options{}), newGate(), newGate()
	old := startWorker(t, s, express.Options{Caller: first, Grace: time.Nanosecond})
	must(old.Start(t.Context(), createMachine(t, s, "m", oneCall, logAll)))
	<-first.calls
	if _, err := s.AdoptExpress(t.Context(), "a rival", ""); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("adopting from a live worker: %v", err)
	}
	old.stop()
	if err := old.lease.Release(t.Context()); err != nil {
		t.Fatal(err)
	}

	onEvents, ended := endings()
	heir := startWorker(t, s, express.Options{Caller: second, OnEvents: onEvents})
	if call := <-second.calls; call.Parameters != `"in"` || call.ExecutionARN != "arn:execution" {
		t.Errorf("the second run made the call %+v", call)
	}
	close(second.open)
	if got := <-ended; got != interp.ExecutionSucceeded {
		t.Errorf("the second run ended with %s", got)
	}
	heir.stop()
	if err := heir.lease.Release(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := s.AdoptExpress(t.Context(), "a rival", ""); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("adopting what has ended: %v", err)
	}
}

func TestADrainingWorkerAdoptsNothing(t *testing.T) {
	s, looked := openStore(t, engine.Options{}), make(chan struct{})
	must(s.AcceptExpress(t.Context(), "gone", createMachine(t, s, "m", oneCall, logAll)))
	look := sync.OnceFunc(func() { close(looked) })
	w := startWorker(t, s, express.Options{Caller: newGate(), Grace: time.Nanosecond, MayAdopt: func() bool { look(); return false }})
	<-looked
	w.stop()
	if _, err := s.AdoptExpress(t.Context(), "a rival", ""); err != nil {
		t.Errorf("the orphan was not left to others: %v", err)
	}
}

func TestStoppingRefusesNewWorkAndFinishesTheOld(t *testing.T) {
	s, g := openStore(t, engine.Options{}), newGate()
	onEvents, ended := endings()
	w := startWorker(t, s, express.Options{Caller: g, OnEvents: onEvents, Grace: time.Hour})
	quick := createMachine(t, s, "quick", `{"StartAt": "A", "States": {"A": {"Type": "Succeed"}}}`, store.Logging{})
	must(w.Start(t.Context(), createMachine(t, s, "m", oneCall, logAll)))
	<-g.calls
	go w.stop()
	var err error
	for err == nil {
		_, err = w.Execute(t.Context(), quick)
	}
	close(g.open)
	if got := <-ended; !errors.Is(err, express.ErrStopping) || got != interp.ExecutionSucceeded {
		t.Errorf("a new execution got %v, and the old one ended with %s", err, got)
	}
}

func TestATestCaseNeverReachesTheService(t *testing.T) {
	s := openStore(t, engine.Options{Mocks: func(_, testCase string) interp.MockFunc {
		if testCase != "Known" {
			return nil
		}
		return func(*asl.State, int, *value.Doc) *interp.Mock {
			return &interp.Mock{Outcome: interp.Outcome{Output: value.DocOf("mocked")}}
		}
	}})
	w := startWorker(t, s, express.Options{Caller: sleeper})
	start := createMachine(t, s, "m", oneCall, store.Logging{})
	for testCase, want := range map[string]string{"": `"in"`, "Known": `"mocked"`, "Gone": "States.Runtime: The mock file has no test case Gone"} {
		start.TestCase = testCase
		if got := describe(must(w.Execute(t.Context(), start)).Ending); !strings.HasPrefix(got, want) {
			t.Errorf("test case %q gives %s, want %s", testCase, got, want)
		}
	}
}

// BenchmarkChain runs 32 states that never wait: a Choice and a Pass with intrinsic functions, in turn.
func BenchmarkChain(b *testing.B) {
	var states []string
	for i := range 16 {
		states = append(states, fmt.Sprintf(`
			"C%[1]d": {"Type": "Choice", "Choices": [{"Variable": "$.count", "NumericGreaterThan": 0, "Next": "P%[1]d"}], "Default": "End"},
			"P%[1]d": {"Type": "Pass", "Next": "C%[2]d",
				"Parameters": {"order.$": "$.order", "count.$": "States.ArrayLength($.order.items)", "label.$": "States.Format('{}-%[1]d', $.order.id)"}}`, i, i+1))
	}
	definition := `{"StartAt": "C0", "States": {` + strings.Join(states, ",") + `, "C16": {"Type": "Succeed"}, "End": {"Type": "Fail"}}}`
	s := openStore(b, engine.Options{})
	w, start := startWorker(b, s, express.Options{}), createMachine(b, s, "m", definition, store.Logging{})
	start.Input = `{"count": 3, "order": {"id": "o-1", "items": ["a", "b", "c"]}}`
	b.ReportAllocs()
	for b.Loop() {
		if result := must(w.Execute(b.Context(), start)); result.Status != interp.Succeeded {
			b.Fatal(describe(result.Ending))
		}
	}
}

// A tally is a Counter.
type tally chan string

func (t tally) Started(string, bool, time.Time) { t <- "started" }
func (tally) HistoryDropped()                   {}
func (t tally) Closed(c engine.Closure)         { t <- string(c.Status) }

func TestEveryExecutionIsCountedOnceWithoutLogging(t *testing.T) {
	s, counted := openStore(t, engine.Options{}), make(tally, 10)
	w := startWorker(t, s, express.Options{Counter: counted})
	fails := createMachine(t, s, "fails", `{"StartAt": "A", "States": {"A": {"Type": "Fail"}}}`, store.Logging{})
	waits := createMachine(t, s, "waits", `{"StartAt": "A", "States": {"A": {"Type": "Wait", "Seconds": 60, "End": true}}}`, store.Logging{})
	want := func(status interp.Status) {
		t.Helper()
		if first, second := <-counted, <-counted; first != "started" || second != string(status) || len(counted) > 0 {
			t.Errorf("counted %s, %s and %d more; want a start and %s", first, second, len(counted), status)
		}
	}
	must(w.Execute(t.Context(), fails))
	want(interp.Failed)
	must(w.Start(t.Context(), fails))
	want(interp.Failed)
	for status, start := range map[interp.Status]store.Start{interp.Failed: fails, interp.Aborted: waits} {
		start.Revision = must(s.Unseal(t.Context(), start.Revision))
		child := w.Begin(t.Context(), start, false)
		child.Stop()
		child.Finish(t.Context())
		want(status)
	}
}
