package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	enumspb "go.temporal.io/api/enums/v1"
	temporal "go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/workflows"
)

// awaitMetric waits for a line of metrics that begins with a pattern.
func (r replica) awaitMetric(t *testing.T, pattern string) {
	t.Helper()
	line := regexp.MustCompile("(?m)^" + pattern)
	testenv.Await(t, "the metric "+pattern, func() bool {
		_, metrics := r.get(t, "/metrics")
		return line.MatchString(metrics)
	})
}

func TestMetricsTracesAndLogs(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	spans := startCollector(t)
	s.write(t, "stepstead.yaml", siteSettings+fmt.Sprintf("functions: {first: {url: '%s/first'}, second: {url: '%[1]s/second'}}\n", s.cloud.url))
	serve := s.start(t, "serve")
	worker := s.start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+spans.url, "OTEL_BSP_SCHEDULE_DELAY=50", "worker", "--log-level=debug")

	parents := make(chan string, 3)
	traced := func(then behaviour) behaviour {
		return func(w http.ResponseWriter, r *http.Request, call submission) {
			parents <- r.Header.Get("Traceparent")
			then(w, r, call)
		}
	}
	s.cloud.endpoint("/first", traced(echo))
	s.cloud.endpoint("/second", traced(func(w http.ResponseWriter, _ *http.Request, _ submission) {
		http.Error(w, "marked", http.StatusInternalServerError)
	}))
	failed := s.run(t, chain("first", "second"), `"marked"`)
	failed.wantEnd(t, types.ExecutionStatusFailed)
	s.run(t, chain("first"), "7").wantOutput(t, "7")

	var traces []string
	for _, state := range []string{"first", "second", "first"} {
		span := spans.next(t)
		if parent, want := <-parents, fmt.Sprintf("00-%x-%x-01", span.GetTraceId(), span.GetSpanId()); parent != want || span.GetName() != state {
			t.Errorf("the call of %s had traceparent %q, and its span is %s, %s", state, parent, span.GetName(), want)
		}
		if strings.Contains(strings.ToLower(span.String()), "marked") {
			t.Errorf("a span shows data: %s", span)
		}
		traces = append(traces, string(span.GetTraceId()))
	}
	if traces[0] != traces[1] || traces[1] == traces[2] {
		t.Errorf("the traces are %x, want one for each execution", traces)
	}
	_, err := worker.expect(`"execution":"` + *failed.arn + `","state":"second","service":"lambda","outcome":"failed"`)
	check(t, err)

	stuck := s.run(t, `{"StartAt": "Wait", "States": {"Wait": {"Type": "Wait", "Seconds": 3600, "End": true}}}`, "{}")
	jam(t, dialTemporal(t, s.temporal.Address), *stuck.describe(t).StateMachineArn)
	for _, line := range []string{
		`stepstead_api_requests_total{code="200",operation="StartExecution"} 3$`,
		`stepstead_api_request_duration_seconds_count{operation="StartExecution"} 3$`,
		`stepstead_executions_started_total 3$`,
		`stepstead_executions_running 1$`,
	} {
		serve.awaitMetric(t, line)
	}
	for _, line := range []string{
		`stepstead_executions_closed_total{status="FAILED"} 1$`,
		`stepstead_executions_closed_total{status="SUCCEEDED"} 1$`,
		`stepstead_machine_failures_total{account="123456789012",error="Lambda.\w+",machine="` + arn.Of(*failed.arn).Name() + `",region="us-east-1"} 1$`,
		`stepstead_task_calls_total{outcome="failed",service="lambda"} 1$`,
		`stepstead_task_call_duration_seconds_count{service="lambda"} 3$`,
		`stepstead_executions_stuck 1$`,
	} {
		worker.awaitMetric(t, line)
	}
	_, err = worker.expect(`"an execution failed","execution":"` + *failed.arn + `","machine":"[^"]+","status":"FAILED","state":"second","error":"Lambda.\w+"}`)
	check(t, err)
	_, err = worker.expect(`"an execution is stuck","execution":"` + *stuck.arn)
	check(t, err)

	s.command(t, "account", "123456789012", "--open-executions", "1").wantExit(t, 0)
	testenv.Await(t, "the quota to refuse a start", func() bool {
		_, err := s.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: stuck.describe(t).StateMachineArn})
		return err != nil
	})
	serve.awaitMetric(t, `stepstead_quota_refusals_total{account="123456789012",`)

	_, ofServe := serve.get(t, "/metrics")
	_, ofWorker := worker.get(t, "/metrics")
	for _, path := range []string{"../examples/monitoring/alerts.yaml", "../helm/dashboards/stepstead.json", "../docs/guides/monitoring.md"} {
		text, err := os.ReadFile(path)
		check(t, err)
		names := regexp.MustCompile(`\b(stepstead|temporal)_\w+`).FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(ofServe + ofWorker) {
				t.Errorf("%s names %s, which is not exported", path, name)
			}
		}
	}
}

