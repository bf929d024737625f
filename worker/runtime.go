package worker

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/workflows"
)

const (
	temporalTimeout = 4 * time.Second
	// A workflow is stuck once its task has been tried this often.
	stuckAttempts = 3
)

// A Runtime is Temporal as an [engine.Runtime], for the executions of one installation.
type Runtime struct {
	Client       client.Client
	Installation string
	// Eager hands a new workflow straight to this process's worker. That ignores which build is current.
	Eager bool
	// SearchAttributes gives new workflows search attributes, if the namespace has them.
	SearchAttributes bool

	console    atomic.Pointer[string]
	priorities priorities
}

// TaskQueue returns the Temporal task queue of an installation. Only its own workers may poll it.
func TaskQueue(installation string) string { return "stepstead-" + installation }

// LinkToConsole gives the workflows that are started from now on a link to the console at a URL.
func (r *Runtime) LinkToConsole(url string) { r.console.Store(new(strings.TrimSuffix(url, "/"))) }

// WorkflowID returns the id of a root workflow.
func (r *Runtime) WorkflowID(w store.Workflow) string {
	return workflows.RootID(w.MachineName, w.Name, r.Installation, w.Generation)
}

// Start counts a workflow that exists, open or closed, as started.
func (r *Runtime) Start(ctx context.Context, w store.Workflow) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	input := workflows.Input{Data: engine.Excerpt(w.Input), Generation: w.Generation, RootID: r.WorkflowID(w), State: w.State, Subject: r.subject(w)}
	options := client.StartWorkflowOptions{
		ID:                    input.RootID,
		TaskQueue:             TaskQueue(r.Installation),
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		EnableEagerStart:      r.Eager,
		Priority:              r.priorities.next(w),
		StaticSummary:         input.Summary(),
		StaticDetails:         input.Details(),
	}
	if r.SearchAttributes {
		indexedOptions, indexedInput := options, input
		indexedInput.Indexed, indexedOptions.TypedSearchAttributes = true, temporal.NewSearchAttributes(
			workflows.MachineAttribute.ValueSet(w.MachineName), workflows.StatusAttribute.ValueSet(string(interp.Running)))
		if _, err := r.Client.ExecuteWorkflow(ctx, indexedOptions, workflows.Name, indexedInput); !isInvalid(err) {
			return err
		}
	}
	_, err := r.Client.ExecuteWorkflow(ctx, options, workflows.Name, input)
	return err
}

func (r *Runtime) subject(w store.Workflow) workflows.Subject {
	s := workflows.Subject{Machine: w.MachineName, Name: w.Name, ARN: w.ARN, Revision: w.Revision, Through: w.Through}
	if url := r.console.Load(); url != nil {
		s.Console = *url
	}
	if child := w.Child; child != nil {
		s.Parent = workflows.Parent{ExecutionARN: child.ParentARN, MapRunARN: child.MapRunARN, State: child.State, Ordinal: child.Ordinal}
	}
	return s
}

// Wake counts a workflow that is not running as woken, since every run reads the store when it starts.
func (r *Runtime) Wake(ctx context.Context, w store.Workflow, strand interp.StrandID) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	id, signal := w.CallerID, workflows.ClosedSignal
	if id == "" {
		id, signal = workflows.WorkflowID(r.WorkflowID(w), strand), workflows.WakeSignal(strand)
	}
	err := r.Client.SignalWorkflow(ctx, id, "", signal, nil)
	if isNotFound(err) {
		return nil
	}
	return err
}

// Status describes only the root workflow, and none of its children.
func (r *Runtime) Status(ctx context.Context, w store.Workflow) (engine.WorkflowStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	description, err := r.Client.DescribeWorkflowExecution(ctx, r.WorkflowID(w), "")
	switch info := description.GetWorkflowExecutionInfo(); {
	case isNotFound(err):
		return engine.WorkflowStatus{Missing: true}, nil
	case err != nil:
		return engine.WorkflowStatus{}, err
	case info.GetCloseTime() == nil, info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		return engine.WorkflowStatus{
			Busy: description.GetPendingWorkflowTask() != nil, WhyStuck: diagnose(description, time.Now()),
			Cancelled: description.GetWorkflowExtendedInfo().GetCancelRequested(),
		}, nil
	case info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		status := engine.WorkflowStatus{Closed: true, Terminated: true}
		// The execution is stopped even if the reason cannot be read.
		if events := r.Client.GetWorkflowHistory(ctx, r.WorkflowID(w), info.GetExecution().GetRunId(), false, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT); events.HasNext() {
			event, _ := events.Next()
			status.Reason = event.GetWorkflowExecutionTerminatedEventAttributes().GetReason()
		}
		return status, nil
	default:
		return engine.WorkflowStatus{Closed: true}, nil
	}
}

func isNotFound(err error) bool { return errors.As(err, new(*serviceerror.NotFound)) }

// diagnose says why an open workflow cannot move, or nothing if it can.
func diagnose(description *workflowservice.DescribeWorkflowExecutionResponse, now time.Time) string {
	task := description.GetPendingWorkflowTask()
	if task.GetAttempt() >= stuckAttempts {
		return "its workflow task keeps failing"
	}
	if task.GetState() == enumspb.PENDING_WORKFLOW_TASK_STATE_SCHEDULED && now.Sub(task.GetScheduledTime().AsTime()) > engine.StuckAfter {
		return "no worker takes its workflow task"
	}
	for _, activity := range description.GetPendingActivities() {
		if activity.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED && now.Sub(activity.GetScheduledTime().AsTime()) > engine.StuckAfter {
			return "no worker takes its activity"
		}
	}
	return ""
}
