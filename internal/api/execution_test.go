package api_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api"
)

func (s *service) history(in sfn.GetExecutionHistoryInput) []types.HistoryEvent {
	return must(s.GetExecutionHistory(s.t.Context(), &in)).Events
}

func (s *service) eventTypes(execution string) []types.HistoryEventType {
	events := s.history(sfn.GetExecutionHistoryInput{ExecutionArn: &execution})
	return pluck(events, func(e types.HistoryEvent) types.HistoryEventType { return e.Type })
}

func TestExecutionFromStartToSuccess(t *testing.T) {
	s := newService(t)
	machine := s.create("orders", passes)
	const input = `{ "total": 1.50 }`
	in := &sfn.StartExecutionInput{StateMachineArn: &machine, Name: new("first"), Input: new(input), TraceHeader: new("Root=1")}
	started := must(s.StartExecution(t.Context(), in))
	execution := *started.ExecutionArn
	wantEqual(t, "ARN", execution, arnPrefix+"execution:orders:first")
	wantEqual(t, "starting it again", must(s.StartExecution(t.Context(), in)).StartDate, started.StartDate)
	wantRefusal(t, failure(s.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Name: in.Name})),
		"ExecutionAlreadyExists", execution)

	running := s.describe(execution)
	wantEqual(t, "status", running.Status, types.ExecutionStatusRunning)
	wantEqual(t, "start, stop", []*time.Time{running.StartDate, running.StopDate}, []*time.Time{started.StartDate, nil})
	wantEqual(t, "input, output, trace", []*string{running.Input, running.Output, running.TraceHeader}, []*string{in.Input, nil, in.TraceHeader})

	done := s.describe(s.advance(execution))
	wantEqual(t, "status", done.Status, types.ExecutionStatusSucceeded)
	wantEqual(t, "output", *done.Output, input)
	wantRefusal(t, failure(s.StartExecution(t.Context(), in)), "ExecutionAlreadyExists", execution)

	bare := must(s.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: &execution, IncludedData: types.IncludedDataMetadataOnly}))
	wantEqual(t, "data of the metadata", []*string{bare.Input, bare.Output}, []*string{nil, nil})
	wantEqual(t, "included", bare.InputDetails.Included || bare.OutputDetails.Included, false)

	wantEqual(t, "events", s.eventTypes(execution), []types.HistoryEventType{"ExecutionStarted", "PassStateEntered", "PassStateExited", "ExecutionSucceeded"})
	events := s.history(sfn.GetExecutionHistoryInput{ExecutionArn: &execution})
	wantEqual(t, "first event's input", *events[0].ExecutionStartedEventDetails.Input, input)
	wantEqual(t, "last event's time", events[3].Timestamp, done.StopDate)
	reversed := s.history(sfn.GetExecutionHistoryInput{ExecutionArn: &execution, ReverseOrder: true})
	slices.Reverse(reversed)
	wantEqual(t, "reversed events", reversed, events)
	events = s.history(sfn.GetExecutionHistoryInput{ExecutionArn: &execution, IncludeExecutionData: new(false)})
	wantEqual(t, "input without data", events[0].ExecutionStartedEventDetails.Input, nil)
}

func TestStartFillsInNameAndInput(t *testing.T) {
	s := newService(t)
	in := &sfn.StartExecutionInput{StateMachineArn: new(s.create("orders", passes))}
	first, second := must(s.StartExecution(t.Context(), in)), must(s.StartExecution(t.Context(), in))
	if *first.ExecutionArn == *second.ExecutionArn {
		t.Errorf("both executions are %s", *first.ExecutionArn)
	}
	wantEqual(t, "input", *s.describe(*first.ExecutionArn).Input, "{}")
}

func TestTraceHeaderPrefersHTTP(t *testing.T) {
	s := newService(t)
	body := `{"stateMachineArn": "` + s.create("orders", passes) + `", "name": "a", "traceHeader": "Root=body"}`
	_, _, err := s.post("AWSStepFunctions.StartExecution", body, func(r *http.Request) { r.Header.Set("X-Amzn-Trace-Id", "Root=http") })
	wantEqual(t, "error", err, nil)
	wantEqual(t, "trace header", *s.describe(arnPrefix + "execution:orders:a").TraceHeader, "Root=http")
}

