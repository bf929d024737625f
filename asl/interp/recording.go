package interp

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/value"
)

const (
	// A recording ends at whichever of these it reaches first.
	maxRecordedTimes, maxRecordedNumbers, maxRecordedBytes = 10_000, 10_000, 1 << 20
	// A replay ends at either of these. The bytes are reached before a step would yield for them, which the recorded one did not.
	maxReplayedEvents, maxReplayedBytes = 5000, maxStepBytes
)

// A recording has what an Express execution was told: the time, random numbers and its tasks' replies. That costs
// next to nothing, whereas events format every state's data. If the history is wanted after all, a replay gives it.
type recording struct {
	inputs  []recordedInput
	times   []int64 // in Unix nanoseconds
	numbers []uint64
	bytes   int // of replies
	// full says that it has ended, when the execution had recorded so many events.
	full       bool
	lastEvent  int64
	x          *Execution
	source     *rand.Rand
	recordRand *rand.Rand
}

// A recordedInput is a call of the method of Execution that its kind names.
type recordedInput struct {
	kind    inputKind
	attempt AttemptID
	reply   string
	outcome Outcome // without its output, which may take much more memory than its text
	waited  time.Duration
}

type inputKind byte

const (
	advanceInput inputKind = iota
	claimInput
	submittedInput
	excuseInput
)

var recordings = sync.Pool{New: func() any {
	r := new(recording)
	r.recordRand = rand.New(recordingSource{r})
	return r
}}

type recordingSource struct{ *recording }

func (r recordingSource) Uint64() uint64 {
	number := r.source.Uint64()
	if r.hasRoom() {
		r.numbers = append(r.numbers, number)
	}
	return number
}

// Record must come before the first step of an execution whose driver calls only Advance, Claim, Submitted and Excuse.
func (x *Execution) Record() {
	r := recordings.Get().(*recording)
	r.x, r.source = x, x.World.Rand
	x.recording, x.World.Rand = r, r.recordRand
}

// DropRecording lets another execution use the memory of the recording, if there is one.
func (x *Execution) DropRecording() {
	if r := x.recording; r != nil {
		x.recording, x.World.Rand = nil, r.source
		clear(r.inputs)
		*r = recording{inputs: r.inputs[:0], times: r.times[:0], numbers: r.numbers[:0], recordRand: r.recordRand}
		recordings.Put(r)
	}
}

// hasRoom is false of a nil recording.
func (r *recording) hasRoom() bool {
	if r == nil || r.full {
		return false
	}
	if len(r.times) >= maxRecordedTimes || len(r.numbers) >= maxRecordedNumbers || r.bytes >= maxRecordedBytes {
		r.full, r.lastEvent = true, r.x.LastEvent
	}
	return !r.full
}

func (r *recording) note(input recordedInput) {
	if !r.hasRoom() {
		return
	}
	if output := input.outcome.Output; output != nil {
		input.reply, input.outcome.Output = output.Text(), nil
	} else if failure := input.outcome.Failure; failure != nil {
		name, cause := failure.Parts()
		r.bytes += len(name) + len(cause)
	}
	r.inputs, r.bytes = append(r.inputs, input), r.bytes+len(input.reply)
}

func (r *recording) memory() int {
	if r == nil {
		return 0
	}
	return r.bytes
}

// Replay returns the history of a recorded execution that has ended. If that is too long, or
// reserveMemory refuses, it is not whole: it has the first events and then the last.
func (x *Execution) Replay(reserveMemory func(bytes int) error) (events []Event, whole bool) {
	r := x.recording
	source := &replayedNumbers{r.numbers}
	replay := Start(x.machine, x.info, World{Rand: rand.New(source), NewToken: x.World.NewToken, Mock: x.World.Mock, ReserveMemory: reserveMemory, History: true})
	times, counted, bytes := r.times, 0, 0
	replay.World.Now = func() time.Time {
		for _, event := range replay.journal.events[counted:] {
			counted, bytes = counted+1, bytes+event.DataBytes()
		}
		if len(times) == 0 || counted >= maxReplayedEvents || bytes >= maxReplayedBytes {
			replay.End = &Ending{} // which ends the replay, and records nothing
			return time.Time{}
		}
		now := time.Unix(0, times[0])
		times = times[1:]
		return now
	}
	for _, input := range r.inputs {
		replay.apply(input)
	}
	events = replay.journal.events
	if replay.End != nil && replay.End.Status == x.End.Status && replay.LastEvent == x.LastEvent && !r.full && replay.memory.refusal == nil {
		events[len(events)-1].Details = x.End.event().Details
		return events, true
	}
	// What the driver did to the execution, as for lack of memory, is not recorded. So a replay may have gone further, or ended by itself.
	events = slices.DeleteFunc(events, func(e Event) bool {
		return e.ID >= x.LastEvent || (r.full && e.ID > r.lastEvent) || (e.ID == replay.LastEvent && replay.End != nil && replay.End.Status != "")
	})
	last := x.End.event()
	last.ID, last.PreviousID = int64(len(events))+1, int64(len(events))
	return append(events, last), last.ID == x.LastEvent
}

func (x *Execution) apply(input recordedInput) {
	const owner = "replay"
	switch input.kind {
	case advanceInput:
		x.Advance(input.attempt.Strand)
	case claimInput:
		x.Claim(input.attempt, owner)
	case submittedInput:
		if input.outcome.Failure == nil {
			input.outcome.Output = value.TrustedDoc(input.reply)
		}
		x.Submitted(input.attempt, owner, input.outcome)
	case excuseInput:
		x.Excuse(input.waited)
	}
}

// replayedNumbers goes on with any numbers, since events that follow the last recorded one are dropped.
type replayedNumbers struct{ left []uint64 }

func (r *replayedNumbers) Uint64() uint64 {
	if len(r.left) == 0 {
		return 1<<64 - 1
	}
	number := r.left[0]
	r.left = r.left[1:]
	return number
}

// event returns the event that closes an execution, without its ids.
func (e *Ending) event() Event {
	switch e.Status {
	case Succeeded:
		return Event{Type: ExecutionSucceeded, Time: e.At, Details: Details{Output: e.Output.Text()}}
	case TimedOut:
		return Event{Type: ExecutionTimedOut, Time: e.At, Details: failureDetails(timeoutFailure())}
	case Aborted:
		return Event{Type: ExecutionAborted, Time: e.At, Details: failureDetails(e.Failure)}
	default:
		return Event{Type: ExecutionFailed, Time: e.At, Details: failureDetails(e.Failure)}
	}
}
