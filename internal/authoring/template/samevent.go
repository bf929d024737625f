package template

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/source"
)

// A samEvent says what resource SAM makes of one of a machine's Events.
type samEvent struct {
	kind string
	// own has the resource's name for each of its properties that the event can give, and ofTarget lists its target's.
	own      map[string]string
	ofTarget []string
}

var (
	patternEvent = samEvent{
		ruleType,
		map[string]string{"RuleName": "Name", "Pattern": "EventPattern", "EventBusName": "EventBusName", "State": "State"},
		[]string{"Input", "InputPath", "InputTransformer", "RetryPolicy"},
	}
	samEvents = map[string]samEvent{
		"EventBridgeRule": patternEvent, "CloudWatchEvent": patternEvent,
		"Schedule": {
			ruleType,
			map[string]string{"Name": "Name", "Schedule": "ScheduleExpression", "Description": "Description", "State": "State"},
			[]string{"Input", "RetryPolicy", "RoleArn"},
		},
		"ScheduleV2": {
			scheduleType, sameNames("Name", "GroupName", "Description", "State", "StartDate", "EndDate", "KmsKeyArn",
				"ScheduleExpression", "ScheduleExpressionTimezone", "FlexibleTimeWindow"),
			[]string{"Input", "RetryPolicy", "RoleArn"},
		},
	}
)

func sameNames(names ...string) map[string]string {
	same := map[string]string{}
	for _, name := range names {
		same[name] = name
	}
	return same
}

// addEvents adds a trigger for each of a SAM machine's Events.
func (r *resource) addEvents() {
	for _, event := range r.members(r.property("Events")) {
		declaration := r.allow(r.choose(event.Value), "Type", "Properties")
		if declaration == nil {
			continue
		}
		if r.oneOf(declaration.Get("Type"), "Api", "Schedule", "ScheduleV2", "EventBridgeRule", "CloudWatchEvent") == "Api" {
			r.addAPIEvent(event.Key, r.choose(declaration.Get("Properties")))
		} else {
			r.resourceOfEvent(event).addTrigger()
		}
	}
}

// eventTarget returns the ARN that a SAM machine's events start.
func (r *resource) eventTarget() *node {
	if r.boolean(r.resolve(r.property("UseAliasAsEventTarget"))) {
		return object(r.key, "Ref", source.NewString(r.key.Position, r.id+".Alias"))
	}
	return object(r.key, "Ref", source.NewString(r.key.Position, r.id))
}

// resourceOfEvent returns the rule or the schedule that SAM makes of an event, or nil if it makes neither.
func (r *resource) resourceOfEvent(event source.Entry) *resource {
	declaration, id := r.choose(event.Value), r.id+event.Key.Text
	made, ok := samEvents[textOf(declaration.Get("Type"))]
	if !ok {
		return nil
	}
	text := func(text string) *node { return source.NewString(event.Key.Position, text) }
	given := r.choose(declaration.Get("Properties"))
	properties, target := object(event.Key, "", nil), object(event.Key, "Arn", r.eventTarget())
	if made.kind == scheduleType {
		with(properties, "FlexibleTimeWindow", object(event.Key, "Mode", text("OFF"))) // unless a later member replaces it
	}
	for _, member := range r.members(given) {
		switch name := member.Key.Text; {
		case name == "FlexibleTimeWindow" && made.kind == scheduleType:
			properties.Entries[0].Value = member.Value
		case made.own[name] != "":
			with(properties, made.own[name], member.Value)
		case slices.Contains(made.ofTarget, name):
			with(target, name, member.Value)
		case name == "DeadLetterConfig":
			with(target, name, r.deadLetterConfig(id, r.choose(member.Value)))
		case name == "Enabled" && !r.boolean(r.resolve(member.Value)):
			with(properties, "State", text("DISABLED"))
		case name == "PermissionsBoundary":
			r.skipProperty(member.Key, "Events."+event.Key.Text+"."+name, "no role is created")
		case !slices.Contains([]string{"Enabled", "Target", "OmitName"}, name):
			r.fail(member.Key, "the property %s is not supported in an event of this type", name)
		}
	}
	if made.kind == scheduleType {
		with(properties, "Target", target)
	} else {
		with(target, "Id", cmp.Or(given.Get("Target").Get("Id"), text("StepFunctionsTarget")))
		with(properties, "Targets", list(event.Key, nil).Add(nil, target))
	}
	return &resource{stack: r.stack, id: id, kind: made.kind, key: event.Key, owner: r, declaration: object(event.Key, "Properties", properties)}
}

// deadLetterConfig names the queue that an event gives, or else the one that SAM would create.
func (r *resource) deadLetterConfig(eventID string, given *node) *node {
	if r.allow(given, "Arn", "Type", "QueueLogicalId") == nil {
		return nil
	}
	queue := &resource{stack: r.stack, id: cmp.Or(textOf(given.Get("QueueLogicalId")), eventID+"Queue"), kind: "AWS::SQS::Queue", key: given, owner: r}
	if named := given.Get("Arn"); named != nil {
		return object(given, "Arn", named)
	}
	return object(given, "Arn", queue.attribute(given, "Arn"))
}

func (r *resource) addAPIEvent(name, properties *node) {
	r.allow(properties, "Path", "Method", "RestApiId", "Auth", "UnescapeMappingTemplate")
	r.addWebhook(endpoint{
		at: name, property: "Events." + name.Text, path: r.text(r.resolve(properties.Get("Path"))),
		method:   strings.ToUpper(r.text(r.resolve(properties.Get("Method")))),
		settings: wire.WebhookSettings{MachineARN: r.text(r.resolve(r.eventTarget()))},
	})
}
