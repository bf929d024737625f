package function

import (
	"cmp"
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
)

// ValidateMachine is [Target.Validate] for the name of a nested state machine.
func (t Target) ValidateMachine() error {
	if t.Workflow == "" {
		return errors.New("workflow and task-queue must be given")
	}
	return t.Validate()
}

// NewMachines returns what stands in for each nested machine, by name or pattern. The targets must be valid.
func NewMachines(targets map[string]Target, temporal Workflows) mapping.Table[integration.Mapping] {
	machines := make(mapping.Table[integration.Mapping], len(targets))
	for name, target := range targets {
		machines[name] = workflowMachine{mappedWorkflow{temporal, target}}
	}
	return machines
}

// A workflowMachine is a workflow that answers as a Standard state machine. Its id is the execution's ARN.
type workflowMachine struct{ mappedWorkflow }

func (workflowMachine) Check(call integration.MappedCall) error {
	const maxName = 80 // AWS's limit
	if name, given := value.Member[string](call.Request.Input, "Name"); given && (name == "" || utf8.RuneCountInString(name) > maxName) {
		return call.Refuse("InvalidName", "An execution's name must have from 1 to 80 characters.")
	}
	if text, given := value.Member[string](call.Request.Input, "Input"); given {
		if _, err := value.Parse(text); err != nil {
			return call.Refuse("InvalidExecutionInput", "Invalid State Machine Execution Input: it must be JSON.")
		}
	}
	return nil
}

func (workflowMachine) Repeatable(call integration.MappedCall) bool {
	return time.Since(call.StartedAt) < idRetention
}

// Answer is always about the attempt's own workflow.
func (m workflowMachine) Answer(ctx context.Context, call integration.MappedCall) (*value.Object, error) {
	parameters := value.FromText(call.Parameters)
	name, _ := value.Member[string](parameters, "Name")
	input, _ := value.Member[any](parameters, "Input")
	if input == nil {
		input = "{}"
	}
	machine := arn.Of(call.ExecutionARN) // so that no account can take another's ids
	machine.Service, machine.Resource = "states", "stateMachine:"+call.Name
	name = cmp.Or(name, call.Key)
	w := m.target.workflowFor(call.Name)
	w.ID, w.Key, w.Input = machine.With(arn.Execution, name).String(), call.Key, []byte(value.AsText(input))
	times := call.Request.Style.Times

	switch call.Request.Operation.Name {
	case "StartExecution":
		err := m.temporal.StartWorkflow(ctx, w)
		if errors.Is(err, ErrWorkflowExists) {
			err = call.Refuse("ExecutionAlreadyExists", "Execution Already Exists: '"+w.ID+"'")
		}
		return value.NewObject(2).Set("ExecutionArn", w.ID).Set("StartDate", times.Format(time.Now())), err
	case "StopExecution":
		return value.NewObject(0), m.temporal.CancelWorkflow(ctx, w)
	}
	state, err := m.temporal.DescribeWorkflow(ctx, w)
	if errors.Is(err, ErrNoWorkflow) {
		err = call.Refuse("ExecutionDoesNotExist", "Execution Does Not Exist: '"+w.ID+"'")
	}
	if err != nil {
		return nil, err
	}
	included := value.NewObject(1).Set("Included", true)
	description := value.NewObject(14).Set("ExecutionArn", w.ID).Set("StateMachineArn", machine.String()).Set("Name", name).
		Set("Status", string(state.Status)).Set("StartDate", times.Format(state.StartedAt)).Set("StopDate", times.Format(state.StoppedAt)).
		Set("Input", string(w.Input)).Set("InputDetails", included).Set("RedriveCount", value.Int(0)).Set("RedriveStatus", "NOT_REDRIVABLE")
	if state.Status == interp.Succeeded {
		description.Set("Output", cmp.Or(string(state.Output), "null")).Set("OutputDetails", included)
	}
	if state.Error != "" {
		description.Set("Error", state.Error)
	}
	if state.Cause != "" {
		description.Set("Cause", state.Cause)
	}
	return description, nil
}
