package interp

import (
	"fmt"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

// enter records that a strand has come to its state, and starts the state.
func (x *Execution) enter(s *strand) {
	if x.World.MachineDeleted {
		x.failExecution(x.deletedFailure(), s.State, s.Last)
		return
	}
	s.Entry = entry{Previous: s.Last, At: x.Time}
	if !x.skipEvent(s) {
		x.recordNext(s, stateEvents[s.state.Type].entered, Details{Name: s.State, Input: x.text(s.Input)})
	}
	s.Entry.ID = s.Last
	x.start(s)
}

// start runs the strand's state: for the first time, as a retry or in a redrive.
func (x *Execution) start(s *strand) {
	x.setPhase(s, starting)
	input, err := x.effectiveInput(s)
	if err == nil {
		switch s.state.Type {
		case asl.PassState:
			err = x.pass(s, input)
		case asl.TaskState:
			err = x.schedule(s, input)
		case asl.ChoiceState:
			err = x.choose(s, input)
		case asl.WaitState:
			err = x.wait(s, input)
		case asl.SucceedState:
			err = x.leave(s, transition{exit: &s.state.Exit, result: input})
		case asl.FailState:
			err = x.failState(s, input)
		case asl.ParallelState, asl.MapState:
			err = x.startFanOut(s, input)
		}
	}
	x.check(s, err)
}

func (x *Execution) startFanOut(s *strand, input *value.Doc) error {
	switch {
	case x.test != nil:
		return x.test.mockFanOut(s, input)
	case s.state.Map != nil && s.state.Map.Distribution != nil:
		return x.distribute(s, input)
	default:
		return x.openFanOut(s, input)
	}
}

func (x *Execution) pass(s *strand, input *value.Doc) error {
	result, err := x.transform(s, AfterParameters, s.state.Arguments, input)
	if err != nil {
		return err
	}
	if s.state.Result != nil {
		result = value.DocOf(s.state.Result.Value)
	}
	return x.finish(s, result)
}

func (x *Execution) choose(s *strand, input *value.Doc) error {
	env := x.env(s, input)
	for i := range s.state.Choices {
		rule := &s.state.Choices[i]
		matched, err := rule.Condition.Eval(env)
		if err != nil {
			return err
		}
		if matched {
			return x.leave(s, transition{exit: &rule.Exit, result: input, route: Route{ByChoice, i}})
		}
	}
	if s.state.Exit.Next == nil {
		// AWS does not use States.NoChoiceMatched, although the specification does.
		return runtimeError("Failed to transition out of the state. The state does not point to a next state.")
	}
	return x.leave(s, transition{exit: &s.state.Exit, result: input, route: Route{By: ByDefault}})
}

func (x *Execution) wait(s *strand, input *value.Doc) error {
	until, err := x.waitEnd(s.state.Wait, x.env(s, input))
	if err != nil {
		return err
	}
	if !until.After(x.Time) {
		return x.leave(s, transition{exit: &s.state.Exit, result: input})
	}
	x.setPhase(s, waiting)
	s.Until = earliest(until, x.Deadline)
	return nil
}

func (x *Execution) waitEnd(wait *asl.Wait, env *asl.Env) (time.Time, error) {
	if wait.Timestamp != nil {
		return wait.Timestamp.Eval(env)
	}
	count, err := wait.Seconds.Eval(env)
	return x.Time.Add(seconds(count)), err
}

func (x *Execution) endWait(s *strand) {
	input, err := x.effectiveInput(s)
	if err == nil {
		err = x.leave(s, transition{exit: &s.state.Exit, result: input})
	}
	x.check(s, err)
}

func (x *Execution) failState(s *strand, input *value.Doc) error {
	env := x.env(s, input)
	name, err := evalOptional(s.state.Fail.Error, env)
	if err != nil {
		return err
	}
	cause, err := evalOptional(s.state.Fail.Cause, env)
	if err != nil {
		return err
	}
	return &asl.Failure{Name: name, Cause: cause}
}

// seconds converts without overflow. No execution outlasts the cap.
func seconds(count int64) time.Duration {
	const longest = int64(4 * MaxStandardDuration / time.Second)
	return time.Duration(min(count, longest)) * time.Second
}

// FailDeleted ends an execution whose machine has been deleted, without waiting for its next transition.
func (x *Execution) FailDeleted() { x.Fail(x.deletedFailure()) }

func (x *Execution) deletedFailure() *asl.Failure {
	return asl.NewFailure(asl.ErrorRuntime, fmt.Sprintf("State machine %s has been deleted.", x.info.MachineName))
}
