package api_test

import (
	"context"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// Post makes the service a [wire.Client].
func (s *service) Post(_ context.Context, target string, body []byte) ([]byte, error) {
	answer, _, err := s.post(target, string(body))
	return answer, err
}

func TestFindExecutions(t *testing.T) {
	s := newService(t)
	orders := s.create("orders", waits)
	s.run(orders, "waiting")
	must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: new(s.run(orders, "stopped"))}))
	s.run(s.publish(orders, fails), "declined")
	s.run(s.publish(orders, returns(1)), "paid")
	s.run(s.create("refunds", `{"StartAt": "Both", "States": {"Both": {"Type": "Parallel", "End": true, "Branches": [`+
		waits+`,`+strings.ReplaceAll(waits, "Approval", "Audit")+`]}}}`), "waiting")
	abroad := s.clientIn("eu-west-1")
	must(abroad.StartExecution(t.Context(), &sfn.StartExecutionInput{
		StateMachineArn: must(abroad.CreateStateMachine(t.Context(), creation("orders", waits))).StateMachineArn, Name: new("waiting"),
	}))

	const (
		refund, paid, declined = "refunds:waiting RUNNING Approval,Audit,Both", "orders:paid SUCCEEDED ", "orders:declined FAILED Charge"
		stopped, waiting       = "orders:stopped ABORTED Approval", "orders:waiting RUNNING Approval"
	)
	for in, want := range map[wire.Search][]string{
		{}:                                     {refund, paid, declined, stopped, waiting},
		{Machine: orders}:                      {paid, declined, stopped, waiting},
		{Machine: orders + ":1"}:               {declined},
		{Machine: "refunds"}:                   {refund},
		{Machine: "orders:2"}:                  {paid},
		{Name: "waiting"}:                      {refund, waiting},
		{Name: "waiting", Machine: orders}:     {waiting},
		{Name: "wait"}:                         nil,
		{State: "Approval"}:                    {refund, stopped, waiting},
		{State: "Approval", Status: "RUNNING"}: {refund, waiting},
		{State: "Charge"}:                      {declined},
		{State: "Charge", Status: "SUCCEEDED"}: nil,
	} {
		found := must(wire.FindExecutions.Call(t.Context(), s, wire.FindExecutionsInput{Search: in})).Executions
		wantEqual(t, string(must(json.Marshal(in))), pluck(found, func(e wire.FoundExecution) string {
			return strings.TrimPrefix(e.ARN, arnPrefix+"execution:") + " " + string(e.Status) + " " + strings.Join(e.States, ",")
		}), want)
	}
	wantRefusal(t, failure(wire.FindExecutions.Call(t.Context(), s, wire.FindExecutionsInput{Search: wire.Search{Status: "running"}})),
		"ValidationException", "enum value set")
}

func TestRedriveOnRevision(t *testing.T) {
	s := newService(t)
	machine := s.create("orders", `{"StartAt": "Charge", "States": {"Charge": {"Type": "Pass", "InputPath": "$.missing", "End": true}}}`)
	execution := s.run(machine, "a")
	redrive := func(revision string, dryRun bool) (wire.RedriveOnRevisionOutput, error) {
		in := wire.RedriveOnRevisionInput{ExecutionARN: execution, Revision: revision, DryRun: dryRun}
		return wire.RedriveOnRevision.Call(t.Context(), s, in)
	}

	s.publish(machine, passes)
	wantRefusal(t, failure(redrive(wire.Latest, true)), "ExecutionNotRedrivable", `"Charge" no longer exists`)
	foreign := s.publish(s.create("other", passes), returns(9))
	for _, revision := range []string{"7", "live", foreign, "00000000-0000-4000-8000-000000000000"} {
		wantRefusal(t, failure(redrive(revision, true)), "ResourceNotFound", revision)
	}
	wantRefusal(t, failure(redrive(*must(s.describeMachine(foreign)).RevisionId, true)), "ExecutionNotRedrivable", "another state machine")

	corrected := s.publish(machine, returns(1))
	want := wire.RedriveOnRevisionOutput{
		RevisionID: *must(s.describeMachine(machine)).RevisionId, Resumes: []wire.Resumption{{State: "Charge"}},
	}
	for _, revision := range []string{wire.Latest, "2", corrected} {
		wantEqual(t, "dry run on "+revision, must(redrive(revision, true)), want)
	}
	wantRefusal(t, failure(wire.Operation[map[string]any, wire.Empty](wire.RedriveOnRevision).Call(t.Context(), s,
		map[string]any{"executionArn": execution, "revision": wire.Latest, "dry_run": true})), "ValidationException", "Unknown member 'dry_run'")
	wantEqual(t, "status after dry runs", s.describe(execution).Status, types.ExecutionStatusFailed)

	s.publish(machine, returns(2))
	redriven := must(redrive(want.RevisionID, false))
	got := s.describe(s.advance(execution))
	want.RedrivenAt = *got.RedriveDate
	wantEqual(t, "redrive", redriven, want)
	wantEqual(t, "output", *got.Output, "1")
}
