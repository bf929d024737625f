package temporal

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/proto"

	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/worker"
	"github.com/stepstead/stepstead/workflows"
)

var record = flag.String("record", "", "record the missing replay histories and upgrade fixtures of this `release`, such as v0.2")

// replayTests has the kept histories, and the key that the shared driver seals them with.
const replayTests = "../../replaytests"

// A run is the Temporal history of one run of a workflow.
type run []*historypb.HistoryEvent

func (r run) last() enumspb.EventType { return r[len(r)-1].GetEventType() }

func (r run) count(eventType enumspb.EventType) (n int) {
	for _, event := range r {
		if event.GetEventType() == eventType {
			n++
		}
	}
	return n
}

// awaitSealed returns the history of a run once it has closed, still encrypted.
func (e *execution) awaitSealed(workflowID, runID string) *historypb.History {
	e.t.Helper()
	testenv.Await(e.t, "the workflow "+workflowID+" to close", func() bool {
		description, err := e.temporal.DescribeWorkflowExecution(e.t.Context(), workflowID, runID)
		return err == nil && description.GetWorkflowExecutionInfo().GetCloseTime() != nil
	})
	history, err := worker.FetchHistory(e.t.Context(), e.temporal, workflowID, runID)
	check(e.t, err)
	return history
}

// awaitRun is awaitSealed, decrypted.
func (e *execution) awaitRun(workflowID, runID string) run {
	e.t.Helper()
	return e.decrypt(e.awaitSealed(workflowID, runID))
}

func (e *execution) decrypt(sealed *historypb.History) run {
	history, reader := proto.CloneOf(sealed), payload.Reader{Codec: payload.NewCodec(e.keyring)}
	for _, event := range history.GetEvents() {
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == workflows.ClosedSignal {
			signal.Input = nil // a null that is never read, under the installation's key and not the endpoint's
		}
	}
	check(e.t, proxy.VisitPayloads(e.t.Context(), history, proxy.VisitPayloadsOptions{
		Visitor: func(_ *proxy.VisitPayloadsContext, sealed []*commonpb.Payload) ([]*commonpb.Payload, error) {
			return reader.Decode(sealed)
		},
	}))
	check(e.t, proxy.VisitFailures(e.t.Context(), history, proxy.VisitFailuresOptions{
		Visitor: func(_ *proxy.VisitFailuresContext, failure *failurepb.Failure) error {
			converter.DecodeCommonFailureAttributes(converter.GetDefaultDataConverter(), failure)
			return nil
		},
	}))
	return history.GetEvents()
}

// withDescendants returns the history of a run, and then those of its children and of the runs that continue it.
func (e *execution) withDescendants(workflowID, runID string) []*historypb.History {
	runs := []*historypb.History{e.awaitSealed(workflowID, runID)}
	for _, event := range runs[0].GetEvents() {
		if child := event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution(); child != nil {
			runs = append(runs, e.withDescendants(child.GetWorkflowId(), child.GetRunId())...)
		}
		if next := event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId(); next != "" {
			runs = append(runs, e.withDescendants(workflowID, next)...)
		}
	}
	return runs
}

// histories waits for all of the execution's workflows, and those of a Map Run's first Standard child.
func (e *execution) histories() []*historypb.History {
	e.t.Helper()
	first := e.awaitSealed(e.workflowID(), "").GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetFirstExecutionRunId()
	histories := e.withDescendants(e.workflowID(), first)
	mapRuns, _, err := e.store.MapRuns(e.t.Context(), e.arn, store.Page{Limit: 1})
	check(e.t, err)
	if len(mapRuns) == 0 || mapRuns[0].Express {
		return histories
	}
	children, _, err := e.store.Children(e.t.Context(), mapRuns[0], store.ChildFilter{}, store.Page{Limit: 1})
	check(e.t, err)
	for _, child := range children {
		histories = append(histories, (&execution{e.driver, e.t, child.ARN}).histories()...)
	}
	return histories
}

// replay checks that all of the execution's workflows replay, and returns them, the root's first run first.
func (e *execution) replay() []run {
	e.t.Helper()
	return e.replayAll(e.histories())
}

func (e *execution) replayAll(histories []*historypb.History) (runs []run) {
	e.t.Helper()
	for i, history := range histories {
		if slices.ContainsFunc(history.GetEvents(), isWorkflowBug) {
			e.t.Errorf("run %d has a workflow task that failed in the workflow's own code", i)
		}
		runs = append(runs, e.decrypt(history))
		check(e.t, worker.Replay(payload.ForReplay(e.keyring), proto.CloneOf(history)))
	}
	return runs
}

func isWorkflowBug(event *historypb.HistoryEvent) bool {
	cause := event.GetWorkflowTaskFailedEventAttributes().GetCause()
	return cause == enumspb.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR ||
		cause == enumspb.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE
}

// replayAndKeep is replay for the tests whose histories belong in replaytests.
func (e *execution) replayAndKeep() []run {
	e.t.Helper()
	return e.keep(e.histories())
}

func (e *execution) keep(histories []*historypb.History) []run {
	e.t.Helper()
	runs := e.replayAll(histories)
	dir := filepath.Join(replayTests, "histories", *record, filepath.Base(e.t.Name()))
	if e.t.Failed() || !needsRecording(dir) {
		return runs
	}
	check(e.t, os.MkdirAll(dir, 0o755))
	for i, history := range histories {
		exported, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(history)
		check(e.t, err)
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, err = zipper.Write(withoutHostName(e.t, exported))
		check(e.t, errors.Join(err, zipper.Close()))
		check(e.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json.gz")), zipped.Bytes(), 0o644))
	}
	return runs
}

func needsRecording(path string) bool {
	_, err := os.Stat(path)
	return *record != "" && errors.Is(err, fs.ErrNotExist)
}

// withoutHostName blanks this machine's name where the SDK puts it: in a worker's
// identity and in its own task queue. It keeps the length, so a database stays whole.
func withoutHostName(t *testing.T, data []byte) []byte {
	host, err := os.Hostname()
	check(t, err)
	uses := regexp.MustCompile(fmt.Sprintf(`\d@%s@|%[1]s:[0-9a-f]{8}-`, regexp.QuoteMeta(host)))
	return uses.ReplaceAllFunc(data, func(use []byte) []byte {
		return bytes.Replace(use, []byte(host), bytes.Repeat([]byte("x"), len(host)), 1)
	})
}
