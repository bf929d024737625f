package interp

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

// An Attempt is one run of a Task state. Each retry is another.
type Attempt struct {
	// ID is that of its …Scheduled event, so no other attempt of the execution has it.
	ID         int64      `json:"id"`
	Parameters *value.Doc `json:"parameters,omitzero"`
	AssumeRole string     `json:"assumeRole,omitzero"`
	Token      string     `json:"token,omitzero"`

	TimeoutSeconds   int64 `json:"timeoutSeconds,omitzero"`
	HeartbeatSeconds int64 `json:"heartbeatSeconds,omitzero"`

	// Owner is who claimed the attempt, and StartedAt when.
	Owner     string    `json:"owner,omitzero"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	BeatAt    time.Time `json:"beatAt,omitzero"`
	// Submitted is the reply to a call that does not end its task.
	Submitted *value.Doc `json:"submitted,omitzero"`

	// Queue is what [Execution.Enqueue] was last given, and QueuedAt when it first was.
	Queue    string    `json:"queue,omitzero"`
	QueuedAt time.Time `json:"queuedAt,omitzero"`
	// Awaited is what [Execution.SetAwaited] was last given.
	Awaited bool `json:"awaited,omitzero"`

	// Kept is an outcome that cannot be applied yet. It is a callback that came before
	// the reply to the call that sent its token, or a mock's answer that is due at KeptUntil.
	Kept      *Outcome  `json:"kept,omitzero"`
	KeptUntil time.Time `json:"keptUntil,omitzero"`

	// answered is not stored, since only the step that ends an attempt can also abandon it.
	answered bool
}

// An Outcome is the end of an attempt: an output or a failure.
type Outcome struct {
	Output  *value.Doc   `json:"output,omitzero"`
	Failure *asl.Failure `json:"failure,omitzero"`
	// AnsweredBy names whoever sent it with the task's token, if that is known.
	AnsweredBy string `json:"answeredBy,omitzero"`
	// Running says that a plain call goes on after this reply. It is then watched as a job is, and the history shows nothing of that.
	Running bool `json:"-"`
}

// A MockFunc answers an attempt in place of its resource, or returns nil to let
// it through. Invocation counts the state's earlier attempts in the execution.
type MockFunc func(state *asl.State, invocation int, parameters *value.Doc) *Mock

// A Mock is the outcome of an attempt and how long it takes to come.
type Mock struct {
	Outcome
	Delay time.Duration
}

// A Job is what a driver needs to call, poll or cancel for an attempt. It shares
// nothing with the execution, so it may go to another goroutine.
type Job struct {
	State      string
	Resource   asl.Resource
	Attempt    int64
	StartedAt  time.Time
	Parameters string
	AssumeRole string
	Submitted  string // empty until the call has returned
}

// Reply returns what the job's submission was answered with.
func (j *Job) Reply() *value.Doc { return value.TrustedDoc(j.Submitted) }

func (a *Attempt) job(state *asl.State) Job {
	job := Job{
		State: state.Name, Resource: state.Task.Resource,
		Attempt: a.ID, StartedAt: a.StartedAt, Parameters: a.Parameters.Text(), AssumeRole: a.AssumeRole,
	}
	if a.Submitted != nil {
		job.Submitted = a.Submitted.Text()
	}
	return job
}

func (a *Attempt) size() int {
	if a == nil {
		return 0
	}
	return size(a.Parameters)
}

func (a *Attempt) started() bool { return !a.StartedAt.IsZero() }

// deadlines returns when the attempt times out and when it misses a heartbeat. Zero is never.
func (a *Attempt) deadlines() (timeout, heartbeat time.Time) {
	// AWS starts a call at once, so its timeout also bounds a wait in a driver's queue.
	if from := cmp.Or(a.StartedAt, a.QueuedAt); !from.IsZero() && a.TimeoutSeconds > 0 {
		timeout = from.Add(seconds(a.TimeoutSeconds))
	}
	if a.started() && a.HeartbeatSeconds > 0 {
		heartbeat = a.BeatAt.Add(seconds(a.HeartbeatSeconds))
	}
	return timeout, heartbeat
}

func (x *Execution) schedule(s *strand, input *value.Doc) error {
	a, err := x.newAttempt(s, input)
	if err != nil {
		return err
	}
	resource, mock := s.resource(), x.mock(s, a)
	if exists := x.World.HasActivity; mock == nil && resource.Kind == asl.Activity && exists != nil && !exists(resource.ARN) {
		return runtimeError(fmt.Sprintf("The activity %s does not exist.", resource.ARN))
	}

	details := Details{TimeoutSeconds: a.TimeoutSeconds, HeartbeatSeconds: a.HeartbeatSeconds, TaskRoleARN: a.AssumeRole}
	if resource.Kind == asl.Integration {
		details.Parameters, details.Region = a.Parameters.Text(), x.info.Region
	} else {
		details.Input, details.Resource = a.Parameters.Text(), resource.ARN
	}
	if resource.Kind == asl.LambdaFunction {
		details.HeartbeatSeconds = 0 // its event has no such member
	}
	a.ID = x.recordTask(s, taskEvents[resource.Kind].scheduled, details)
	x.setPhase(s, inTask)
	x.setAttempt(s, a)

	if mock != nil {
		x.startAttempt(s, "", Details{})
		if resource.Pattern != asl.RequestResponse {
			x.submit(s, value.TrustedDoc("{}"))
		}
		a.Kept, a.KeptUntil = &mock.Outcome, x.Time.Add(mock.Delay)
		x.enqueue(s)
	}
	return nil
}

func (x *Execution) newAttempt(s *strand, input *value.Doc) (*Attempt, error) {
	fields, a := s.state.Task, &Attempt{Parameters: input}
	if fields.Resource.Kind == asl.Activity || fields.Resource.Pattern != asl.RequestResponse {
		a.Token = x.World.NewToken()
	}
	sc := x.scope(s, input)
	sc.token = a.Token

	var err error
	if s.state.Arguments != nil {
		if a.Parameters, err = evalDoc(s.state.Arguments, &sc.env); err != nil {
			return nil, err
		}
	}
	if a.TimeoutSeconds, err = evalOr(fields.TimeoutSeconds, &sc.env, 0); err != nil {
		return nil, err
	}
	if a.HeartbeatSeconds, err = evalOr(fields.HeartbeatSeconds, &sc.env, 0); err != nil {
		return nil, err
	}
	if a.AssumeRole, err = evalOr(fields.RoleARN, &sc.env, ""); err != nil {
		return nil, err
	}
	if err := checkSize(s, a.Parameters, x.info.Limits.Payload()); err != nil {
		return nil, err
	}
	return a, x.checkHeldBytes(s, a.size())
}

func (x *Execution) mock(s *strand, a *Attempt) *Mock {
	if x.World.Mock == nil {
		return nil
	}
	if x.Invocations == nil {
		x.Invocations = map[string]int{}
	}
	x.Invocations[s.State]++
	return x.World.Mock(s.state, x.Invocations[s.State]-1, a.Parameters)
}

func (x *Execution) startAttempt(s *strand, owner string, details Details) {
	s.Attempt.Owner, s.Attempt.StartedAt, s.Attempt.BeatAt = owner, x.Time, x.Time
	x.recordTask(s, taskEvents[s.resource().Kind].started, details)
}

func (x *Execution) submit(s *strand, reply *value.Doc) {
	s.Attempt.Submitted, s.Attempt.Queue = reply, ""
	x.takeIn(reply)
	x.recordTask(s, TaskSubmitted, Details{Output: reply.Text()})
}

// expire ends the strand's attempt if it has timed out or its kept outcome is due. A .sync job may have ended
// since it was last polled, so only [Execution.JobPolled] times out its task.
func (x *Execution) expire(s *strand) {
	a := s.Attempt
	deadline := earliest(a.deadlines())
	switch {
	// A callback that was accepted before the deadline wins over the timeout.
	case a.Kept != nil && x.reached(earliest(a.KeptUntil, deadline)) && (deadline.IsZero() || !a.KeptUntil.After(deadline)):
		x.endAttempt(s, *a.Kept)
	case x.reached(deadline) && attemptKind(a, s.resource()) != Watch:
		x.timeOutAttempt(s)
	}
}

func (x *Execution) timeOutAttempt(s *strand) {
	timeout, heartbeat := s.Attempt.deadlines()
	f := &fault{failure: timeoutFailure(), heartbeat: !earliest(timeout, heartbeat).Equal(timeout)}
	x.recordTask(s, taskEvents[s.resource().Kind].timedOut, failureDetails(f.failure))
	x.abandon(s)
	x.check(s, f)
}

// endAttempt ends the strand's attempt with an outcome.
func (x *Execution) endAttempt(s *strand, outcome Outcome) {
	resource := s.resource()
	outcome = x.limitOutcome(outcome, resource)
	if outcome.Failure != nil {
		x.failAttempt(s, taskEvents[resource.Kind].failed, outcome)
		return
	}
	x.recordTask(s, taskEvents[resource.Kind].succeeded, Details{Output: outcome.Output.Text(), AnsweredBy: outcome.AnsweredBy})
	s.Attempt.Submitted, s.Attempt.Kept, s.Attempt.answered = nil, nil, true // nothing is left to stop or to redrive with
	x.check(s, x.finish(s, outcome.Output))
}

func (x *Execution) failAttempt(s *strand, eventType EventType, outcome Outcome) {
	failure := clip(outcome.Failure)
	x.recordTask(s, eventType, Details{Error: failure.Name, Cause: failure.Cause, AnsweredBy: outcome.AnsweredBy})
	s.Attempt.Submitted, s.Attempt.Kept, s.Attempt.answered = nil, nil, true
	x.check(s, failure)
}

// limitOutcome turns an output that is too large into a failure of its task, which States.ALL matches.
func (x *Execution) limitOutcome(outcome Outcome, resource *asl.Resource) Outcome {
	if outcome.Failure != nil || outcome.Output.Check(x.info.Limits.Payload()) == nil {
		return outcome
	}
	return Outcome{Failure: asl.ResultTooLarge(cmp.Or(resource.Service, resource.ARN))}
}

// abandon gives up on the strand's attempt, if it has one, and asks for its job to be stopped.
func (x *Execution) abandon(s *strand) {
	a := s.Attempt
	if a == nil {
		return
	}
	x.journal.touch(s) // an activity task leaves its queue
	switch r, waits := s.resource(), a.Submitted != nil && a.Kept == nil; {
	case waits && (r.Pattern != asl.WaitForToken || r.StartsJob()):
		x.journal.jobs = append(x.journal.jobs, a.job(s.state))
		a.Submitted = nil
	case waits, attemptKind(a, r) == Call && a.started() && !a.answered:
		x.journal.unanswered = append(x.journal.unanswered, a.job(s.state))
	}
}

func (s *strand) resource() *asl.Resource { return &s.state.Task.Resource }

// recordTask records an event of the strand's attempt.
func (x *Execution) recordTask(s *strand, eventType EventType, details Details) int64 {
	if resource := s.resource(); resource.Kind == asl.Integration {
		details.ResourceType, details.Resource = resource.Service, resource.Action+string(resource.Pattern)
	}
	return x.recordNext(s, eventType, details)
}

// earliest returns the earlier of two times, where zero is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
