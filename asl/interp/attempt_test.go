package interp_test

import (
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
)

const (
	callback = `"Resource":"arn:aws:states:::sqs:sendMessage.waitForTaskToken","Parameters":{"MessageBody.$":"$$.Task.Token"}`
	job      = `"Resource":"arn:aws:states:::glue:startJobRun.sync","Parameters":{"JobName":"j"}`
	activity = `"Resource":"arn:aws:states:us-east-1:123456789012:activity:work"`
)

func oneTask(fields string) string {
	return `{"StartAt":"T","States":{"T":{"Type":"Task",` + fields + `,"End":true}}}`
}

func output(text string) interp.Outcome { return interp.Outcome{Output: value.TrustedDoc(text)} }

// want takes a step and checks what it reports.
func (h *harness) want(want bool, what string, do func(*interp.Execution) bool) {
	h.t.Helper()
	h.step(func(x *interp.Execution) {
		h.t.Helper()
		if got := do(x); got != want {
			h.t.Fatalf("%s: got %v, want %v", what, got, want)
		}
	})
}

func (h *harness) wantAnswer(accepted bool, token, text string) {
	h.t.Helper()
	h.want(accepted, "answer "+token, func(x *interp.Execution) bool { return x.Answer(token, output(text)) })
}

func (h *harness) pass(d time.Duration) { h.clock.Time = h.clock.Time.Add(d) }

// claimed runs to the first task and claims it for "me".
func (h *harness) claimed() (id interp.AttemptID) {
	h.step(func(x *interp.Execution) {
		x.Advance(interp.Root)
		id = x.Effect(interp.Root).AttemptID()
		x.Claim(id, "me")
	})
	return id
}

func TestAClaimHasOneOwner(t *testing.T) {
	h := start(t, oneTask(`"Resource":"FN:echo"`), `{}`)
	id := h.claimed()
	h.want(true, "repeat the claim", func(x *interp.Execution) bool { return x.Claim(id, "me") })
	h.want(false, "claim as another", func(x *interp.Execution) bool { return x.Claim(id, "you") })
	h.want(false, "take over from a stranger", func(x *interp.Execution) bool { return x.TakeOver(id, "them", "you") })
	h.want(true, "take over", func(x *interp.Execution) bool { return x.TakeOver(id, "me", "you") })
	h.want(false, "reply as the old owner", func(x *interp.Execution) bool { return x.Submitted(id, "me", output("1")) })
	h.want(true, "reply", func(x *interp.Execution) bool { return x.Submitted(id, "you", output("2")) })
	h.want(false, "reply again", func(x *interp.Execution) bool { return x.Submitted(id, "you", output("3")) })
	h.wantLast(interp.ExecutionSucceeded, "2")
	if got := h.count(interp.LambdaFunctionStarted, "T"); got != 1 {
		t.Errorf("started %d times", got)
	}
}

func TestATokenBelongsToOneAttempt(t *testing.T) {
	h := start(t, oneTask(callback+`,"TimeoutSeconds":10,"Retry":[{"ErrorEquals":["States.Timeout"]}]`), `{}`).settle()
	h.pass(10 * time.Second)
	h.wantAnswer(false, "token1", "1") // although no driver has noticed the timeout
	h.step(func(x *interp.Execution) { x.Advance(interp.Root) })
	h.pass(time.Second)
	h.step(func(x *interp.Execution) { x.Advance(interp.Root) })
	h.wantAnswer(false, "token2", "2") // it has not been handed out
	h.settle()
	h.wantAnswer(false, "token1", "3")
	h.wantAnswer(false, "", "4")
	h.wantAnswer(true, "token2", "5")
	h.wantAnswer(false, "token2", "6")
	h.wantLast(interp.ExecutionSucceeded, "5")
}

