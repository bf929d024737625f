package interp

import (
	"strings"

	"github.com/stepstead/stepstead/asl"
)

// An EventType is the type of a history event.
type EventType string

// The types of event that the interpreter records.
const (
	ExecutionStarted   EventType = "ExecutionStarted"
	ExecutionSucceeded EventType = "ExecutionSucceeded"
	ExecutionFailed    EventType = "ExecutionFailed"
	ExecutionTimedOut  EventType = "ExecutionTimedOut"
	ExecutionAborted   EventType = "ExecutionAborted"
	ExecutionRedriven  EventType = "ExecutionRedriven"
	EvaluationFailed   EventType = "EvaluationFailed"

	PassStateEntered    EventType = "PassStateEntered"
	PassStateExited     EventType = "PassStateExited"
	ChoiceStateEntered  EventType = "ChoiceStateEntered"
	ChoiceStateExited   EventType = "ChoiceStateExited"
	SucceedStateEntered EventType = "SucceedStateEntered"
	SucceedStateExited  EventType = "SucceedStateExited"
	FailStateEntered    EventType = "FailStateEntered"
	WaitStateEntered    EventType = "WaitStateEntered"
	WaitStateExited     EventType = "WaitStateExited"
	WaitStateAborted    EventType = "WaitStateAborted"
	TaskStateEntered    EventType = "TaskStateEntered"
	TaskStateExited     EventType = "TaskStateExited"
	TaskStateAborted    EventType = "TaskStateAborted"

	ParallelStateEntered   EventType = "ParallelStateEntered"
	ParallelStateStarted   EventType = "ParallelStateStarted"
	ParallelStateSucceeded EventType = "ParallelStateSucceeded"
	ParallelStateFailed    EventType = "ParallelStateFailed"
	ParallelStateAborted   EventType = "ParallelStateAborted"
	ParallelStateExited    EventType = "ParallelStateExited"

	MapStateEntered       EventType = "MapStateEntered"
	MapStateStarted       EventType = "MapStateStarted"
	MapStateSucceeded     EventType = "MapStateSucceeded"
	MapStateFailed        EventType = "MapStateFailed"
	MapStateAborted       EventType = "MapStateAborted"
	MapStateExited        EventType = "MapStateExited"
	MapIterationStarted   EventType = "MapIterationStarted"
	MapIterationSucceeded EventType = "MapIterationSucceeded"
	MapIterationFailed    EventType = "MapIterationFailed"
	MapIterationAborted   EventType = "MapIterationAborted"

	MapRunStarted   EventType = "MapRunStarted"
	MapRunSucceeded EventType = "MapRunSucceeded"
	MapRunFailed    EventType = "MapRunFailed"
	MapRunAborted   EventType = "MapRunAborted"
	MapRunRedriven  EventType = "MapRunRedriven"

	TaskScheduled    EventType = "TaskScheduled"
	TaskStarted      EventType = "TaskStarted"
	TaskSubmitted    EventType = "TaskSubmitted"
	TaskSubmitFailed EventType = "TaskSubmitFailed"
	TaskSucceeded    EventType = "TaskSucceeded"
	TaskFailed       EventType = "TaskFailed"
	TaskTimedOut     EventType = "TaskTimedOut"

	LambdaFunctionScheduled EventType = "LambdaFunctionScheduled"
	LambdaFunctionStarted   EventType = "LambdaFunctionStarted"
	LambdaFunctionSucceeded EventType = "LambdaFunctionSucceeded"
	LambdaFunctionFailed    EventType = "LambdaFunctionFailed"
	LambdaFunctionTimedOut  EventType = "LambdaFunctionTimedOut"

	ActivityScheduled EventType = "ActivityScheduled"
	ActivityStarted   EventType = "ActivityStarted"
	ActivitySucceeded EventType = "ActivitySucceeded"
	ActivityFailed    EventType = "ActivityFailed"
	ActivityTimedOut  EventType = "ActivityTimedOut"
)

// stateEvents names the events of each type of state. A name is empty where AWS has no such event.
var stateEvents = map[asl.StateType]*struct {
	entered, exited, aborted   EventType
	started, succeeded, failed EventType
}{
	asl.PassState:    {entered: PassStateEntered, exited: PassStateExited},
	asl.ChoiceState:  {entered: ChoiceStateEntered, exited: ChoiceStateExited},
	asl.SucceedState: {entered: SucceedStateEntered, exited: SucceedStateExited},
	asl.FailState:    {entered: FailStateEntered},
	asl.WaitState:    {entered: WaitStateEntered, exited: WaitStateExited, aborted: WaitStateAborted},
	asl.TaskState:    {entered: TaskStateEntered, exited: TaskStateExited, aborted: TaskStateAborted},
	asl.ParallelState: {
		ParallelStateEntered, ParallelStateExited, ParallelStateAborted,
		ParallelStateStarted, ParallelStateSucceeded, ParallelStateFailed,
	},
	asl.MapState: {
		MapStateEntered, MapStateExited, MapStateAborted,
		MapStateStarted, MapStateSucceeded, MapStateFailed,
	},
}

// taskEvents names the events of an attempt, by its kind of resource.
var taskEvents = [...]struct{ scheduled, started, succeeded, failed, timedOut EventType }{
	asl.Integration:    {TaskScheduled, TaskStarted, TaskSucceeded, TaskFailed, TaskTimedOut},
	asl.LambdaFunction: {LambdaFunctionScheduled, LambdaFunctionStarted, LambdaFunctionSucceeded, LambdaFunctionFailed, LambdaFunctionTimedOut},
	asl.Activity:       {ActivityScheduled, ActivityStarted, ActivitySucceeded, ActivityFailed, ActivityTimedOut},
}

// EntersState reports whether t is one of the …StateEntered types.
func (t EventType) EntersState() bool { return strings.HasSuffix(string(t), "StateEntered") }

// ExitsState reports whether t is one of the …StateExited types.
func (t EventType) ExitsState() bool { return strings.HasSuffix(string(t), "StateExited") }

func (t EventType) detailsMember() string {
	switch {
	case t.EntersState():
		return "stateEnteredEventDetails"
	case t.ExitsState():
		return "stateExitedEventDetails"
	case t == LambdaFunctionStarted, t == MapRunSucceeded, t == MapRunAborted, t != MapStateStarted && strings.Contains(string(t), "State"):
		return ""
	default:
		return strings.ToLower(string(t[:1])) + string(t[1:]) + "EventDetails"
	}
}

// TimesOutTask reports whether the event ends an attempt that got no answer in time.
func (t EventType) TimesOutTask() bool {
	return t == TaskTimedOut || t == ActivityTimedOut || t == LambdaFunctionTimedOut
}

// FailsAttempt reports whether the event ends an attempt with an error.
func (t EventType) FailsAttempt() bool {
	return t == TaskFailed || t == TaskSubmitFailed || t == ActivityFailed || t == LambdaFunctionFailed || t.TimesOutTask()
}

// IsOfFanOut reports whether the event is about a Parallel or a Map state as a whole, and does not enter it.
func (t EventType) IsOfFanOut() bool {
	return (strings.HasPrefix(string(t), "MapState") || strings.HasPrefix(string(t), "ParallelState")) && !t.EntersState()
}
