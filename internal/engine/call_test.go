package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	callsOnce = `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","End":true}}}`
	runsJob   = `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"arn:aws:states:::glue:startJobRun.sync","Parameters":{},"End":true}}}`
)

// A service holds each call until it is given a reply.
type service struct {
	calls      chan task.Call
	replies    chan string
	hangUps    chan struct{}
	idempotent bool
}

func (s *service) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	s.calls <- call
	select {
	case reply := <-s.replies:
		return value.TrustedDoc(reply), nil
	case <-ctx.Done():
		s.hangUps <- struct{}{}
		return nil, ctx.Err()
	}
}

func (s *service) Poll(_ context.Context, _ task.Call, submitted *value.Doc) (*value.Doc, error) {
	return submitted, nil
}

func (s *service) Cancel(context.Context, task.Call, *value.Doc) error { return errors.ErrUnsupported }

func (s *service) Interrupted(task.Call) *asl.Failure {
	if s.idempotent {
		return nil
	}
	return asl.NewFailure("Lambda.SdkClientException", "lost")
}

// faults fail a worker's steps on demand, before or after they commit.
type faults struct{ refuse, loseAnswer atomic.Int32 }

var errFault = errors.New("the connection to the store broke")

func (f *faults) around(commit func() error) error {
	if f.refuse.Add(-1) >= 0 {
		return errFault
	}
	err := commit()
	if f.loseAnswer.Add(-1) >= 0 {
		return errFault
	}
	return err
}

type fixture struct {
	*enginetest.DB
	t       *testing.T
	service *service
	faults  faults
	keys    *codectest.Service
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	keys := new(codectest.Service)
	db := enginetest.Open(t, store.Options{Keyring: keys.Keyring(t)})
	return &fixture{
		DB: db, t: t, keys: keys,
		service: &service{calls: make(chan task.Call, 10), replies: make(chan string, 10), hangUps: make(chan struct{}, 10)},
	}
}

type worker struct {
	*engine.Worker
	lease *engine.Lease
}

func (f *fixture) newWorker(maxCalls int) worker {
	lease, err := f.NewLease(f.t.Context())
	f.Check(err)
	w := worker{lease: lease, Worker: f.NewWorker(engine.WorkerOptions{Caller: f.service, WorkerID: lease.WorkerID(), MaxCalls: maxCalls})}
	w.QueueAfter(time.Hour)
	w.AroundSteps(f.faults.around)
	f.t.Cleanup(w.kill)
	return w
}

// kill leaves the worker's claims as a crash would.
func (w worker) kill() {
	expired, cancel := context.WithCancel(context.Background())
	cancel()
	w.Drain(expired)
}

// schedule starts an execution and returns the request for its first call.
func (f *fixture) schedule(name, definition string) (string, engine.Request) {
	e := f.Begin(f.Define(name, definition), "run", `{}`)
	request := engine.Request{Generation: e.Generation}
	f.Stepper(e.Generation)(func(x *interp.Execution) {
		x.Advance(interp.Root)
		request.Attempt = x.Effect(interp.Root).Attempt.ID
	})
	return e.ARN, request
}

// call asks for a call in the background. If it fails, its effect is the zero Effect.
func (w worker) call(request engine.Request) <-chan engine.Effect {
	done := make(chan engine.Effect, 1)
	go func() {
		effect, err := w.Call(context.Background(), request)
		if err != nil {
			effect = engine.Effect{}
		}
		done <- effect
	}()
	return done
}

// wantEnding also checks that the service has had no call that the test has not taken.
func (f *fixture) wantEnding(got engine.Effect, want engine.Ending) {
	f.t.Helper()
	if got.Ending == nil || *got.Ending != want {
		f.t.Errorf("got %+v ending in %+v, want %+v", got, got.Ending, want)
	}
	if extra := len(f.service.calls); extra > 0 {
		f.t.Errorf("%d calls too many", extra)
	}
}

var paid = engine.Ending{Status: interp.Succeeded, Output: `"paid"`}

func TestRepeatsOfARequestShareOneCall(t *testing.T) {
	f := newFixture(t)
	here, there := f.newWorker(1), f.newWorker(1)
	_, request := f.schedule("m", callsOnce)
	results := []<-chan engine.Effect{here.call(request), here.call(request), there.call(request)}
	<-f.service.calls
	f.service.replies <- `"paid"`
	for _, result := range results {
		if effect := <-result; effect.Kind != interp.Await { // which a request gets if the other worker has the claim
			f.wantEnding(effect, paid)
		}
	}
	f.wantEnding(<-f.newWorker(1).call(request), paid)
}

func TestTheCallOfADeadWorker(t *testing.T) {
	crash := func(f *fixture) (sent task.Call, result func() engine.Effect) {
		dying := f.newWorker(1)
		_, request := f.schedule("m", callsOnce)
		first := dying.call(request)
		sent = <-f.service.calls
		dying.kill()
		<-first
		f.Check(dying.lease.Release(f.t.Context()))
		heir := f.newWorker(1)
		heir.call(request)
		return sent, func() engine.Effect { return f.awaitWakeUp(heir, request) }
	}
	t.Run("fails, for Retry to decide", func(t *testing.T) {
		f := newFixture(t)
		_, result := crash(f)
		f.wantEnding(result(), engine.Ending{Status: interp.Failed, State: "T", Error: "Lambda.SdkClientException", Cause: "lost"})
	})
	t.Run("is made again with the same key if that is harmless", func(t *testing.T) {
		f := newFixture(t)
		f.service.idempotent = true
		sent, result := crash(f)
		if again := <-f.service.calls; again != sent {
			t.Errorf("sent %+v and then %+v", sent, again)
		}
		f.service.replies <- `"paid"`
		f.wantEnding(result(), paid)
	})
}

