package wire

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The operations that Stepstead adds for `stepstead deploy` and `stepstead import`.
const (
	// CheckRequest refuses a request as the request's own operation would, and changes nothing.
	CheckRequest Operation[CheckRequestInput, CheckRequestOutput] = "Stepstead.CheckRequest"
	// CopyVersion adds a version under a chosen number, and leaves the machine's current revision as it is.
	CopyVersion Operation[CopyVersionInput, Version] = "Stepstead.CopyVersion"

	// These are for the tags of a trigger of any [TriggerKind]. ListTriggerTags leaves out those that have none.
	DescribeTriggerTags Operation[TagsInput, TaggedTrigger] = "Stepstead.DescribeTriggerTags"
	ListTriggerTags     Operation[Page, TaggedTriggers]     = "Stepstead.ListTriggerTags"
	TagTrigger          Operation[TagsInput, Empty]         = "Stepstead.TagTrigger"
	UntagTrigger        Operation[TagsInput, Empty]         = "Stepstead.UntagTrigger"
)

type CheckRequestInput struct {
	// Target is the request's X-Amz-Target.
	Target  string         `json:"target"`
	Request jsontext.Value `json:"request"`
}

type CheckRequestOutput struct {
	// Account is the one in which the request would act.
	Account string `json:"account"`
	// Needs and Routes are set for a request that gives a machine a definition and a role.
	Needs  []Need      `json:"needs"`
	Routes []CallRoute `json:"routes"`
}

// A CallRoute says where the server sends a machine's calls of one function, queue, topic, job, connection or service.
type CallRoute struct {
	Kind string `json:"kind"`
	// Name is empty if it is computed at run time.
	Name string `json:"name"`
	To   string `json:"to"`
}

func (r CallRoute) String() string { return strings.TrimSpace(r.Kind+" "+r.Name) + ": " + r.To }

// A Need is something that a machine uses and that the server lacks.
type Need struct {
	// Kind is "function", "connection", "role" or "permission". A client adds "machine" and "activity".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Message says what follows from the lack.
	Message string `json:"message"`
}

type CopyVersionInput struct {
	MachineARN string `json:"stateMachineArn"`
	// Number must be higher than that of any version that the machine has had.
	Number      int64  `json:"number"`
	Description string `json:"description,omitzero"`
	// Settings are zero for a version of the current revision.
	Settings
}

// A TriggerKind is a kind of trigger, or of what a trigger needs.
type TriggerKind string

const (
	KindRule           TriggerKind = "rule"
	KindSchedule       TriggerKind = "schedule"
	KindPipe           TriggerKind = "pipe"
	KindWebhook        TriggerKind = "webhook"
	KindBus            TriggerKind = "bus"
	KindScheduleGroup  TriggerKind = "schedule-group"
	KindAPIDestination TriggerKind = "api-destination"
)

// Fires is false for the kinds that only serve others.
func (k TriggerKind) Fires() bool {
	return k != KindBus && k != KindScheduleGroup && k != KindAPIDestination
}

type TaggedTrigger struct {
	ARN     string      `json:"arn"`
	Kind    TriggerKind `json:"kind"`
	Enabled bool        `json:"enabled"`
	// Revision changes with its settings and its state, but not with its tags.
	Revision string `json:"revision"`
	Tags     []Tag  `json:"tags"`
}

type TaggedTriggers struct {
	Triggers  []TaggedTrigger `json:"triggers"`
	NextToken string          `json:"nextToken,omitzero"`
}