func TestAnEarlyCallbackIsKept(t *testing.T) {
	for name, then := range map[string]func(*harness, interp.AttemptID){
		"the call returns": func(h *harness, id interp.AttemptID) {
			h.step(func(x *interp.Execution) { x.Submitted(id, "me", output("{}")) })
		},
		"the call fails": func(h *harness, id interp.AttemptID) {
			h.step(func(x *interp.Execution) { x.Submitted(id, "me", interp.Outcome{Failure: asl.NewFailure("Lost", "")}) })
		},
		"the call times out": func(h *harness, _ interp.AttemptID) {
			h.pass(time.Minute)
			h.step(func(x *interp.Execution) { x.Advance(interp.Root) })
		},
		"it is stopped and redriven": func(h *harness, _ interp.AttemptID) {
			h.step(func(x *interp.Execution) { x.Stop(nil) })
			h.redrive(nil)
			h.finish()
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, oneTask(callback+`,"TimeoutSeconds":10`), `{}`)
			id := h.claimed()
			h.wantAnswer(true, "token1", `"early"`)
			h.wantAnswer(false, "token1", `"second"`)
			then(h, id)
			h.wantLast(interp.ExecutionSucceeded, `"early"`)
		})
	}
}

func TestHeartbeats(t *testing.T) {
	const definition = `{"StartAt":"T","States":{
		"T":{"Type":"Task",` + callback + `,"TimeoutSeconds":25,"HeartbeatSeconds":10,"End":true,
			"Catch":[{"ErrorEquals":["States.HeartbeatTimeout"],"Next":"Silent"}]},
		"Silent":{"Type":"Fail","Error":"Silent"}}}`
	for beats, want := range map[int]struct {
		err   string
		after time.Duration
	}{0: {"Silent", 10 * time.Second}, 1: {"Silent", 19 * time.Second}, 2: {asl.ErrorTimeout, 25 * time.Second}} {
		h := start(t, definition, `{}`).settle()
		for range beats {
			h.pass(9 * time.Second)
			h.want(true, "heartbeat", func(x *interp.Execution) bool { return x.Heartbeat("token1") })
		}
		h.finish().wantLast(interp.ExecutionFailed, want.err)
		if got := h.last().Time.Sub(h.events[0].Time); got != want.after {
			t.Errorf("with %d heartbeats it ended after %v, want %v", beats, got, want.after)
		}
	}
}

func TestAnActivityTimesOutFromWhenItIsTaken(t *testing.T) {
	h := start(t, oneTask(activity+`,"TimeoutSeconds":10`), `{}`).settle()
	h.pass(time.Hour)
	h.step(func(x *interp.Execution) { x.Advance(interp.Root) })
	h.want(true, "take", func(x *interp.Execution) bool { return x.Take(interp.Root, "") != nil })
	h.want(false, "take again", func(x *interp.Execution) bool { return x.Take(interp.Root, "") != nil })
	h.finish().wantLast(interp.ExecutionFailed, asl.ErrorTimeout)
	if got := h.last().Time.Sub(h.events[0].Time); got != time.Hour+10*time.Second {
		t.Errorf("it ended after %v", got)
	}
}

