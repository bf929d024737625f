package interp

import (
	"cmp"
	"time"

	"github.com/stepstead/stepstead/asl"
)

// An AttemptID names an attempt within its execution.
type AttemptID struct {
	Strand StrandID `json:"strand,omitzero"`
	ID     int64    `json:"id"`
}

// Claim makes owner the one who calls an attempt's resource, and records
// …Started. It reports whether owner holds the claim, so it is safe to repeat.
func (x *Execution) Claim(id AttemptID, owner string) bool {
	x.recording.note(recordedInput{kind: claimInput, attempt: id})
	s := x.pending(id)
	if s == nil {
		return false
	}
	if !s.Attempt.started() {
		x.startAttempt(s, owner, Details{})
	}
	return x.End == nil && s.Attempt.Owner == owner
}

// TakeOver passes a claim from an owner that is gone, for a call that is safe to
// send twice. It reports whether the new owner holds the claim.
func (x *Execution) TakeOver(id AttemptID, from, to string) bool {
	s := x.pending(id)
	if s == nil {
		return false
	}
	if s.Attempt.Owner == from {
		s.Attempt.Owner = to
		x.journal.touch(s)
	}
	return s.Attempt.Owner == to
}

// Enqueue puts an attempt in a queue of the driver's naming, which its checkpoint then shows. The
// attempt leaves that when its call is answered, when it ends, or when it is given the name "".
func (x *Execution) Enqueue(id AttemptID, queue string) {
	if s := x.pending(id); s != nil && s.Attempt.Queue != queue {
		s.Attempt.Queue, s.Attempt.QueuedAt = queue, cmp.Or(s.Attempt.QueuedAt, x.Time)
		x.journal.touch(s)
	}
}

// SetAwaited notes whether the driver still waits for a queued attempt's call, and so need not be told when it ends.
func (x *Execution) SetAwaited(id AttemptID, awaited bool) {
	if s := x.pending(id); s != nil && s.Attempt.Awaited != awaited {
		s.Attempt.Awaited = awaited
		x.journal.touch(s)
	}
}

// Postpone is Enqueue for a wait that an operator has asked for. The task's timeout does not run until it starts.
func (x *Execution) Postpone(id AttemptID, queue string) {
	if s := x.pending(id); s != nil && s.Attempt.Queue != queue {
		s.Attempt.Queue, s.Attempt.QueuedAt = queue, time.Time{}
		x.journal.touch(s)
	}
}

// Submitted takes the reply to owner's call. That ends the attempt, unless it
// goes on to wait for a job or a token. It reports whether the attempt still
// wanted the reply, or has it already.
func (x *Execution) Submitted(id AttemptID, owner string, reply Outcome) bool {
	x.recording.note(recordedInput{kind: submittedInput, attempt: id, outcome: reply})
	s := x.pending(id)
	if s == nil || s.Attempt.Owner != owner {
		return false
	}
	a, resource := s.Attempt, s.resource()
	if a.Submitted != nil {
		return true
	}
	reply = x.limitOutcome(reply, resource)
	if resource.Pattern != asl.RequestResponse && reply.Failure == nil {
		x.submit(s, reply.Output)
	}
	switch {
	case a.Kept != nil:
		x.endAttempt(s, *a.Kept)
	case reply.Running:
		a.Submitted, a.Queue = reply.Output, ""
		x.journal.touch(s)
	case resource.Pattern == asl.RequestResponse:
		x.endAttempt(s, reply)
	case reply.Failure != nil && resource.Service == "lambda":
		x.endAttempt(s, reply) // the function ran, so its error is the task's
	case reply.Failure != nil:
		x.failAttempt(s, TaskSubmitFailed, reply)
	}
	x.run()
	return true
}

// JobEnded ends an attempt with the outcome of its .sync job.
func (x *Execution) JobEnded(id AttemptID, outcome Outcome) {
	if s := x.pending(id); s != nil && s.Attempt.Submitted != nil {
		x.endAttempt(s, outcome)
		x.run()
	}
}

// JobPolled reports a poll that failed, or found the .sync job still running. If the
// poll began at or after the attempt's deadline, the attempt times out.
func (x *Execution) JobPolled(id AttemptID, began time.Time) {
	s := x.pending(id)
	if s == nil || attemptKind(s.Attempt, s.resource()) != Watch {
		return
	}
	if deadline := earliest(s.Attempt.deadlines()); x.reached(deadline) && !began.Before(deadline) {
		x.timeOutAttempt(s)
		x.run()
	}
}

// Take gives the strand's activity task to a worker, whose name may be empty.
// It returns nil if the strand has no task that waits for a worker.
func (x *Execution) Take(id StrandID, workerName string) *Attempt {
	if !x.begin() {
		return nil
	}
	s := x.strand(id)
	if s == nil || s.activityARN() == "" || s.Attempt.Queue != "" {
		return nil
	}
	if x.startAttempt(s, workerName, Details{WorkerName: workerName}); x.End != nil {
		return nil
	}
	return s.Attempt
}

// Answer ends the attempt that a token belongs to. It reports whether the token
// was valid; if so, its outcome is the one that the history will show.
func (x *Execution) Answer(token string, outcome Outcome) bool {
	s := x.awaitingToken(token)
	if s == nil {
		return false
	}
	if s.Attempt.Submitted == nil && s.resource().Kind != asl.Activity {
		s.Attempt.Kept = &outcome
		x.journal.touch(s)
		return true
	}
	x.endAttempt(s, outcome)
	x.run()
	return true
}

// Heartbeat records a heartbeat, and reports whether the token is valid.
func (x *Execution) Heartbeat(token string) bool {
	s := x.awaitingToken(token)
	if s != nil && s.Attempt.HeartbeatSeconds > 0 {
		s.Attempt.BeatAt = x.Time
		x.journal.touch(s)
	}
	return s != nil
}

// pending begins a step and returns the strand of an attempt that has not ended.
func (x *Execution) pending(id AttemptID) *strand {
	if !x.begin() {
		return nil
	}
	if s := x.strand(id.Strand); s != nil && s.Attempt != nil && s.Attempt.ID == id.ID {
		return s
	}
	return nil
}

// awaitingToken begins a step and returns the strand that awaits a token. A token is invalid
// from its deadline on, even if no driver has noticed yet.
func (x *Execution) awaitingToken(token string) *strand {
	id, found := x.TokenStrand(token)
	if !x.begin() || !found {
		return nil
	}
	s := x.strand(id)
	if a := s.Attempt; !a.started() || a.Kept != nil || x.reached(earliest(a.deadlines())) {
		return nil
	}
	return s
}

// queueOf returns the queue that the strand's attempt is in, or "".
func (x *Execution) queueOf(s *strand) string {
	if x.End != nil || s.Attempt == nil {
		return ""
	}
	return cmp.Or(s.Attempt.Queue, s.activityARN())
}

// activityARN returns the activity whose workers have yet to take the strand's attempt, or "".
func (s *strand) activityARN() string {
	if s.Attempt == nil || s.Attempt.started() || s.resource().Kind != asl.Activity {
		return ""
	}
	return s.resource().ARN
}
