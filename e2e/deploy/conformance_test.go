package deploy

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/testenv"
)

var (
	stepstead = flag.String("stepstead", "", "the `program` that the conformance corpus is replayed against")
	corpus    = flag.String("corpus", "", "the `directory` of the conformance corpus")
)

func TestConformance(t *testing.T) {
	if *corpus == "" {
		t.Skip("`make conformance` runs it")
	}
	t.Run("dev", func(t *testing.T) {
		r, address := newReplay(t), testenv.FreeAddress(t)
		r.start(t, "dev", "--listen="+address, "--temporal-listen=127.0.0.1:0", "--ui-listen=")
		r.judge(t, "http://"+address)
	})
	t.Run("cluster", testClusterConformance)
}

// The runner makes up a role for each case, all in one account.
const clusterSettings = `access-keys: access.yaml
key-file: keys
roles:
  - {arn: "arn:aws:iam::*:role/*", credentials: worker, policy: {Statement: [` + apitest.AllowAll + `]}}
`

func testClusterConformance(t *testing.T) {
	r := newReplay(t)
	dir := files{
		"stepstead.yaml": clusterSettings,
		"access.yaml":    `keys: [{id: runner, account: ` + account + `, secret: ` + r.secret + `, policy: {Statement: [` + apitest.AllowAll + `]}}]`,
	}.write(t)
	r.variables = []string{
		"STEPSTEAD_CONFIG=" + filepath.Join(dir, "stepstead.yaml"),
		"STEPSTEAD_DATABASE_URL=" + testenv.StartPostgres(t).NewDatabase(),
		"TEMPORAL_ADDRESS=" + testenv.StartTemporal(t).Address,
	}
	run(t, r.stepstead(t, "key", "generate", filepath.Join(dir, "keys")))
	run(t, r.stepstead(t, "migrate"))

	// Each replica's monitor, with a metric that appears once it has done some of the work.
	workOf := map[string]string{}
	var apis []string
	for range 2 {
		address := testenv.FreeAddress(t)
		apis = append(apis, address)
		workOf[r.start(t, "serve", "--listen="+address)] = `operation="StartExecution"`
		workOf[r.start(t, "worker")] = `stepstead_task_calls_total{`
	}
	front := roundRobin(t, apis)
	wantSignaturesChecked(t, front, nil, "runner")

	r.judge(t, "http://"+front)

	for monitor, metric := range workOf {
		response, err := http.Get("http://" + monitor + "/metrics")
		check(t, err)
		metrics, err := io.ReadAll(response.Body)
		response.Body.Close()
		if check(t, err); !strings.Contains(string(metrics), metric) {
			t.Errorf("a replica had no part in it: its metrics lack %s", metric)
		}
	}
}

// roundRobin returns an address that passes requests to each of some others in turn.
func roundRobin(t *testing.T, addresses []string) string {
	t.Helper()
	var turn atomic.Int64
	front := httptest.NewServer(testenv.ReverseProxy(func() string { return "http://" + addresses[turn.Add(1)%int64(len(addresses))] }))
	t.Cleanup(func() {
		front.CloseClientConnections() // long polls
		front.Close()
	})
	return front.Listener.Addr().String()
}

// A replay is one run of the corpus.
type replay struct {
	fakes     string // where the runner serves the AWS services that tasks call
	secret    string // of the runner's access key
	variables []string
	monitors  []string // of the processes under test
}

func newReplay(t *testing.T) *replay {
	t.Helper()
	return &replay{fakes: testenv.FreeAddress(t), secret: rand.Text() + rand.Text()}
}

func (r *replay) stepstead(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := withEnv(isolated(t, *stepstead, args...), "AWS_ENDPOINT_URL=http://"+r.fakes, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	return withEnv(cmd, r.variables...)
}

// start returns the address of a process's monitor, once it is ready.
func (r *replay) start(t *testing.T, args ...string) string {
	t.Helper()
	monitor := testenv.FreeAddress(t)
	testenv.Start(t, r.stepstead(t, append(args, "--metrics-listen="+monitor)...))
	awaitOK(t, "http://"+monitor+"/readyz")
	r.monitors = append(r.monitors, monitor)
	return monitor
}

// supervise runs the runner, and returns what it printed. It gives up as soon as a process
// under test has died, which another replica might hide, or each case might wait out.
func (r *replay) supervise(t *testing.T, runner *exec.Cmd) string {
	t.Helper()
	var output strings.Builder
	runner.Stdout, runner.Stderr = &output, &output
	check(t, runner.Start())
	done := make(chan error, 1)
	go func() { done <- runner.Wait() }()
	for ended := false; !ended; {
		select {
		case <-done:
			ended = true
		case <-time.After(time.Second):
		}
		for _, monitor := range r.monitors {
			connection, err := net.Dial("tcp", monitor)
			if err != nil {
				_ = runner.Process.Kill() // it may have ended
				t.Fatalf("a process under test has died: %v", err)
			}
			connection.Close()
		}
	}
	return output.String()
}

// judge fails unless the cases that miss the result or the history level are exactly the known ones.
func (r *replay) judge(t *testing.T, endpoint string) {
	t.Helper()
	known := map[string]string{} // the first level that each misses
	for line := range strings.Lines(read(t, root, ".ci/known-failures")) {
		if words := strings.Fields(line); len(words) == 2 && !strings.HasPrefix(line, "#") {
			known[words[0]] = words[1]
		}
	}
	var ran, failed int
	for _, set := range []string{"main", "reported", "unconfirmed"} {
		for _, v := range r.run(t, endpoint, set) {
			if ran++; v.Result && v.History {
				continue
			}
			id, level := set+"/"+v.ID, "history"
			if !v.Result {
				level = "result"
			}
			if failed++; known[id] != level {
				t.Errorf("%s fails at %s: %.1500s", id, level, strings.Join(v.Diffs, "\n"))
			}
			delete(known, id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(known)) {
		t.Errorf("%s no longer fails: take it out of .ci/known-failures", id)
	}
	t.Logf("%d cases ran and %d failed.", ran, failed)
}

type caseResult struct {
	ID              string
	Result, History bool
	Diffs           []string
}

func (r *replay) run(t *testing.T, endpoint, set string) (results []caseResult) {
	t.Helper()
	cases, report := filepath.Join(*corpus, strings.TrimPrefix(set, "main")), filepath.Join(t.TempDir(), "report")
	_, fakesPort, _ := net.SplitHostPort(r.fakes)
	runner := isolated(t, testenv.Program(t, "python3"), "-B", filepath.Join(*corpus, "run.py"),
		"--endpoint", endpoint, "--account", account, "--fakes-port", fakesPort, "--jobs", "16", "--cases", cases, "--report", report)
	scores := r.supervise(t, withEnv(runner, "AWS_ACCESS_KEY_ID=runner", "AWS_SECRET_ACCESS_KEY="+r.secret))

	// The runner exits 1 for a known failure too, so its report is the proof that it finished.
	lines, _ := os.ReadFile(report)
	if len(lines) == 0 {
		t.Fatalf("the runner did not finish:\n%s", scores)
	}
	t.Logf("%s:\n%s", set, scores)
	for line := range strings.Lines(string(lines)) {
		v := caseResult{History: true} // unless one was recorded
		check(t, json.Unmarshal([]byte(line), &v))
		results = append(results, v)
	}
	return results
}
