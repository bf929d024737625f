package api_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/aws/smithy-go"
	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
	"github.com/stepstead/stepstead/internal/trigger"
)

const (
	testRole  = "arn:aws:iam::123456789012:role/test"
	arnPrefix = "arn:aws:states:us-east-1:123456789012:"

	passes = `{"StartAt": "Done", "States": {"Done": {"Type": "Pass", "End": true}}}`
	fails  = `{"StartAt": "Charge", "States": {"Charge": {"Type": "Fail", "Error": "Declined", "Cause": "No funds"}}}`
	waits  = `{"StartAt": "Approval", "States": {"Approval": {"Type": "Wait", "Seconds": 86400, "End": true}}}`
)

// returns is a definition whose output is n.
func returns(n int) string {
	return fmt.Sprintf(`{"StartAt": "Charge", "States": {"Charge": {"Type": "Pass", "Result": %d, "End": true}}}`, n)
}

// A service is a Server over a real store, with the AWS SDK's client for it.
type service struct {
	*sfn.Client
	t        testing.TB
	server   *api.Server
	store    *store.Store
	engine   *engine.Engine
	triggers *trigger.Dispatcher
	url      string
	location string
	keys     codectest.Service
	// elapsed is the store's clock. Each reading adds a millisecond, so no two times are equal.
	elapsed atomic.Int64
}

func newService(t testing.TB, configure ...func(*api.Options)) *service {
	t.Helper()
	return newServiceAt(t, enginetest.Location(t), configure...)
}

func newServiceAt(t testing.TB, location string, configure ...func(*api.Options)) *service {
	t.Helper()
	s := &service{t: t, location: location}
	var options api.Options
	for _, f := range configure {
		f(&options)
	}
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	now := func() time.Time { return began.Add(time.Duration(s.elapsed.Add(int64(time.Millisecond)))) }
	s.store = must(store.Open(t.Context(), location, store.Options{Keyring: s.keys.Keyring(t), Throwaway: true, Now: now}))
	s.engine = engine.New(s.store, engine.Options{Mocks: options.Mocks})
	caller := integration.New(integration.Options{Unchecked: true})
	s.triggers = trigger.New(trigger.Options{Engine: s.engine, Buses: trigger.NewBuses(nil), Checker: caller})
	options.Engine, options.Triggers = s.engine, s.triggers
	s.server = api.New(options)
	listener := httptest.NewServer(s.server)
	t.Cleanup(func() {
		s.server.Drain()
		listener.Close()
		_ = s.store.Close() // a test may have closed it
	})
	s.url = listener.URL
	s.Client = s.clientIn("us-east-1")
	return s
}

func (s *service) clientIn(region string) *sfn.Client {
	return apitest.NewClient(s.url, region)
}

// must panics on an error that a test does not expect.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// failure returns the error of a call.
func failure[T any](_ T, err error) error { return err }

// wantRefusal checks the code of an error, and that its message holds the given text.
func wantRefusal(t testing.TB, err error, code, text string) {
	t.Helper()
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok || refusal.ErrorCode() != code || !strings.Contains(refusal.ErrorMessage(), text) {
		t.Errorf("got error %.400v\nwant %s with %q", err, code, text)
	}
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	unexported := cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".noSmithyDocumentSerde" }, cmp.Ignore())
	if diff := cmp.Diff(want, got, unexported, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func pluck[From, To any](items []From, field func(From) To) []To {
	var fields []To
	for _, item := range items {
		fields = append(fields, field(item))
	}
	return fields
}

func creation(name, definition string) *sfn.CreateStateMachineInput {
	return &sfn.CreateStateMachineInput{Name: &name, Definition: &definition, RoleArn: new(testRole)}
}

// create creates a Standard machine and returns its ARN.
func (s *service) create(name, definition string) string {
	return *must(s.CreateStateMachine(s.t.Context(), creation(name, definition))).StateMachineArn
}

// publish gives a machine a definition and returns the ARN of its version.
func (s *service) publish(machine, definition string) string {
	in := &sfn.UpdateStateMachineInput{StateMachineArn: &machine, Definition: &definition, Publish: true}
	return *must(s.UpdateStateMachine(s.t.Context(), in)).StateMachineVersionArn
}

// start starts an execution and returns its ARN.
func (s *service) start(machine, name string) string {
	return *must(s.StartExecution(s.t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name})).ExecutionArn
}

// advance does a worker's part: it runs what is due of an execution, and returns its ARN.
func (s *service) advance(execution string) string {
	s.t.Helper()
	run := must(s.store.Execution(s.t.Context(), execution)).Generation
	for due := true; due; {
		err := s.engine.Step(s.t.Context(), run, 0, func(x *interp.Execution, _ *store.Revision) {
			before := x.LastEventID()
			var strands []interp.StrandID
			for effect := range x.Effects() {
				strands = append(strands, effect.Strand)
			}
			for _, strand := range strands {
				x.Advance(strand)
			}
			due = x.LastEventID() > before
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}
	return execution
}

// run starts an execution and advances it.
func (s *service) run(machine, name string) string { return s.advance(s.start(machine, name)) }

func (s *service) describe(execution string) *sfn.DescribeExecutionOutput {
	return must(s.DescribeExecution(s.t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: &execution}))
}

func (s *service) executionNames(in *sfn.ListExecutionsInput) []string {
	return pluck(must(s.ListExecutions(s.t.Context(), in)).Executions, func(e types.ExecutionListItem) string { return *e.Name })
}

// post sends a request that no SDK would, and returns its answer as an SDK would.
func (s *service) post(target, body string, edit ...func(*http.Request)) (answer []byte, status int, err error) {
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url, strings.NewReader(body)))
	request.Header.Set("X-Amz-Target", target)
	for _, f := range edit {
		f(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	answer = must(io.ReadAll(response.Body))
	if response.StatusCode == http.StatusOK {
		return answer, response.StatusCode, nil
	}
	var refusal struct {
		Code    string `json:"__type"`
		Message string `json:"message,case:ignore"`
	}
	if err := json.Unmarshal(answer, &refusal); err != nil {
		return answer, response.StatusCode, err
	}
	return answer, response.StatusCode, &smithy.GenericAPIError{Code: refusal.Code, Message: refusal.Message}
}
