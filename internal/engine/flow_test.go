package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
)

const (
	payLimit          = "function pay"
	callsWithinSecond = `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","TimeoutSeconds":1,"End":true}}}`
)

// oneLimit covers every call.
type oneLimit task.Limit

func (oneLimit) LimitOf(task.Call) string  { return payLimit }
func (l oneLimit) Limit(string) task.Limit { return task.Limit(l) }

// background returns a function that ends the work, which the end of the test also does.
func (f *fixture) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

// limitedWorker returns a worker in a process of its own, and the function that freezes its limiter.
func (f *fixture) limitedWorker(limit task.Limit) (w worker, freeze func()) {
	process := &fixture{DB: f.Peer(), t: f.t, service: f.service}
	w = process.newWorker(100)
	w.Limiter = process.NewLimiter(w.WorkerID, oneLimit(limit))
	w.Caller = w.Limiter.Caller(w.Caller)
	freeze = f.background(w.Limiter.Run)
	return f.run(w), freeze
}

func (f *fixture) machineOf(name string) store.MachineSummary {
	m, err := f.Machine(f.t.Context(), enginetest.NewCreation(name, "").Revision.MachineARN)
	f.Check(err)
	return m.MachineSummary
}

func (f *fixture) setPaused(name string, paused bool) {
	_, err := f.SetPaused(f.t.Context(), f.machineOf(name), paused)
	f.Check(err)
}

// wantWait checks that an effect leaves its workflow asleep, with no timeout near.
func (f *fixture) wantWait(effect engine.Effect, request engine.Request, reason engine.HoldupReason) {
	f.t.Helper()
	holdups := f.holdups(request)
	if effect.Kind != interp.Await || string(effect.Waits) != string(reason) || effect.After < time.Hour || len(holdups) != 1 || holdups[0].Reason != reason {
		f.t.Fatalf("the effect is %+v, with the holdups %+v", effect, holdups)
	}
}

func (f *fixture) wantCallOf(executionARN string) {
	f.t.Helper()
	if call := <-f.service.calls; call.ExecutionARN != executionARN || len(f.service.calls) > 0 {
		f.t.Fatalf("%s has called, and %d others; want only %s", call.ExecutionARN, len(f.service.calls), executionARN)
	}
}

func TestLimitedCallsTakeTurnsAcrossWorkers(t *testing.T) {
	f := newFixture(t)
	first, _ := f.limitedWorker(task.Limit{MaxConcurrency: 1})
	second, _ := f.limitedWorker(task.Limit{MaxConcurrency: 1})
	permit, err := first.Limiter.Await(t.Context(), payLimit)
	f.Check(err)
	var arns []string
	for i, w := range []worker{first, second, first, second} {
		arn, request := f.schedule(fmt.Sprint("m", i), callsWithinSecond)
		f.wantWait(<-w.call(request), request, engine.NeedsPermit)
		arns = append(arns, arn)
	}
	var lastCame atomic.Bool
	var waiting sync.WaitGroup
	waiting.Go(func() { _ = second.Limiter.Do(t.Context(), payLimit, func() { lastCame.Store(true) }) })
	_, err = f.StopExecution(t.Context(), arns[1], nil)
	f.Check(err)

	permit.Release()
	for _, arn := range slices.Delete(arns, 1, 2) {
		if f.wantCallOf(arn); lastCame.Load() {
			t.Error("a call that waits in its process overtook an older one")
		}
		f.service.replies <- `"paid"`
	}
	waiting.Wait()
}

