package interp

import (
	"math/rand/v2"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

// The longest that an execution may last, whatever its definition says.
const (
	MaxStandardDuration = 365 * 24 * time.Hour
	MaxExpressDuration  = 5 * time.Minute
)

// A Status is the state of an execution as DescribeExecution gives it.
type Status string

// The statuses.
const (
	Running   Status = "RUNNING"
	Succeeded Status = "SUCCEEDED"
	Failed    Status = "FAILED"
	TimedOut  Status = "TIMED_OUT"
	Aborted   Status = "ABORTED"

	// A Map Run's child has these while it waits to be started.
	Pending        Status = "PENDING"
	PendingRedrive Status = "PENDING_REDRIVE"
)

// Info is what is fixed when an execution starts.
type Info struct {
	ARN, Name               string
	MachineARN, MachineName string
	VersionARN, AliasARN    string // set if the execution was started through them
	RoleARN                 string
	Region                  string
	Express                 bool
	Limits                  Limits
	// Processor names, for a Map Run's child, the Map state whose ItemProcessor it runs.
	Processor string
	// Traced is the machine's tracingConfiguration.enabled, and TraceHeader the traceHeader of the start. Only drivers read them.
	Traced      bool
	TraceHeader string
	// TriggerDepth counts the rules that fired, one because of another, to start the execution. Only drivers read it.
	TriggerDepth int

	Input     *value.Doc
	StartedAt time.Time
}

// A World supplies an execution with the time, randomness and its driver's settings.
type World struct {
	Now  func() time.Time
	Rand *rand.Rand
	// NewToken returns an unguessable task token.
	NewToken func() string

	// HasActivity reports whether an activity exists. If nil, they all do.
	HasActivity func(arn string) bool
	// Mock, if not nil, may answer a task attempt, whose resource is then not called.
	Mock MockFunc
	// ReserveMemory, if not nil, is told each time [Execution.Memory] changes, even within an
	// expression. It may wait. If it returns an error, the execution fails with that as its cause.
	ReserveMemory func(bytes int) error
	// MachineDeleted ends the execution at its next transition.
	MachineDeleted bool

	// History and Checkpoints say whether the driver wants them from Flush.
	History, Checkpoints bool
}

// An Ending is how an execution closed.
type Ending struct {
	Status  Status       `json:"status"`
	At      time.Time    `json:"at"`
	Output  *value.Doc   `json:"-"` // of a success
	Failure *asl.Failure `json:"-"` // of a failure, or as given to Stop
	// State is the innermost state at fault in a failure.
	State string `json:"-"`
}

// An Execution is one run of a machine. It is for one goroutine at a time.
type Execution struct {
	// World may be replaced between steps.
	World World

	machine *asl.Machine
	info    Info
	header

	root    *strand
	fanOuts map[int64]*fanOut
	byToken map[tokenDigest]*strand // the strands whose attempts have a task token

	variableBytes, heldBytes int // of all strands and fan-outs
	openLanes                int

	memory     memoryUse
	step       step
	evaluating scope
	journal    journal
	due        *dueIndex
	recording  *recording // nil unless it is recorded
	test       *StateTest // nil outside TestState
}

// header is the part of the checkpoint that belongs to no strand.
type header struct {
	Format    int       `json:"format"`
	LastEvent int64     `json:"lastEvent"`
	Time      time.Time `json:"time"` // of the latest step; it never goes back
	Deadline  time.Time `json:"deadline"`
	End       *Ending   `json:"end,omitzero"`

	Redrives   int       `json:"redrives,omitzero"`
	RedrivenAt time.Time `json:"redrivenAt,omitzero"`

	// Invocations counts each state's attempts, by which a mock picks its response.
	Invocations map[string]int `json:"invocations,omitzero"`
}

// Start returns an execution that has recorded ExecutionStarted and run nothing.
func Start(machine *asl.Machine, info Info, world World) *Execution {
	x := newExecution(machine, info, world)
	x.Time = info.StartedAt
	x.setDeadline()
	x.root = &strand{}
	first := machine.StartAt
	if info.Processor != "" {
		first = machine.State(info.Processor).Map.StartAt
	}
	x.moveTo(x.root, first, info.Input)
	x.record(&Event{Type: ExecutionStarted, Details: Details{
		Input: info.Input.Text(), RoleARN: info.RoleARN, VersionARN: info.VersionARN, AliasARN: info.AliasARN,
	}})
	x.step.queue = x.step.queue[:0]
	return x
}

func newExecution(machine *asl.Machine, info Info, world World) *Execution {
	return &Execution{World: world, machine: machine, info: info, header: header{Format: Format}}
}

// Info returns what the execution was started with.
func (x *Execution) Info() Info { return x.info }

// Machine returns what the execution runs, which a redrive may have replaced.
func (x *Execution) Machine() *asl.Machine { return x.machine }

// Ending returns how the execution closed, or nil while it runs. One that was
// restored after closing knows only its status and time.
func (x *Execution) Ending() *Ending { return x.End }

// LastEventID returns the id of the newest event. It never goes down.
func (x *Execution) LastEventID() int64 { return x.LastEvent }

// Advance runs whatever is due on a strand: its next states, the end of a wait,
// or a timeout.
func (x *Execution) Advance(id StrandID) {
	x.recording.note(recordedInput{kind: advanceInput, attempt: AttemptID{Strand: id}})
	if !x.begin() {
		return
	}
	if s := x.strand(id); s != nil {
		x.enqueue(s)
		x.run()
	}
}

// Stop aborts the execution, if it is still running. The failure may be nil.
func (x *Execution) Stop(failure *asl.Failure) {
	if x.begin() {
		x.close(Ending{Status: Aborted, Failure: failure}, Event{Type: ExecutionAborted, Details: failureDetails(failure)})
	}
}

// Excuse takes time that an Express execution has spent waiting for its driver off its five minutes, in place of what was taken off before.
// The machine's own TimeoutSeconds still counts that time.
func (x *Execution) Excuse(waited time.Duration) {
	x.recording.note(recordedInput{kind: excuseInput, waited: waited})
	x.Deadline, x.due = x.info.StartedAt.Add(x.duration(waited)), nil
}

func (x *Execution) setDeadline() { x.Deadline = x.Time.Add(x.duration(0)) }

func (x *Execution) duration(excused time.Duration) time.Duration {
	limit := MaxStandardDuration
	if x.info.Express {
		limit = min(limit, MaxExpressDuration+excused)
	}
	if x.machine.Timeout > 0 && x.info.Processor == "" {
		limit = min(limit, x.machine.Timeout)
	}
	return limit
}

func (x *Execution) timeOut() {
	x.close(Ending{Status: TimedOut}, Event{Type: ExecutionTimedOut, Details: failureDetails(timeoutFailure())})
}

func (x *Execution) succeed(output *value.Doc, after int64) {
	x.close(Ending{Status: Succeeded, Output: output},
		Event{Type: ExecutionSucceeded, PreviousID: after, Details: Details{Output: x.text(output)}})
	if x.End.Status == Succeeded {
		x.drop(x.root) // nothing is left to redrive
	}
}

func (x *Execution) failExecution(failure *asl.Failure, state string, after int64) {
	x.close(Ending{Status: Failed, Failure: failure, State: state},
		Event{Type: ExecutionFailed, PreviousID: after, Details: failureDetails(failure)})
}

// close ends the execution and leaves its strands as they are, for a redrive.
func (x *Execution) close(end Ending, last Event) {
	if x.End != nil {
		return
	}
	for s := range x.root.tree {
		x.abortMapRun(s)
	}
	x.append(&last)
	end.At = x.Time
	x.End = &end
	for s := range x.root.tree {
		x.abandon(s)
	}
}
