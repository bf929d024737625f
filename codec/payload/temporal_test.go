package payload_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/proto"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/service/codecendpoint"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
	"github.com/stepstead/stepstead/worker"
	"github.com/stepstead/stepstead/workflows"
)

// A rig runs the real workflow, whose id and task queue are the test's name, on a real Temporal.
type rig struct {
	*testing.T
	address string
}

type (
	effect = engine.Effect
	script func(context.Context, engine.Request) (effect, error)
)

func TestOnTemporal(t *testing.T) {
	address := testenv.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	testenv.Start(t, exec.Command(testenv.Program(t, "temporal"), "server", "start-dev", "--headless", "--ip", host, "--port", port))
	testenv.Await(t, "Temporal", func() bool {
		namespaces := must(client.NewNamespaceClient(client.Options{HostPort: address}))
		defer namespaces.Close()
		_, err := namespaces.Describe(t.Context(), "default")
		return err == nil
	})
	var tests sync.WaitGroup // they mostly wait, and t.Parallel would run only one a core
	defer tests.Wait()
	for name, test := range map[string]func(rig){
		"nothing is in clear":        nothingIsInClear,
		"an input stalls":            anInputStalls,
		"a result stalls":            aResultStalls,
		"a marker stalls":            aMarkerStalls,
		"a slow key is no deadlock":  aSlowKeyIsNoDeadlock,
		"an input in clear stalls":   anInputInClearStalls,
		"no key to seal with stalls": noKeyToSealWithStalls,
	} {
		tests.Go(func() { t.Run(name, func(t *testing.T) { test(rig{t, address}) }) })
	}
}

// dial returns a client that encrypts, unless keyring is nil.
func (r rig) dial(keyring *codec.Keyring) client.Client {
	options := client.Options{HostPort: r.address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
	if keyring != nil {
		payload.Configure(&options, keyring)
	}
	c := must(client.DialContext(r.Context(), options))
	r.Cleanup(c.Close)
	return c
}

// work starts a worker, which has the workflow, or the regular activities, or both.
func (r rig) work(keyring *codec.Keyring, options temporalworker.Options, next script) (stop func()) {
	options.DeadlockDetectionTimeout = payload.DeadlockTimeout
	options.StickyScheduleToStartTimeout = time.Second
	w := temporalworker.New(r.dial(keyring), r.Name(), options)
	if !options.DisableWorkflowWorker {
		w.RegisterWorkflowWithOptions(workflows.Execute, workflow.RegisterOptions{Name: workflows.Name})
	}
	for _, name := range []string{activities.Step, activities.Call} {
		w.RegisterActivityWithOptions(next, activity.RegisterOptions{Name: name})
	}
	w.RegisterActivityWithOptions(func(context.Context, engine.Request, int) ([]effect, error) {
		return []effect{{Kind: interp.Idle, Input: markedJSON}}, nil
	}, activity.RegisterOptions{Name: activities.Effects})
	if err := w.Start(); err != nil {
		r.Fatal(err)
	}
	stop = sync.OnceFunc(w.Stop)
	r.Cleanup(stop)
	return stop
}

func (r rig) start(keyring *codec.Keyring) client.WorkflowRun {
	options := client.StartWorkflowOptions{ID: r.Name(), TaskQueue: r.Name(), StaticSummary: "orders", WorkflowTaskTimeout: 5 * time.Second}
	return must(r.dial(keyring).ExecuteWorkflow(r.Context(), options, workflows.Name, workflows.Input{RootID: r.Name(), State: "First"}))
}

func (r rig) history(c client.Client, id, runID string) *historypb.History {
	history := new(historypb.History)
	for events := c.GetWorkflowHistory(r.Context(), id, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		history.Events = append(history.Events, must(events.Next()))
	}
	return history
}

func (r rig) awaitEvent(kind enumspb.EventType) (found *historypb.HistoryEvent) {
	c := r.dial(nil)
	testenv.Await(r, kind.String(), func() bool {
		for _, found = range r.history(c, r.Name(), "").Events {
			if found.GetEventType() == kind {
				return true
			}
		}
		if found.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED || found.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED {
			r.Fatalf("the workflow ended with %v", found)
		}
		return false
	})
	return found
}

// awaitStall waits for a workflow task to fail, and checks the reason.
func (r rig) awaitStall(keyring *codec.Keyring, reason string) {
	r.Helper()
	failure := r.awaitEvent(enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED).GetWorkflowTaskFailedEventAttributes().GetFailure()
	if err := configured(keyring).FailureConverter.FailureToError(failure); !strings.Contains(err.Error(), reason) {
		r.Errorf("the task failed with %v, want %q", err, reason)
	}
}

func (r rig) wantSuccess(run client.WorkflowRun) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Minute)
	defer cancel()
	var ending engine.Ending
	if err := run.Get(ctx, &ending); err != nil || ending.Output != markedJSON {
		r.Fatalf("ended with %+v, %v", ending, err)
	}
}

