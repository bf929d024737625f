package deploy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

// A jsonOperation takes a template's properties as they are, so that the server names any that it does not support.
type jsonOperation = wire.Operation[map[string]any, wire.Empty]

// triggerOperations lacks update where that would keep a setting which the request leaves out.
var triggerOperations = map[wire.TriggerKind]struct{ create, update, remove jsonOperation }{
	wire.KindBus:            {jsonOperation(wire.CreateEventBus), jsonOperation(wire.UpdateEventBus), jsonOperation(wire.DeleteEventBus)},
	wire.KindRule:           {jsonOperation(wire.PutRule), jsonOperation(wire.PutRule), jsonOperation(wire.DeleteRule)},
	wire.KindAPIDestination: {jsonOperation(wire.CreateAPIDestination), jsonOperation(wire.UpdateAPIDestination), jsonOperation(wire.DeleteAPIDestination)},
	wire.KindScheduleGroup:  {create: jsonOperation(wire.CreateScheduleGroup), remove: jsonOperation(wire.DeleteScheduleGroup)},
	wire.KindSchedule:       {jsonOperation(wire.CreateSchedule), jsonOperation(wire.UpdateSchedule), jsonOperation(wire.DeleteSchedule)},
	wire.KindPipe:           {create: jsonOperation(wire.CreatePipe), remove: jsonOperation(wire.DeletePipe)},
}

func (r *resource) triggerKind() wire.TriggerKind { return wire.TriggerKind(r.Kind) }

// parentAndName splits a rule's name from its bus, and a schedule's from its group.
func (r *resource) parentAndName() (parent, name string) {
	i := strings.LastIndexByte(r.Name, '/')
	return r.Name[:max(i, 0)], r.Name[i+1:]
}

func (r *resource) targetsOf() wire.TargetsOf {
	bus, name := r.parentAndName()
	return wire.TargetsOf{Rule: name, EventBusName: bus}
}

// triggerRequest returns the members that name the trigger, with its settings and its state unless want is nil.
func (r *resource) triggerRequest(want *template.Trigger, enabled bool) map[string]any {
	parent, name := r.parentAndName()
	request := map[string]any{"Name": name}
	if r.triggerKind() == wire.KindSchedule {
		request["GroupName"] = parent
	} else if parent != "" {
		request["EventBusName"] = parent
	}
	if want == nil {
		return request
	}
	maps.Copy(request, want.Settings)
	if want.Kind == wire.KindPipe {
		request["DesiredState"] = map[bool]string{true: wire.PipeRunning, false: wire.PipeStopped}[enabled]
	} else if want.Kind.Fires() {
		request["State"] = map[bool]string{true: "ENABLED", false: "DISABLED"}[enabled]
	}
	return request
}

func (r *resource) createTrigger(want *template.Trigger, enabled bool, final tags) {
	if want.Kind == wire.KindWebhook {
		send(r, wire.PutWebhook, wire.PutWebhookInput{WebhookName: wire.WebhookName{Name: want.Name}, WebhookSettings: want.Webhook, Tags: final.list()})
		return
	}
	request := r.triggerRequest(want, enabled)
	if request["Tags"] = final; want.Kind != wire.KindPipe {
		var list []wire.EventsTag
		for _, tag := range final.list() {
			list = append(list, wire.EventsTag(tag))
		}
		request["Tags"] = list
	}
	send(r, triggerOperations[want.Kind].create, request)
	r.putTargets(want)
}

func (r *resource) updateTrigger(ctx context.Context, want *template.Trigger, enabled bool, final tags) error {
	request := r.triggerRequest(want, enabled)
	switch operations := triggerOperations[want.Kind]; want.Kind {
	case wire.KindWebhook:
		r.createTrigger(want, enabled, nil)
	case wire.KindScheduleGroup: // it has no settings
	case wire.KindPipe: // its messages wait in its queue meanwhile
		send(r, operations.remove, r.triggerRequest(nil, false))
		r.createTrigger(want, enabled, final)
		return nil
	case wire.KindAPIDestination: // an update keeps what it is not given
		request["InvocationRateLimitPerSecond"] = cmp.Or[any](request["InvocationRateLimitPerSecond"], wire.DefaultDestinationRate)
		fallthrough
	case wire.KindBus:
		request["Description"] = cmp.Or[any](request["Description"], "")
		fallthrough
	default:
		send(r, operations.update, request)
	}
	err := r.removeTargets(ctx, want.Targets)
	r.putTargets(want)
	r.retag(final)
	return err
}

func (r *resource) deleteTrigger(ctx context.Context) error {
	if r.triggerKind() == wire.KindWebhook {
		send(r, wire.DeleteWebhook, wire.WebhookName{Name: r.Name})
		return nil
	}
	if r.triggerKind() == wire.KindScheduleGroup {
		r.detail("its schedules go with it")
	}
	err := r.removeTargets(ctx, nil)
	send(r, triggerOperations[r.triggerKind()].remove, r.triggerRequest(nil, false))
	return err
}

func (r *resource) putTargets(want *template.Trigger) {
	if rule := r.targetsOf(); len(want.Targets) > 0 {
		send(r, jsonOperation(wire.PutTargets), map[string]any{"Rule": rule.Rule, "EventBusName": cmp.Or(rule.EventBusName, "default"), "Targets": want.Targets})
	}
}

// removeTargets removes all of a rule's targets but those to keep.
func (r *resource) removeTargets(ctx context.Context, keep []map[string]any) error {
	if r.triggerKind() != wire.KindRule {
		return nil
	}
	have, err := wire.ListTargetsByRule.Call(ctx, r.api, wire.ListRuleTargetsInput{TargetsOf: r.targetsOf()})
	for _, target := range have.Targets {
		if !slices.ContainsFunc(keep, func(kept map[string]any) bool { return kept["Id"] == target.ID }) {
			r.detail("remove the target %s", target.ARN)
			send(r, wire.RemoveTargets, wire.RemoveTargetsInput{TargetsOf: r.targetsOf(), IDs: []string{target.ID}})
		}
	}
	return err
}