func TestInputIsRefused(t *testing.T) {
	s := newService(t)
	machine := s.create("orders", passes)
	start := func(input string) error {
		return failure(s.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Input: &input}))
	}
	for input, text := range map[string]string{
		``:                         "Invalid execution input.",
		`nothing here`:             "Unrecognized token 'nothing'",
		`{"a": yes}`:               "Unrecognized token 'yes'",
		`{'a': 1}`:                 "Unexpected character (''' (code 39)): was expecting double-quote",
		`{"a": 1, b: 2}`:           "Unexpected character ('b' (code 98)): was expecting double-quote",
		`[1, 'a']`:                 "Unexpected character (''' (code 39)): expected a valid value",
		`{"x":1,}`:                 "Unexpected character ('}' (code 125)): was expecting double-quote",
		`[true, ]`:                 "Unexpected character (']' (code 93)): expected a valid value",
		`{"a": `:                   "EOF",
		`{} {}`:                    "after the JSON value",
		nested(value.MaxDepth + 1): "nested more than",
	} {
		wantRefusal(t, start(input), "InvalidExecutionInput", text)
	}
	largest := `"` + strings.Repeat("é", asl.MaxPayloadBytes/2-1) + `"`
	wantEqual(t, "the largest input", start(largest), nil)
	wantRefusal(t, start(largest+" "), "ValidationException",
		"Value at 'input' failed to satisfy constraint: Member must have size less than or equal to 262144 bytes")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestStop(t *testing.T) {
	s := newService(t)
	execution := s.run(s.create("orders", waits), "a")
	stopped := must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &execution, Error: new("Cancelled")}))
	again := must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &execution, Cause: new("late")}))
	got := s.describe(execution)
	wantEqual(t, "status", got.Status, types.ExecutionStatusAborted)
	wantEqual(t, "error, cause", []*string{got.Error, got.Cause}, []*string{new("Cancelled"), nil})
	wantEqual(t, "stop dates", []*time.Time{again.StopDate, got.StopDate}, []*time.Time{stopped.StopDate, stopped.StopDate})
}

func TestRedrive(t *testing.T) {
	s := newService(t)
	machine := s.create("orders", fails)
	execution := s.run(machine, "redriven")
	s.run(machine, "left")
	wantEqual(t, "redrive status", s.describe(execution).RedriveStatus, types.ExecutionRedriveStatusRedrivable)
	redrive := func(token string) (*sfn.RedriveExecutionOutput, error) {
		return s.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: &execution, ClientToken: &token})
	}

	first := must(redrive("one"))
	wantEqual(t, "repeating it", must(redrive("one")).RedriveDate, first.RedriveDate)
	wantRefusal(t, failure(redrive("two")), "ExecutionNotRedrivable", "Execution is RUNNING")
	got := s.describe(execution)
	wantEqual(t, "status", got.Status, types.ExecutionStatusRunning)
	wantEqual(t, "count", *got.RedriveCount, 1)
	wantEqual(t, "date", got.RedriveDate, first.RedriveDate)
	wantEqual(t, "error", got.Error, nil)

	for filter, want := range map[types.ExecutionRedriveFilter][]string{"REDRIVEN": {"redriven"}, "NOT_REDRIVEN": {"left"}, "": {"redriven", "left"}} {
		wantEqual(t, "executions "+string(filter), s.executionNames(&sfn.ListExecutionsInput{StateMachineArn: &machine, RedriveFilter: filter}), want)
	}

	s.advance(execution)
	s.elapsed.Add(int64(interp.RedriveWindow + time.Second))
	wantEqual(t, "reason", aws.ToString(s.describe(execution).RedriveStatusReason), "Execution redrivable period exceeded")
	wantRefusal(t, failure(redrive("three")), "ExecutionNotRedrivable", "period exceeded")
}

