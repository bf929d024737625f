package engine_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/testenv"
)

const mapsCalls = `{"StartAt":"M","States":{"M":{"Type":"Map","End":true,"ItemProcessor":` + callsOnce + `}}}`

func (w worker) callQuickly(f *fixture, request engine.Request) engine.Effect {
	effect, err := w.CallQuickly(f.t.Context(), request)
	f.Check(err)
	return effect
}

func TestCallsBegunEarlyRunTogetherAndOnce(t *testing.T) {
	const lanes = 3
	f := newFixture(t)
	w, revision := f.newWorker(lanes), f.Define("m", mapsCalls)
	e := f.Begin(revision, "run", `[1,2,3]`)
	request := engine.Request{Generation: e.Generation}
	opened, err := w.Step(t.Context(), request)
	f.Check(err)
	request.Strand = interp.StrandID{FanOut: opened.FanOut}
	effectsOf := func(early bool) []engine.Effect {
		request.BeginEarly = early
		effects, err := w.Effects(t.Context(), request, lanes)
		f.Check(err)
		return effects
	}

	w.SeeCall(revision.ID, "T", time.Second)
	if first := effectsOf(true)[0]; first.BegunEarly || !first.Slow {
		t.Fatalf("after a call of a second, the next is %+v", first)
	}
	w.SeeCall(revision.ID, "T", time.Millisecond)
	if first := effectsOf(false)[0]; first.BegunEarly || first.Slow {
		t.Fatalf("a call that nobody asked to begin early is %+v", first)
	}
	effects := effectsOf(true)
	for range lanes {
		<-f.service.calls
	}
	for range lanes {
		f.service.replies <- `"paid"`
	}
	for lane, effect := range effects {
		if !effect.BegunEarly {
			t.Errorf("lane %d is %+v", lane, effect)
		}
		request.Strand.Lane, request.Attempt = lane, effect.Attempt
		if w.callQuickly(f, request).Slow { // as on a busy machine
			<-w.call(request)
		}
	}
	// A replay on another worker asks again.
	f.wantEnding(<-f.newWorker(1).call(request), engine.Ending{Status: interp.Succeeded, Output: `["paid","paid","paid"]`})
}

func TestAWaitAfterACallBegunEarlyCountsFromTheReply(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	revision := f.Define("m", `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","Next":"W"},"W":{"Type":"Wait","Seconds":3600,"End":true}}}`)
	e := f.Begin(revision, "run", `{}`)
	request := engine.Request{Generation: e.Generation, BeginEarly: true}
	call, err := w.Step(t.Context(), request)
	f.Check(err)
	_, err = w.Effects(t.Context(), request, 1)
	f.Check(err)
	<-f.service.calls
	f.service.replies <- `"paid"`
	w.Drain(t.Context())

	replied := time.Now()
	time.Sleep(50 * time.Millisecond) // the lane's wait in line
	request.Attempt = call.Attempt
	most := time.Hour - time.Since(replied)
	if wait := w.callQuickly(f, request); wait.Kind != interp.Sleep || wait.After > most {
		t.Errorf("the effect is %+v, and should be a sleep of at most %v", wait, most)
	}
}

func TestAChainOfTasksTakesOneStepForEach(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(2)
	_, request := f.schedule("m", `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","Next":"U"},
		"U":{"Type":"Task","Resource":"FN:pay","Next":"V"},"V":{"Type":"Task","Resource":"FN:pay","End":true}}}`)
	var steps atomic.Int32
	w.AroundSteps(func(commit func() error) error {
		steps.Add(1)
		return commit()
	})
	w.QueueAfter(time.Hour)
	ask := func() <-chan engine.Effect {
		result := make(chan engine.Effect, 1)
		go func() { result <- w.callQuickly(f, request) }()
		return result
	}
	result := ask()
	<-f.service.calls
	testenv.Await(t, "the request to wait", func() bool { return w.IsAsked(request) })
	f.service.replies <- `1`
	request.Attempt = (<-result).Attempt

	// U is called before the runtime asks, and so V is not.
	<-f.service.calls
	f.service.replies <- `2`
	testenv.Await(t, "U to end", func() bool { return w.CallsInFlight() == 0 })
	if got := steps.Load(); got != 3 || len(f.service.calls) > 0 {
		t.Errorf("two calls took %d steps, and %d more were made", got, len(f.service.calls))
	}
	request.Attempt = (<-ask()).Attempt
	result = ask()
	<-f.service.calls
	f.service.replies <- `"paid"`
	f.wantEnding(<-result, paid)
}

func TestARepeatedReplyLeavesTheNextCallInItsQueue(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(2)
	_, request := f.schedule("m", `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:pay","Next":"U"},
		"U":{"Type":"Task","Resource":"FN:pay","End":true}}}`)
	var replied atomic.Bool
	w.AroundSteps(func(commit func() error) error {
		if replied.Swap(false) { // the store repeats a step whose commit it did not hear of
			f.setPaused("m", true)
			f.Check(commit())
			f.setPaused("m", false)
		}
		return commit()
	})
	result := make(chan engine.Effect, 1)
	go func() { result <- w.callQuickly(f, request) }()
	<-f.service.calls
	testenv.Await(t, "the request to wait", func() bool { return w.IsAsked(request) })
	replied.Store(true)
	f.service.replies <- `1`
	<-result

	f.run(w)
	testenv.Await(t, "the next call", func() bool { return len(f.service.calls) > 0 })
	<-f.service.calls
	f.service.replies <- `"paid"`
	f.wantEnding(f.awaitWakeUp(w, request), paid)
}
