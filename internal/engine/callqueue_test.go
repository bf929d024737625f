package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// run has a worker attend to the queues until the test ends.
func (f *fixture) run(w worker) worker {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	f.t.Cleanup(func() { stop(); running.Wait() })
	return w
}

// awaitWakeUp returns the effect that a workflow finds when it is woken.
func (f *fixture) awaitWakeUp(w worker, request engine.Request) engine.Effect {
	f.t.Helper()
	for m := range f.FreshMessages() {
		if m.Kind == store.WakeStrand && m.Generation == request.Generation {
			break
		}
	}
	effect, err := w.Step(f.t.Context(), request)
	f.Check(err)
	return effect
}

func (f *fixture) holdups(request engine.Request) []engine.Holdup {
	f.t.Helper()
	holdups, err := f.Holdups(f.t.Context(), request.Generation.ExecutionID)
	f.Check(err)
	return holdups
}

// occupy makes a call that hangs, and so fills a worker of one slot.
func (f *fixture) occupy(w worker) <-chan engine.Effect {
	_, request := f.schedule("occupier", callsOnce)
	result := w.call(request)
	<-f.service.calls
	return result
}

// enqueue schedules a call that a full worker then queues.
func (f *fixture) enqueue(w worker, name, definition string) (string, engine.Request) {
	f.t.Helper()
	arn, request := f.schedule(name, definition)
	if effect := <-w.call(request); effect.Kind != interp.Await || effect.Waits != engine.ForSlot {
		f.t.Fatalf("without a slot, the effect is %+v", effect)
	}
	return arn, request
}

// detach makes a call that hangs, and returns when its workflow may sleep.
func (f *fixture) detach(w worker, definition string) (string, engine.Request) {
	f.t.Helper()
	w.QueueAfter(0)
	arn, request := f.schedule("m", definition)
	w.call(request)
	<-f.service.calls
	<-f.newWorker(1).call(request) // as after its workflow has continued as new
	if effect, err := w.Step(f.t.Context(), request); err != nil || effect.Kind != interp.Await || effect.Waits != engine.ForCall {
		f.t.Fatalf("during a long call, the effect is %+v, %v", effect, err)
	}
	return arn, request
}

func TestACallThatLacksASlot(t *testing.T) {
	t.Run("shows as held up, and is made when one comes free", func(t *testing.T) {
		f := newFixture(t)
		w := f.run(f.newWorker(1))
		occupier := f.occupy(w)
		_, request := f.enqueue(w, "m", callsOnce)
		if holdups := f.holdups(request); len(holdups) != 1 || holdups[0].Reason != engine.NeedsSlot || holdups[0].State != "T" {
			t.Errorf("the holdups are %+v", holdups)
		}
		f.service.replies <- `"paid"`
		<-occupier
		<-f.service.calls
		if holdups := f.holdups(request); len(holdups) != 0 {
			t.Errorf("in flight, the holdups are %+v", holdups)
		}
		f.service.replies <- `"paid"`
		f.wantEnding(f.awaitWakeUp(w, request), paid)
	})
	t.Run("is made by a worker that has one", func(t *testing.T) {
		f := newFixture(t)
		full := f.run(f.newWorker(1))
		f.occupy(full)
		_, request := f.enqueue(full, "m", callsOnce)
		idle := f.run(f.newWorker(1))
		<-f.service.calls
		if full.CallsInFlight() != 1 || idle.CallsInFlight() != 1 {
			t.Errorf("the workers have %d and %d calls in flight", full.CallsInFlight(), idle.CallsInFlight())
		}
		full.kill()
		f.service.replies <- `"paid"`
		f.wantEnding(f.awaitWakeUp(idle, request), paid)
	})
	t.Run("times out", func(t *testing.T) {
		f := newFixture(t)
		w := f.run(f.newWorker(1))
		f.occupy(w)
		_, request := f.enqueue(w, "m", `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","TimeoutSeconds":1,"End":true}}}`)
		effect, err := w.Step(t.Context(), request)
		for ; err == nil && effect.Kind == interp.Await && effect.After <= time.Second; effect, err = w.Step(t.Context(), request) {
			time.Sleep(effect.After) // as its workflow would
		}
		f.Check(err)
		f.wantEnding(effect, engine.Ending{Status: interp.Failed, State: "T", Error: "States.Timeout"})
	})
	t.Run("is stopped", func(t *testing.T) {
		f := newFixture(t)
		w := f.newWorker(1)
		f.occupy(w)
		arn, request := f.enqueue(w, "m", callsOnce)
		_, err := f.StopExecution(t.Context(), arn, nil)
		f.Check(err)
		f.wantEnding(f.awaitWakeUp(w, request), engine.Ending{Status: interp.Aborted})
		if holdups := f.holdups(request); len(holdups) != 0 {
			t.Errorf("it is still queued: %+v", holdups)
		}
	})
}

