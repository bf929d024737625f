package temporal

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

// A fixture is a zip of what a release left behind, with its key and a manifest.
const (
	fixtures     = "testdata/upgrade"
	manifestFile = "manifest.json"
	dumpFile     = "dump.sql"

	dataDirectorySuffix, dumpSuffix = "-data-directory.zip", "-dump.zip"
)

// A manifest says what a fixture holds, in terms of the API alone.
type manifest struct {
	// StoppedAt is the store's time when it was left.
	StoppedAt time.Time `json:"stoppedAt"`
	// Answers must still be given, though they may have more members or elements.
	Answers []exchange `json:"answers"`
	// Resumes are the requests that waiting executions need. One more waits for a worker of Activity.
	Resumes  []exchange `json:"nudges"`
	Activity string     `json:"activity"`
	// Ends are the answers once the open executions have closed.
	Ends []exchange `json:"ends"`
	// Express is an execution that must make its call.
	Express string `json:"express"`
	// Firings are the answers, in order, once the triggers have caught up.
	Firings []exchange `json:"firings,omitzero"`
	// Pending has the parameters of the call that a trigger must still make, by the trigger's ARN.
	Pending map[string]string `json:"pending,omitzero"`
}

// object is a JSON object.
type object = map[string]any

type exchange struct {
	Operation string `json:"operation"`
	Request   object `json:"request"`
	Answer    object `json:"answer,omitzero"`
}

// An endpoint is asked in raw JSON, which no version of an SDK has shaped.
type endpoint struct {
	t   *testing.T
	url string
}

// ask takes an operation of Step Functions, or one with its service's prefix.
func (e endpoint) ask(operation string, request object) (answer object) {
	e.t.Helper()
	body, err := json.Marshal(request)
	check(e.t, err)
	post, err := http.NewRequestWithContext(e.t.Context(), http.MethodPost, e.url, strings.NewReader(string(body)))
	check(e.t, err)
	if !strings.Contains(operation, ".") {
		operation = "AWSStepFunctions." + operation
	}
	post.Header = http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {operation}}
	response, err := http.DefaultClient.Do(post)
	check(e.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if check(e.t, err); response.StatusCode != http.StatusOK {
		e.t.Fatalf("%s %s: %s", operation, body, text)
	}
	check(e.t, json.Unmarshal(text, &answer))
	return answer
}

// extends reports whether a JSON value is another with more members, or more elements at the end.
func extends(got, want any) bool {
	switch want := want.(type) {
	case object:
		got, ok := got.(object)
		for name, member := range want {
			ok = ok && extends(got[name], member)
		}
		return ok
	case []any:
		got, ok := got.([]any)
		return ok && len(got) >= len(want) && slices.EqualFunc(got[:len(want)], want, extends)
	default:
		return got == want
	}
}

func (e endpoint) want(x exchange) {
	e.t.Helper()
	if got := e.ask(x.Operation, x.Request); !extends(got, x.Answer) {
		e.t.Errorf("%s %v answers\n%v, want\n%v", x.Operation, x.Request, got, x.Answer)
	}
}

// A callLog is a caller that notes the parameters of each execution's or trigger's last call.
type callLog struct {
	task.Caller
	callers sync.Map
}

func (w *callLog) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	w.callers.Store(call.ExecutionARN, call.Parameters)
	return w.Caller.Submit(ctx, call)
}

func (w *callLog) await(t *testing.T, callerARN string) (parameters any) {
	t.Helper()
	testenv.Await(t, callerARN+" to make a call", func() (called bool) {
		parameters, called = w.callers.Load(callerARN)
		return called
	})
	return parameters
}

// An opener starts this release on an unpacked fixture, and returns the API's URL.
type opener func(t *testing.T, dir string, now func() time.Time, caller task.Caller) string