func TestALimitHoldsAmongProcesses(t *testing.T) {
	const calls, most, interval = 40, 3, 5 * time.Millisecond
	f, limit := newFixture(t), task.Limit{MaxConcurrency: most, Rate: task.Rate{Interval: interval}}
	var limiters []*engine.Limiter
	for len(limiters) == 0 || (len(limiters) < 2 && testenv.OnPostgres()) { // SQLite notifies no other process
		w, _ := f.limitedWorker(limit)
		limiters = append(limiters, w.Limiter)
	}
	var inFlight, made atomic.Int64
	var calling sync.WaitGroup
	began, random := time.Now(), rand.New(rand.NewPCG(1, 2))
	for i := range calls {
		limiter, length := limiters[random.IntN(len(limiters))], time.Duration(random.Int64N(int64(4*interval)))
		calling.Go(func() {
			if i%10 == 0 { // a caller that gives up must not keep a place
				brief, cancel := context.WithTimeout(t.Context(), length)
				defer cancel()
				_ = limiter.Do(brief, payLimit, func() {})
			}
			_ = limiter.Do(t.Context(), payLimit, func() {
				defer inFlight.Add(-1)
				if now, nth := inFlight.Add(1), made.Add(1); now > most || time.Since(began) < time.Duration(nth-1)*interval {
					t.Errorf("call %d began after %s, with %d in flight", nth, time.Since(began), now)
				}
				time.Sleep(length)
			})
		})
	}
	if calling.Wait(); made.Load() != calls {
		t.Errorf("%d calls were made", made.Load())
	}
	testenv.Await(t, "every permit to be returned", func() bool {
		usages, _, err := f.Read(t.Context()).Usages(payLimit, time.Time{})
		return err == nil && len(usages) == 0
	})
}

func TestADeadWorkersPlaceComesFreeAndItsPermitExpires(t *testing.T) {
	f := newFixture(t)
	frozen, freeze := f.limitedWorker(task.Limit{MaxConcurrency: 1})
	asked := time.Now()
	old, err := frozen.Limiter.Await(t.Context(), payLimit)
	f.Check(err)
	freeze()
	f.Check(frozen.lease.Release(t.Context()))

	heir, _ := f.limitedWorker(task.Limit{MaxConcurrency: 1})
	_, err = heir.Limiter.Await(t.Context(), payLimit)
	if f.Check(err); time.Since(asked) < 5*time.Second {
		t.Errorf("the place came free after only %s", time.Since(asked))
	}
	brief, cancel := context.WithTimeout(old.Context(t.Context()), 50*time.Millisecond)
	defer cancel()
	if frozen.Limiter.Do(brief, payLimit, func() {}) == nil {
		t.Error("a process that woke up used its old permit")
	}
}

func TestCallsGoOnOnceTheirLimitIsRemoved(t *testing.T) {
	f := newFixture(t)
	before := f.newWorker(1)
	before.Limiter = f.NewLimiter(before.WorkerID, oneLimit{MaxConcurrency: 1})
	arn, request := f.schedule("m", callsOnce)
	f.wantWait(<-before.call(request), request, engine.NeedsPermit)
	f.limitedWorker(task.Limit{})
	f.wantCallOf(arn)
}

