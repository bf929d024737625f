package temporal

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/worker"
	"github.com/stepstead/stepstead/workflows"
)

const waitsAnHour = `"Type":"Wait","Seconds":3600`

// awaitWorkflow waits until a workflow has finished a task, and returns its run's id.
func (e *execution) awaitWorkflow(id string) (runID string) {
	testenv.Await(e.t, id+" to run", func() bool {
		description, err := e.temporal.DescribeWorkflowExecution(e.t.Context(), id, "")
		runID = description.GetWorkflowExecutionInfo().GetExecution().GetRunId()
		return err == nil && description.GetWorkflowExecutionInfo().GetHistoryLength() > 3
	})
	return runID
}

// forget has Temporal drop the root workflow, as retention or a lost database would.
func (e *execution) forget() {
	id := e.workflowID()
	runID := e.awaitWorkflow(id)
	_, err := e.temporal.WorkflowService().DeleteWorkflowExecution(e.t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id, RunId: runID},
	})
	check(e.t, err)
	testenv.Await(e.t, "Temporal to drop the workflow", func() bool {
		_, err := e.temporal.DescribeWorkflowExecution(e.t.Context(), id, runID)
		return errors.As(err, new(*serviceerror.NotFound))
	})
}

func TestACancelledWorkflowClosesItsRecordFirst(t *testing.T) {
	t.Parallel()
	e := shared.start(t, parallel(oneState(waitsAnHour)), `{}`)
	e.awaitWorkflow(e.workflowID())
	check(t, e.temporal.CancelWorkflow(t.Context(), e.workflowID(), ""))
	wantClosedAs(t, e.awaitRun(e.workflowID(), ""), enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED)
	if status := e.describe().Status; status != interp.Aborted {
		t.Errorf("the workflow has closed, and the record is %s", status)
	}
	e.replayAndKeep()
}

func TestTheRecordOfATerminatedWorkflowIsClosed(t *testing.T) {
	t.Parallel()
	e := shared.start(t, oneState(waitsAnHour), `{}`)
	e.awaitWorkflow(e.workflowID())
	check(t, e.temporal.TerminateWorkflow(t.Context(), e.workflowID(), "", "by an operator"))
	e.wantEnd(interp.Aborted, "Stepstead.WorkflowClosed")
}

