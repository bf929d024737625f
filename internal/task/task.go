// Package task is the contract between the drivers of the interpreter and
// whatever does the work of a Task state, such as an AWS service or an HTTP
// endpoint.
package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
)

// A Call is one attempt of a Task state, or of a trigger's delivery, which has the trigger's ARN as its ExecutionARN.
type Call struct {
	Resource asl.Resource
	// Parameters is the state's effective input, as JSON.
	Parameters string
	// AssumeRole is the state's Credentials.RoleArn, if it has one.
	AssumeRole string
	// AtAWS sends the call to AWS even if Stepstead serves the operation itself.
	AtAWS bool
	// MayWatch allows Submit to return [Running].
	MayWatch bool

	// Key is the same whenever this attempt is submitted, and no other attempt
	// has it. It is a UUID.
	Key string

	// StartedAt is when the attempt was first claimed.
	StartedAt time.Time
	// QueuedAt is set for a call that is stored until it succeeds, and has a deadline for each try. It is its
	// place in the line of a limit. If its turn does not come in half of the time, it fails with [ErrorAtLimit].
	QueuedAt time.Time

	State         string
	ExecutionARN  string
	ExecutionRole string
	Region        string
	Traced        bool
	TraceHeader   string
	TriggerDepth  int

	// MaxPayloadBytes is the execution's limit on a result. Zero means AWS's.
	MaxPayloadBytes int
}

// PayloadLimit returns the size of the largest result that the execution takes.
func (c Call) PayloadLimit() int { return cmp.Or(c.MaxPayloadBytes, asl.MaxPayloadBytes) }

// NewCall returns the call that an attempt makes. No two executions share an executionID.
func NewCall(executionID string, info interp.Info, job interp.Job) Call {
	return Call{
		Resource:      job.Resource,
		Parameters:    job.Parameters,
		AssumeRole:    job.AssumeRole,
		Key:           uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%d", executionID, job.Attempt)).String(),
		StartedAt:     job.StartedAt,
		State:         job.State,
		ExecutionARN:  info.ARN,
		ExecutionRole: info.RoleARN,
		Region:        info.Region,
		Traced:        info.Traced,
		TraceHeader:   info.TraceHeader,
		TriggerDepth:  info.TriggerDepth,

		MaxPayloadBytes: info.Limits.PayloadBytes,
	}
}

// OutcomeOf converts what a Caller returned into an outcome. It reports false if the attempt has not ended.
func OutcomeOf(output *value.Doc, err error) (interp.Outcome, bool) {
	if failure, ok := errors.AsType[*asl.Failure](err); ok {
		return interp.Outcome{Failure: failure}, true
	}
	return interp.Outcome{Output: output}, err == nil && output != nil
}

// Running is the reply to a plain call that goes on. Poll and Cancel then treat the call as a job.
var Running = value.TrustedDoc("{}")

// A Caller carries out calls. An error that is an [*asl.Failure] fails the
// attempt as it stands; Submit returns no other kind unless ctx has ended.
type Caller interface {
	// Submit sends the call, at most once, and returns the reply in the shape
	// that AWS gives it. That is the task's result, or, for the .sync and
	// .waitForTaskToken patterns, the output of its TaskSubmitted event.
	Submit(ctx context.Context, call Call) (*value.Doc, error)

	// Poll checks once on the job that Submit started. It returns the task's
	// result, or nil while the job runs. An error that is not a Failure says
	// only that this poll failed. If the poll was refused, that error is a [*Denied].
	Poll(ctx context.Context, call Call, submitted *value.Doc) (*value.Doc, error)

	// Cancel stops the job that Submit started, if its service has a way to.
	Cancel(ctx context.Context, call Call, submitted *value.Doc) error

	// Interrupted says what becomes of a call that a dead worker may have sent.
	// It returns nil if submitting it again is harmless, and otherwise the
	// failure that a broken connection gives.
	Interrupted(call Call) *asl.Failure
}

// Denied reports a poll that was refused for lack of permission or of valid
// credentials, by Stepstead, the service or STS. It holds none of the execution's data.
type Denied struct { //nolint:errname // reads as task.Denied
	// Action is the IAM action that the poll needs: "batch:DescribeJobs".
	Action string
}

func (d *Denied) Error() string { return "not authorized to perform " + d.Action }

// PollInterval returns the pause before the next poll of a job that has been polled so many times.
func PollInterval(polls int) time.Duration {
	const first, growth = 0.25, 1.5 // seconds
	return time.Duration(min(first*math.Pow(growth, float64(polls)), LongestPollInterval.Seconds()) * float64(time.Second))
}

// PollIntervalAt is [PollInterval] for a job that has run for some time.
func PollIntervalAt(age time.Duration) time.Duration {
	return min(PollInterval(0)+max(age, 0)/2, LongestPollInterval)
}

// LongestPollInterval bounds [PollInterval].
const LongestPollInterval = time.Minute
