package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/task"
)

// An attempt is one try of a Task state: the call, and the action that its Resource names.
type attempt struct {
	task.Call
	target
	caller *Caller

	// parameters is nil for a function's ARN, which takes any JSON.
	parameters *value.Object
	// allComputed is for a state that is only inspected, whose parameters as a whole are known only at run time.
	allComputed bool
	// submitted is what Submit returned, once it has.
	submitted *value.Object
}

// newAttempt looks up the call's Resource and parses its parameters.
func (c *Caller) newAttempt(call task.Call) (*attempt, *asl.Failure) {
	t, err := resolve(call.Resource)
	if err != nil {
		return nil, asl.NewFailure(asl.ErrorRuntime, err.Error())
	}
	a := &attempt{Call: call, target: t, caller: c}
	if call.Resource.Kind == asl.LambdaFunction {
		return a, nil
	}
	parameters, _ := value.Parse(call.Parameters) // what is not JSON is not an object either
	if a.parameters, _ = parameters.(*value.Object); a.parameters == nil {
		return nil, a.unusable(parametersNotObject)
	}
	return a, nil
}

// inspect returns an attempt that is never sent, in whose parameters each computed part is an [asl.Dynamic].
func (c *Caller) inspect(use asl.TaskUse) (*attempt, error) {
	if use.Dataset {
		use.Resource.Service = sdkPrefix + s3Model
	}
	t, err := resolve(use.Resource)
	a := &attempt{Call: task.Call{Resource: use.Resource, State: use.State}, target: t, caller: c, parameters: value.NewObject(0)}
	if use.Resource.Kind == asl.Integration {
		if parameters, ok := use.Parameters.(*value.Object); ok {
			a.parameters = parameters
		} else {
			a.allComputed = true
		}
	}
	return a, err
}

// begin returns an attempt whose parameters have been checked.
func (c *Caller) begin(call task.Call) (*attempt, *asl.Failure) {
	a, failure := c.newAttempt(call)
	if failure != nil || a.parameters == nil {
		return a, failure
	}
	var reasons []string
	for _, problem := range a.check(a.parameters) {
		reasons = append(reasons, problem.Message)
	}
	if len(reasons) > 0 {
		return nil, a.unusable(strings.Join(reasons, ", "))
	}
	return a, nil
}

// resume returns an attempt whose job has been submitted. It does not check the
// parameters again: after an upgrade they might be refused, with the job still running.
func (c *Caller) resume(call task.Call, submitted *value.Doc) (*attempt, *asl.Failure) {
	if !c.hasJob(call, submitted) {
		return nil, asl.NewFailure(asl.ErrorRuntime, call.Resource.ARN+" runs no job.")
	}
	a, failure := c.newAttempt(call)
	if failure == nil {
		a.submitted, _ = submitted.Value().(*value.Object)
	}
	return a, failure
}

// machineARN is the unqualified ARN of the state machine that makes the call, or the ARN of the trigger that does.
func machineARN(call task.Call) string {
	if caller := arn.Of(call.ExecutionARN); caller.Service != "" && caller.Service != "states" {
		return call.ExecutionARN
	}
	return arn.Of(call.ExecutionARN).Machine().String()
}

// maxReplyBytes is where reading a reply stops. It leaves room for XML, which
// is several times the size of the result that it becomes.
func (a *attempt) maxReplyBytes() int { return 16 * a.PayloadLimit() }

// scope has the region and the size limit of a call. The credentials are added when it is authorized.
func (a *attempt) scope() awsclient.Scope {
	return awsclient.Scope{Region: a.Region, MaxReplyBytes: a.maxReplyBytes()}
}

// request returns a call of any operation, made on the attempt's behalf.
func (a *attempt) request(operation *model.Operation, input *value.Object) awsclient.Request {
	return awsclient.Request{Operation: operation, Input: input, Style: a.service.style(), IdempotencyKey: a.Key, Scope: a.scope()}
}

// call calls the action's own operation.
func (a *attempt) call(ctx context.Context, input *value.Object) (*awsclient.Reply, error) {
	return a.exchange(ctx, a.request(a.operation, input))
}

// ask calls another operation of the action's service.
func (a *attempt) ask(ctx context.Context, name string, input *value.Object) (*awsclient.Reply, error) {
	operation, err := model.LookupOperation(a.service.model, name)
	if err != nil {
		return nil, err
	}
	return a.exchange(ctx, a.request(operation, input))
}

