package wire

import "time"

// Stepstead's own operations on triggers of every kind.
const (
	ListTriggers     Operation[ListTriggersInput, ListTriggersOutput] = "Stepstead.ListTriggers"
	SetTriggerState  Operation[SetTriggerStateInput, Empty]           = "Stepstead.SetTriggerState"
	ListDeliveries   Operation[DeliveriesInput, ListDeliveriesOutput] = "Stepstead.ListDeliveries"
	ResendDeliveries Operation[ResendInput, Resent]                   = "Stepstead.ResendDeliveries"
)

// ListTriggersInput asks for the rules, schedules, pipes and webhooks that the caller may describe.
type ListTriggersInput struct {
	// Kind, if not empty, is rule, schedule, pipe or webhook.
	Kind string `json:"kind,omitzero"`
	// Machine, if not empty, is the name or the ARN of a state machine that they must start, perhaps by a version or an alias.
	Machine string `json:"stateMachine,omitzero"`
	Page
}

type ListTriggersOutput struct {
	Triggers  []Trigger `json:"triggers"`
	NextToken string    `json:"nextToken,omitzero"`
}

// A Trigger is a rule, a schedule, a pipe or a webhook.
type Trigger struct {
	ARN  string `json:"arn"`
	Kind string `json:"kind"`
	// Parent is the name of a rule's bus or of a schedule's group.
	Parent  string `json:"parent,omitzero"`
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
	// MayToggle says that the caller may disable it if it is enabled, and otherwise enable it.
	MayToggle bool `json:"mayToggle,omitzero"`
	// FiresOn is its schedule, its pattern, its queue or its path.
	FiresOn    string   `json:"firesOn"`
	TargetARNs []string `json:"targetArns"`

	NextFiringAt time.Time `json:"nextFiringAt,omitzero"`
	LastFiringAt time.Time `json:"lastFiringAt,omitzero"`
	// LastResult is DELIVERED, RETRYING, DEAD_LETTERED, FAILED or MISSED.
	LastResult string `json:"lastResult,omitzero"`
	// Trouble says why a pipe cannot read or deliver.
	Trouble string `json:"trouble,omitzero"`
	// Pending counts its deliveries that will be tried, and Failed those that were given up.
	Pending int64 `json:"pending,omitzero"`
	Failed  int64 `json:"failed,omitzero"`
}

// A Firing is what started an execution.
type Firing struct {
	TriggerARN string `json:"triggerArn"`
	// ID is the id of the event, the message or the request, or the scheduled time.
	ID string `json:"id"`
}

type SetTriggerStateInput struct {
	TriggerARN string `json:"triggerArn"`
	Enabled    bool   `json:"enabled"`
}

// DeliveriesInput asks for the deliveries of which an attempt has failed, of one trigger or of all.
type DeliveriesInput struct {
	TriggerARN string `json:"triggerArn,omitzero"`
	Page
}

type ListDeliveriesOutput struct {
	Deliveries []Delivery `json:"deliveries"`
	NextToken  string     `json:"nextToken,omitzero"`
}

// A Delivery is a payload that a target has not taken. It has either a NextAttemptAt or a FailedAt.
type Delivery struct {
	ID            string    `json:"id"`
	TriggerARN    string    `json:"triggerArn"`
	TargetARN     string    `json:"targetArn"`
	QueuedAt      time.Time `json:"queuedAt"`
	Attempts      int       `json:"attempts"`
	NextAttemptAt time.Time `json:"nextAttemptAt,omitzero"`
	FailedAt      time.Time `json:"failedAt,omitzero"`
	ErrorCode     string    `json:"errorCode"`
	ErrorMessage  string    `json:"errorMessage"`
	MayResend     bool      `json:"mayResend,omitzero"`
}

// ResendInput asks for one of a trigger's listed deliveries to be tried as new, or for all of them.
type ResendInput struct {
	TriggerARN string `json:"triggerArn"`
	ID         string `json:"id,omitzero"`
}

type Resent struct {
	Count int64 `json:"count"`
}
