package template

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/source"
	"github.com/stepstead/stepstead/internal/trigger"
)

const (
	busType         = "AWS::Events::EventBus"
	ruleType        = "AWS::Events::Rule"
	destinationType = "AWS::Events::ApiDestination"
	groupType       = "AWS::Scheduler::ScheduleGroup"
	scheduleType    = "AWS::Scheduler::Schedule"
	pipeType        = "AWS::Pipes::Pipe"
)

// A triggerType is a resource whose properties are the members of the request that creates it.
type triggerType struct {
	kind               wire.TriggerKind
	service, operation string
}

var triggerTypes = map[string]triggerType{
	busType:         {wire.KindBus, "eventbridge", "CreateEventBus"},
	ruleType:        {wire.KindRule, "eventbridge", "PutRule"},
	destinationType: {wire.KindAPIDestination, "eventbridge", "CreateApiDestination"},
	groupType:       {wire.KindScheduleGroup, "scheduler", "CreateScheduleGroup"},
	scheduleType:    {wire.KindSchedule, "scheduler", "CreateSchedule"},
	pipeType:        {wire.KindPipe, "pipes", "CreatePipe"},
}

// dispensable has the properties without which a trigger still does its job, and why each is left out.
var dispensable = map[string]string{
	"LogConfiguration": "deliveries show in `stepstead triggers` and in the server's log",
	"LogConfig":        "deliveries show in `stepstead triggers` and in the server's log",
	"KmsKeyArn":        "the installation's key seals every trigger",
	"KmsKeyIdentifier": "the installation's key seals every trigger",
	"Policy":           "each caller's own policy says who may put events",
}

var mentionOfStepFunctions = regexp.MustCompile(`:states:|:aws-sdk:sfn:|"aws\.states"|"StateMachineName"`)

// addTriggers adds the triggers that a resource declares, if they bear on Step Functions.
func (r *resource) addTriggers() {
	_, isTrigger := triggerTypes[r.kind]
	switch {
	case r.kind == samMachineType:
		r.tryTriggers(func() bool { return r.property("Events") != nil }, r.addEvents)
	case isTrigger:
		r.tryTriggers(r.belongsWithMachines, r.addTrigger)
	case slices.Contains(apiTypes, r.kind):
		r.tryTriggers(func() bool { return len(r.endpoints()) > 0 }, r.addWebhooks)
	case r.kind == "AWS::IoT::TopicRule":
		r.tryTriggers(r.belongsWithMachines, func() { r.skipWhole("Stepstead has no IoT rules") })
	}
}

// tryTriggers calls add if the resource is wanted. It only lists one that cannot be evaluated far enough to tell.
func (r *resource) tryTriggers(isWanted func() bool, add func()) {
	wanted := false
	trial := r.attempt(func() { wanted = (r.exists() || len(r.unknowns) > 0) && isWanted() })
	if trial.err == nil && wanted && r.options.SkipBroken { // no machine's run needs a trigger
		trial.err = r.attempt(add).err
	} else if trial.err == nil && wanted && r.exists() {
		add()
	}
	if trial.err != nil {
		r.skipWhole("it cannot be read: " + trial.err.Error())
	}
}

// belongsWithMachines is false for a trigger between other services, which would fire twice if it also stayed at AWS.
// A rule for an application's own events cannot, since each event goes to one bus or the other.
func (r *resource) belongsWithMachines() bool {
	if declared, ok := triggerTypes[r.kind]; ok && !declared.kind.Fires() {
		return true
	}
	properties := r.evaluate(r.properties())
	pattern := jsonText(properties.Get("EventPattern"))
	isForOwnEvents := pattern != "" && !strings.Contains(pattern, `"aws.`) && properties.Get("ScheduleExpression") == nil
	return isForOwnEvents || mentionOfStepFunctions.MatchString(jsonText(properties)+pattern)
}

