package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"go.temporal.io/api/enums/v1"
	nexuspb "go.temporal.io/api/nexus/v1"
	"go.temporal.io/api/operatorservice/v1"
	temporal "go.temporal.io/sdk/client"

	"github.com/stepstead/stepstead/internal/testenv"
)

// TestAWorkflowCallsAMachineThatCallsAWorkflow runs examples/native on an outside Temporal.
func TestAWorkflowCallsAMachineThatCallsAWorkflow(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), startSite(t)
	check(t, build("-ldflags=-w", "-o", binDir, "../examples/native"))
	example := func(name string) string {
		text, err := os.ReadFile("../examples/native/" + name)
		check(t, err)
		return strings.ReplaceAll(string(text), "role/checkout", "role/test")
	}
	s.write(t, "stepstead.yaml", siteSettings+"aws: none\n"+example("stepstead.yaml"))
	client := dialTemporal(t, s.temporal.Address)
	_, err := client.OperatorService().CreateNexusEndpoint(ctx, &operatorservice.CreateNexusEndpointRequest{Spec: &nexuspb.EndpointSpec{
		Name: "shop", Target: &nexuspb.EndpointTarget{Variant: &nexuspb.EndpointTarget_Worker_{
			Worker: &nexuspb.EndpointTarget_Worker{Namespace: "default", TaskQueue: "stepstead-nexus-shop"},
		}},
	}})
	check(t, err)
	s.start(t, "serve")
	worker, native := s.start(t, "worker"), s.launchCommand(t, exec.Command(filepath.Join(binDir, "native")))
	machine, err := s.api.CreateStateMachine(ctx, &sfn.CreateStateMachineInput{Name: new("fulfil"), RoleArn: new(roleARN), Definition: new(example("fulfil.asl.json"))})
	check(t, err)
	s.command(t, "doctor").wantExit(t, 0, "function ship: workflow Ship on task queue shop")

	checkout := func(item string) temporal.WorkflowRun {
		run, err := client.ExecuteWorkflow(ctx, temporal.StartWorkflowOptions{TaskQueue: "shop"}, "Checkout", item)
		check(t, err)
		return run
	}
	wantResult := func(run temporal.WorkflowRun, want string) {
		t.Helper()
		var got string
		if check(t, run.Get(ctx, &got)); !strings.Contains(got, want) {
			t.Errorf("the checkout returned %q, want %q", got, want)
		}
	}
	const shipping = `Waiting for the signal collected.* WorkflowID (\S+)`
	kept := checkout("book")
	_, err = native.expect(shipping)
	check(t, err)
	stopped, err := s.api.StartExecution(ctx, &sfn.StartExecutionInput{StateMachineArn: machine.StateMachineArn, Input: new(`{"item": "lamp"}`)})
	check(t, err)
	ships, err := native.expect(shipping + `(?s:.*)` + shipping)
	check(t, err)

	// A worker that is told to stop does not wait for the workflows, and one that is killed loses none.
	check(t, worker.cmd.Process.Signal(syscall.SIGTERM))
	worker.wantExit(t, 0)
	worker = s.start(t, "worker")
	wantResult(checkout("unicorn"), "we have no unicorns")
	worker.kill()

	_, err = s.api.StopExecution(ctx, &sfn.StopExecutionInput{ExecutionArn: stopped.ExecutionArn})
	check(t, err)
	testenv.Await(t, "the stopped execution's workflow to be cancelled", func() bool {
		ship, err := client.DescribeWorkflowExecution(ctx, ships[1], "")
		return err == nil && ship.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CANCELED
	})
	check(t, client.SignalWorkflow(ctx, ships[0], "", "collected", "bicycle"))
	s.start(t, "worker")
	wantResult(kept, "book went by bicycle")

	// An execution that ends while Temporal is down still reaches its caller.
	late := checkout("vase")
	_, err = native.expect(`(?s)(?:Waiting for the signal.*){3}`)
	check(t, err)
	s.temporal.Kill()
	running, err := s.api.ListExecutions(ctx, &sfn.ListExecutionsInput{StateMachineArn: machine.StateMachineArn, StatusFilter: types.ExecutionStatusRunning})
	check(t, err)
	_, err = s.api.StopExecution(ctx, &sfn.StopExecutionInput{ExecutionArn: running.Executions[0].ExecutionArn, Error: new("OutOfStock"), Cause: new("it broke")})
	check(t, err)
	s.temporal.Restart()
	wantResult(late, "Sorry: it broke")

	succeeded, err := s.api.ListExecutions(ctx, &sfn.ListExecutionsInput{StateMachineArn: machine.StateMachineArn, StatusFilter: types.ExecutionStatusSucceeded})
	check(t, err)
	if started := strings.Count(native.output.String(), "Waiting for the signal"); len(succeeded.Executions) != 1 || started != 3 {
		t.Errorf("%d executions succeeded and %d shipments began, want 1 and 3", len(succeeded.Executions), started)
	}
}
