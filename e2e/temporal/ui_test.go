package temporal

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	enumspb "go.temporal.io/api/enums/v1"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/client"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/workflows"
)

// awaitStatus waits until a workflow's current details, asked for as the Web UI does, are these lines.
func (e *execution) awaitStatus(workflowID string, lines ...string) {
	e.t.Helper()
	var got string
	defer func() { e.t.Logf("the last status of %s was:\n%s", workflowID, got) }()
	testenv.Await(e.t, "the status to be "+strings.Join(lines, "; "), func() bool {
		var metadata *sdkpb.WorkflowMetadata
		if answer, err := e.temporal.QueryWorkflow(e.t.Context(), workflowID, "", "__temporal_workflow_metadata"); err == nil {
			check(e.t, answer.Get(&metadata))
		}
		got = metadata.GetCurrentDetails()
		list, _, _ := strings.Cut(got+"\n", "\n\n")
		return list == "- "+strings.Join(lines, "\n- ")
	})
}

func (e *execution) wantHeading(workflowID, summary string, details ...string) {
	e.t.Helper()
	var description *client.WorkflowExecutionDescription
	testenv.Await(e.t, workflowID+" to start", func() bool {
		description, _ = e.temporal.DescribeWorkflow(e.t.Context(), workflowID, "")
		return description != nil
	})
	gotSummary, err := description.GetStaticSummary()
	check(e.t, err)
	gotDetails, err := description.GetStaticDetails()
	check(e.t, err)
	if !strings.HasPrefix(gotSummary, summary) {
		e.t.Errorf("the summary is %q, want %q", gotSummary, summary)
	}
	for _, detail := range details {
		if !strings.Contains(gotDetails, detail) {
			e.t.Errorf("the details lack %q:\n%s", detail, gotDetails)
		}
	}
}

// childID returns the id of the first child that an event of a state began.
func (e *execution) childID(eventType interp.EventType, state string) string {
	return workflows.WorkflowID(e.workflowID(), interp.StrandID{FanOut: e.awaitEvent(eventType, state).ID})
}

func TestTheWebUINamesStatesAndShowsTheFailure(t *testing.T) {
	t.Parallel()
	e := shared.start(t, `{"StartAt":"Quote","States":{
		"Quote":{"Type":"Task","Resource":"FN:echo","Next":"Cool off"},
		"Cool off":{"Type":"Wait","Seconds":3,"Next":"Ship"},
		"Ship":{"Type":"Parallel","Next":"Refuse","Branches":[{"StartAt":"Book","States":{"Book":{"Type":"Task","Resource":"FN:slow","End":true}}}]},
		"Refuse":{"Type":"Fail","Error":"OutOfStock","Cause":"No kettles."}}}`, `{}`)
	e.wantEnd(interp.Failed, "OutOfStock")
	runs := e.replayAndKeep()

	labels := map[string]bool{}
	for _, event := range slices.Concat(runs...) {
		kind, labelled := map[enumspb.EventType]string{
			enumspb.EVENT_TYPE_MARKER_RECORDED:                          "activity",
			enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:                  "activity",
			enumspb.EVENT_TYPE_TIMER_STARTED:                            "timer",
			enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED: "child",
		}[event.GetEventType()]
		if labelled {
			labels[kind+" "+strings.Trim(string(event.GetUserMetadata().GetSummary().GetData()), `"`)] = true
		}
	}
	want := []string{
		"activity Book", "activity Cool off", "activity Quote", "activity Ship", "child Ship, branch 0", "timer Cool off waits for a timer",
	}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(labels))); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	failure := runs[0][len(runs[0])-1].GetWorkflowExecutionFailedEventAttributes().GetFailure()
	if failure.GetMessage() != "OutOfStock in Refuse: No kettles." || failure.GetApplicationFailureInfo().GetType() != "FAILED" {
		t.Errorf("the workflow's failure is %v", failure)
	}
	e.awaitStatus(e.workflowID(), "Failed in `Refuse` with `OutOfStock: No kettles.`")
}

func TestTheWebUISaysWhatEachStateWaitsFor(t *testing.T) {
	t.Parallel()
	const activityARN = "arn:aws:states:us-east-1:123456789012:activity:unstaffed"
	_, err := shared.store.CreateActivity(t.Context(), store.Activity{ARN: activityARN, Name: "unstaffed", Region: "us-east-1"}, nil)
	check(t, err)
	only := func(name, fields string) string { return strings.ReplaceAll(oneState(fields), `"T"`, `"`+name+`"`) }
	e := shared.start(t, parallel(
		only("A", `"Type":"Wait","Seconds":3600`),
		only("B", awaitsToken),
		only("C", `"Type":"Task","Resource":"`+activityARN+`"`),
		only("D", runsJob("endless")),
		only("E", `"Type":"Task","Resource":"FN:fail","Parameters":{"error":"Busy"},"Retry":[{"ErrorEquals":["States.ALL"],"IntervalSeconds":3600}]`),
		only("F", `"Type":"Task","Resource":"FN:hang"`),
		only("G", `"Type":"Map","ItemProcessor":`+only("H", awaitsToken)),
	), `[1,2,3]`)
	branches, items := e.childID(interp.ParallelStateStarted, "P"), e.childID(interp.MapStateStarted, "G")

	e.awaitStatus(e.workflowID(), "`P` waits for its branches")
	e.awaitStatus(branches, "`A` waits for a timer", "`B` waits for a task token", "`C` waits for an activity worker",
		"`D` waits for a .sync job", "`E` waits for its next retry", "`F` waits for a call", "`G` waits for its items")
	e.awaitStatus(items, "`H` waits for a task token (3 items)")
	e.answer(e.token("H"), `1`)
	e.awaitStatus(items, "`H` waits for a task token (2 items)")

	revision := e.describe().Revision
	e.wantHeading(e.workflowID(), "Execution run of "+revision.MachineName, e.arn, revision.ID)
	e.wantHeading(branches, "P, branches 0 to 6", e.arn, revision.ID)
	e.wantHeading(items, "G, lanes 0 to 2", e.arn)
	_, err = e.engine.StopExecution(t.Context(), e.arn, nil)
	check(t, err)
	e.replay()
}

