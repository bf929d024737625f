package worker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/workflows"
)

// A HistoryCheck reads workflows' histories, to tell whether an execution has advanced since its store was backed up.
type HistoryCheck struct {
	Runtime *Runtime
	Keyring *codec.Keyring
}

// Check is an [engine.WorkflowCheck]. Proof of a loss goes before any other evidence.
func (c HistoryCheck) Check(ctx context.Context, w store.Workflow, strands []interp.StrandID, lastEventID int64) (first engine.Evidence, err error) {
	asked := map[string]bool{}
	for _, strand := range strands {
		id := workflows.WorkflowID(c.Runtime.WorkflowID(w), strand)
		if asked[id] {
			continue
		}
		asked[id] = true
		// After a mere crash, the workflow of a lane, or of a new or redriven execution, may have yet to start.
		isRoot, hasStepped := strand == interp.Root, lastEventID > 1 && w.Generation.Redrives == 0
		evidence := engine.Evidence{Reason: "Temporal no longer has its workflow", ProvesLoss: isRoot && hasStepped}
		history, err := FetchHistory(ctx, c.Runtime.Client, id, "")
		if err == nil {
			evidence, err = c.checkHistory(ctx, history, lastEventID, isRoot)
		}
		if err != nil && !isNotFound(err) {
			return engine.Evidence{}, fmt.Errorf("ask Temporal: %w", err)
		} else if evidence.ProvesLoss {
			return evidence, nil
		}
		first = cmp.Or(first, evidence)
	}
	return first, nil
}

func (c HistoryCheck) checkHistory(ctx context.Context, history *historypb.History, lastEventID int64, isRoot bool) (engine.Evidence, error) {
	var seen int64
	var closed engine.Evidence
	// An activity that failed, or whose workflow task did, may have taken steps that Temporal never recorded.
	var inTask, unrecorded bool
	// wokenAt is the last event that called for a step. It is cleared when a later step is recorded.
	var wokenAt int64
	for _, event := range history.GetEvents() {
		switch event.GetEventType() {
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED,
			enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED:
			closed = engine.Evidence{Reason: engine.WorkflowHasClosed, ProvesLoss: isRoot}
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
			closed.Reason = engine.WorkflowHasClosed
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
			wokenAt = event.GetEventId() // a run that continues as new drops its signals
		case enumspb.EVENT_TYPE_MARKER_RECORDED:
			if failure := event.GetMarkerRecordedEventAttributes().GetFailure(); failure != nil && !holdsEffect(failure) {
				unrecorded = true
			} else {
				wokenAt = 0
			}
		case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
			if event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId() > wokenAt {
				wokenAt = 0
			}
		case enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
			if failed := event.GetActivityTaskFailedEventAttributes(); holdsEffect(failed.GetFailure()) && failed.GetScheduledEventId() > wokenAt {
				wokenAt = 0
			}
		case enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED:
			inTask, unrecorded = true, unrecorded || inTask
		case enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
			inTask = false
		default:
		}
		inEvent, err := c.newestSeen(ctx, event)
		if err != nil {
			return engine.Evidence{}, fmt.Errorf("read its workflow's history: %w", err)
		}
		if inEvent > seen {
			seen, unrecorded = inEvent, false
		}
	}
	switch {
	case seen > lastEventID:
		return engine.Evidence{Reason: engine.SeenTooMuch(seen, lastEventID), ProvesLoss: true}, nil
	case closed.Reason != "":
		return closed, nil
	case seen == 0 || inTask || unrecorded:
		return engine.Evidence{Reason: "Temporal has no record of its workflow's last step"}, nil
	case wokenAt != 0:
		return engine.Evidence{Reason: "its workflow was woken, perhaps by a callback, and has taken no step since"}, nil
	default:
		return engine.Evidence{}, nil
	}
}

func holdsEffect(failure *failurepb.Failure) bool {
	return failure.GetApplicationFailureInfo().GetType() == activities.AttemptFailed
}

// seenPointer matches the member of an input, a request, an effect or a list of effects, and none in users' data.
var seenPointer = regexp.MustCompile(`^(/\d+)?/seen$`)

// newestSeen returns the highest Seen of the inputs, requests and effects in an event, or zero.
func (c HistoryCheck) newestSeen(ctx context.Context, event *historypb.HistoryEvent) (seen int64, err error) {
	reader := payload.Reader{Codec: payload.NewCodec(c.Keyring)}
	visit := func(_ *proxy.VisitPayloadsContext, sealed []*commonpb.Payload) ([]*commonpb.Payload, error) {
		opened, err := reader.Decode(sealed)
		for _, p := range opened {
			decoder := jsontext.NewDecoder(bytes.NewReader(p.GetData()), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
			for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
				if token.Kind() == '0' && decoder.StackDepth() <= 2 && seenPointer.MatchString(string(decoder.StackPointer())) {
					number, _ := token.Int() // the workflow wrote it
					seen = max(seen, number)
				}
			}
		}
		return sealed, err
	}
	err = proxy.VisitPayloads(ctx, event, proxy.VisitPayloadsOptions{Visitor: visit, SkipSearchAttributes: true})
	return seen, err
}