func TestALongCall(t *testing.T) {
	t.Run("takes no step until its reply, which wakes its workflow", func(t *testing.T) {
		f := newFixture(t)
		w := f.newWorker(1)
		var steps atomic.Int32
		w.AroundSteps(func(commit func() error) error {
			steps.Add(1)
			return commit()
		})
		_, request := f.detach(w, callsOnce)
		f.run(w)
		before := steps.Load()
		for range 3 { // each lasts a second
			_, other := f.schedule(store.NewID(), `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","TimeoutSeconds":1,"End":true}}}`)
			<-f.newWorker(1).call(other)
			<-f.service.calls
		}
		if f.Check(w.CheckOwnQueue(t.Context())); steps.Load() != before {
			t.Errorf("it took %d steps while it waited", steps.Load()-before)
		}
		f.service.replies <- `"paid"`
		f.wantEnding(f.awaitWakeUp(w, request), paid)
	})
	t.Run("needs no wake-up while a request waits for it", func(t *testing.T) {
		f := newFixture(t)
		w := f.newWorker(1)
		_, request := f.schedule("m", callsOnce)
		f.EmptyOutbox()
		result := w.call(request)
		<-f.service.calls
		if effect, err := w.Step(t.Context(), request); err != nil || effect.Kind != interp.Call || !effect.Slow {
			t.Errorf("a workflow that gave up its request is told %+v, %v", effect, err)
		}
		f.service.replies <- `"paid"`
		if f.wantEnding(<-result, paid); len(f.FreshMessages()) > 0 {
			t.Errorf("it posted %+v", <-f.FreshMessages())
		}
		// The last step's effect could be lost with the worker.
		later, err := f.LeaseMessages(t.Context(), time.Now().Add(time.Minute), time.Minute, 10)
		if err != nil || len(later) != 1 || later[0].Kind != store.WakeStrand {
			t.Errorf("the outbox has %v, %v", later, err)
		}
	})
	t.Run("is taken over when its worker dies with the request", func(t *testing.T) {
		f := newFixture(t)
		dying, heir := f.newWorker(1), f.run(f.newWorker(1))
		_, request := f.schedule("m", callsOnce)
		dying.call(request)
		<-f.service.calls
		dying.kill()
		f.Check(dying.lease.Release(t.Context()))
		f.wantEnding(f.awaitWakeUp(heir, request), engine.Ending{Status: interp.Failed, State: "T", Error: "Lambda.SdkClientException", Cause: "lost"})
	})
	t.Run("is broken off by a stop that it was not told of", func(t *testing.T) {
		f := newFixture(t)
		w := f.newWorker(1)
		arn, _ := f.detach(w, callsOnce)
		_, err := f.Peer().StopExecution(t.Context(), arn, nil)
		f.Check(err)
		f.Check(w.CheckOwnQueue(t.Context()))
		<-f.service.hangUps
	})
	t.Run("is taken over when its worker dies", func(t *testing.T) {
		f := newFixture(t)
		dying, heir := f.newWorker(1), f.run(f.newWorker(1))
		_, request := f.detach(dying, callsOnce)
		dying.kill()
		f.Check(dying.lease.Release(t.Context()))
		f.wantEnding(f.awaitWakeUp(heir, request), engine.Ending{Status: interp.Failed, State: "T", Error: "Lambda.SdkClientException", Cause: "lost"})
	})
}

func TestACallIsBrokenOffWhenItsSiblingFails(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	e := f.Begin(f.Define("m", `{"StartAt":"P","States":{"W":{"Type":"Wait","Seconds":3600,"End":true},
		"P":{"Type":"Parallel","End":true,"Catch":[{"ErrorEquals":["States.ALL"],"Next":"W"}],"Branches":[`+callsOnce+`,
		{"StartAt":"U","States":{"U":{"Type":"Task","Resource":"FN:pay","Next":"F"},"F":{"Type":"Fail"}}}]}}}`), "run", `{}`)
	var lanes []interp.Effect
	f.Stepper(e.Generation)(func(x *interp.Execution) {
		x.Advance(interp.Root)
		lanes = slices.Collect(x.Effects())[1:]
	})
	result := w.call(engine.Request{Generation: e.Generation, Strand: lanes[0].Strand, Attempt: lanes[0].Attempt.ID})
	<-f.service.calls
	f.Stepper(e.Generation)(func(x *interp.Execution) {
		x.Claim(lanes[1].AttemptID(), "other")
		x.Submitted(lanes[1].AttemptID(), "other", interp.Outcome{Output: lanes[1].Attempt.Parameters})
	})
	<-f.service.hangUps
	if effect := <-result; effect.Kind != interp.Over || f.Describe(e.ARN).Status != interp.Running {
		t.Errorf("the lane's effect is %+v, and the execution is %s", effect, f.Describe(e.ARN).Status)
	}
}

