package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// EndpointSettings say as whom a Nexus endpoint acts, and how its payloads are sealed.
type EndpointSettings struct {
	Role        string      `koanf:"role"`
	KeyFile     secret.File `koanf:"key-file"`
	Unencrypted bool        `koanf:"unencrypted"`
}

// endpointName is what Temporal accepts, but short enough to be part of a task queue's name and of a workflow's id.
var endpointName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9-]{0,62}[a-zA-Z0-9]$`)

// Validate reports the first thing wrong with an endpoint of that name.
func (s EndpointSettings) Validate(name string) error {
	switch {
	case !endpointName.MatchString(name):
		return errors.New("the name must have 2 to 64 letters, digits and hyphens, begin with a letter and not end with a hyphen")
	case arn.Of(s.Role).Service != "iam":
		return errors.New("role must be a role's ARN")
	case (s.KeyFile != "") == s.Unencrypted:
		return errors.New("exactly one of key-file and unencrypted: true must be given")
	}
	return nil
}

// An Endpoint starts machines for native workflows. Each operation is a nested start by the endpoint's
// role, as a Task state would make it, so it is checked and audited in the same way.
type Endpoint struct {
	Name     string
	Settings EndpointSettings
	Triggers *Dispatcher
	// AdmitStart refuses a Standard start while too many await a worker.
	AdmitStart func(context.Context) error
}

// An Operation is one request to an [Endpoint].
type Operation struct {
	// WorkflowID is that of the workflow which awaits the execution. The execution's name comes from it.
	WorkflowID string
	MachineARN string
}

// An OperationState is how an operation's execution stands.
type OperationState struct {
	Status interp.Status
	Output string // JSON
	// Error and Cause are set unless it runs or has succeeded.
	Error, Cause string
}

// Start begins the execution, or finds it again if isRepeat. It waits for the end of an Express one.
// An error means that it is worth repeating.
func (e *Endpoint) Start(ctx context.Context, op Operation, input string, isRepeat bool) (OperationState, error) {
	machine, options := arn.Of(op.MachineARN), &e.Triggers.options
	cause, call := e.call(op, input)
	start, err := store.WithKeys(ctx, e.Triggers.store, func(q store.Reader) (store.Start, error) { return q.NewStart(machine) })
	isExpress := err == nil && start.Revision.Type == store.Express
	switch {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrMachineDeleting), options.Checker.CheckLocal(call, integration.ToStart(machine)) != nil:
		// The start is refused below, which puts it in the audit log.
	case err != nil:
		return OperationState{}, err
	case start.Revision.HasOwnKey() && e.Settings.Unencrypted:
		return failedWith(asl.NewFailure("States.Permissions", "The state machine has its own key, so only an endpoint with a key-file may start it.")), nil
	case isExpress && isRepeat:
		return failedWith(asl.NewFailure("StepFunctions.SdkClientException", "The worker stopped before the reply came, so the Express execution may have run.")), nil
	case isExpress:
		started, err := options.Engine.Quotas().Admit(ctx, start)
		if err != nil { // a repeat could not tell that it has not run
			return failedWith(asl.NewFailure("StepFunctions.AWSStepFunctionsException", "The execution was not started: "+err.Error())), nil
		}
		defer started()
	default:
		if err := e.AdmitStart(ctx); err != nil {
			return OperationState{}, err
		}
		start.ARN = machine.With(arn.Execution, call.Key).String()
		started, err := options.Engine.Quotas().Admit(ctx, start)
		if err != nil {
			return OperationState{}, err
		}
		defer started()
	}
	reply, answered := task.Submit(engine.WithCaller(ctx, cause), options.Caller, call)
	switch {
	case !answered:
		return OperationState{}, ctx.Err()
	case reply.Failure == nil:
		return stateOf(options.Caller.Poll(ctx, call, reply.Output))
	case isExpress || failureOfCall(reply.Failure).Permanent:
		return failedWith(reply.Failure), nil
	default:
		return OperationState{}, failureOfCall(reply.Failure)
	}
}

// Poll looks at a Standard execution that Start has begun.
func (e *Endpoint) Poll(ctx context.Context, op Operation) (OperationState, error) {
	_, call := e.call(op, "")
	return stateOf(e.Triggers.options.Caller.Poll(ctx, call, op.submitted(call)))
}

// Stop aborts a Standard execution that Start has begun.
func (e *Endpoint) Stop(ctx context.Context, op Operation) error {
	_, call := e.call(op, "")
	return e.Triggers.options.Caller.Cancel(ctx, call, op.submitted(call))
}

func (e *Endpoint) call(op Operation, input string) (store.Cause, task.Call) {
	role := arn.Of(e.Settings.Role)
	v := Delivery{Target: Target{RoleARN: e.Settings.Role}, Cause: store.Cause{
		TriggerARN: fmt.Sprintf("arn:%s:nexus:%s:%s:endpoint/%s", role.Partition, arn.Of(op.MachineARN).Region, role.Account, e.Name), ID: op.WorkflowID,
	}}
	call := v.call()
	call.Resource, _ = request{action: "states:startExecution.sync", about: e.Settings.Role}.resource() // Submit refuses a zero one
	call.Parameters = value.Format(value.NewObject(2).Set("StateMachineArn", op.MachineARN).Set("Input", cmp.Or(input, "{}")))
	call.StartedAt, call.MaxPayloadBytes = e.Triggers.store.Now(), e.Triggers.options.Limits.Payload()
	return v.Cause, call
}

// submitted is worked out and not passed along, so that nobody who can reach Temporal can name another execution.
func (op Operation) submitted(call task.Call) *value.Doc {
	return value.DocOf(value.NewObject(1).Set("ExecutionArn", arn.Of(op.MachineARN).With(arn.Execution, call.Key).String()))
}

// stateOf reads the outcome of a poll. That of an execution which failed has its description as the cause.
func stateOf(result *value.Doc, err error) (OperationState, error) {
	outcome, ended := task.OutcomeOf(result, err)
	if !ended {
		return OperationState{Status: interp.Running}, err
	}
	if outcome.Failure == nil {
		output, _ := value.Member[string](result.Value(), "Output")
		return OperationState{Status: interp.Succeeded, Output: output}, nil
	}
	state := failedWith(outcome.Failure)
	description := value.FromText(state.Cause)
	if status, isDescribed := value.Member[string](description, "Status"); isDescribed {
		if state.Status = interp.Status(status); state.Status == interp.TimedOut {
			state.Error = asl.ErrorTimeout
		}
		name, _ := value.Member[string](description, "Error")
		cause, _ := value.Member[string](description, "Cause")
		state.Error, state.Cause = cmp.Or(name, state.Error), cmp.Or(cause, "The execution ended as "+status+".")
	}
	return state, nil
}

func failedWith(failure *asl.Failure) OperationState {
	name, cause := failure.Parts()
	return OperationState{Status: interp.Failed, Error: name, Cause: cause}
}