func (r *resource) addTrigger() {
	if r.kind == pipeType && !r.readsQueue() {
		r.skipWhole("a pipe's source must be a queue")
		return
	}
	declared := triggerTypes[r.kind]
	t := &Trigger{Resource: r.place(), Kind: declared.kind, Name: r.nameOf(resourceTypes[r.kind]), Enabled: true, Retain: r.isRetained()}
	t.ARN = r.fill(r.withProperties(resourceTypes[r.kind].attributes["Arn"]), t.Name)
	if r.kind == destinationType {
		t.ARN = trigger.DestinationARN(arn.Of(t.ARN), t.Name)
	}
	request := &node{Kind: source.Object, Position: r.key.Position}
	for _, member := range r.members(r.properties()) {
		switch name := member.Key.Text; {
		case dispensable[name] != "":
			r.skipProperty(member.Key, name, dispensable[name])
		case name == "State", name == "DesiredState":
			t.Enabled = r.isOn(r.resolve(member.Value))
		case name == "Name", name == "Tags", name == "Targets" && r.kind == ruleType:
		default:
			with(request, name, r.resolve(member.Value))
		}
	}
	t.Settings = r.requestOf(declared.service, declared.operation, request)
	if r.kind != scheduleType && r.kind != destinationType { // AWS tags neither
		t.Tags = r.tags()
	}
	if r.addTargets(t) {
		r.addToStack(t)
	}
}

// isOn reads a trigger's state. No event of CloudTrail's arrives, so it makes no difference whether a rule asks for those.
func (l *loader) isOn(state *node) bool {
	chosen := l.oneOf(state, "ENABLED", "DISABLED", "RUNNING", "STOPPED", "ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS")
	return chosen != "DISABLED" && chosen != "STOPPED"
}

// readsQueue needs no value of a stream's ARN, which only AWS knows.
func (r *resource) readsQueue() bool {
	var from string
	unknown := len(r.attempt(func() { from = r.setting("Source") }).unknowns) > 0
	return arn.Of(from).Service == "sqs" || unknown && r.target(r.property("Source")) == nil
}

func (r *resource) addToStack(t *Trigger) {
	if other := r.triggers[t.ARN]; other != nil && !r.hasStandIn(t.ARN) {
		r.fail(r.key, "%s has the same name as %s at %v: %s", t.LogicalID, other.LogicalID, other.Position, t.Name)
	}
	t.IsAtAWS = r.isDeployed()
	r.triggers[t.ARN], r.result.Triggers = t, append(r.result.Triggers, t)
}

func (s *stack) isDeployed() bool {
	return s.deployed != nil || s.parent != nil && s.parent.isDeployed()
}

// addTargets gives a trigger its targets and their roles. It reports false if the trigger had targets, and none can be served.
func (r *resource) addTargets(t *Trigger) bool {
	declared := r.elements(r.resolve(r.property("Targets")))
	var targets []map[string]any
	switch r.kind {
	case ruleType:
		for _, target := range declared {
			if r.serves(target, "Targets."+textOf(target.Get("Id")), r.text(target.Get("Arn"))) {
				t.Targets = append(t.Targets, r.ruleTarget(target))
			}
		}
		if targets = t.Targets; len(declared) > 0 && len(targets) == 0 {
			return false
		}
	case scheduleType:
		if !r.serves(r.property("Target"), "Target", r.setting("Target.Arn")) {
			return false
		}
		if target, ok := t.Settings["Target"].(map[string]any); ok {
			targets = append(targets, target)
		}
	case pipeType:
		t.roles = r.definedRole(r.setting("RoleArn"))
		return r.serves(r.property("Target"), "Target", r.setting("Target"))
	}
	r.giveRoles(t, targets)
	return true
}

// serves reports whether Stepstead can call a target, and lists it as skipped if not.
func (r *resource) serves(at *node, property, targetARN string) bool {
	if targetARN == "" {
		r.fail(cmp.Or(at, r.key), "%s needs the ARN of its target", r.id)
		return false
	}
	if (trigger.Target{ARN: targetARN}).Kind() == trigger.Unsupported && !r.hasStandIn(targetARN) {
		r.skipProperty(at, property, "a target must be a state machine, a function, a queue, a topic, a bus or an API destination")
		return false
	}
	return true
}
