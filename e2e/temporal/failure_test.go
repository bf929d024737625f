package temporal

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/worker"
	"github.com/stepstead/stepstead/workflows"
)

// failedAttempts returns the messages of the activities, local and regular, that failed with their attempts.
func failedAttempts(runs []run) (messages []string) {
	for _, event := range slices.Concat(runs...) {
		failure := event.GetMarkerRecordedEventAttributes().GetFailure()
		if failure == nil {
			failure = event.GetActivityTaskFailedEventAttributes().GetFailure()
		}
		if failure.GetApplicationFailureInfo().GetType() == activities.AttemptFailed {
			messages = append(messages, failure.GetMessage())
		}
	}
	return messages
}

func (r run) failure() string {
	return r[len(r)-1].GetWorkflowExecutionFailedEventAttributes().GetFailure().GetMessage()
}

// exitedStates returns the states that the local activities of a run saw end.
func exitedStates(t *testing.T, events run) (states []string) {
	for _, event := range events {
		for _, result := range event.GetMarkerRecordedEventAttributes().GetDetails()["result"].GetPayloads() {
			if result.GetData()[0] == '[' {
				continue // a Survey's
			}
			var effect engine.Effect
			check(t, json.Unmarshal(result.GetData(), &effect))
			for _, visit := range effect.Visits {
				if visit.Exited {
					states = append(states, visit.State+" "+string(visit.Output))
				}
			}
		}
	}
	return states
}

func TestACallbacksFailureShowsOnItsItemAlone(t *testing.T) {
	t.Parallel()
	e := shared.start(t, `{"StartAt":"M","States":{"M":{"Type":"Map","End":true,"ItemProcessor":{"StartAt":"Which","States":{
		"Which":{"Type":"Choice","Choices":[{"Variable":"$","NumericEquals":2,"Next":"T"}],"Default":"Hang"},
		"Hang":{"Type":"Task","Resource":"FN:hang","End":true},
		"T":{`+awaitsToken+`,"End":true}}}}}}`, `[0,1,2,3]`)
	e.awaitStatus(e.childID(interp.MapStateStarted, "M"), "`Hang` waits for a call (3 items)", "`T` waits for a task token")
	_, err := e.engine.AnswerTask(t.Context(), enginetest.Scope, e.token("T"), interp.Outcome{Failure: asl.NewFailure("Refused", "No.")})
	check(t, err)

	const want = "Refused in T (item 2): No."
	runs := e.replayAndKeep()
	if diff := cmp.Diff([]string{want}, failedAttempts(runs)); diff != "" {
		t.Errorf("failed attempts (-want +got):\n%s", diff)
	}
	if runs[0].failure() != want || runs[1].failure() != want {
		t.Errorf("the root failed with %q, and the child with %q", runs[0].failure(), runs[1].failure())
	}
}

func TestTheStatesAfterACallbackAndACaughtBranchShow(t *testing.T) {
	t.Parallel()
	e := shared.start(t, `{"StartAt":"T","States":{
		"T":{`+awaitsToken+`,"Next":"Note"},
		"Note":{"Type":"Pass","Result":{"seen":99999},"Next":"P"},
		"P":{"Type":"Parallel","End":true,"Catch":[{"ErrorEquals":["Refused"],"ResultPath":null,"Next":"Mend"}],"Branches":[{"StartAt":"Soon","States":{
			"Soon":{`+awaitsToken+`,"Next":"Refuse"},"Refuse":{"Type":"Fail","Error":"Refused"}}}]},
		"Mend":{"Type":"Pass","Result":3,"End":true}}}`, `{}`)
	e.awaitStatus(e.workflowID(), "`T` waits for a task token")
	e.answer(e.token("T"), `1`)
	e.awaitStatus(e.childID(interp.ParallelStateStarted, "P"), "`Soon` waits for a task token")
	e.answer(e.token("Soon"), `2`)
	e.wantEnd(interp.Succeeded, `3`)
	runs := e.replayAndKeep()
	if diff := cmp.Diff([]string{`T 1`, `Note {"seen":99999}`, `P {"seen":99999}`, `Mend 3`}, exitedStates(t, runs[0])); diff != "" {
		t.Errorf("states (-want +got):\n%s", diff)
	}
	if got := runs[1].failure(); got != "Failed in Refuse" {
		t.Errorf("the child failed with %q", got)
	}
}

func TestTheChildOfAFailedMapRunFails(t *testing.T) {
	t.Parallel()
	e := shared.start(t, distributed("EXPRESS", ``, `"Type":"Task","Resource":"FN:fail"`), `[{"error":"Boom"}]`)
	e.awaitClosed()
	if got := e.replayAndKeep()[1].failure(); got != "Failed in Each" {
		t.Errorf("the child failed with %q", got)
	}
}

