package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/secret"
)

// attemptMemo names the memo that says which attempt started a workflow.
const attemptMemo = "StepsteadAttempt"

// ClientWith returns the client that seals with the keys in a file, or with none if that is "".
func (s *Standalone) ClientWith(keyFile secret.File) client.Client {
	return s.clientFor(function.Activity{KeyFile: keyFile, Unencrypted: keyFile == ""})
}

// StartWorkflow implements [function.Workflows].
func (s *Standalone) StartWorkflow(ctx context.Context, w function.Workflow) error {
	c := s.ClientWith(w.KeyFile)
	options := client.StartWorkflowOptions{
		ID: w.ID, TaskQueue: w.TaskQueue, WorkflowExecutionTimeout: w.Timeout, Memo: map[string]any{attemptMemo: w.Key},
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
	return retryOutages(ctx, outageTimeout, func(ctx context.Context) error {
		_, err := c.ExecuteWorkflow(ctx, options, w.Type, json.RawMessage(w.Input))
		if !errors.As(err, new(*serviceerror.WorkflowExecutionAlreadyStarted)) {
			return err
		}
		starter, err := starterOf(ctx, c, w)
		if err == nil && starter != w.Key {
			return function.ErrWorkflowExists
		}
		return err
	})
}

// starterOf returns the key of the attempt that started the workflow with w's id. It is "" if the workflow has dropped its memo.
func starterOf(ctx context.Context, c client.Client, w function.Workflow) (key string, err error) {
	if strings.HasSuffix(w.ID, w.Key) {
		return w.Key, nil
	}
	description, err := c.DescribeWorkflowExecution(ctx, w.ID, "")
	if memo := description.GetWorkflowExecutionInfo().GetMemo().GetFields()[attemptMemo]; memo != nil {
		err = converter.GetDefaultDataConverter().FromPayload(memo, &key)
	}
	return key, err
}

// DescribeWorkflow implements [function.Workflows]. It follows a workflow that continues as new.
func (s *Standalone) DescribeWorkflow(ctx context.Context, w function.Workflow) (function.WorkflowState, error) {
	c := s.ClientWith(w.KeyFile)
	description, err := c.DescribeWorkflowExecution(ctx, w.ID, "")
	if errors.As(err, new(*serviceerror.NotFound)) {
		err = function.ErrNoWorkflow
	}
	info := description.GetWorkflowExecutionInfo()
	state := function.WorkflowState{Status: interp.Running, StartedAt: info.GetStartTime().AsTime(), StoppedAt: info.GetCloseTime().AsTime()}
	switch info.GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, enums.WORKFLOW_EXECUTION_STATUS_FAILED:
		return withOutcome(ctx, state, c.GetWorkflow(ctx, w.ID, info.GetExecution().GetRunId()))
	case enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		state.Status = interp.TimedOut
	case enums.WORKFLOW_EXECUTION_STATUS_CANCELED, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		state.Status, state.Cause = interp.Aborted, "The workflow was cancelled or terminated."
	default:
	}
	return state, err
}

// withOutcome adds the result or the failure of a run that has one.
func withOutcome(ctx context.Context, state function.WorkflowState, run client.WorkflowRun) (function.WorkflowState, error) {
	err := run.Get(ctx, (*json.RawMessage)(&state.Output))
	state.Status = interp.Failed
	switch raised, isRaised := errors.AsType[*temporal.ApplicationError](err); {
	case err == nil:
		state.Status = interp.Succeeded
	case isRaised:
		state.Error, state.Cause = cmp.Or(raised.Type(), "Error"), raised.Message()
	case errors.As(err, new(*temporal.WorkflowExecutionError)):
		state.Cause = err.Error()
	case ctx.Err() != nil, isOutage(err), errors.As(err, new(serviceerror.ServiceError)):
		return state, err
	default:
		state.Cause = fmt.Sprintf("The workflow's result is not JSON under the key that the settings name: %v", err)
	}
	return state, nil
}

// CancelWorkflow implements [function.Workflows].
func (s *Standalone) CancelWorkflow(ctx context.Context, w function.Workflow) error {
	c := s.ClientWith(w.KeyFile)
	starter, err := starterOf(ctx, c, w)
	if err == nil && (starter == w.Key || starter == "") {
		err = c.CancelWorkflow(ctx, w.ID, "")
	}
	if errors.As(err, new(*serviceerror.NotFound)) {
		return nil
	}
	return err
}
