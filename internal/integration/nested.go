package integration

import (
	"context"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

const stepFunctionsModel = "sfn"

// lookupTimeout bounds a read that only prepares another call.
const lookupTimeout = 5 * time.Second

var stepFunctionsService = service{
	name: "states", model: stepFunctionsModel, errorPrefix: "StepFunctions", javaClient: "AWSStepFunctions",
	actions: []action{{
		name: "startExecution", callback: true, freeform: []string{"Input", "Output"},
		submit: startExecution, repeatable: childIsNamedByKey,
		job: childExecution{polledJob{
			pollInput: bindings{"ExecutionArn": "ExecutionArn"},
			pollWith:  "DescribeExecution", state: "Status",
			succeeded: []string{"SUCCEEDED"}, failed: []string{"FAILED", "TIMED_OUT", "ABORTED"},
			stopWith: "StopExecution", stopReason: "Cause",
		}},
	}},
}

// startExecution names a child that has no name after the attempt, so that one
// attempt cannot have two.
func startExecution(ctx context.Context, a *attempt) (*value.Object, error) {
	input := a.parameters
	if !a.namesChild() {
		input = input.With("Name", a.Key)
	}
	if a.Resource.Pattern.RunsJob() && a.mapping() == nil {
		express, err := a.childIsExpress(ctx)
		// A denial is left to StartExecution, which puts it in the audit log.
		if err != nil && !a.deniedInProcess(err) {
			return nil, err
		}
		if express {
			return a.runExpressChild(ctx, input)
		}
	}
	result, err := a.send(ctx, input)
	if !a.namesChild() && refusedAs(err, "ExecutionAlreadyExists") {
		return a.recallChild(ctx)
	}
	return result, err
}

func (a *attempt) deniedInProcess(err error) bool {
	refusal, ok := serviceError(err)
	return ok && refusal.Code == "AccessDeniedException" && a.isServed(a.operation)
}

// runExpressChild waits for the child as part of submitting it, because nothing
// can describe an Express execution afterwards.
func (a *attempt) runExpressChild(ctx context.Context, input *value.Object) (*value.Object, error) {
	reply, err := a.askForChild(ctx, "StartSyncExecution", input)
	if err != nil {
		return nil, err
	}
	reply.Output.Delete("BillingDetails")
	return a.result(reply), nil
}

// recallChild rebuilds the reply of StartExecution, for an attempt that is sent
// again after the child that it first started has ended.
func (a *attempt) recallChild(ctx context.Context) (*value.Object, error) {
	childARN := a.childMachine().With(arn.Execution, a.Key).String()
	reply, err := a.askForChild(ctx, "DescribeExecution", object("ExecutionArn", childARN))
	if err != nil {
		return nil, err
	}
	reply.Output = object("ExecutionArn", childARN).Set("StartDate", at[any](reply.Output, "StartDate"))
	return a.result(reply), nil
}

func (a *attempt) namesChild() bool { return at[any](a.parameters, "Name") != nil }

// childMachine returns the machine, version or alias to start. It is zero if StateMachineArn is not an ARN.
func (a *attempt) childMachine() arn.ARN {
	withoutTestCase, _, _ := strings.Cut(at[string](a.parameters, "StateMachineArn"), "#")
	return arn.Of(withoutTestCase)
}

func (a *attempt) childIsExpress(ctx context.Context) (bool, error) {
	child := a.childMachine()
	if child.Name() == "" { // not an ARN; StartExecution will report that
		return false, nil
	}
	input := object("StateMachineArn", child.With(arn.StateMachine, "").String()).Set("IncludedData", "METADATA_ONLY")
	reply, err := a.askForChild(ctx, "DescribeStateMachine", input)
	return err == nil && at[string](reply.Output, "Type") == "EXPRESS", err
}

// childIsNamedByKey reports whether a second StartExecution would return the same
// child. It would not for an Express machine, whose execution names need not be unique.
func childIsNamedByKey(a *attempt) bool {
	if a.namesChild() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	express, err := a.childIsExpress(ctx)
	return err == nil && !express
}

// A childExecution is the job of states:startExecution.
type childExecution struct{ polledJob }

func (c childExecution) poll(ctx context.Context, a *attempt) (*value.Object, error) {
	reply, err := c.describe(ctx, a)
	if refusedAs(err, "ExecutionDoesNotExist") { // its machine was deleted
		return nil, a.failure(err)
	}
	if keyIsRevoked(err) {
		return nil, c.pollWithoutKey(ctx, a, err)
	}
	if err != nil {
		return nil, err
	}
	result, err := c.resultOf(a, reply)
	if result != nil && a.Resource.Pattern == asl.SyncJSON {
		for _, name := range []string{"Input", "Output"} {
			if text, ok := value.Member[string](result, name); ok {
				result.Set(name, value.FromText(text))
			}
		}
	}
	return result, err
}

func keyIsRevoked(err error) bool {
	return refusedAs(err, "KmsAccessDeniedException") || refusedAs(err, "KmsInvalidStateException")
}

// pollWithoutKey polls a child whose encryption key is revoked. Its output cannot be
// read, so the task fails once the child has ended.
func (c childExecution) pollWithoutKey(ctx context.Context, a *attempt, keyErr error) error {
	reply, err := a.askForChild(ctx, c.pollWith, a.fill(c.pollWith, c.pollInput).Set("IncludedData", "METADATA_ONLY"))
	if err != nil {
		return err
	}
	if succeeded, err := c.resultOf(a, reply); succeeded == nil {
		return err
	}
	return a.failure(keyErr)
}

func (c childExecution) describe(ctx context.Context, a *attempt) (*awsclient.Reply, error) {
	if c.endedOnSubmit(a) {
		return &awsclient.Reply{Output: without(a.submitted, "SdkHttpMetadata", "SdkResponseMetadata")}, nil
	}
	return a.askForChild(ctx, c.pollWith, a.fill(c.pollWith, c.pollInput))
}

// probe has nothing to find out, because a role that may start a child may wait for it.
func (childExecution) probe(context.Context, *attempt) error { return nil }

// cancel stops the child with a cause, which needs the child's encryption key. If the key is revoked
// or takes half of the time allowed, it stops the child without one, so that the child cannot run on.
func (c childExecution) cancel(ctx context.Context, a *attempt) error {
	if c.endedOnSubmit(a) {
		return nil
	}
	withCause := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var release context.CancelFunc
		withCause, release = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer release()
	}
	err := c.polledJob.cancel(withCause, a)
	if keyIsRevoked(err) || (err != nil && withCause.Err() != nil) {
		_, err = a.ask(ctx, c.stopWith, a.fill(c.stopWith, c.pollInput))
	}
	return err
}

// endedOnSubmit reports whether the child was an Express one.
func (c childExecution) endedOnSubmit(a *attempt) bool { return at[string](a.submitted, c.state) != "" }
