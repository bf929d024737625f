package wire

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/interp"
)

// MaxDetailedEvents is how many events one request may ask the details of.
const MaxDetailedEvents = 100

// TraceExecutionInput asks for a page of events without their data, or for chosen events with it.
type TraceExecutionInput struct {
	ExecutionARN string `json:"executionArn"`
	// After is the id of the event before the page.
	After int64 `json:"afterEventId,omitzero"`
	// EventIDs, if there are any, replace the page. One that does not exist is left out.
	EventIDs []int64 `json:"eventIds,omitempty"`
}

// TraceExecutionOutput has events in the order of their ids, or in the order asked for.
type TraceExecutionOutput struct {
	// WorkflowID is Temporal's name for the execution. It changes with each redrive, and is never reused. An Express execution has none.
	WorkflowID  string  `json:"workflowId"`
	LastEventID int64   `json:"lastEventId"`
	Events      []Event `json:"events"`
	// Trigger is set if one started the execution.
	Trigger *Firing `json:"trigger,omitzero"`
	// Shortened says that the kept history of an Express execution lacks events before its last.
	Shortened bool `json:"shortened,omitzero"`
	// Holdups comes only with a page.
	Holdups []Holdup `json:"holdups,omitempty"`
}

// An Event is the outline of a history event.
type Event struct {
	ID         int64            `json:"id"`
	PreviousID int64            `json:"previousEventId,omitzero"`
	Type       interp.EventType `json:"type"`
	Time       time.Time        `json:"timestamp"`
	State      string           `json:"state,omitzero"`

	// Caught marks a …StateExited that followed a Catch.
	Caught bool   `json:"caught,omitzero"`
	Error  string `json:"error,omitzero"`
	// AnsweredBy is the caller who ended a task by its token. A server without access keys knows none.
	AnsweredBy string `json:"answeredBy,omitzero"`
	// Corrects marks a redrive on another revision. [DescribeCorrection] says which.
	Corrects bool `json:"corrects,omitzero"`
	// Index is that of a Map's item, and Length how many there are.
	Index  int `json:"index,omitzero"`
	Length int `json:"length,omitzero"`
	// Assigned names the variables that a state set.
	Assigned []string `json:"assigned,omitempty"`

	// Details is as GetExecutionHistory gives it, and Tokens has the execution's task tokens
	// that appear in it. Both are set only for the events that were asked for by id.
	Details jsontext.Value `json:"details,omitzero"`
	Tokens  []string       `json:"taskTokens,omitempty"`
}

// Outline returns an event without its data.
func Outline(e interp.Event) Event {
	d := &e.Details
	return Event{
		ID: e.ID, PreviousID: e.PreviousID, Type: e.Type, Time: e.Time, State: e.State,
		Caught: e.Route.By == interp.ByCatch, Error: orZero(d.Error), Index: orZero(d.Index), Length: orZero(d.Length),
		Assigned: slices.Sorted(maps.Keys(d.AssignedVariables)), AnsweredBy: d.AnsweredBy, Corrects: d.ToRevision != "",
	}
}

func orZero[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}