const markedJSON = `"` + marked + `"`

var success = effect{Kind: interp.Over, Ending: &engine.Ending{Status: interp.Succeeded, Output: markedJSON}}

// inTurn returns a script that gives the effects, and then the last for ever. A zero effect is an error.
func inTurn(effects ...effect) script {
	var calls atomic.Int64
	return func(ctx context.Context, _ engine.Request) (effect, error) {
		next := effects[min(int(calls.Add(1)), len(effects))-1]
		if next.Kind == "" {
			activity.RecordHeartbeat(ctx, marked)
			return next, temporal.NewApplicationErrorWithCause(marked, "Fault", errors.New(marked), marked)
		}
		return next, nil
	}
}

func nothingIsInClear(r rig) {
	slowCall := effect{Kind: interp.Call, Slow: true, State: "Charge", Input: markedJSON}
	effects := slices.Concat(
		[]effect{{}, slowCall, {}, slowCall, {Kind: interp.FanOut, FanOut: 1, Lanes: 1, State: "Each"}},
		slices.Repeat([]effect{{Kind: interp.Run, State: "Loop", Input: markedJSON}}, 1000), // so that it continues as new
		[]effect{{Kind: interp.Over, Ending: &engine.Ending{Status: interp.Failed, Error: marked + "Error", Cause: marked}}},
	)
	keyring := codectest.Keyring(r)
	run, raw := r.start(keyring), r.dial(nil)
	firstRun := run.GetRunID()
	// A signal in clear, as an operator sends it, does no harm.
	for _, err := range []error{r.dial(keyring).SignalWorkflow(r.Context(), r.Name(), "", "note", marked), raw.SignalWorkflow(r.Context(), r.Name(), "", workflows.WakeSignal(interp.Root), "hello")} {
		if err != nil {
			r.Fatal(err)
		}
	}
	r.work(codectest.Keyring(r), temporalworker.Options{}, inTurn(effects...))
	failure, _ := errors.AsType[*temporal.ApplicationError](run.Get(r.Context(), nil))
	if failure == nil || failure.Message() != marked+"Error: "+marked || failure.Type() != "FAILED" {
		r.Fatalf("ended with %v", failure)
	}

	var all []byte
	for _, ids := range [][2]string{{r.Name(), firstRun}, {r.Name(), ""}, {r.Name() + "/1.0", ""}} {
		history := r.history(raw, ids[0], ids[1])
		all = append(all, must(temporalproto.CustomJSONMarshalOptions{}.Marshal(history))...)
		for _, event := range history.Events {
			if bytes.Contains(must(proto.Marshal(event)), []byte(marked)) {
				r.Fatalf("the secret is in %v", event)
			}
		}
	}
	for _, kind := range []string{"ACTIVITY_TASK_FAILED", "ACTIVITY_TASK_COMPLETED", "CHILD_WORKFLOW_EXECUTION_COMPLETED", "CONTINUED_AS_NEW"} {
		if !bytes.Contains(all, []byte(kind)) {
			r.Errorf("no history has an event %s", kind)
		}
	}
	first := r.history(raw, r.Name(), firstRun)
	for _, label := range []string{`"orders"`, `"Charge"`, `"Each"`, `"Loop"`} {
		if !slices.ContainsFunc(first.Events, func(e *historypb.HistoryEvent) bool {
			return string(e.GetUserMetadata().GetSummary().GetData()) == label
		}) {
			r.Errorf("no event is labelled %s", label)
		}
	}
	r.exportAndReplay(keyring, firstRun)
}

// exportAndReplay has Temporal's CLI export a history, as it is and through the codec endpoint.
func (r rig) exportAndReplay(keyring *codec.Keyring, runID string) {
	const key = "a key for the endpoint"
	config := codecendpoint.Config{Keys: map[string]secret.Value{"cli": {File: secret.File(write(r, key))}}}
	server := httptest.NewServer(must(codecendpoint.New(config, codecendpoint.Options{Keyring: keyring, Namespace: "default"})))
	defer server.Close()
	show := func(flags ...string) ([]byte, error) {
		flags = append([]string{"workflow", "show", "--address", r.address, "--workflow-id", r.Name()}, flags...)
		return exec.Command("temporal", flags...).Output()
	}
	if shown := must(show("--detailed", "--codec-endpoint", server.URL, "--codec-auth", "Bearer "+key)); !bytes.Contains(shown, []byte(marked+"Error")) {
		r.Errorf("the CLI shows %s", shown)
	}
	if shown, _ := show("--detailed", "--codec-endpoint", server.URL); bytes.Contains(shown, []byte(marked)) {
		r.Errorf("without the key, the CLI shows %s", shown)
	}

	exported := must(show("--run-id", runID, "--output", "json"))
	decoded := must(show("--run-id", runID, "--output", "json", "--codec-endpoint", server.URL, "--codec-auth", "Bearer "+key))
	for _, history := range [][]byte{exported, decoded} {
		if err := worker.Replay(payload.ForReplay(keyring), must(worker.ReadHistory(bytes.NewReader(history)))); err != nil {
			r.Errorf("replay: %v", err)
		}
	}
	if worker.Replay(nil, must(worker.ReadHistory(bytes.NewReader(exported)))) == nil {
		r.Error("the history replayed without its key")
	}
	err := worker.Replay(payload.ForReplay(new(codectest.Service).Keyring(r, "other")), must(worker.ReadHistory(bytes.NewReader(exported))))
	if err == nil || !strings.Contains(err.Error(), codec.ErrUnknownKey.Error()) {
		r.Errorf("replay with another key: %v", err)
	}
}