func TestAJobIsStoppedOnlyIfItsTaskGivesUp(t *testing.T) {
	inParallel := `{"StartAt":"P","States":{"P":{"Type":"Parallel","End":true,"Branches":[` + oneTask(job) + `,
		{"StartAt":"W","States":{"W":{"Type":"Wait","Seconds":1,"Next":"F"},"F":{"Type":"Fail"}}}]}}}`
	const container = `"Resource":"arn:aws:states:::ecs:runTask.waitForTaskToken","Parameters":{"TaskDefinition.$":"$$.Task.Token"}`
	ends := func(outcome interp.Outcome) func(*interp.Execution) {
		return func(x *interp.Execution) { x.JobEnded(x.Effect(interp.Root).AttemptID(), outcome) }
	}
	for name, test := range map[string]struct {
		definition string
		input      func(*interp.Execution)
		stops      int
	}{
		"timeout":         {oneTask(job + `,"TimeoutSeconds":5`), func(*interp.Execution) {}, 1},
		"machine timeout": {oneTask(job), func(*interp.Execution) {}, 1},
		"sibling fails":   {inParallel, func(*interp.Execution) {}, 1},
		"stop":            {oneTask(job), func(x *interp.Execution) { x.Stop(nil) }, 1},
		"job succeeds":    {oneTask(job), ends(output("1")), 0},
		"job fails":       {oneTask(job), ends(interp.Outcome{Failure: asl.NewFailure("Bad", "")}), 0},
		"token":           {oneTask(job), func(x *interp.Execution) { x.Answer("token1", output("1")) }, 0},

		"a container with a token is stopped": {oneTask(container), func(x *interp.Execution) { x.Stop(nil) }, 1},
		"a container misses its heartbeat":    {oneTask(container + `,"HeartbeatSeconds":5`), func(*interp.Execution) {}, 1},
		"a container returns its token":       {oneTask(container), func(x *interp.Execution) { x.Answer("token1", output("1")) }, 0},
		"a message with a token is stopped":   {oneTask(callback), func(x *interp.Execution) { x.Stop(nil) }, 0},
	} {
		h := start(t, test.definition, `{}`).settle()
		h.step(test.input)
		if got := len(h.finish().abandoned); got != test.stops {
			t.Errorf("%s: %d jobs to stop, want %d", name, got, test.stops)
		}
	}
}

func TestAJobIsPolledOnceMoreBeforeItsTaskTimesOut(t *testing.T) {
	for _, limit := range []string{`,"TimeoutSeconds":60`, `,"HeartbeatSeconds":60`} {
		overdue := func() (*harness, interp.AttemptID) {
			h := start(t, oneTask(job+limit), `{}`).settle()
			id := h.x.Effect(interp.Root).AttemptID()
			h.pass(59 * time.Second)
			early := h.clock.Time
			h.pass(time.Hour) // as when no worker runs
			h.step(func(x *interp.Execution) { x.Advance(interp.Root) })
			h.step(func(x *interp.Execution) { x.JobPolled(id, early) })
			if effect := h.x.Effect(interp.Root); effect.Kind != interp.Watch || effect.Until.After(h.clock.Time) {
				t.Fatalf("%s: no poll is due: %+v", limit, effect)
			}
			return h, id
		}

		h, id := overdue()
		h.step(func(x *interp.Execution) { x.JobEnded(id, output("1")) })
		h.wantLast(interp.ExecutionSucceeded, "1")
		if len(h.abandoned) != 0 {
			t.Errorf("%s: a job that had ended is to be stopped", limit)
		}

		h, id = overdue()
		h.step(func(x *interp.Execution) { x.JobPolled(id, h.clock.Time) })
		h.wantLast(interp.ExecutionFailed, asl.ErrorTimeout)
		if len(h.abandoned) != 1 {
			t.Errorf("%s: %d jobs to stop, want 1", limit, len(h.abandoned))
		}
	}
}

func TestATokenNamesItsStrandForAsLongAsItsAttemptLasts(t *testing.T) {
	for _, steady := range []bool{true, false} {
		h := start(t, parallelOf(3, tokenState), `{}`)
		h.steady = steady
		h.settle()
		for _, lane := range []int{1, 2, 0} {
			want := interp.StrandID{FanOut: h.x.Effect(interp.Root).FanOut, Lane: lane}
			var token string
			h.step(func(x *interp.Execution) { token = x.Take(want, "").Token })
			if got, found := h.x.TokenStrand(token); !found || got != want {
				t.Errorf("%s belongs to %v (%t), want %v", token, got, found, want)
			}
			h.step(func(x *interp.Execution) { x.Answer(token, interp.Outcome{Output: value.TrustedDoc("1")}) })
			if _, found := h.x.TokenStrand(token); found {
				t.Errorf("%s outlives its attempt", token)
			}
		}
		h.wantLast(interp.ExecutionSucceeded, `{}`)
	}
}
