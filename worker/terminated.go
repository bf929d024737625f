package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/stepstead/stepstead/workflows"
)

// Temporal tells no worker that a workflow was terminated, and tells of a cancellation only between workflow tasks. So workers ask.

const (
	// lookInterval is the pause between looks. Each worker lists once in as many looks as there are workers.
	// Together they then use two of Temporal Cloud's 30 list requests a second, however many they and the executions are.
	lookInterval = 500 * time.Millisecond
	// recountInterval is how often a worker counts the workers.
	recountInterval = 30 * time.Second
	// terminatedWindow allows for a listing that lags, and for clocks that differ.
	terminatedWindow = 5 * time.Minute
	// recheckFor is how long a terminated workflow is checked again, since a check does nothing while its start is in the outbox.
	recheckFor = 10 * time.Second
	// busyPerLook bounds how many busy executions one look asks about.
	busyPerLook = 10
)

// terminations is what a worker keeps between its looks for terminated workflows.
type terminations struct {
	workers           int
	countedAt, listAt time.Time
	// checked has the ids of the listed runs that need no more checks.
	checked map[string]bool
}

// checkBusy stops the executions whose workflows were cancelled during a long workflow task.
func (w *Worker) checkBusy(ctx context.Context) (firstErr error) {
	ids := w.busy.Lasting()
	for _, id := range ids[:min(len(ids), busyPerLook)] {
		firstErr = cmp.Or(firstErr, w.Reconciler.Check(ctx, id))
	}
	return firstErr
}

// lookForTerminated calls reconcileTerminated if it is this worker's turn.
func (w *Worker) lookForTerminated(ctx context.Context) error {
	t := &w.terminations
	if time.Now().Before(t.listAt) {
		return nil
	}
	if time.Since(t.countedAt) > recountInterval {
		t.countedAt = time.Now()
		if queue, err := w.Runtime.Client.DescribeTaskQueue(ctx, TaskQueue(w.Runtime.Installation), enumspb.TASK_QUEUE_TYPE_WORKFLOW); err == nil {
			t.workers = len(RecentPollers(queue))
		}
	}
	pause := time.Duration(t.workers-1) * lookInterval
	err := w.reconcileTerminated(ctx)
	if err != nil {
		pause = max(pause, 10*lookInterval)
	}
	t.listAt = time.Now().Add(pause + lookInterval/2)
	return err
}

// reconcileTerminated closes the executions whose workflows were terminated recently.
// With many open executions, the reconciler's own pass would take hours to reach them.
func (w *Worker) reconcileTerminated(ctx context.Context) error {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("ExecutionStatus = 'Terminated' AND TaskQueue = '%s' AND CloseTime > '%s'",
		TaskQueue(w.Runtime.Installation), time.Now().Add(-terminatedWindow).UTC().Format(time.RFC3339))}
	var firstErr error // one execution that cannot be closed must not hide the others
	checked := map[string]bool{}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := w.Runtime.Client.ListWorkflow(ctx, request)
		if err != nil {
			return err
		}
		for _, listed := range page.GetExecutions() {
			run := listed.GetExecution()
			// The listing is only a hint: the execution may have been redriven since.
			id, isRoot := workflows.ExecutionID(run.GetWorkflowId())
			var err error
			if isRoot && !w.terminations.checked[run.GetRunId()] {
				err = w.Reconciler.Check(ctx, id)
			}
			firstErr = cmp.Or(firstErr, err)
			checked[run.GetRunId()] = err == nil && time.Since(listed.GetCloseTime().AsTime()) > recheckFor
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	w.terminations.checked = checked
	return firstErr
}

// RecentPollers returns the workers that still poll a task queue. A poll lasts
// a minute, and Temporal lists a poller for five minutes after it has stopped.
func RecentPollers(queue *workflowservice.DescribeTaskQueueResponse) []*taskqueuepb.PollerInfo {
	return slices.DeleteFunc(queue.GetPollers(), func(p *taskqueuepb.PollerInfo) bool {
		return time.Since(p.GetLastAccessTime().AsTime()) > 2*time.Minute
	})
}
