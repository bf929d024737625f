package express_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestWhichTimeoutsRunWhileACallWaitsToBeAdmitted(t *testing.T) {
	withTaskTimeout := strings.Replace(oneCall, `"End"`, `"TimeoutSeconds": 10, "End"`, 1)
	for _, test := range []struct {
		name, definition, input string
		patient                 bool
		wait                    time.Duration
		want                    string
	}{
		{"not the task's", withTaskTimeout, "3", false, time.Minute, "3 after 1m3s"},
		{"which begins with the call", withTaskTimeout, "30", false, time.Minute, "States.Timeout after 1m10s"},
		{"the five minutes of a caller who waits", oneCall, "3", false, time.Hour, "TIMED_OUT after 5m0s"},
		{"and of no other", oneCall, "3", true, time.Hour, "3 after 1h0m3s"},
		{"which go on afterwards", oneCall, "600", true, time.Hour, "TIMED_OUT after 1h5m0s"},
		{"the machine's own", strings.Replace(oneCall, "{", `{"TimeoutSeconds": 20,`, 1), "3", true, time.Hour, "TIMED_OUT after 20s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			x := interp.Start(must(asl.Load(test.definition)), interp.Info{Express: true, Input: value.TrustedDoc(test.input), StartedAt: began}, driver.NewWorld())
			x.Record()
			call := func(ctx context.Context, _ string, _ interp.Info, job interp.Job) (interp.Outcome, bool) {
				return task.Submit(ctx, sleeper, task.Call{Parameters: job.Parameters})
			}
			wait := func(ctx context.Context) (context.Context, error) { return ctx, chore.Sleep(ctx, test.wait) }
			err := driver.Run(t.Context(), x, call, driver.Options{Patient: test.patient, Admit: func(interp.Job) driver.WaitFunc { return wait }})
			if got := fmt.Sprintf("%s after %v", describe(*x.Ending()), time.Since(began)); got != test.want || err != nil {
				t.Errorf("%s: got %s, %v; want %s", test.name, got, err, test.want)
			}
			if _, whole := x.Replay(nil); !whole {
				t.Errorf("%s: its history cannot be replayed", test.name)
			}
		})
	}
}

func TestAPausedExpressMachineAcceptsStartsAndCallsNothing(t *testing.T) {
	s, g, counted := openStore(t, engine.Options{}), newGate(), make(tally, 10)
	close(g.open)
	w, start := startWorker(t, s, express.Options{Caller: g, Counter: counted}), createMachine(t, s, "m", oneCall, store.Logging{})
	machine := must(s.Machine(t.Context(), start.Revision.MachineARN)).MachineSummary
	must(s.SetPaused(t.Context(), machine, true))
	must(w.Start(t.Context(), start))
	answer := make(chan interp.Status)
	go func() { answer <- must(w.Execute(t.Context(), start)).Status }()
	<-counted // the synchronous one has begun

	other := createMachine(t, s, "other", oneCall, store.Logging{})
	other.Input = `"other"`
	must(w.Execute(t.Context(), other))
	if _, err := s.Read(t.Context()).NextOrphan("worker", ""); err == nil || len(g.calls) != 1 || (<-g.calls).Parameters != other.Input {
		t.Fatal("the paused machine's executions go on")
	}

	must(s.SetPaused(t.Context(), machine, false))
	<-g.calls
	<-g.calls
	if status := <-answer; status != interp.Succeeded {
		t.Errorf("the synchronous execution is %s", status)
	}
}

// oneAtATime limits every call.
type oneAtATime struct{}

func (oneAtATime) LimitOf(task.Call) string { return "all" }
func (oneAtATime) Limit(string) task.Limit  { return task.Limit{MaxConcurrency: 1} }

func TestACallLeavesTheLineOfItsLimitWhileItsMachineIsPaused(t *testing.T) {
	s := openStore(t, engine.Options{})
	limiter := s.NewLimiter("limiter", oneAtATime{})
	var running sync.WaitGroup
	running.Go(func() { limiter.Run(t.Context()) })
	t.Cleanup(running.Wait)
	awaitLine := func(length int) {
		testenv.Await(t, fmt.Sprint(length, " calls in the line"), func() bool {
			usages, _, err := s.Read(t.Context()).Usages("all", time.Time{})
			return err == nil && usages["limiter"].Waiting == length
		})
	}
	w, start := startWorker(t, s, express.Options{Caller: limiter.Caller(sleeper), Limiter: limiter}), createMachine(t, s, "m", oneCall, store.Logging{})
	machine := must(s.Machine(t.Context(), start.Revision.MachineARN)).MachineSummary
	permit := must(limiter.Await(t.Context(), "all"))
	answer := make(chan interp.Status)
	go func() { answer <- must(w.Execute(t.Context(), start)).Status }()
	awaitLine(1)
	must(s.SetPaused(t.Context(), machine, true))
	awaitLine(0)
	must(s.SetPaused(t.Context(), machine, false))
	awaitLine(1)
	if permit.Release(); <-answer != interp.Succeeded {
		t.Error("the execution did not succeed")
	}
}
