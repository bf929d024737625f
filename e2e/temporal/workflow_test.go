package temporal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/worker"
	"github.com/stepstead/stepstead/workflows"
)

func oneState(fields string) string {
	return `{"StartAt":"T","States":{"T":{` + fields + `,"End":true}}}`
}

func parallel(branches ...string) string {
	return `{"StartAt":"P","States":{"P":{"Type":"Parallel","End":true,"Branches":[` + strings.Join(branches, ",") + `]}}}`
}

func wantClosedAs(t *testing.T, events run, want enumspb.EventType) {
	t.Helper()
	if events.last() != want {
		t.Errorf("the workflow ends in %s, want %s", events.last(), want)
	}
}

// Of these calls the second turns out slow, and the others follow a slow one.
func TestSlowCallsMoveToARegularActivity(t *testing.T) {
	t.Parallel()
	e := shared.start(t, oneState(`"Type":"Map","MaxConcurrency":1,"ItemProcessor":{"StartAt":"Call","States":{
		"Call":{"Type":"Task","Resource":"FN:slow","End":true}}}`), `[0,1,1,0]`)
	e.wantEnd(interp.Succeeded, `[0,1,1,0]`)
	if got := e.replayAndKeep()[1].count(enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED); got < 2 {
		t.Errorf("%d regular activities ran, want two or more", got)
	}
}

func TestALongCallCostsOneActivity(t *testing.T) {
	t.Parallel()
	e := shared.start(t, oneState(`"Type":"Task","Resource":"FN:slow"`), `12`)
	e.wantEnd(interp.Succeeded, `12`)
	events := e.replayAndKeep()[0]
	if got := events.count(enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED); got != 1 || events.count(enumspb.EVENT_TYPE_TIMER_STARTED) > 0 {
		t.Errorf("%d activities and %d timers ran", got, events.count(enumspb.EVENT_TYPE_TIMER_STARTED))
	}
}

func TestAFanOutThatMakesNoLaneWaitNeedsNoChild(t *testing.T) {
	t.Parallel()
	branch := `{"StartAt":"%s","States":{"%[1]s":{"Type":"Task","Resource":"FN:echo","End":true}}}`
	e := shared.start(t, parallel(fmt.Sprintf(branch, "A"), fmt.Sprintf(branch, "B")), `1`)
	e.wantEnd(interp.Succeeded, `[1,1]`)
	// On a busy machine a call can be slow, and its lane then moves to a child.
	if runs := e.replayAndKeep(); len(runs) > 1 && runs[0].count(enumspb.EVENT_TYPE_MARKER_RECORDED) < 4 {
		t.Error("the calls did not begin in the parent")
	}
}