// One workflow task may hold all of a run, and must stay under 4 MiB.
func TestLargeDataKeepsARunSmall(t *testing.T) {
	t.Parallel()
	padding := "[" + strings.Repeat(`"<<<<<<<<",`, 1000) + "0]"
	e := shared.start(t, `{"StartAt":"Call","States":{
		"Call":{"Type":"Task","Resource":"FN:echo","Next":"Count"},
		"Count":{"Type":"Pass","Parameters":{"n.$":"States.MathAdd($.n, 1)","padding.$":"$.padding"},"Next":"More?"},
		"More?":{"Type":"Choice","Choices":[{"Variable":"$.n","NumericLessThan":400,"Next":"Call"}],"Default":"Done"},
		"Done":{"Type":"Succeed","OutputPath":"$.n"}}}`, `{"n":0,"padding":`+padding+`}`)
	e.wantEnd(interp.Succeeded, `400`)
	histories := e.histories()
	for _, history := range histories {
		if size := proto.Size(history); size > 3<<20 {
			t.Errorf("a run has %d bytes", size)
		}
	}
	e.replayAll(histories)
}

func TestCancelStopsAChainOfQuickCalls(t *testing.T) {
	const loop = `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:slow","Next":"Again"},
		"Again":{"Type":"Choice","Choices":[{"Variable":"$","IsPresent":true,"Next":"T"}],"Default":"Done"},"Done":{"Type":"Succeed"}}}`
	t.Parallel()
	e := shared.start(t, loop, `0.2`)
	e.awaitEvent(interp.TaskStateExited, "T")
	check(t, e.temporal.CancelWorkflow(t.Context(), e.workflowID(), ""))
	e.wantEnd(interp.Aborted, "Stepstead.WorkflowClosed")
	// Forty calls fit in the workflow task, at whose end the workflow would hear of it anyway.
	if calls := len(slices.DeleteFunc(e.events(), func(event interp.Event) bool { return event.Type != interp.LambdaFunctionStarted })); calls > 25 {
		t.Errorf("%d calls were made", calls)
	}
	wantClosedAs(t, e.replay()[0], enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED)
}

func TestTerminateStopsTheWorkAndKeepsTheReason(t *testing.T) {
	for name, c := range map[string]struct {
		definition string
		began      interp.EventType
		state      string
		stopped    func(e *execution) bool
	}{
		"a job":  {oneState(runsJob("endless")), interp.TaskSubmitted, "T", func(e *execution) bool { return caller.Cancelled(e.arn) > 0 }},
		"a call": {oneState(`"Type":"Task","Resource":"FN:hang"`), interp.LambdaFunctionStarted, "T", func(*execution) bool { return true }},
		"a Map Run": {
			distributed("STANDARD", ``, awaitsToken), interp.MapRunStarted, "Each",
			func(e *execution) bool { return e.mapRun().Status == interp.Aborted },
		},
	} {
		t.Run(strings.ReplaceAll(name, " ", "-"), func(t *testing.T) {
			t.Parallel()
			e := shared.start(t, c.definition, `[1]`)
			e.awaitEvent(c.began, c.state)
			check(t, e.temporal.TerminateWorkflow(t.Context(), e.workflowID(), "", "wrong prices"))
			e.wantEnd(interp.Aborted, "Stepstead.WorkflowClosed")
			if _, cause := e.describe().Failure.Parts(); !strings.HasSuffix(cause, "Reason: wrong prices") {
				t.Errorf("the cause is %q", cause)
			}
			testenv.Await(t, name+" to stop", func() bool { return c.stopped(e) })
		})
	}
}

func TestMissingSearchAttributesStrandNothing(t *testing.T) {
	t.Parallel()
	runtime := &worker.Runtime{Client: shared.temporal, Installation: shared.store.Installation(), SearchAttributes: true}
	if worker.CheckSearchAttributes(t.Context(), shared.temporal) == nil {
		t.Fatal("the namespace has the attributes")
	}
	e := shared.start(t, oneState(awaitsToken), `{}`)
	token, record := e.token("T"), e.describe().Workflow()
	record.Name = "refused"
	check(t, runtime.Start(t.Context(), record))
	// This one stands for a workflow that began before the attributes were removed.
	indexed, err := e.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: worker.TaskQueue(runtime.Installation)},
		workflows.Name, workflows.Input{Generation: record.Generation, Indexed: true})
	check(t, err)
	ids := []string{runtime.WorkflowID(record), indexed.GetID()}
	for _, id := range ids {
		e.awaitStatus(id, "`T` waits for a task token")
	}
	e.answer(token, `1`)
	for _, id := range ids {
		check(t, e.temporal.SignalWorkflow(t.Context(), id, "", workflows.WakeSignal(interp.Root), nil))
		wantClosedAs(t, e.awaitRun(id, ""), enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
	}
}
