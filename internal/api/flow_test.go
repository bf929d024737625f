package api_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/express"
)

// extend calls one of Stepstead's own operations, with a key if it is given one.
func extend[In, Out any](s *service, op wire.Operation[In, Out], in In, key ...apitest.Key) (out Out, err error) {
	answer, _, err := s.post(string(op), string(must(json.Marshal(in))), pluck(key, signedBy)...)
	if err != nil {
		return out, err
	}
	return out, json.Unmarshal(answer, &out)
}

func TestPausingAndCapping(t *testing.T) {
	s := newService(t)
	s.create("orders", passes)
	s.createExpress("quick", passes)
	paused := must(extend(s, wire.PauseMachine, wire.FlowInput{Machine: "orders"}))
	wantEqual(t, "a second pause", must(extend(s, wire.PauseMachine, wire.FlowInput{Machine: ordersARN})), paused)
	wantEqual(t, "a cap", must(extend(s, wire.CapMachine, wire.CapInput{Machine: "orders", MaxRunning: 2})), wire.Flow{PausedAt: paused.PausedAt, MaxRunning: 2})
	wantEqual(t, "resumed", must(extend(s, wire.ResumeMachine, wire.FlowInput{Machine: "orders"})), wire.Flow{MaxRunning: 2})

	wantRefusal(t, failure(extend(s, wire.PauseMachine, wire.FlowInput{Machine: "none"})), "StateMachineDoesNotExist", "")
	wantRefusal(t, failure(extend(s, wire.PauseMachine, wire.FlowInput{Machine: "orders:live"})), "ValidationException", "the state machine itself")
	wantRefusal(t, failure(extend(s, wire.CapMachine, wire.CapInput{Machine: "quick", MaxRunning: 1})), "StateMachineTypeNotSupported", "Standard")
	for _, most := range []int{-1, 1_000_001} {
		wantRefusal(t, failure(extend(s, wire.CapMachine, wire.CapInput{Machine: "orders", MaxRunning: most})), "ValidationException", "maxRunning")
	}
}

func TestASummaryHasOnlyWhatItsCallerMayList(t *testing.T) {
	key := apitest.Key{ID: "orders", Statements: statements("Allow", "states:ListExecutions "+ordersARN)}
	s, _ := newGuardedService(t, key)
	orders, refunds := s.create("orders", passes), s.create("refunds", fails)
	s.run(orders, "a")
	s.run(refunds, "a")
	must(extend(s, wire.CapMachine, wire.CapInput{Machine: "orders", MaxRunning: 1}, admin))
	s.start(orders, "b")

	type counts struct {
		Name                               string
		Running, Queued, Succeeded, Failed int
		Timed                              bool
	}
	summarize := func(key apitest.Key) []counts {
		out := must(extend(s, wire.SummarizeMachines, wire.SummarizeInput{Names: []string{"refunds", "orders", "none", "orders:1"}}, key))
		return pluck(out.Machines, func(m wire.MachineSummary) counts {
			return counts{m.Name, m.Running, m.Queued, m.Succeeded, m.Failed, m.MedianSeconds > 0}
		})
	}
	wantEqual(t, "all", summarize(admin), []counts{{"orders", 1, 1, 1, 0, true}, {"refunds", 0, 0, 0, 1, false}})
	for name, want := range map[string][]wire.StateCount{"orders": {{State: "Done", Running: 1}}, "refunds": {{State: "Charge", Failed: 1}}} {
		out := must(extend(s, wire.SummarizeMachines, wire.SummarizeInput{Names: []string{name}, ByState: true}, admin))
		wantEqual(t, "the states of "+name, out.Machines[0].States, want)
	}
	wantEqual(t, "one machine's", summarize(key), []counts{{"orders", 1, 1, 1, 0, true}})
}

func TestOnlyExtensionsOpenAFailedExpressExecution(t *testing.T) {
	s := newExpressService(t, express.Options{})
	machine := s.createExpress("fails", fails)
	failed := must(s.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: &machine, Input: new("[1]")})).ExecutionArn
	about := wire.DescribeExecutionInput{ExecutionARN: *failed}

	e := must(extend(s, wire.DescribeAnyExecution, about))
	wantEqual(t, "description", []string{string(e.Status), e.Input, *e.Error, e.RedriveStatus}, []string{"FAILED", "[1]", "Declined", "NOT_REDRIVABLE"})
	wantEqual(t, "definition", must(extend(s, wire.DescribeMachineForAnyExecution, about)).Definition, fails)
	wantEqual(t, "events", len(must(extend(s, wire.GetAnyHistory, wire.GetHistoryInput{ExecutionARN: *failed})).Events), 3)
	wantEqual(t, "traced events", len(must(extend(s, wire.TraceExecution, wire.TraceExecutionInput{ExecutionARN: *failed})).Events), 3)
	found := must(extend(s, wire.FindExecutions, wire.FindExecutionsInput{Search: wire.Search{Machine: "fails"}})).Executions
	wantEqual(t, "found", pluck(found, func(e wire.FoundExecution) string { return e.ARN }), []string{*failed})
	wantRefusal(t, failure(extend(s, wire.RedriveOnRevision, wire.RedriveOnRevisionInput{ExecutionARN: *failed, Revision: wire.Latest})), "ExecutionNotRedrivable", "Express")

	wantRefusal(t, failure(s.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: failed})), "InvalidArn", "express")
	wantRefusal(t, failure(s.GetExecutionHistory(t.Context(), &sfn.GetExecutionHistoryInput{ExecutionArn: failed})), "InvalidArn", "express")
	wantRefusal(t, failure(s.DescribeStateMachineForExecution(t.Context(), &sfn.DescribeStateMachineForExecutionInput{ExecutionArn: failed})), "InvalidArn", "express")
	wantRefusal(t, failure(s.ListExecutions(t.Context(), &sfn.ListExecutionsInput{StateMachineArn: &machine})), "StateMachineTypeNotSupported", "")

	succeeded := must(s.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: new(s.createExpress("echo", passes))})).ExecutionArn
	wantRefusal(t, failure(extend(s, wire.DescribeAnyExecution, wire.DescribeExecutionInput{ExecutionARN: *succeeded})), "ExecutionDoesNotExist", "recent failures")
}