func TestTestCasePicksMocks(t *testing.T) {
	s := newService(t, func(o *api.Options) {
		o.Mocks = func(machineName, testCase string) interp.MockFunc {
			if machineName != "orders" || testCase != "Happy" {
				return nil
			}
			return func(*asl.State, int, *value.Doc) *interp.Mock {
				return &interp.Mock{Outcome: interp.Outcome{Output: value.DocOf("mocked")}}
			}
		}
	})
	machine := s.create("orders", `{"StartAt": "Pay", "States": {
		"Pay": {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:pay", "End": true}}}`)
	got := s.describe(s.run(machine+"#Happy", "a"))
	wantEqual(t, "output, machine", []string{aws.ToString(got.Output), *got.StateMachineArn}, []string{`"mocked"`, machine})
	for _, suffix := range []string{"#Sad", "#"} {
		wantRefusal(t, failure(s.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: new(machine + suffix)})),
			"ValidationException", "no test case")
	}
}

func TestOperationsOnAnExecutionRefuseOtherARNs(t *testing.T) {
	s := newService(t)
	for _, operation := range []string{
		"DescribeExecution", "DescribeStateMachineForExecution", "GetExecutionHistory", "StopExecution", "RedriveExecution", "ListMapRuns",
	} {
		for arn, want := range map[string][2]string{
			arnPrefix + "execution:orders:a":                   {"ExecutionDoesNotExist", "Execution Does Not Exist: '" + arnPrefix},
			arnPrefix + "express:orders:a:b":                   {"InvalidArn", "Resource type not valid in this context: express"},
			arnPrefix + "execution":                            {"InvalidArn", "missing resource component"},
			arnPrefix + `execution:orders:\u0000`:              {"InvalidArn", "Invalid resource name"},
			"arn:aws:lambda:us-east-1:123456789012:function:f": {"InvalidArn", "not valid in this context: lambda"},
			"orders": {"InvalidArn", "Invalid Arn: 'Invalid ARN prefix: orders'"},
		} {
			_, _, err := s.post("AWSStepFunctions."+operation, `{"executionArn": "`+arn+`"}`)
			wantRefusal(t, err, want[0], want[1])
		}
	}
}

func TestListExecutionsIsRefused(t *testing.T) {
	s := newService(t)
	standard, mapRun := s.create("orders", passes), arnPrefix+"mapRun:orders/items:1"
	express := creation("quick", passes)
	express.Type = types.StateMachineTypeExpress
	for _, test := range []struct {
		in         sfn.ListExecutionsInput
		code, text string
	}{
		{sfn.ListExecutionsInput{}, "ValidationException", "either"},
		{sfn.ListExecutionsInput{StateMachineArn: &standard, MapRunArn: &mapRun}, "ValidationException", "not both"},
		{sfn.ListExecutionsInput{StateMachineArn: &standard, StatusFilter: "PENDING_REDRIVE"}, "ValidationException", "Map Run"},
		{sfn.ListExecutionsInput{MapRunArn: &mapRun}, "ResourceNotFound", "does not exist"},
		{sfn.ListExecutionsInput{StateMachineArn: new(standard + "2")}, "StateMachineDoesNotExist", standard},
		{sfn.ListExecutionsInput{StateMachineArn: new(standard + "/items")}, "ValidationException", "labeled"},
		{
			sfn.ListExecutionsInput{StateMachineArn: must(s.CreateStateMachine(t.Context(), express)).StateMachineArn},
			"StateMachineTypeNotSupported", "not supported",
		},
	} {
		wantRefusal(t, failure(s.ListExecutions(t.Context(), &test.in)), test.code, test.text)
	}
}

func TestThereAreNoMapRuns(t *testing.T) {
	s := newService(t)
	execution, mapRun := s.run(s.create("orders", passes), "a"), arnPrefix+"mapRun:orders/items:1"
	answer, _, _ := s.post("AWSStepFunctions.ListMapRuns", `{"executionArn": "`+execution+`"}`)
	wantEqual(t, "answer", string(answer), `{"mapRuns":[]}`)
	wantRefusal(t, failure(s.DescribeMapRun(t.Context(), &sfn.DescribeMapRunInput{MapRunArn: &mapRun})), "ResourceNotFound", "does not exist")
	wantRefusal(t, failure(s.UpdateMapRun(t.Context(), &sfn.UpdateMapRunInput{MapRunArn: &execution})), "InvalidArn", "execution")
}