// lacking returns a keyring that seals with "a", and whose service for "b" is down.
func (r rig) lacking() (keyring *codec.Keyring, restore func()) {
	service := new(codectest.Service)
	service.Stop("b")
	return service.Keyring(r, "a", "b"), func() { service.Restore("b") }
}

func (r rig) sealingWithB() *codec.Keyring { return new(codectest.Service).Keyring(r, "b", "a") }

func anInputStalls(r rig) {
	keyring, restore := r.lacking()
	r.work(keyring, temporalworker.Options{}, inTurn(success))
	run := r.start(r.sealingWithB())
	r.awaitStall(keyring, "the key service is down")
	restore()
	r.wantSuccess(run)
}

func aResultStalls(r rig) {
	keyring, restore := r.lacking()
	r.work(keyring, temporalworker.Options{LocalActivityWorkerOnly: true}, inTurn(effect{Kind: interp.Call, Slow: true}))
	r.work(r.sealingWithB(), temporalworker.Options{DisableWorkflowWorker: true}, inTurn(success))
	run := r.start(keyring)
	r.awaitStall(keyring, "the key service is down")
	restore()
	r.wantSuccess(run)
}

func aMarkerStalls(r rig) {
	keyring, restore := r.lacking()
	stop := r.work(r.sealingWithB(), temporalworker.Options{}, inTurn(effect{Kind: interp.Await, After: time.Hour}))
	run := r.start(keyring)
	r.awaitEvent(enumspb.EVENT_TYPE_TIMER_STARTED)
	stop()
	r.work(keyring, temporalworker.Options{}, inTurn(success))
	if err := r.dial(keyring).SignalWorkflow(r.Context(), r.Name(), "", workflows.WakeSignal(interp.Root), nil); err != nil {
		r.Fatal(err)
	}
	r.awaitStall(keyring, "the key service is down")
	restore()
	r.wantSuccess(run)
}

func aSlowKeyIsNoDeadlock(r rig) {
	service := new(codectest.Service)
	service.Set("b", 1500*time.Millisecond, nil)
	keyring := service.Keyring(r, "a", "b")
	r.work(keyring, temporalworker.Options{LocalActivityWorkerOnly: true}, inTurn(effect{Kind: interp.Call, Slow: true}))
	r.work(r.sealingWithB(), temporalworker.Options{DisableWorkflowWorker: true}, inTurn(success))
	r.wantSuccess(r.start(r.sealingWithB()))
	for _, event := range r.history(r.dial(nil), r.Name(), "").Events {
		if failure := event.GetWorkflowTaskFailedEventAttributes().GetFailure(); failure != nil {
			r.Errorf("a task failed with %v", configured(keyring).FailureConverter.FailureToError(failure))
		}
	}
}

func anInputInClearStalls(r rig) {
	keyring := codectest.Keyring(r)
	r.work(keyring, temporalworker.Options{}, inTurn(success))
	r.start(nil)
	r.awaitStall(keyring, payload.ErrNotSealed.Error())
}

// A keyring has no data key to seal with only when its key is taken off the list and the next is away.
func noKeyToSealWithStalls(r rig) {
	service := new(codectest.Service)
	service.Stop("c")
	keyring := service.Keyring(r, "a")
	if err := keyring.Reconfigure(codec.Config{Source: codec.Source{URLs: []string{codectest.URL("c"), codectest.URL("b")}}}); err != nil {
		r.Fatal(err)
	}
	testenv.Await(r, "the data key to be dropped", func() bool { return keyring.Payloads().Ready() != nil })
	r.work(keyring, temporalworker.Options{}, inTurn(success))
	run := r.start(new(codectest.Service).Keyring(r, "b", "c"))
	r.awaitStall(keyring, "withheld")
	service.Restore("c")
	r.wantSuccess(run)
}

func write(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