// send calls the action's own operation, and returns the reply as a result.
func (a *attempt) send(ctx context.Context, input *value.Object) (*value.Object, error) {
	reply, err := a.call(ctx, input)
	if err != nil {
		return nil, err
	}
	return a.result(reply), nil
}

// result turns a reply into the task's result. An optimized integration adds the
// HTTP status, the headers and the request id.
func (a *attempt) result(reply *awsclient.Reply) *value.Object {
	if a.service.sdk {
		return reply.Output
	}
	lists := headerLists(reply.Metadata)
	last := value.NewObject(lists.Len())
	for name, list := range lists.All() {
		values, _ := list.([]any)
		last.Set(name, values[len(values)-1])
	}
	return sorted(reply.Output.Clone().
		Set("SdkHttpMetadata", value.NewObject(3).
			Set("AllHttpHeaders", lists).
			Set("HttpHeaders", last).
			Set("HttpStatusCode", value.Int(reply.Status))).
		Set("SdkResponseMetadata", object("RequestId", reply.RequestID)))
}

// output returns a task's result, given what its action returned.
func (a *attempt) output(result *value.Object) *value.Doc {
	if a.Resource.Kind == asl.LambdaFunction {
		return functionReply(result)
	}
	return value.DocOf(result)
}

// headerLists returns the values of each header, under the name that the server gave it.
func headerLists(reply awsclient.Metadata) *value.Object {
	lists := value.NewObject(len(reply.Header))
	for _, key := range slices.Sorted(maps.Keys(reply.Header)) {
		var list []any
		for _, text := range reply.Header[key] {
			list = append(list, text)
		}
		if len(list) > 0 {
			lists.Set(reply.HeaderName(key), list)
		}
	}
	return lists
}

// submitParameters is the default submit: it calls the operation with the state's parameters.
func submitParameters(ctx context.Context, a *attempt) (*value.Object, error) {
	return a.send(ctx, a.parameters)
}

// submitForOutput is submitParameters for the integrations that add nothing to a reply.
func submitForOutput(ctx context.Context, a *attempt) (*value.Object, error) {
	reply, err := a.call(ctx, a.parameters)
	if err != nil {
		return nil, err
	}
	return reply.Output, nil
}

// tokenLife is how long an idempotency token is trusted. Several services keep one
// for just eight hours, and a call that is sent again later would take effect twice.
const tokenLife = 7 * time.Hour

// shortTokenServices lists the services that, by their documentation, keep some idempotency
// token for less than tokenLife, or not at all.
var shortTokenServices = []string{
	"b2bi",             // reserved for future use
	dynamoDBModel,      // ten minutes
	"ecs",              // an hour after the task has ended
	"evs",              // not used
	"finspace",         // ten minutes
	"finspacedata",     // ten minutes
	"lambda",           // fifteen minutes
	"m2",               // an hour
	"mediaconvert",     // a minute
	"pcaconnectorscep", // five minutes
	stepFunctionsModel, // fifteen minutes
	"timestreamquery",  // not used
}

// operationIsRepeatable is the default repeatable: a call may be sent again if it only
// reads, or if the service still knows its idempotency token.
func operationIsRepeatable(a *attempt) bool {
	if a.operation == nil {
		return false
	}
	remembered := time.Since(a.StartedAt) < tokenLife && !slices.Contains(shortTokenServices, a.service.model)
	return a.operation.ReadOnly || (a.operation.IdempotencyToken() != nil && remembered)
}

// refusedAs reports whether the service answered with the error that its model names shapeName.
func refusedAs(err error, shapeName string) bool {
	refusal, ok := serviceError(err)
	return ok && refusal.Shape != nil && refusal.Shape.Name == shapeName
}

// serviceError returns the error that the called service answered with. It skips one
// from STS, which is wrapped in a TransportError.
func serviceError(err error) (*awsclient.ServiceError, bool) {
	if _, unanswered := errors.AsType[*awsclient.TransportError](err); unanswered {
		return nil, false
	}
	return errors.AsType[*awsclient.ServiceError](err)
}

// abortReason is the reason given to a service when its job is stopped.
func (a *attempt) abortReason() string {
	return fmt.Sprintf("The Task state in AWS Step Functions execution [%s] which was managing this resource was aborted", a.ExecutionARN)
}
