package stepstead_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead"
	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/worker"
)

// TestMain gives the tests and the example a Temporal server.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "stepstead-test-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	server, err := devserver.Start(context.Background(), devserver.Options{DataDir: dir, Listen: "127.0.0.1:0", Throwaway: true})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	if err := errors.Join(os.Setenv("TEMPORAL_ADDRESS", server.Address()), os.Setenv("AWS_EC2_METADATA_DISABLED", "true")); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newOptions(t *testing.T, functions map[string]stepstead.Function) stepstead.Options {
	temporal, err := client.Dial(client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS"), Logger: worker.SDKLogger(zap.NewNop())})
	must(t, err)
	t.Cleanup(temporal.Close)
	dir := t.TempDir()
	options := stepstead.Options{
		Database: filepath.Join(dir, "db"), KeyFile: filepath.Join(dir, "key"), ConfigFile: filepath.Join(dir, "config"),
		Temporal: temporal, Namespace: "default", InsecureNoAuth: true, Functions: functions, Logger: zap.NewNop(),
	}
	must(t, codec.CreateKeyFile(options.KeyFile))
	must(t, os.WriteFile(options.ConfigFile, []byte(`
functions: {mapped: {url: "http://127.0.0.1:1"}}
roles:
  - arn: arn:aws:iam::123456789012:role/r
    credentials: worker
    policy:
      Statement:
        - {Effect: Allow, Action: "lambda:InvokeFunction", Resource: "*"}
        - {Effect: Deny, Action: "lambda:InvokeFunction", Resource: "arn:aws:lambda:*:*:function:denied"}
`), 0o600))
	return options
}

type program struct {
	*stepstead.Installation
	api *sfn.Client
	url string
}

func open(t *testing.T, options stepstead.Options) program {
	t.Helper()
	installation, err := stepstead.Open(t.Context(), options)
	must(t, err)
	server := httptest.NewServer(installation.Handler())
	t.Cleanup(server.Close)
	t.Cleanup(func() { must(t, installation.Close(context.WithoutCancel(t.Context()))) })
	api := sfn.New(sfn.Options{BaseEndpoint: &server.URL, Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, RetryMaxAttempts: 1, HTTPClient: apitest.HTTPClient})
	return program{installation, api, server.URL}
}

// start starts a machine that invokes a function with the payload {"word": "confidential"}.
func (p program) start(t *testing.T, kind types.StateMachineType, function, invocation string) *string {
	t.Helper()
	machine, err := p.api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{
		Name: new(function + invocation + string(kind)), Type: kind, RoleArn: new("arn:aws:iam::123456789012:role/r"),
		Definition: new(fmt.Sprintf(`{"StartAt": "T", "States": {"T": {"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke", "End": true,
			"Parameters": {"FunctionName": %q, "InvocationType": %q, "Payload": {"word": "confidential"}}, "OutputPath": "$.Payload"}}}`, function, invocation)),
	})
	must(t, err)
	started, err := p.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: machine.StateMachineArn})
	must(t, err)
	return started.ExecutionArn
}

// result returns a Standard execution's output, or its error and cause.
func (p program) result(t *testing.T, execution *string) (result string) {
	t.Helper()
	testenv.Await(t, "the execution's end", func() bool {
		got, err := p.api.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: execution})
		must(t, err)
		result = aws.ToString(got.Output) + aws.ToString(got.Error) + " " + aws.ToString(got.Cause)
		return got.Status != types.ExecutionStatusRunning
	})
	return result
}

const (
	standard, express = types.StateMachineTypeStandard, types.StateMachineTypeExpress
	synchronous       = "RequestResponse"
)

type message struct {
	Word string `json:"word"`
}

type OutOfStockError struct{}

func (OutOfStockError) Error() string { return "none left" }

func doing(do func() error) stepstead.Function {
	return stepstead.Func(func(_ context.Context, m message) (message, error) { return m, do() })
}

func TestFunctionsEndAsLambdasDo(t *testing.T) {
	stuck := doing(func() error { <-t.Context().Done(); return nil }) // ignores its own context
	stuck.Timeout = 50 * time.Millisecond
	echo := doing(func() error { return nil })
	p := open(t, newOptions(t, map[string]stepstead.Function{
		"echo": echo, "denied": echo, "stuck": stuck,
		"typed":  doing(func() error { return OutOfStockError{} }),
		"named":  doing(func() error { return asl.NewFailure("Declined", "no funds") }),
		"panics": doing(func() error { panic("no") }),
		"exits":  doing(func() error { runtime.Goexit(); return nil }),
		"huge":   stepstead.Func(func(context.Context, message) (string, error) { return strings.Repeat("x", asl.MaxPayloadBytes), nil }),
	}))
	for function, want := range map[string]string{
		"echo":   `{"word":"confidential"}`,
		"denied": `Lambda.AWSLambdaException User:`,
		"stuck":  `Sandbox.Timedout {"errorType":"Sandbox.Timedout","errorMessage":"Task timed out after 0.05 seconds"}`,
		"typed":  `OutOfStockError {"errorType":"OutOfStockError","errorMessage":"none left"}`,
		"named":  `Declined {"errorType":"Declined","errorMessage":"no funds"}`,
		"panics": `string {"errorType":"string","errorMessage":"panic: no\n`,
		"exits":  "Runtime.ExitError ",
		"huge":   "States.DataLimitExceeded ",
	} {
		if got := p.result(t, p.start(t, standard, function, synchronous)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", function, got, want)
		}
	}
}

