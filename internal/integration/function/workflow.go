package function

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// Workflows runs users' own Temporal workflows.
type Workflows interface {
	// StartWorkflow starts each ID only once. It returns [ErrWorkflowExists] if that was under another Key.
	StartWorkflow(context.Context, Workflow) error
	// DescribeWorkflow returns [ErrNoWorkflow] if Temporal does not know the ID.
	DescribeWorkflow(context.Context, Workflow) (WorkflowState, error)
	// CancelWorkflow asks a workflow to stop, if it runs and was started under the same Key.
	CancelWorkflow(context.Context, Workflow) error
}

// The errors of [Workflows].
var (
	ErrWorkflowExists = errors.New("another attempt has started a workflow with that id")
	ErrNoWorkflow     = errors.New("Temporal no longer has the workflow")
)

// A Workflow is one run of a user's workflow, for one attempt.
type Workflow struct {
	Type, TaskQueue string
	// Timeout is zero for none.
	Timeout time.Duration
	// KeyFile is empty if its payloads are in clear.
	KeyFile secret.File

	ID    string
	Key   string // the attempt's
	Input []byte // JSON
}

// A WorkflowState is how a workflow stands, in the terms of an execution.
type WorkflowState struct {
	Status               interp.Status
	StartedAt, StoppedAt time.Time
	Output               []byte // JSON, or empty
	// Error is the type of its failure, and Cause the message. Either may be empty.
	Error, Cause string
}

// workflowFor returns the workflow that stands in for a name, as yet without an id.
func (t Target) workflowFor(name string) Workflow {
	return Workflow{Type: strings.ReplaceAll(t.Workflow, mapping.Placeholder, name), TaskQueue: t.TaskQueue, Timeout: t.Timeout, KeyFile: t.KeyFile}
}

func (t Target) validateWorkflow() error {
	switch {
	case t.TaskQueue == "":
		return errors.New("workflow goes with task-queue")
	case t.Activity != "":
		return errors.New("workflow and activity exclude each other")
	case t.KeyFile == "" && !t.Unencrypted:
		// Nothing would keep one of the installation's keys from being retired while the workflow needs it.
		return errors.New("workflow needs either a key-file or unencrypted: true")
	case t.Limit != task.Limit{}:
		return errors.New("max-concurrency and rate do not apply to a workflow: limit its activities on its own worker")
	}
	return nil
}

// A mappedWorkflow is what functions and machines that are workflows have in common.
type mappedWorkflow struct {
	temporal Workflows
	target   Target
}

func (m mappedWorkflow) Destination(name string) string {
	return "workflow " + m.target.workflowFor(name).Type + " on task queue " + m.target.TaskQueue
}

// A workflowFunction is a workflow that answers as a Lambda function. Its id is the attempt's key.
type workflowFunction struct{ mappedWorkflow }

var _ integration.LongFunction = workflowFunction{}

func (workflowFunction) CheckName(string) error { return nil }

func (workflowFunction) Idempotent(age time.Duration) bool { return age < idRetention }

func (f workflowFunction) workflow(call integration.Invocation) Workflow {
	w := f.target.workflowFor(call.Name)
	w.ID, w.Key, w.Input = call.Key, call.Key, call.Payload
	return w
}

func (f workflowFunction) Enqueue(ctx context.Context, call integration.Invocation) error {
	return f.temporal.StartWorkflow(ctx, f.workflow(call))
}

func (f workflowFunction) Cancel(ctx context.Context, call integration.Invocation) error {
	return f.temporal.CancelWorkflow(ctx, f.workflow(call))
}

func (f workflowFunction) Poll(ctx context.Context, call integration.Invocation) ([]byte, error) {
	state, err := f.temporal.DescribeWorkflow(ctx, f.workflow(call))
	switch {
	case errors.Is(err, ErrNoWorkflow):
		return nil, asl.NewFailure(ErrorUnknown, err.Error())
	case err != nil, state.Status == interp.Running:
		return nil, err
	case state.Status == interp.Succeeded:
		return replyOf(state.Output, call.MaxReplyBytes, new(secret.Keeper))
	case state.Status == interp.TimedOut:
		return nil, TimedOut(state.StoppedAt.Sub(state.StartedAt))
	default:
		return nil, Raised(cmp.Or(state.Error, ErrorUnknown), state.Cause)
	}
}

// Invoke is for a caller that waits in memory, such as an Express execution.
func (f workflowFunction) Invoke(ctx context.Context, call integration.Invocation) ([]byte, error) {
	const firstPause, cancelTimeout = 20 * time.Millisecond, 5 * time.Second
	if err := f.Enqueue(ctx, call); err != nil && ctx.Err() == nil {
		return nil, err
	}
	for began := time.Now(); chore.Sleep(ctx, min(firstPause+time.Since(began)/4, task.LongestPollInterval)) == nil; {
		if reply, err := f.Poll(ctx, call); reply != nil || errors.As(err, new(*asl.Failure)) {
			return reply, err
		}
	}
	if errors.Is(context.Cause(ctx), task.ErrWorkerStopping) {
		return nil, ctx.Err()
	}
	cancelling, release := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer release()
	return nil, errors.Join(ctx.Err(), f.Cancel(cancelling, call))
}