func TestATerminatedChildIsReplaced(t *testing.T) {
	t.Parallel()
	e := shared.start(t, parallel(oneState(awaitsToken)), `{}`)
	token := e.token("T")
	child := workflows.WorkflowID(e.workflowID(), interp.StrandID{FanOut: e.awaitEvent(interp.ParallelStateStarted, "P").ID})
	e.awaitWorkflow(child)
	check(t, e.temporal.TerminateWorkflow(t.Context(), child, "", "by an operator"))
	e.answer(token, `1`)
	e.wantEnd(interp.Succeeded, `[1]`)
	wantClosedAs(t, e.awaitRun(e.workflowID(), ""), enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
}

// The token is followed by a call, which only a workflow will make.
const tokenThenCall = `{"StartAt":"T","States":{"T":{` + awaitsToken + `,"Next":"U"},"U":{"Type":"Task","Resource":"FN:fail","End":true}}}`

func TestRedriveAfterTemporalHasDroppedTheOldRun(t *testing.T) {
	t.Parallel()
	e := shared.start(t, `{"QueryLanguage":"JSONata","StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:fail","End":true,
		"Arguments":"{% $states.context.Execution.RedriveCount = 0 ? {'error': 'Boom'} : {} %}"}}}`, `{}`)
	e.wantEnd(interp.Failed, "Boom")
	e.awaitRun(e.workflowID(), "")
	e.forget()
	_, err := e.engine.RedriveExecution(t.Context(), engine.Redrive{ARN: e.arn})
	check(t, err)
	e.wantEnd(interp.Succeeded, `{}`)
	e.replayAndKeep()
}

func TestAResetWorkflowRepeatsNothing(t *testing.T) {
	const callThenToken = `{"StartAt":"Pay","States":{"Pay":{"Type":"Task","Resource":"FN:echo","Next":"T"},"T":{` + awaitsToken + `,"End":true}}}`
	for name, c := range map[string]struct{ definition, output string }{
		"top level": {callThenToken, `1`},
		"fan-out":   {parallel(callThenToken), `[1]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := shared.start(t, c.definition, `{}`)
			token := e.token("T")
			runID := e.awaitWorkflow(e.workflowID())
			history, err := worker.FetchHistory(t.Context(), e.temporal, e.workflowID(), runID)
			check(t, err)
			firstTask := slices.IndexFunc(history.GetEvents(), func(event *historypb.HistoryEvent) bool {
				return event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED
			})
			reset, err := e.temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
				Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: e.workflowID(), RunId: runID},
				WorkflowTaskFinishEventId: int64(firstTask) + 2, RequestId: runID, Reason: "by an operator",
			})
			check(t, err)
			e.answer(token, `1`)
			e.wantEnd(interp.Succeeded, c.output)
			wantClosedAs(t, e.awaitRun(e.workflowID(), reset.GetRunId()), enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
			if calls := slices.DeleteFunc(e.events(), func(event interp.Event) bool { return event.Type != interp.LambdaFunctionStarted }); len(calls) != 1 {
				t.Errorf("it paid %d times", len(calls))
			}
		})
	}
}

// ownTemporal is a driver whose Temporal the test may stop and start.
type ownTemporal struct {
	driver
	t       *testing.T
	options devserver.Options
	server  *devserver.Server

	endpoint string
	// stop and down may be called again.
	stop, down func()
}

func startOwnTemporal(t *testing.T) *ownTemporal {
	dir := t.TempDir()
	check(t, codec.CreateKeyFile(filepath.Join(dir, devserver.KeyFile)))
	return startIn(t, dir, service.Options{Database: filepath.Join(dir, devserver.StoreFile), Caller: caller})
}

// startIn keeps Temporal's file in a directory that has a key.
func startIn(t *testing.T, dir string, options service.Options) *ownTemporal {
	own := &ownTemporal{t: t, options: devserver.Options{DataDir: dir, Listen: "127.0.0.1:0", Throwaway: true}}
	own.up()
	own.options.Listen = own.server.Address()
	t.Cleanup(func() { own.down() })

	settings := *settings
	settings.Listen, settings.KeyFile, settings.ShutdownGrace = "127.0.0.1:0", filepath.Join(dir, devserver.KeyFile), time.Second
	options.Role, options.Config, options.Throwaway, options.Logger = service.Dev, &settings, true, zap.NewNop()
	options.Temporal = client.Options{HostPort: own.options.Listen, Logger: worker.SDKLogger(zap.NewNop())}
	s, err := service.Start(t.Context(), options)
	check(t, err)
	own.stop = sync.OnceFunc(func() { check(t, s.Stop(context.WithoutCancel(t.Context()))) })
	t.Cleanup(own.stop)
	own.driver, own.endpoint = driver{s.Store, s.Engine, s.Temporal, s.Keyring}, s.Endpoint
	return own
}

func (own *ownTemporal) up() {
	var err error
	own.server, err = devserver.Start(own.t.Context(), own.options)
	check(own.t, err)
	own.down = sync.OnceFunc(func() { check(own.t, own.server.Close()) })
}

func TestWhatIsAcknowledgedWhileTemporalIsDownCompletesWhenItReturns(t *testing.T) {
	t.Parallel()
	own := startOwnTemporal(t)
	waiting := own.start(t, tokenThenCall, `{}`)
	token := waiting.token("T")
	waiting.awaitWorkflow(waiting.workflowID())

	own.down()
	waiting.answer(token, `"approved"`)
	started := own.start(t, oneState(`"Type":"Pass"`), `"new"`)
	own.up()
	waiting.wantEnd(interp.Succeeded, `"approved"`)
	started.wantEnd(interp.Succeeded, `"new"`)
}

func TestAnExecutionThatTemporalHasLostGoesOnFromItsCheckpoints(t *testing.T) {
	t.Parallel()
	own := startOwnTemporal(t)
	e := own.start(t, tokenThenCall, `{}`)
	token := e.token("T")

	own.down()
	own.options.DataDir = t.TempDir()
	own.up()
	e.answer(token, `"approved"`)
	e.wantEnd(interp.Succeeded, `"approved"`)
	if got := len(e.events()); got != 13 {
		t.Errorf("%d events, want those of two tasks run once", got)
	}
}