// held is a function that reports its request id, and then waits to be released.
type held struct {
	called  chan string
	release chan struct{}
}

func newHeld() (held, map[string]stepstead.Function) {
	h := held{make(chan string, 1), make(chan struct{})}
	return h, map[string]stepstead.Function{"held": stepstead.Func(func(ctx context.Context, m message) (message, error) {
		h.called <- stepstead.RequestID(ctx)
		select {
		case <-h.release:
		case <-ctx.Done():
		}
		return m, ctx.Err()
	})}
}

func (h held) awaitCall(t *testing.T) {
	t.Helper()
	testenv.Await(t, "the call", func() bool { return len(h.called) > 0 })
	if id := <-h.called; id == "" {
		t.Error("the call has no request id")
	}
}

func TestAnEventOutlivesItsExecution(t *testing.T) {
	h, functions := newHeld()
	defer close(h.release)
	p := open(t, newOptions(t, functions))
	if got := p.result(t, p.start(t, standard, "held", "Event")); got != `"" ` {
		t.Errorf("got %s", got)
	}
	h.awaitCall(t)
}

func TestTheAPIAndTheWorkerApartOnPostgreSQL(t *testing.T) {
	h, functions := newHeld()
	close(h.release)
	options := newOptions(t, functions)
	options.Database, options.Mode = testenv.StartPostgres(t).NewDatabase(), stepstead.APIOnly
	if _, err := stepstead.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "migrate") {
		t.Fatalf("before Migrate: %v", err)
	}
	must(t, stepstead.Migrate(t.Context(), options.Database))
	api := open(t, options)
	api.start(t, express, "held", synchronous)
	h.awaitCall(t) // with no worker

	execution := api.start(t, standard, "held", synchronous)
	options.Mode = stepstead.WorkerOnly
	if _, err := open(t, options).api.ListStateMachines(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "MissingAuthenticationToken") {
		t.Errorf("the worker's handler: %v", err)
	}
	if got := api.result(t, execution); got != `{"word":"confidential"} ` {
		t.Errorf("got %s", got)
	}
}

func TestCloseWaitsForACallAndLeavesTheClientOpen(t *testing.T) {
	h, functions := newHeld()
	options := newOptions(t, functions)
	p := open(t, options)
	execution := p.start(t, standard, "held", synchronous)
	h.awaitCall(t)
	status := func(path string) int {
		response, err := http.Get(p.url + path)
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	closed := make(chan error)
	go func() { closed <- p.Close(t.Context()) }()
	testenv.Await(t, "Close to begin", func() bool { return status("/readyz") == http.StatusServiceUnavailable })
	close(h.release)
	must(t, <-closed)
	if got := status("/healthz"); got != http.StatusServiceUnavailable {
		t.Errorf("after Close the handler answers %d", got)
	}
	if got := open(t, options).result(t, execution); got != `{"word":"confidential"} ` || len(h.called) > 0 {
		t.Errorf("got %s, and %d more calls", got, len(h.called))
	}
}

func TestTemporalSeesOnlyCiphertextThroughAPlainClient(t *testing.T) {
	options := newOptions(t, map[string]stepstead.Function{"sealed": doing(func() error { return nil })})
	p := open(t, options)
	p.result(t, p.start(t, standard, "sealed", synchronous))
	var id string
	testenv.Await(t, "the workflow to be listed", func() bool {
		listed, err := options.Temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowId STARTS_WITH 'sealed'"})
		must(t, err)
		for _, workflow := range listed.GetExecutions() {
			id = workflow.GetExecution().GetWorkflowId()
		}
		return id != ""
	})
	history, err := worker.FetchHistory(t.Context(), options.Temporal, id, "")
	must(t, err)
	if input := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()[0]; !payload.IsSealed(input) {
		t.Errorf("the workflow's input is in clear: %s", input)
	}
}

func TestOpenRefuses(t *testing.T) {
	t.Setenv("STEPSTEAD_INSECURE_NO_AUTH", "true") // which the library must not read
	f := doing(func() error { return nil })
	for want, change := range map[string]func(*stepstead.Options){
		"no encryption key":              func(o *stepstead.Options) { o.KeyFile = "" },
		"Options.AccessKeysFile":         func(o *stepstead.Options) { o.InsecureNoAuth = false },
		"read the access keys":           func(o *stepstead.Options) { o.AccessKeysFile = o.KeyFile + ".missing" },
		"Options.Database":               func(o *stepstead.Options) { o.Database = "" },
		"Options.Temporal":               func(o *stepstead.Options) { o.Temporal = nil },
		"Options.Namespace":              func(o *stepstead.Options) { o.Namespace = "" },
		"no Mode 7":                      func(o *stepstead.Options) { o.Mode = 7 },
		"has no Handler":                 func(o *stepstead.Options) { o.Functions = map[string]stepstead.Function{"f": {}} },
		"must be a bare name":            func(o *stepstead.Options) { o.Functions = map[string]stepstead.Function{"f:live": f} },
		"also in the configuration file": func(o *stepstead.Options) { o.Functions = map[string]stepstead.Function{"mapped": f} },
	} {
		options := newOptions(t, nil)
		change(&options)
		if _, err := stepstead.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
