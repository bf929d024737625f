package worker

import (
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

func TestAWakeUpWithNoStepAfterItIsUnsafe(t *testing.T) {
	const lastEvent = 5
	r := HistoryCheck{Keyring: codectest.Keyring(t)}
	sealer := converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), payload.NewCodec(r.Keyring))
	seen, err := sealer.ToPayloads(engine.Effect{Seen: lastEvent, Input: `{"seen":99}`}) // users' data proves nothing
	if err != nil {
		t.Fatal(err)
	}
	for story, unsafe := range map[string]bool{
		"start step":                        false,
		"start":                             true,
		"start step signal":                 true,
		"start step signal step":            false,
		"start step signal declined":        false,
		"start step signal step signal":     true,
		"start step schedule signal result": true,
		"start step signal schedule result": false,
	} {
		history := new(historypb.History)
		var scheduled int64
		for i, word := range strings.Fields(story) {
			event := &historypb.HistoryEvent{EventId: int64(i + 1)}
			switch word {
			case "start":
				event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED
				event.Attributes = &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
					WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{Input: seen},
				}
			case "step":
				event.EventType = enumspb.EVENT_TYPE_MARKER_RECORDED
				event.Attributes = &historypb.HistoryEvent_MarkerRecordedEventAttributes{
					MarkerRecordedEventAttributes: &historypb.MarkerRecordedEventAttributes{Details: map[string]*commonpb.Payloads{"result": seen}},
				}
			case "declined":
				event.EventType = enumspb.EVENT_TYPE_MARKER_RECORDED
				event.Attributes = &historypb.HistoryEvent_MarkerRecordedEventAttributes{MarkerRecordedEventAttributes: &historypb.MarkerRecordedEventAttributes{
					Failure: temporal.GetDefaultFailureConverter().ErrorToFailure(temporal.NewApplicationError("Declined", activities.AttemptFailed)),
				}}
			case "signal":
				event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED
			case "schedule":
				event.EventType, scheduled = enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED, event.GetEventId()
			case "result":
				event.EventType = enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED
				event.Attributes = &historypb.HistoryEvent_ActivityTaskCompletedEventAttributes{
					ActivityTaskCompletedEventAttributes: &historypb.ActivityTaskCompletedEventAttributes{ScheduledEventId: scheduled, Result: seen},
				}
			}
			history.Events = append(history.Events, event)
		}
		got, err := r.checkHistory(t.Context(), history, lastEvent, true)
		if err != nil || (got.Reason != "") != unsafe || strings.Contains(got.Reason, "was woken") != unsafe || got.ProvesLoss {
			t.Errorf("%s: the evidence is %+v, %v", story, got, err)
		}
		if got, err := r.checkHistory(t.Context(), history, lastEvent-1, true); err != nil || !got.ProvesLoss {
			t.Errorf("%s: against a store that lacks an event, the evidence is %+v, %v", story, got, err)
		}
	}
}