func TestACallbackWakesItsLane(t *testing.T) {
	t.Parallel()
	e := shared.start(t, parallel(oneState(awaitsToken), `{"StartAt":"U","States":{"U":{`+awaitsToken+`,"End":true}}}`), `{}`)
	first, second := e.token("T"), e.token("U")
	e.answer(second, `2`)
	e.answer(first, `1`)
	e.wantEnd(interp.Succeeded, `[1,2]`)
	runs := e.replayAndKeep()
	wantClosedAs(t, runs[0], enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
	for _, event := range runs[1] {
		for _, payload := range event.GetWorkflowExecutionSignaledEventAttributes().GetInput().GetPayloads() {
			if len(payload.GetData()) > 0 {
				t.Errorf("a signal carries %s", payload.GetData())
			}
		}
	}
}

func TestTakingAnActivityTaskStartsItsTimeout(t *testing.T) {
	t.Parallel()
	const arn = "arn:aws:states:us-east-1:123456789012:activity:silent"
	_, err := shared.store.CreateActivity(t.Context(), store.Activity{ARN: arn, Name: "silent", Region: "us-east-1"}, nil)
	check(t, err)
	e := shared.start(t, oneState(`"Type":"Task","Resource":"`+arn+`","HeartbeatSeconds":1`), `{}`)
	_, err = shared.engine.TakeActivityTask(t.Context(), arn, "")
	check(t, err)
	e.wantEnd(interp.Failed, "States.Timeout")
	e.replayAndKeep()
}

func runsJob(name string) string {
	return `"Type":"Task","Resource":"arn:aws:states:::glue:startJobRun.sync","Parameters":{"JobName":"` + name + `"}`
}

func TestAJobIsWatchedToItsEnd(t *testing.T) {
	t.Parallel()
	e := shared.start(t, oneState(runsJob("done")), `{}`)
	e.wantEnd(interp.Succeeded, `{"JobName":"done"}`)
	if got := e.replayAndKeep()[0].count(enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED); got != 1 {
		t.Errorf("%d activities polled it", got)
	}
}

func TestStopCancelsTheJobAndTheWorkflows(t *testing.T) {
	t.Parallel()
	e := shared.start(t, parallel(oneState(runsJob("endless")), `{"StartAt":"W","States":{"W":{"Type":"Wait","Seconds":3600,"End":true}}}`), `{}`)
	e.awaitEvent(interp.TaskSubmitted, "T")
	_, err := e.engine.StopExecution(t.Context(), e.arn, nil)
	check(t, err)
	testenv.Await(t, "the job to be cancelled", func() bool { return caller.Cancelled(e.arn) > 0 })
	wantClosedAs(t, e.replayAndKeep()[0], enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED)
}

// One lane loops until its workflow must continue as new, while the other waits in a child of its own.
func TestContinueAsNewLeavesNoChildPendingAndNoLaneBehind(t *testing.T) {
	t.Parallel()
	const loop = `{"StartAt":"Count","States":{
		"Count":{"Type":"Task","Resource":"FN:echo","Parameters":{"n.$":"States.MathAdd($.n, 1)"},"Next":"More?"},
		"More?":{"Type":"Choice","Choices":[{"Variable":"$.n","NumericLessThan":1100,"Next":"Count"}],"Default":"Counted"},
		"Counted":{"Type":"Succeed"}}}`
	nested := strings.ReplaceAll(parallel(oneState(awaitsToken)), `"P"`, `"Inner"`)
	e := shared.start(t, parallel(loop, nested), `{"n":0}`)
	token := e.token("T")
	testenv.Await(t, "the loop to end", func() bool { return e.describe().LastEventID > 1100*7+8 })
	e.answer(token, `"late"`)
	e.wantEnd(interp.Succeeded, `[{"n":1100},["late"]]`)

	continued := 0
	for _, events := range e.replayAndKeep() {
		if events.last() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW {
			continued++
			closed := events.count(enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED) + events.count(enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED)
			if started := events.count(enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED); started != closed {
				t.Errorf("a run continued as new with %d of %d children closed", closed, started)
			}
		}
	}
	if continued == 0 {
		t.Error("no run continued as new")
	}
}

func TestACallBegunEarlyThatIsSlowMovesToARegularActivity(t *testing.T) {
	t.Parallel()
	input := "[" + strings.Repeat("0,", 39) + "3600]"
	e := shared.start(t, `{"StartAt":"M","States":{"M":{"Type":"Map","MaxConcurrency":8,"End":true,"ItemProcessor":`+
		oneState(`"Type":"Task","Resource":"FN:slow"`)+`}}}`, input)
	childID := workflows.WorkflowID(e.workflowID(), interp.StrandID{FanOut: e.awaitEvent(interp.MapStateStarted, "M").ID})
	testenv.Await(t, "a regular activity that is named after the slow item", func() bool {
		child, err := worker.FetchHistory(t.Context(), e.temporal, childID, "")
		return err == nil && slices.ContainsFunc(e.decrypt(child), func(event *historypb.HistoryEvent) bool {
			return event.GetEventType() == enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED && strings.Contains(string(event.GetUserMetadata().GetSummary().GetData()), "T (item 39)")
		})
	})
	_, err := e.engine.StopExecution(t.Context(), e.arn, nil)
	check(t, err)
	e.replayAndKeep()
}

// The sibling's timer could fire during the task, and Temporal would then drop the marker with it.
func TestAStepBesideAWaitingLaneIsRecordedBeforeItsRunCloses(t *testing.T) {
	t.Parallel()
	e := shared.start(t, parallel(oneState(waitsAnHour), `{"StartAt":"Soon","States":{
		"Soon":{"Type":"Wait","Seconds":2,"Next":"Refuse"},"Refuse":{"Type":"Fail","Error":"Refused"}}}`), `{}`)
	e.wantEnd(interp.Failed, "Refused")
	child := e.replayAndKeep()[1]
	closingTask := child[len(child)-1].GetWorkflowExecutionFailedEventAttributes().GetWorkflowTaskCompletedEventId()
	if closingTask == 0 || child[closingTask:].count(enumspb.EVENT_TYPE_MARKER_RECORDED) > 0 {
		t.Errorf("the child closed as %s, in the task of a local activity", child.last())
	}
}

func TestAWideParallelIsSharedAmongChildren(t *testing.T) {
	t.Parallel()
	branches := make([]string, 250)
	for i := range branches {
		branches[i] = strings.ReplaceAll(oneState(`"Type":"Task","Resource":"FN:echo"`), `"T"`, fmt.Sprintf(`"T%d"`, i))
	}
	branches[249] = oneState(awaitsToken)
	e := shared.start(t, parallel(branches...), `{}`)
	e.answer(e.token("T"), `{}`)
	e.wantEnd(interp.Succeeded, "["+strings.Repeat("{},", 249)+"{}]")
	if got := len(e.replay()); got != 4 {
		t.Errorf("%d workflows ran, want the root and three children", got)
	}
}

// These states never wait, but record more than one step may commit.
func TestALongLoopTakesSeveralSteps(t *testing.T) {
	t.Parallel()
	e := shared.start(t, `{"StartAt":"Count","States":{
		"Count":{"Type":"Pass","Parameters":{"n.$":"States.MathAdd($.n, 1)","padding.$":"$.padding"},"Next":"More?"},
		"More?":{"Type":"Choice","Choices":[{"Variable":"$.n","NumericLessThan":30,"Next":"Count"}],"Default":"Counted"},
		"Counted":{"Type":"Succeed","OutputPath":"$.n"}}}`, `{"n":0,"padding":"`+strings.Repeat("x", 100_000)+`"}`)
	e.wantEnd(interp.Succeeded, `30`)
	if got := e.replayAndKeep()[0].count(enumspb.EVENT_TYPE_MARKER_RECORDED); got < 2 {
		t.Errorf("%d local activities ran, want several", got)
	}
}