func TestAWorkerThatWasTakenForDeadLeavesTheJobToItsNewOwner(t *testing.T) {
	f := newFixture(t)
	f.service.idempotent = true
	paused := f.newWorker(1)
	_, request := f.schedule("m", runsJob)
	late := paused.call(request)
	<-f.service.calls
	f.Stepper(request.Generation)(func(x *interp.Execution) {
		attempt := x.Effect(interp.Root)
		x.TakeOver(attempt.AttemptID(), attempt.Attempt.Owner, "heir")
		x.Submitted(attempt.AttemptID(), "heir", interp.Outcome{Output: attempt.Attempt.Parameters})
	})
	f.service.replies <- `{}`
	if effect := <-late; effect.Kind != interp.Watch {
		t.Errorf("the effect is %+v", effect)
	}
	for paused.Drain(t.Context()); len(f.FreshMessages()) > 0; {
		if m := <-f.FreshMessages(); m.Kind == store.CancelJob {
			t.Error("it stopped the job that another worker watches")
		}
	}
}

func TestNoCallIsMadeIfItsClaimIsRepeatedAfterARedrive(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	arn, request := f.schedule("m", runsJob) // Drain waits for a job's submission, if there is one
	f.service.replies <- `{}`
	var interfering sync.Once
	w.AroundSteps(func(commit func() error) error {
		// The store repeats a step whose connection broke, as it does while a worker is paused.
		interfering.Do(func() {
			err := commit()
			_, stopErr := f.StopExecution(t.Context(), arn, nil)
			_, redriveErr := f.RedriveExecution(t.Context(), engine.Redrive{ARN: arn})
			if err := errors.Join(err, stopErr, redriveErr); err != nil {
				t.Error(err)
			}
		})
		return commit()
	})
	if effect := <-w.call(request); effect.Kind != interp.Over {
		t.Errorf("the effect is %+v", effect)
	}
	if w.Drain(t.Context()); len(f.service.calls) > 0 {
		t.Error("it made the call of a generation that had been replaced")
	}
}

func TestARedriveLeavesNoAttemptInTheQueueOfItsCall(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	arn, request := f.detach(w, `{"StartAt":"T","States":{"T":{"Type":"Task","End":true,
		"Resource":"arn:aws:states:::sqs:sendMessage.waitForTaskToken","Parameters":{"MessageBody.$":"$$.Task.Token"}}}}`)
	f.Stepper(request.Generation)(func(x *interp.Execution) {
		x.Answer(x.Effect(interp.Root).Attempt.Token, interp.Outcome{Output: value.TrustedDoc(`"early"`)})
	})
	w.kill()
	f.Check(w.lease.Release(t.Context()))
	_, err := f.StopExecution(t.Context(), arn, nil)
	f.Check(err)
	_, err = f.RedriveExecution(t.Context(), engine.Redrive{ARN: arn})
	f.Check(err)
	// Workers would look at such an entry without pause, and find no call to make.
	if entries, err := f.Read(t.Context()).QueueEntries("worker "+w.WorkerID, 1); err != nil || len(entries) > 0 {
		t.Errorf("the queue has %+v, %v", entries, err)
	}
}

func TestALongCallWakesItsWorkflowIfAnOlderReleaseDroppedItsQueue(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	_, request := f.detach(w, callsOnce)
	// v0.1.0 knows of no queue, and leaves it out when it writes the checkpoint, as for a heartbeat.
	f.Stepper(request.Generation)(func(x *interp.Execution) { x.Enqueue(x.Effect(interp.Root).AttemptID(), "") })
	f.service.replies <- `"paid"`
	for w.Drain(t.Context()); len(f.FreshMessages()) > 0; {
		if m := <-f.FreshMessages(); m.Kind == store.WakeStrand {
			return
		}
	}
	t.Error("the reply did not wake the workflow")
}

func TestADeniedPollShowsAndCountsAsStuckUntilOneIsAllowed(t *testing.T) {
	f := newFixture(t)
	w, reconciler := f.newWorker(1), f.NewReconciler(nil)
	_, request := f.schedule("m", runsJob)
	f.service.replies <- `{}`
	<-w.call(request)
	for _, poll := range []struct {
		err   error
		stuck int
	}{{&task.Denied{Action: "glue:GetJobRun"}, 1}, {errFault, 1}, {nil, 0}} {
		w.Caller = unfinishedJob{f.service, poll.err}
		_, err := w.Poll(t.Context(), request)
		f.Check(err)
		stuck, err := reconciler.Stuck(t.Context())
		holdups := f.holdups(request)
		if f.Check(err); stuck != poll.stuck || len(holdups) != stuck || (stuck > 0 && holdups[0].Detail != "glue:GetJobRun") {
			t.Errorf("after the error %v, %d are stuck, with %+v", poll.err, stuck, holdups)
		}
	}
}

type unfinishedJob struct {
	task.Caller
	err error
}

func (j unfinishedJob) Poll(context.Context, task.Call, *value.Doc) (*value.Doc, error) {
	return nil, j.err
}
