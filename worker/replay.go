package worker

import (
	"context"
	"fmt"
	"io"
	"iter"
	"regexp"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/workflows"
)

// Replay checks that the workflow makes the decisions in a history. It needs no
// store and no server. A nil converter reads only payloads that are in clear.
func Replay(payloads converter.DataConverter, history *historypb.History) error {
	replayer, err := temporalworker.NewWorkflowReplayerWithOptions(temporalworker.WorkflowReplayerOptions{
		DataConverter: payloads, FailureConverter: temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{DataConverter: payloads}),
	})
	if err != nil {
		return err
	}
	replayer.RegisterWorkflowWithOptions(workflows.Execute, workflow.RegisterOptions{Name: workflows.Name})
	replayer.RegisterWorkflowWithOptions(workflows.Timer, workflow.RegisterOptions{Name: workflows.TimerName})
	replayer.RegisterWorkflowWithOptions(workflows.Operation, workflow.RegisterOptions{Name: workflows.OperationName})
	return replayer.ReplayWorkflowHistory(SDKLogger(zap.NewNop()), history)
}

// ReadHistory reads a history that was exported from Temporal as JSON.
func ReadHistory(exported io.Reader) (*historypb.History, error) {
	history, err := client.HistoryFromJSON(exported, client.HistoryJSONOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the history: %w", err)
	}
	return history, nil
}

// FetchHistory returns the history so far of a workflow's run, or of its latest if runID is empty.
func FetchHistory(ctx context.Context, temporal client.Client, workflowID, runID string) (*historypb.History, error) {
	history := new(historypb.History)
	for events := temporal.GetWorkflowHistory(ctx, workflowID, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		history.Events = append(history.Events, event)
	}
	return history, nil
}

// HasBegun reports whether a worker has made any decision in a history. If not, there is nothing to replay.
func HasBegun(history *historypb.History) bool {
	for _, event := range history.GetEvents() {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			return true
		}
	}
	return false
}

var installationID = regexp.MustCompile(`^[a-z2-7]{8}$`)

// RunningWorkflows lists an installation's open workflows. It fails if Temporal has none
// at all, open or closed, since then the id or the namespace is likely wrong.
func RunningWorkflows(ctx context.Context, temporal client.Client, installation string) iter.Seq2[*commonpb.WorkflowExecution, error] {
	return func(yield func(*commonpb.WorkflowExecution, error) bool) {
		if !installationID.MatchString(installation) {
			yield(nil, fmt.Errorf("%q is not an installation's id, which `stepstead doctor` shows", installation))
			return
		}
		ours := fmt.Sprintf("TaskQueue = '%s' AND WorkflowType = '%s'", TaskQueue(installation), workflows.Name)
		sample, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: ours, PageSize: 1})
		if err == nil && len(sample.GetExecutions()) == 0 {
			err = fmt.Errorf("the namespace has no workflow of the installation %s", installation)
		}
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: ours + " AND ExecutionStatus = 'Running'", PageSize: 100}
		for err == nil {
			var page *workflowservice.ListWorkflowExecutionsResponse
			page, err = temporal.ListWorkflow(ctx, request)
			for _, info := range page.GetExecutions() {
				if !yield(info.GetExecution(), nil) {
					return
				}
			}
			if request.NextPageToken = page.GetNextPageToken(); err == nil && len(request.NextPageToken) == 0 {
				return
			}
		}
		yield(nil, err)
	}
}
