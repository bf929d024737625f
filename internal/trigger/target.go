package trigger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
)

// A Target is what a trigger hands its payloads to.
type Target struct {
	// ID tells the targets of one rule apart.
	ID      string `json:"id,omitzero"`
	ARN     string `json:"arn"`
	RoleARN string `json:"roleArn,omitzero"`

	// MessageGroupID and DeduplicationID are for a queue. Without the second, a FIFO queue gets the delivery's id.
	MessageGroupID  string `json:"messageGroupId,omitzero"`
	DeduplicationID string `json:"deduplicationId,omitzero"`
	// Source, DetailType and Resources make an event for a bus, with the payload as
	// its detail. Without them the payload must itself be an event, and is put unchanged.
	Source     string   `json:"source,omitzero"`
	DetailType string   `json:"detailType,omitzero"`
	Resources  []string `json:"resources,omitzero"`
	// PathValues, Headers and Query are for an API destination.
	PathValues []string          `json:"pathValues,omitzero"`
	Headers    map[string]string `json:"headers,omitzero"`
	Query      map[string]string `json:"query,omitzero"`

	// MaxRetries and MaxAgeSeconds are AWS's retry policy. Each has its greatest value unless it is set.
	MaxRetries    *int   `json:"maxRetries,omitzero"`
	MaxAgeSeconds int    `json:"maxAgeSeconds,omitzero"`
	DeadLetterARN string `json:"deadLetterArn,omitzero"`
}

// A TargetKind says what a target's ARN names.
type TargetKind int

const (
	Unsupported TargetKind = iota
	ToMachine
	ToFunction
	ToQueue
	ToTopic
	ToBus
	ToAPIDestination
	// ToOperation is Scheduler's universal target, whose payload is the request.
	ToOperation
)

// Kind returns what the target is.
func (t Target) Kind() TargetKind {
	named := arn.Of(t.ARN)
	is := func(service, prefix string) bool {
		return named.Service == service && len(named.Resource) > len(prefix) && strings.HasPrefix(named.Resource, prefix)
	}
	switch {
	case is("states", "stateMachine:") && named.Label() == "":
		return ToMachine
	case is("lambda", "function:"):
		return ToFunction
	case is("sqs", ""):
		return ToQueue
	case is("sns", ""):
		return ToTopic
	case is("events", busPrefix):
		return ToBus
	case is("events", destinationPrefix):
		return ToAPIDestination
	case is("scheduler", "aws-sdk:"):
		return ToOperation
	default:
		return Unsupported
	}
}

// CheckTarget says, in words for an API caller, why a trigger may not have a target. The target need not exist yet.
func (d *Dispatcher) CheckTarget(triggerARN string, t Target) error {
	kind, isFIFO := t.Kind(), strings.HasSuffix(t.ARN, ".fifo")
	switch {
	case kind == Unsupported || (kind == ToOperation && arn.Of(triggerARN).Service != "scheduler"):
		return fmt.Errorf("Stepstead does not support the target %s. A target is a state machine, a function, a queue, a topic, an event bus or an API destination.", t.ARN)
	case (kind == ToMachine || kind == ToAPIDestination) && store.ScopeOf(t.ARN) != store.ScopeOf(triggerARN):
		return fmt.Errorf("The target %s must be in the same account and region as %s.", t.ARN, triggerARN)
	case t.RoleARN == "" && kind == ToMachine:
		return fmt.Errorf("RoleArn is required for target %s.", t.ARN)
	case t.RoleARN == "" && d.options.Checker.NeedsRole():
		return fmt.Errorf("RoleArn is required for target %s. Stepstead calls every target as a role, and no resource policy can stand in for one.", t.ARN)
	case t.RoleARN != "" && (arn.Of(t.RoleARN).Service != "iam" || !strings.HasPrefix(arn.Of(t.RoleARN).Resource, "role/")):
		return fmt.Errorf("%s is not the ARN of a role.", t.RoleARN)
	case kind == ToQueue && isFIFO && t.MessageGroupID == "":
		return fmt.Errorf("The FIFO queue %s needs a MessageGroupId.", t.ARN)
	case t.DeduplicationID != "" && !isFIFO:
		return fmt.Errorf("The target %s is not a FIFO queue, and so takes no MessageDeduplicationId.", t.ARN)
	case kind == ToTopic && isFIFO:
		return fmt.Errorf("Stepstead does not support the FIFO topic %s as a target.", t.ARN)
	case kind != ToQueue && t.MessageGroupID != "":
		return fmt.Errorf("The target %s is not a queue, and so takes no MessageGroupId.", t.ARN)
	case kind != ToBus && (t.Source != "" || t.DetailType != "" || len(t.Resources) > 0):
		return fmt.Errorf("The target %s is not an event bus, and so takes no Source, DetailType or Resources.", t.ARN)
	case (t.Source == "") != (t.DetailType == ""):
		return errors.New("A target needs both a Source and a DetailType, or neither.")
	case IsReservedSource(t.Source):
		return fmt.Errorf("The source %s is reserved for AWS's own events.", t.Source)
	case kind != ToAPIDestination && len(t.PathValues)+len(t.Headers)+len(t.Query) > 0:
		return fmt.Errorf("The target %s is not an API destination, and so takes no HTTP parameters.", t.ARN)
	case t.DeadLetterARN != "" && (Target{ARN: t.DeadLetterARN}.Kind() != ToQueue || strings.HasSuffix(t.DeadLetterARN, ".fifo")):
		return fmt.Errorf("The dead-letter queue %s must be a standard SQS queue.", t.DeadLetterARN)
	}
	for _, called := range []Target{t, {ARN: t.DeadLetterARN}} {
		sample := Delivery{Cause: store.Cause{TriggerARN: triggerARN}, Target: called, Payload: "{}"}
		r, ok := sample.request()
		if !ok {
			continue
		}
		if called.Kind() == ToOperation {
			r.parameters = asl.Dynamic{}
		}
		if err := d.checkRequest(r); err != nil {
			return fmt.Errorf("%s cannot be called: %w", called.ARN, err)
		}
	}
	return nil
}

// checkRequest refuses a request that no machine could be created to send.
func (d *Dispatcher) checkRequest(r request) error {
	resource, err := r.resource()
	if err != nil {
		return err
	}
	if problems := d.options.Checker.CheckTask(asl.TaskUse{Resource: resource, HasParameters: true, Parameters: r.parameters}); len(problems) > 0 {
		return errors.New(problems[0].Message)
	}
	return nil
}

// FilledFrom returns the target with each parameter that is a JSONPath, such
// as $.detail.id, replaced by what that selects in an event or a message.
func (t Target) FilledFrom(event any) Target {
	fill := func(text *string) {
		if !strings.HasPrefix(*text, "$.") {
			return
		}
		if selector, err := asl.ParseSelector(*text); err == nil {
			selected, found := selector.Find(event)
			if *text = ""; found {
				*text = value.AsText(selected)
			}
		}
	}
	t.PathValues, t.Resources = slices.Clone(t.PathValues), slices.Clone(t.Resources)
	t.Headers, t.Query = maps.Clone(t.Headers), maps.Clone(t.Query)
	fill(&t.MessageGroupID)
	fill(&t.DeduplicationID)
	fill(&t.Source)
	fill(&t.DetailType)
	for _, list := range [][]string{t.PathValues, t.Resources} {
		for i := range list {
			fill(&list[i])
		}
	}
	for _, byName := range []map[string]string{t.Headers, t.Query} {
		for name, text := range byName {
			fill(&text)
			byName[name] = text
		}
	}
	return t
}