func TestAPausedMachine(t *testing.T) {
	t.Run("makes no call until it is resumed", func(t *testing.T) {
		f := newFixture(t)
		w := f.run(f.newWorker(1))
		arn, request := f.schedule("m", callsWithinSecond)
		f.setPaused("m", true)
		f.wantWait(<-w.call(request), request, engine.NeedsResume)
		otherARN, other := f.schedule("other", callsOnce)
		result := w.call(other)
		f.wantCallOf(otherARN)
		f.service.replies <- `"paid"`
		<-result

		f.setPaused("m", false)
		f.service.replies <- `"paid"`
		f.wantCallOf(arn)
		f.wantEnding(f.awaitWakeUp(w, request), paid)
	})
	t.Run("uses up no turn of a rate", func(t *testing.T) {
		f := newFixture(t)
		limit := task.Limit{Rate: task.Rate{Interval: time.Hour}}
		queuing := f.newWorker(1)
		queuing.Limiter = f.NewLimiter(queuing.WorkerID, oneLimit(limit))
		_, first := f.schedule("m", callsOnce)
		<-queuing.call(first)
		otherARN, second := f.schedule("other", callsOnce)
		<-queuing.call(second)
		f.setPaused("m", true)
		f.limitedWorker(limit)
		f.wantCallOf(otherARN)
		if holdups := f.holdups(first); len(holdups) != 1 || holdups[0].Reason != engine.NeedsResume {
			t.Errorf("the holdups are %+v", holdups)
		}
	})
	t.Run("makes none when it is deleted", func(t *testing.T) {
		f := newFixture(t)
		w := f.run(f.newWorker(1))
		_, request := f.schedule("m", callsOnce)
		f.setPaused("m", true)
		<-w.call(request)
		f.Check(f.DeleteMachine(t.Context(), f.machineOf("m").ARN))
		f.wantEnding(f.awaitWakeUp(w, request), engine.Ending{Status: interp.Failed, Error: "States.Runtime", Cause: "State machine m has been deleted."})
	})
	t.Run("hands out no task of an activity", func(t *testing.T) {
		f := newFixture(t)
		f.run(f.newWorker(1))
		f.CreateWork(store.Encryption{}, nil)
		arn, _ := f.schedule("m", enginetest.QueuesWork)
		f.setPaused("m", true)
		if task, err := f.TakeQueuedTask(t.Context(), enginetest.WorkARN, ""); task != nil || err != nil {
			t.Fatalf("a worker got %+v, %v", task, err)
		}
		f.setPaused("m", false)
		if task, err := f.TakeActivityTask(t.Context(), enginetest.WorkARN, ""); err != nil || task.ExecutionARN != arn {
			t.Fatalf("after the pause a worker got %+v, %v", task, err)
		}
	})
}

func TestACapAdmitsExecutionsInOrder(t *testing.T) {
	f := newFixture(t)
	w, revision := f.run(f.newWorker(1)), f.Define("m", enginetest.WaitsAnHour)
	setCap := func(most int) {
		_, err := f.SetMaxRunning(t.Context(), f.machineOf("m"), most)
		f.Check(err)
	}
	executions := map[string]*store.Execution{"a": f.Begin(revision, "a", `{}`)}
	wantAdmitted := func(want string) {
		t.Helper()
		var admitted string
		testenv.Await(t, "the admission of "+want, func() bool {
			admitted = ""
			for name := range strings.SplitSeq("abcde", "") {
				if e := executions[name]; e != nil {
					effect, err := w.Step(t.Context(), engine.Request{Generation: f.Describe(e.ARN).Generation})
					if f.Check(err); effect.Kind == interp.Sleep {
						admitted += name
					}
				}
			}
			return len(admitted) >= len(want)
		})
		if admitted != want {
			t.Fatalf("%s have been admitted, want %s", admitted, want)
		}
	}
	setCap(2) // which counts what runs already
	for _, name := range []string{"b", "c", "d"} {
		executions[name] = f.Begin(revision, name, `{}`)
	}
	wantAdmitted("ab")
	request := engine.Request{Generation: executions["c"].Generation}
	effect, err := w.Step(t.Context(), request)
	f.Check(err)
	f.wantWait(effect, request, engine.NeedsAdmission)
	if backlog, err := f.Backlog(t.Context(), 10); backlog != 0 || err != nil {
		t.Errorf("the backlog, which throttles every machine, is %d, %v", backlog, err)
	}

	_, err = f.StopExecution(t.Context(), executions["a"].ARN, nil)
	f.Check(err)
	if effect := f.awaitWakeUp(w, request); effect.Kind != interp.Sleep {
		t.Errorf("once woken, the effect is %+v", effect)
	}
	_, err = f.RedriveExecution(t.Context(), engine.Redrive{ARN: executions["a"].ARN})
	f.Check(err)
	wantAdmitted("bc")

	nested := enginetest.NewStart(revision, "e", `{}`)
	nested.StartedBy = executions["b"].ARN
	_, err = f.StartExecution(t.Context(), nested)
	f.Check(err)
	executions["e"] = f.Describe(nested.ARN)
	wantAdmitted("bce") // its parent may be waiting for it
	setCap(4)
	wantAdmitted("bcde")
	setCap(0)
	wantAdmitted("abcde")
}
