package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/stepstead/stepstead/workflows"
)

// TimerID returns the id of the workflow that fires schedules at a time. The zero time means at once.
func (r *Runtime) TimerID(at time.Time) string {
	if at.IsZero() {
		return "schedules/" + r.Installation + "/due"
	}
	return "schedules/" + r.Installation + "/" + at.UTC().Format(time.RFC3339)
}

// SetTimer starts that workflow, unless it is open.
func (r *Runtime) SetTimer(ctx context.Context, at time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	_, err := r.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                 r.TimerID(at),
		TaskQueue:          TaskQueue(r.Installation),
		StartDelay:         max(0, time.Until(at)),
		WorkflowRunTimeout: workflows.TimerTimeout, // the execution timeout would count the delay too
	}, workflows.TimerName)
	return err
}

// CancelTimer ends that workflow, if it is open.
func (r *Runtime) CancelTimer(ctx context.Context, at time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	err := r.Client.TerminateWorkflow(ctx, r.TimerID(at), "", "the next firing is at another time")
	if isNotFound(err) {
		return nil
	}
	return err
}