func TestFixturesOfEveryReleaseOpenWholeAndRunToTheirEnds(t *testing.T) {
	t.Parallel()
	for suffix, kind := range map[string]struct {
		record func(t *testing.T, dir string)
		open   opener
	}{
		dataDirectorySuffix: {recordDataDirectory, openDataDirectory},
		dumpSuffix:          {recordDump, openDump},
	} {
		t.Run(suffix[1:], func(t *testing.T) {
			t.Parallel()
			if path := filepath.Join(fixtures, *record+suffix); needsRecording(path) {
				dir := t.TempDir()
				kind.record(t, dir)
				pack(t, dir, path)
			}
			paths, err := filepath.Glob(filepath.Join(fixtures, "*"+suffix))
			if check(t, err); len(paths) == 0 {
				t.Fatal("there is no fixture")
			}
			for _, path := range paths {
				t.Run(filepath.Base(path), func(t *testing.T) { testFixture(t, path, kind.open) })
			}
		})
	}
}

func testFixture(t *testing.T, path string, open opener) {
	archive, err := zip.OpenReader(path)
	check(t, err)
	defer archive.Close()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, archive))
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	check(t, err)
	var m manifest
	check(t, json.Unmarshal(text, &m))

	// The store's clock goes on from where it stopped, or every deadline would have passed.
	behind, calls := time.Since(m.StoppedAt)-time.Minute, &callLog{Caller: caller}
	api := endpoint{t, open(t, dir, func() time.Time { return time.Now().Add(-behind) }, calls)}
	for _, x := range slices.Concat(m.Answers, m.Resumes) {
		api.want(x)
	}
	offered := api.ask("GetActivityTask", object{"activityArn": m.Activity})
	api.ask("SendTaskSuccess", object{"taskToken": offered["taskToken"], "output": offered["input"]})
	for _, x := range m.Ends {
		testenv.Await(t, fmt.Sprint(x.Request, " to end"), func() bool { return api.ask(x.Operation, x.Request)["status"] != "RUNNING" })
		api.want(x)
	}
	calls.await(t, m.Express)
	api.wantTriggersToCatchUp(m, calls)
}

func openDataDirectory(t *testing.T, dir string, now func() time.Time, caller task.Caller) string {
	return startDev(t, dir, now, caller).Endpoint
}

func startDev(t *testing.T, dir string, now func() time.Time, caller task.Caller) *devserver.Stack {
	settings := *settings
	settings.DataDir, settings.KeyFile = dir, ""
	settings.Listen, settings.TemporalListen, settings.UIListen, settings.MetricsListen = "127.0.0.1:0", "127.0.0.1:0", "", ""
	stack, err := devserver.StartStack(t.Context(), devserver.StackOptions{Config: &settings, Caller: caller, Now: now, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { check(t, stack.Stop(context.WithoutCancel(t.Context()))) })
	return stack
}

// openDump does as `migrate` and `restored nothing` do. Temporal is a new one.
func openDump(t *testing.T, dir string, now func() time.Time, caller task.Caller) string {
	database := testenv.StartPostgres(t).NewDatabase()
	dump, err := os.ReadFile(filepath.Join(dir, dumpFile))
	check(t, err)
	testenv.Load(t, database, dump)
	_, _, err = store.Migrate(t.Context(), database)
	check(t, err)

	keys := codec.Config{Source: codec.Source{File: filepath.Join(dir, devserver.KeyFile)}}
	keyring, err := codec.New(t.Context(), codec.Options{Config: keys, Services: new(codectest.Service)})
	check(t, err)
	defer keyring.Close()
	moved, err := store.Open(t.Context(), database, store.Options{Keyring: keyring, AcceptCopy: true})
	check(t, err)
	check(t, engine.Recovery{Engine: engine.New(moved, engine.Options{})}.AcceptAsComplete(t.Context())) // `restored nothing`
	check(t, moved.Close())
	return startIn(t, dir, service.Options{Database: database, Caller: caller, Now: now}).endpoint
}
