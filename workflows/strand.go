package workflows

import (
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	// When an activity or a child workflow fails, its strand tries again
	// without limit. The delay doubles from minDelay to maxDelay.
	minDelay, maxDelay = 250 * time.Millisecond, 10 * time.Second

	heartbeatTimeout = 10 * time.Second

	// leanFormat is the first format of effects whose activities send no heartbeats, and whose fan-outs
	// begin in their parent. Older effects are carried out as they were, so that their histories replay.
	leanFormat = 3
)

func nextDelay(last time.Duration) time.Duration { return min(max(2*last, minDelay), maxDelay) }

// A strand is what a run knows of the execution's top level, or of one lane.
type strand struct {
	*run
	ctx    workflow.Context
	id     interp.StrandID
	wake   workflow.ReceiveChannel
	effect engine.Effect

	activityDelay time.Duration // zero if the last activity succeeded
	childDelay    time.Duration // zero if no child of lastFanOut has failed
	lastFanOut    int64
	hasChildren   bool
	polls         int // of the current job
}

func (r *run) newStrand(ctx workflow.Context, id interp.StrandID, effect engine.Effect) *strand {
	return &strand{run: r, ctx: ctx, id: id, effect: effect, wake: workflow.GetSignalChannel(ctx, WakeSignal(id))}
}

// drive carries out effects until the strand has no more, its next call was begun early, or the run is stopping.
func (s *strand) drive() {
	for !s.stopping() && !s.effect.BegunEarly {
		if s.inParent && s.mustWait() {
			s.stop()
			return
		}
		if s.id == interp.Root && s.mustWait() && !s.beginsInParent() {
			s.index(s.ctx, interp.Running, s.effect.State)
		}
		switch s.effect.Kind {
		case interp.Run:
			s.step()
		case interp.Sleep, interp.Await:
			s.sleep(s.effect.After)
			s.step()
		case interp.Call:
			s.call()
		case interp.Watch:
			s.sleep(min(s.effect.After, task.PollInterval(s.polls)))
			s.polls++
			s.executeLong(activities.Poll, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
		case interp.FanOut, interp.Distribute:
			s.fanOut()
		case interp.Idle, interp.Over:
			return
		}
		s.countEffect()
	}
	// Another lane may have heard first that the fan-out is over, although it was this lane's attempt that failed it.
	if s.MayFail && !s.inParent && s.stopping() && !s.continueAsNew && s.failure == nil && s.effect.Attempt != 0 && !s.effect.BegunEarly {
		s.executeLocal(activities.Step)
	}
}

func (s *strand) stopping() bool { return s.ctx.Err() != nil }

func (s *strand) step() {
	if s.endTaskIfLong(s.ctx); !s.stopping() {
		s.executeLocal(activities.Step)
	}
}

func (s *strand) call() {
	if s.effect.Slow {
		// If this activity times out the call goes on, and the next activity waits for the same call.
		s.executeLong(activities.Call, workflow.ActivityOptions{StartToCloseTimeout: time.Hour, HeartbeatTimeout: heartbeatTimeout})
	} else if s.endTaskIfLong(s.ctx); !s.stopping() {
		s.executeLocal(activities.Call)
	}
}

// sleep waits until d has passed, the strand is woken, one of the futures is ready or the run is stopping.
func (s *strand) sleep(d time.Duration, futures ...workflow.Future) {
	if d <= 0 || drain(s.wake) {
		return
	}
	ctx, cancelTimer := workflow.WithCancel(s.ctx)
	defer cancelTimer()
	timer := workflow.NewTimerWithOptions(ctx, d, workflow.TimerOptions{Summary: s.summary() + s.wait().suffix()})
	s.await(append(slices.Clip(futures), timer)...)
}

// await waits until the strand is woken or one of the futures is ready.
func (s *strand) await(futures ...workflow.Future) {
	selector := workflow.NewSelector(s.ctx).AddReceive(s.wake, func(workflow.ReceiveChannel, bool) { drain(s.wake) })
	for _, future := range futures {
		selector.AddFuture(future, func(workflow.Future) {})
	}
	endWait := s.beginWait()
	selector.Select(s.ctx)
	endWait()
}

// drain discards the signals in a channel, and reports whether there were any.
func drain(wake workflow.ReceiveChannel) (woken bool) {
	for wake.ReceiveAsync(nil) {
		woken = true
	}
	return woken
}

// The strand retries in Temporal's place, so that the attempts of a long outage count towards continuing as new.
var noRetry = &temporal.RetryPolicy{MaximumAttempts: 1}

func localOptions(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: 30 * time.Second, RetryPolicy: noRetry, Summary: summary,
	})
}