func TestAClaimOfUnknownResultIsReadBack(t *testing.T) {
	f := newFixture(t)
	_, request := f.schedule("m", callsOnce)
	f.faults.loseAnswer.Store(1)
	f.service.replies <- `"paid"`
	result := f.newWorker(1).call(request)
	<-f.service.calls
	f.wantEnding(<-result, paid)
}

func TestAReplyIsKeptUntilItCanBeCommitted(t *testing.T) {
	f := newFixture(t)
	// The task's timeout passes while the store is away.
	_, request := f.schedule("m", `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","TimeoutSeconds":1,"End":true}}}`)
	result := f.newWorker(1).call(request)
	<-f.service.calls
	f.faults.refuse.Store(2)
	f.faults.loseAnswer.Store(1)
	f.service.replies <- `"paid"`
	f.wantEnding(<-result, paid)
}

func TestAStoppingWorkerFinishesItsCallAndClaimsNoOther(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	_, first := f.schedule("first", callsOnce)
	waitingARN, waiting := f.schedule("waiting", callsOnce)
	inFlight := w.call(first)
	<-f.service.calls
	withoutSlot := <-w.call(waiting)

	drained := make(chan struct{})
	go func() { w.Drain(t.Context()); close(drained) }()
	if withoutSlot.Waits != engine.ForSlot || f.Describe(waitingARN).LastEventID != waiting.Attempt {
		t.Errorf("an attempt was claimed without a slot: %+v", withoutSlot)
	}
	f.service.replies <- `"paid"`
	<-drained
	f.wantEnding(<-inFlight, paid)
	if effect := <-w.call(waiting); effect.Kind != "" || f.Describe(waitingARN).LastEventID != waiting.Attempt {
		t.Errorf("a stopped worker claimed an attempt: %+v", effect)
	}
}

func TestStop(t *testing.T) {
	aborted := engine.Ending{Status: interp.Aborted}
	stop := func(f *fixture, arn string) {
		_, err := f.StopExecution(f.t.Context(), arn, nil)
		f.Check(err)
	}
	t.Run("refuses the claim", func(t *testing.T) {
		f := newFixture(t)
		arn, request := f.schedule("m", callsOnce)
		stop(f, arn)
		f.wantEnding(<-f.newWorker(1).call(request), aborted)
	})
	t.Run("reaches a call in flight without a signal", func(t *testing.T) {
		f := newFixture(t)
		arn, request := f.schedule("m", callsOnce)
		result := f.newWorker(1).call(request)
		<-f.service.calls
		stop(f, arn)
		<-f.service.hangUps
		f.wantEnding(<-result, aborted)
	})
	withToken := strings.Replace(runsJob, "glue:startJobRun.sync", "ecs:runTask.waitForTaskToken", 1)
	for kind, definition := range map[string]string{"job": runsJob, "container with a token": withToken} {
		t.Run("cancels a "+kind+" that was still being submitted", func(t *testing.T) {
			f := newFixture(t)
			arn, request := f.schedule("m", definition)
			result := f.newWorker(1).call(request)
			<-f.service.calls
			stop(f, arn)
			f.wantEnding(<-result, aborted)
			f.service.replies <- `{"JobRunId":"7"}`
			for m := range f.FreshMessages() {
				if m.Kind == store.CancelJob && m.Job.Submitted == `{"JobRunId":"7"}` {
					return
				}
			}
		})
	}
}

func TestAStepThatCannotCommitSaysWhy(t *testing.T) {
	f := newFixture(t)
	core, logs := observer.New(zap.WarnLevel)
	f.With(engine.Options{Logger: zap.New(core)})
	a := f.newWorker(1)
	arn, request := f.schedule("m", callsOnce)
	f.faults.refuse.Store(1)
	_, err := a.Step(t.Context(), request)
	if !errors.Is(err, errFault) || logs.FilterField(zap.Error(err)).Len() != 1 {
		t.Errorf("got %v and logged %v", err, logs.All())
	}
	f.faults.loseAnswer.Store(1)
	if _, err = a.Step(t.Context(), request); logs.FilterField(zap.String("execution", arn)).Len() != 1 {
		t.Errorf("once the execution had been read, got %v and logged %v", err, logs.All())
	}
}

func TestASubmittedJobIsWatchedAndNeverSubmittedAgain(t *testing.T) {
	f := newFixture(t)
	_, request := f.schedule("m", runsJob)
	f.service.replies <- `"paid"`
	for range 2 {
		if effect := <-f.newWorker(1).call(request); effect.Kind != interp.Watch {
			t.Fatalf("got %+v", effect)
		}
	}
	<-f.service.calls
	effect, err := f.newWorker(1).Poll(t.Context(), request)
	f.Check(err)
	f.wantEnding(effect, paid)
}
