package devserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/keys"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
	stepstead "github.com/stepstead/stepstead/worker"
)

const (
	nativeRole     = "arn:aws:iam::123456789012:role/native"
	machinePrefix  = "arn:aws:states:us-east-1:123456789012:stateMachine:"
	nativeSettings = `
aws: none
encryption: {named-keys: {own: {key-file: own.key}}}
roles:
  - arn: ` + nativeRole + `
    credentials: worker
    policy:
      Statement:
        - {Effect: Allow, Action: "*", Resource: "*"}
        - {Effect: Deny, Action: "*", Resource: "arn:aws:*:*:*:*:*forbidden*"}
nexus:
  sealed: {role: "` + nativeRole + `", key-file: team.key}
  clear: {role: "` + nativeRole + `", unencrypted: true}
functions:
  "*": {task-queue: sealed, workflow: Work, key-file: team.key}
  hurried: {task-queue: sealed, workflow: Work, key-file: team.key, timeout: 1s}
machines:
  "native-*": {task-queue: clear, workflow: Work, unencrypted: true}
`
)

// A team has two workers, one with a key of its own and one with none. Each has an endpoint and a task queue of the same name.
type team struct {
	*Stack
	api     wire.Client
	clients map[string]client.Client
	log     *observer.ObservedLogs
}

func startTeam(t *testing.T) team {
	dir, flags := t.TempDir(), pflag.NewFlagSet("", pflag.ContinueOnError)
	check(t, os.WriteFile(filepath.Join(dir, "settings.yaml"), []byte(nativeSettings), 0o600))
	check(t, errors.Join(codec.CreateKeyFile(filepath.Join(dir, "team.key")), codec.CreateKeyFile(filepath.Join(dir, "own.key"))))
	config.Register(flags)
	check(t, flags.Set("config", filepath.Join(dir, "settings.yaml")))
	settings, err := config.Load(flags)
	check(t, err)
	core, log := observer.New(zap.DebugLevel)
	stack, err := StartStack(t.Context(), StackOptions{Config: settings, Throwaway: true, Logger: zap.New(core)})
	check(t, err)
	t.Cleanup(func() { check(t, stack.Stop(context.WithoutCancel(t.Context()))) })
	keyring, err := keys.Open(t.Context(), codec.Config{Source: codec.Source{File: filepath.Join(dir, "team.key")}}, keys.Options{Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(keyring.Close)

	tm := team{stack, stack.Service.Client("us-east-1"), map[string]client.Client{}, log}
	for _, name := range []string{"clear", "sealed"} {
		options := client.Options{HostPort: stack.Temporal.Address(), Logger: stepstead.SDKLogger(zap.NewNop())}
		if name == "sealed" {
			payload.Configure(&options, keyring)
		}
		tm.clients[name], err = client.Dial(options)
		check(t, err)
		t.Cleanup(tm.clients[name].Close)
		w := worker.New(tm.clients[name], name, worker.Options{DeadlockDetectionTimeout: payload.DeadlockTimeout})
		w.RegisterWorkflowWithOptions(work, workflow.RegisterOptions{Name: "Work"})
		w.RegisterWorkflow(callMachine)
		check(t, w.Start())
		t.Cleanup(w.Stop)
	}
	return tm
}

func work(ctx workflow.Context, o order) (order, error) {
	switch o.Do {
	case "decline":
		return o, temporal.NewApplicationError("no funds", "Declined")
	case "wait":
		return o, workflow.Await(ctx, func() bool { return false })
	case "continue":
		return o, workflow.NewContinueAsNewError(ctx, "Work", order{Do: "pay", Amount: 2})
	}
	return order{Do: "done", Amount: o.Amount}, nil
}

// callMachine returns the operation's result, or else the type and the message of its failure.
func callMachine(ctx workflow.Context, machineARN string, input json.RawMessage) ([]string, error) {
	var result json.RawMessage
	err := workflow.NewNexusClient(workflow.GetInfo(ctx).TaskQueueName, "stepstead").
		ExecuteOperation(ctx, "StartExecution", map[string]any{"stateMachineArn": machineARN, "input": input}, workflow.NexusOperationOptions{}).Get(ctx, &result)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return []string{failure.Type(), failure.Message()}, nil
	}
	return []string{string(result)}, err
}

// create makes a machine of one state, from the members of a request and of that state.
func (tm team) create(t *testing.T, members, state string) (machineARN string) {
	t.Helper()
	name, definition := rand.Text(), `{"StartAt": "Only", "States": {"Only": {`+state+`}}}`
	var in wire.CreateMachineInput
	check(t, json.Unmarshal(fmt.Appendf(nil, `{%s "name": %q, "roleArn": %q, "definition": %q}`, members, name, nativeRole, definition), &in))
	_, err := wire.CreateMachine.Call(t.Context(), tm.api, in)
	check(t, err)
	return machinePrefix + name
}

func (tm team) call(t *testing.T, endpoint, machineARN, input string) client.WorkflowRun {
	t.Helper()
	run, err := tm.clients[endpoint].ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: endpoint}, callMachine, machineARN, json.RawMessage(input))
	check(t, err)
	return run
}