func (s *strand) executeLocal(activity string) {
	ctx, _ := workflow.NewDisconnectedContext(s.ctx)
	ctx = localOptions(ctx, s.summary())
	if s.effect.Format < leanFormat {
		s.receive(workflow.ExecuteLocalActivity(ctx, activity, s.request()))
	} else {
		labelled, request := activities.Labelled(activity, s.label(), s.request())
		s.receive(workflow.ExecuteLocalActivity(ctx, labelled, request))
	}
	if s.effect.EndedFromOutside {
		s.markersAtRisk = historyLength(ctx)
	}
	s.showFailedAttempt(ctx)
}

// executeLong runs an activity that lasts as long as a call or a job. Heartbeats are billed, so it sends none. If its
// worker dies, the engine wakes the strand, which then gives the activity up. The options are those of older effects.
func (s *strand) executeLong(activity string, older workflow.ActivityOptions) {
	if s.effect.Format < leanFormat {
		s.executeRegular(activity, older, nil)
		return
	}
	drain(s.wake) // the activity will read the store
	s.executeRegular(activity, workflow.ActivityOptions{StartToCloseTimeout: engine.LongestRequest + time.Minute}, s.wake)
}

// executeRegular gives the activity up if a signal comes on wake, which may be nil.
func (s *strand) executeRegular(activity string, options workflow.ActivityOptions, wake workflow.ReceiveChannel) {
	if s.stopping() {
		return
	}
	options.RetryPolicy, options.Summary = noRetry, s.summary()
	defer s.beginWait()()
	ctx, giveUp := s.ctx, func() {}
	if wake != nil {
		ctx, giveUp = workflow.WithCancel(ctx)
	}
	defer giveUp()
	result := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, s.request())
	if wake != nil {
		// The signal stays unread, and so cuts short the pause before the next poll.
		workflow.NewSelector(ctx).AddFuture(result, func(workflow.Future) {}).AddReceive(wake, func(workflow.ReceiveChannel, bool) {}).Select(ctx)
		if !result.IsReady() {
			if s.effect.Kind == interp.Call {
				s.effect.Kind = interp.Run
			}
			return
		}
	}
	if s.MayFail && !s.MapRun && temporal.IsCanceledError(result.Get(ctx, nil)) {
		return // with its attempt, for the end of drive
	}
	s.receive(result)
	// The result is old if no worker was running when it arrived. A timer for its After would then fire late, so ask again.
	if succeeded := s.activityDelay == 0; succeeded && (s.effect.Kind == interp.Sleep || s.effect.Kind == interp.Await) {
		s.effect.Kind = interp.Run
	}
}

func (s *strand) request() engine.Request {
	request := engine.Request{
		Generation: s.Generation, Strand: s.id, Seen: s.Seen, Attempt: s.effect.Attempt, BeginEarly: s.beginsEarly(),
		Shows: s.effect.Format >= leanFormat, Brief: s.path.bytes > briefAfter, Item: s.item(),
	}
	if s.id == interp.Root && s.hasChildren {
		request.FanOut, request.FanOutState = s.effect.FanOut, s.effect.State
	}
	return request
}

// receive makes an activity's result the strand's next effect. If the
// activity failed, the strand sleeps and then asks the engine again.
func (s *strand) receive(result workflow.Future) {
	var next engine.Effect
	if err := result.Get(s.ctx, &next); err != nil && !activities.Details(err, activities.AttemptFailed, &next) {
		if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == activities.HandOver && !workflow.IsReplaying(s.ctx) {
			// This fails only the workflow task, and the history keeps nothing of that task.
			panic("leaving the workflow to another worker: " + failure.Message())
		}
		s.activityDelay = nextDelay(s.activityDelay)
		next = engine.Effect{Kind: interp.Sleep, Waits: engine.ForRecovery, After: s.activityDelay}
	} else {
		s.activityDelay = 0
	}
	if next.State == "" {
		next.State, next.Item = s.effect.State, s.effect.Item
	}
	if next.Attempt != s.effect.Attempt {
		s.polls = 0
	}
	if s.id == interp.Root {
		s.State = next.State
	}
	s.effect = next
	s.observe(next)
}