func TestTheWebUISaysWhoseChildAnExecutionIs(t *testing.T) {
	t.Parallel()
	e := shared.start(t, distributed("STANDARD", ``, awaitsToken), `[1]`)
	child := e.child(0)
	record := child.describe()
	e.awaitStatus(e.workflowID(), "`Each` waits for its Map Run")
	e.wantHeading(e.childID(interp.MapRunStarted, "Each"), "Map Run of Each", e.arn)
	e.wantHeading(workflows.RootID(record.MachineName(), record.Name, e.store.Installation(), record.Generation),
		"Child 0 of the Map Run of Each in run", child.arn, "Parent `"+e.arn, e.mapRun().ARN)
	child.answer(child.token("Work"), `1`)
	e.wantEnd(interp.Succeeded, `[1]`)
}

// callsShown counts the activities of calls, local and regular, by their summaries.
func callsShown(runs []run) map[string]int {
	shown := map[string]int{}
	for _, event := range slices.Concat(runs...) {
		kind := event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
		if details := event.GetMarkerRecordedEventAttributes().GetDetails(); details != nil {
			kind, _ = value.Member[string](value.MustParse(string(details["data"].GetPayloads()[0].GetData())), "ActivityType")
		}
		if activities.Unlabelled(kind) == activities.Call {
			shown[string(event.GetUserMetadata().GetSummary().GetData())]++
		}
	}
	return shown
}

// The stop's signal races the task that closes the workflow.
func TestTheCallsBeforeAStopShow(t *testing.T) {
	const loop = `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:echo","Next":"Again"},
		"Again":{"Type":"Choice","Choices":[{"Variable":"$","IsPresent":true,"Next":"T"}],"Default":"Done"},"Done":{"Type":"Succeed"}}}`
	for name, definition := range map[string]string{
		"StoppedAmidQuickCalls":      loop,
		"StoppedAmidCallsBegunEarly": `{"StartAt":"M","States":{"M":{"Type":"Map","End":true,"ItemProcessor":` + loop + `}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := shared.start(t, definition, `[0,1,2,3,4,5,6,7]`)
			testenv.Await(t, "some calls", func() bool { return e.describe().LastEventID > 300 })
			_, err := e.engine.StopExecution(t.Context(), e.arn, nil)
			check(t, err)

			var made, shown int
			for _, count := range callsShown(e.replayAndKeep()) {
				shown += count
			}
			events, _, err := e.store.History(t.Context(), store.HistoryQuery{ARN: e.arn, Limit: interp.MaxEvents})
			check(t, err)
			for _, event := range events {
				if event.Type == interp.LambdaFunctionStarted {
					made++
				}
			}
			if made == 0 || shown < made {
				t.Errorf("%d calls show, of %d", shown, made)
			}
		})
	}
}

// The Map outlasts a run, so some calls are under way when the run continues as new.
func TestEveryAttemptOfALargeMapShowsUnderItsState(t *testing.T) {
	t.Parallel()
	const items = 1100
	list := "[" + strings.Repeat("0,", items-1) + "0]"
	var runs []run
	for range 3 {
		e := shared.start(t, `{"StartAt":"M","States":{"M":{"Type":"Map","End":true,"ItemProcessor":`+
			oneState(`"Type":"Task","Resource":"FN:echo"`)+`}}}`, list)
		e.wantEnd(interp.Succeeded, list)
		// On a busy computer a workflow task can time out, and Temporal then keeps none of its calls.
		if runs = e.replay(); slices.Concat(runs...).count(enumspb.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT) == 0 {
			break
		}
		t.Log("a workflow task timed out")
	}

	shown := callsShown(runs)
	for item := range items {
		if summary := fmt.Sprintf(`"T (item %d)"`, item); shown[summary] == 0 {
			t.Fatalf("no call shows as %s, and %d show in all", summary, len(shown))
		}
	}
}

func TestDevLinksToItsOwnConsole(t *testing.T) {
	t.Parallel()
	stack := startDev(t, t.TempDir(), nil, caller)
	e := driver{stack.Service.Store, stack.Service.Engine, stack.Client, stack.Service.Keyring}.start(t, `{"StartAt":"A","States":{"A":{"Type":"Succeed"}}}`, "{}")
	e.wantHeading(e.workflowID(), "", "]("+stack.Endpoint+"/console/execution?arn=")
}