func (tm team) executions(t *testing.T, machineARN string) []wire.Execution {
	t.Helper()
	listing, err := wire.ListExecutions.Call(t.Context(), tm.api, wire.ListExecutionsInput{MachineARN: machineARN})
	check(t, err)
	return listing.Executions
}

func (tm team) awaitWorkflows(t *testing.T, count int64, query string) {
	t.Helper()
	testenv.Await(t, query, func() bool {
		counted, err := tm.Client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
		return err == nil && counted.GetCount() == count
	})
}

func taskState(resource, members string) string {
	return `"Type": "Task", "End": true, "Resource": "` + resource + `"` + members
}

func TestNativeWorkflowsCallAndAreCalled(t *testing.T) {
	const (
		express  = `"type": "EXPRESS",`
		ownKey   = `"encryptionConfiguration": {"type": "CUSTOMER_MANAGED_KMS_KEY", "kmsKeyId": "own"},`
		pass     = `"Type": "Pass", "End": true`
		lambda   = "arn:aws:lambda:us-east-1:123456789012:function:"
		invoke   = "arn:aws:states:::lambda:invoke"
		pay      = `{"do":"pay","amount":9007199254740993}`
		paid     = `{"do":"done","amount":9007199254740993}`
		decline  = `{"do":"decline"}`
		wait     = `{"do":"wait"}`
		declined = `Declined {"errorType":"Declined","errorMessage":"no funds"}`
	)
	nested := func(pattern, name, members string) string {
		return taskState("arn:aws:states:::states:startExecution"+pattern, `, "Parameters": {"StateMachineArn": "`+machinePrefix+name+`", "Input.$": "$"`+members+`}`)
	}
	tm := startTeam(t)
	want := func(t *testing.T, run client.WorkflowRun, part string) {
		t.Helper()
		var got []string
		if check(t, run.Get(t.Context(), &got)); !strings.Contains(strings.Join(got, " "), part) {
			t.Errorf("got %s, want it to have %s", got, part)
		}
	}

	t.Run("outcomes", func(t *testing.T) {
		runs := map[string]func(*testing.T){}
		for name, c := range map[string]struct{ endpoint, machine, suffix, state, input, want string }{
			"a result in clear":           {"clear", "", "", pass, pay, pay},
			"a version":                   {"sealed", `"publish": true,`, ":1", pass, pay, pay},
			"an Express result":           {"clear", express, "", pass, pay, pay},
			"a failure":                   {"clear", "", "", `"Type": "Fail", "Error": "Bad.Order", "Cause": "why"`, pay, "Bad.Order why"},
			"no such machine":             {"clear", "", "x", pass, pay, "StepFunctions.StateMachineDoesNotExistException"},
			"a machine the role may not":  {"clear", "", "forbidden", pass, pay, "is not authorized to perform: states:StartExecution"},
			"an own key, sealed":          {"sealed", ownKey, "", pass, pay, pay},
			"an own key, in clear":        {"clear", ownKey, "", pass, pay, "States.Permissions"},
			"a function by its ARN":       {"sealed", "", "", taskState(lambda+"pay", ""), pay, paid},
			"a function that is invoked":  {"sealed", "", "", taskState(invoke, `, "Parameters": {"FunctionName": "pay", "Payload.$": "$"}`), pay, `"Payload":` + paid},
			"a function that fails":       {"sealed", "", "", taskState(lambda+"pay", ""), decline, declined},
			"a function that continues":   {"sealed", "", "", taskState(lambda+"pay", ""), `{"do":"continue"}`, `{"do":"done","amount":2}`},
			"a function's own timeout":    {"sealed", "", "", taskState(lambda+"hurried", ""), wait, "Sandbox.Timedout"},
			"a function the role may not": {"sealed", "", "", taskState(lambda+"forbidden", ""), pay, "is not authorized to perform: lambda:InvokeFunction"},
			"a function from Express":     {"sealed", express, "", taskState(lambda+"pay", ""), decline, declined},
			"a nested start":              {"clear", "", "", nested("", "native-a", `, "Name": "once"`), pay, `:execution:native-a:once"`},
			"a nested .sync":              {"clear", "", "", nested(".sync", "native-a", ""), pay, fmt.Sprintf(`"Output":%q`, paid)},
			"a nested .sync:2":            {"clear", "", "", nested(".sync:2", "native-a:live", ""), pay, `"Output":` + paid},
			"a nested start by the SDK":   {"clear", "", "", taskState("arn:aws:states:::aws-sdk:sfn:startExecution", `, "Parameters": {"StateMachineArn": "`+machinePrefix+`native-a", "Input.$": "$"}`), pay, ":execution:native-a:"},
			"a nested failure":            {"clear", "", "", nested(".sync", "native-a", ""), decline, `States.TaskFailed {"Cause":"no funds","Error":"Declined",`},
			"a nested token":              {"clear", "", "", nested(".waitForTaskToken", "native-a", `, "TraceHeader.$": "$$.Task.Token"`) + `, "TimeoutSeconds": 1`, pay, "States.Timeout"},
			"a nested the role may not":   {"clear", "", "", nested(".sync", "native-forbidden", ""), pay, "is not authorized to perform: states:StartExecution"},
		} {
			run := tm.call(t, c.endpoint, tm.create(t, c.machine, c.state)+c.suffix, c.input)
			runs[name] = func(t *testing.T) { want(t, run, c.want) }
		}
		for name, await := range runs {
			t.Run(name, await)
		}
		want(t, tm.call(t, "clear", tm.create(t, "", nested("", "native-a", `, "Name": "once"`)), pay), "StepFunctions.ExecutionAlreadyExistsException")
	})

	t.Run("a task's timeout cancels its workflow", func(t *testing.T) {
		want(t, tm.call(t, "sealed", tm.create(t, "", taskState(lambda+"pay", `, "TimeoutSeconds": 1`)), wait), "States.Timeout")
		tm.awaitWorkflows(t, 1, "WorkflowType = 'Work' AND TaskQueue = 'sealed' AND ExecutionStatus = 'Canceled'")
	})

	t.Run("cancelling the caller stops the execution, which cancels its workflow", func(t *testing.T) {
		machineARN := tm.create(t, "", nested(".sync", "native-a", ""))
		run := tm.call(t, "clear", machineARN, wait)
		tm.awaitWorkflows(t, 1, "WorkflowType = 'Work' AND TaskQueue = 'clear' AND ExecutionStatus = 'Running'")
		check(t, tm.Client.CancelWorkflow(t.Context(), run.GetID(), ""))
		if err := run.Get(t.Context(), nil); !temporal.IsCanceledError(err) {
			t.Errorf("the caller ended with %v", err)
		}
		tm.awaitWorkflows(t, 1, "WorkflowType = 'Work' AND TaskQueue = 'clear' AND ExecutionStatus = 'Canceled'")
		stopped := tm.executions(t, machineARN)[0]
		trace, err := wire.TraceExecution.Call(t.Context(), tm.api, wire.TraceExecutionInput{ExecutionARN: stopped.ARN})
		check(t, err)
		if stopped.Status != interp.Aborted || trace.Trigger == nil || !strings.HasSuffix(trace.Trigger.TriggerARN, ":endpoint/clear") {
			t.Errorf("the execution is %s, and was started by %+v", stopped.Status, trace.Trigger)
		}
	})

	t.Run("an abort cancels a workflow that holds a token", func(t *testing.T) {
		for queue, state := range map[string]string{
			"sealed": taskState(invoke+".waitForTaskToken", `, "Parameters": {"FunctionName": "pay", "Payload": {"do": "wait", "token.$": "$$.Task.Token"}}`),
			"clear":  nested(".waitForTaskToken", "native-a", `, "TraceHeader.$": "$$.Task.Token"`),
		} {
			run, running := tm.call(t, queue, tm.create(t, "", state), wait), "WorkflowType = 'Work' AND TaskQueue = '"+queue+"' AND ExecutionStatus = 'Running'"
			tm.awaitWorkflows(t, 1, running)
			check(t, tm.Client.CancelWorkflow(t.Context(), run.GetID(), ""))
			tm.awaitWorkflows(t, 0, running)
		}
	})

	t.Run("the audit log names the role and the endpoint", func(t *testing.T) {
		for message, operation := range map[string]string{"denial": "StartExecution", "change": "StopExecution"} {
			lines := tm.log.FilterLoggerName("audit").FilterMessage(message).FilterField(zap.String("operation", operation)).
				FilterField(zap.String("callerExecution", "arn:aws:nexus:us-east-1:123456789012:endpoint/clear")).All()
			if len(lines) == 0 || !strings.Contains(fmt.Sprint(lines[0].ContextMap()["caller"]), "role/native") {
				t.Errorf("the %s of %s is logged as %v", message, operation, lines)
			}
		}
	})

	t.Run("only the attempt that started a workflow rejoins or cancels it", func(t *testing.T) {
		ctx, workflows := t.Context(), &activities.Standalone{ByKeyFile: map[secret.File]client.Client{"team": tm.clients["sealed"]}}
		own := function.Workflow{Type: "Work", TaskQueue: "unserved", KeyFile: "team", ID: "named", Key: "first", Input: []byte(wait)}
		other := own
		other.Key = "second"
		check(t, errors.Join(workflows.StartWorkflow(ctx, own), workflows.StartWorkflow(ctx, own), workflows.CancelWorkflow(ctx, other)))
		startErr := workflows.StartWorkflow(ctx, other)
		description, err := tm.Client.DescribeWorkflowExecution(ctx, own.ID, "")
		check(t, err)
		if !errors.Is(startErr, function.ErrWorkflowExists) || description.GetWorkflowExtendedInfo().GetCancelRequested() {
			t.Errorf("another attempt's start gave %v, and the workflow is %v", startErr, description.GetWorkflowExtendedInfo())
		}
	})

	t.Run("a repeated start makes no second execution", func(t *testing.T) {
		endpoint := tm.Service.NexusEndpoint("clear")
		op := trigger.Operation{WorkflowID: "repeated", MachineARN: tm.create(t, "", pass)}
		testenv.Await(t, "a repeat to find the execution's output", func() bool {
			state, err := endpoint.Start(t.Context(), op, pay, true)
			check(t, err)
			return state.Output == pay
		})
		if state, err := endpoint.Start(t.Context(), op, pay, true); err != nil || state.Output != pay || len(tm.executions(t, op.MachineARN)) != 1 {
			t.Errorf("got %+v, %v and the executions %v", state, err, tm.executions(t, op.MachineARN))
		}
		op.MachineARN = tm.create(t, express, pass)
		if state, err := endpoint.Start(t.Context(), op, pay, true); err != nil || state.Error != "StepFunctions.SdkClientException" {
			t.Errorf("a repeated Express start gave %+v, %v", state, err)
		}
	})
}