func TestAMachineWithTracingEnabledIsTracedWhateverTheSampler(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	spans := startCollector(t)
	s.write(t, "stepstead.yaml", siteSettings+fmt.Sprintf("functions: {first: {url: '%s/first'}}\n", s.cloud.url))
	s.cloud.endpoint("/first", echo)
	collector := "OTEL_EXPORTER_OTLP_ENDPOINT=" + spans.url
	for _, role := range []string{"serve", "worker"} {
		s.start(t, collector, "OTEL_TRACES_SAMPLER=always_off", "OTEL_BSP_SCHEDULE_DELAY=50", role)
	}
	// If this one were traced, its span would come before the first that is expected.
	s.run(t, chain("first"), "7").wantOutput(t, "7")
	s.command(t, "doctor").wantExit(t, 0, `ok +tracing`)

	mapOf := func(childType string) string {
		processor := strings.Replace(chain("first"), "{", `{"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "`+childType+`"},`, 1)
		return `{"StartAt": "Each", "States": {"Each": {"Type": "Map", "Label": "Each", "End": true, "ItemProcessor": ` + processor + `}}}`
	}
	for _, test := range []struct {
		name, definition string
		machineType      types.StateMachineType
		wantInARN        string
	}{
		{"standard", chain("first"), types.StateMachineTypeStandard, ":execution:standard:"},
		{"express", chain("first"), types.StateMachineTypeExpress, ":express:express:"},
		{"standardMap", mapOf("STANDARD"), types.StateMachineTypeStandard, ":execution:standardMap/Each:"},
		{"expressMap", mapOf("EXPRESS"), types.StateMachineTypeStandard, ":express:expressMap/Each:"},
	} {
		machine, err := s.api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{
			Name: &test.name, Type: test.machineType, RoleArn: new(roleARN),
			Definition:           new(strings.ReplaceAll(test.definition, "${lambda}", functionARNPrefix)),
			TracingConfiguration: &types.TracingConfiguration{Enabled: true},
		})
		check(t, err)
		_, err = s.api.StartExecution(t.Context(), &sfn.StartExecutionInput{
			StateMachineArn: machine.StateMachineArn, Input: new("[7]"), TraceHeader: new("Root=1-0123abcd-0123456789abcdef01234567;Parent=fedcba9876543210"),
		})
		check(t, err)
		span := spans.next(t)
		if links := span.GetLinks(); !strings.Contains(span.String(), test.wantInARN) || len(links) != 1 ||
			fmt.Sprintf("%x-%x", links[0].GetTraceId(), links[0].GetSpanId()) != "0123abcd0123456789abcdef01234567-fedcba9876543210" {
			t.Errorf("%s: the span is %s", test.name, span)
		}
	}
	s.command(t, "doctor").wantExit(t, 0, `warning +tracing +no collector is set.*:stateMachine:.*\n +Set OTEL_EXPORTER_OTLP_ENDPOINT`)
	s.command(t, collector, "doctor").wantExit(t, 0, `ok +tracing`)
}

// jam replaces the workflow of a machine's only execution by one whose input no worker can decode.
func jam(t *testing.T, client temporal.Client, machineARN string) {
	t.Helper()
	id := onlyWorkflow(t, client, fmt.Sprintf("WorkflowId STARTS_WITH %q", machineARN[strings.LastIndex(machineARN, ":")+1:]))
	description, err := client.DescribeWorkflowExecution(t.Context(), id, "")
	check(t, err)
	_, err = client.ExecuteWorkflow(t.Context(), temporal.StartWorkflowOptions{
		ID: id, TaskQueue: description.GetWorkflowExecutionInfo().GetTaskQueue(),
		WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
	}, workflows.Name, "not encrypted")
	check(t, err)
}

// A collector takes traces by OTLP.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	url   string
	spans chan *tracepb.Span
}

func startCollector(t *testing.T) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	c := &collector{url: "http://" + listener.Addr().String(), spans: make(chan *tracepb.Span, 100)}
	server := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // returns when the server is stopped
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	for _, process := range request.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans <- span
			}
		}
	}
	return new(collectorpb.ExportTraceServiceResponse), nil
}

func (c *collector) next(t *testing.T) *tracepb.Span {
	t.Helper()
	testenv.Await(t, "a span", func() bool { return len(c.spans) > 0 })
	return <-c.spans
}
