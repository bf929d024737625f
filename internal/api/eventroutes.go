package api

import (
	"slices"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// eventsRoutes are EventBridge's part of the table of operations.
func eventsRoutes() []route {
	return []route{
		changes(wire.CreateEventBus, (*call).createEventBus, toCreateEventBus),
		reads(wire.DescribeEventBus, (*call).describeEventBus, onBus),
		changes(wire.UpdateEventBus, (*call).updateEventBus, toUpdateEventBus),
		changes(wire.DeleteEventBus, (*call).deleteEventBus, onBus),
		reads(wire.ListEventBuses, (*call).listEventBuses, onNothing),

		changes(wire.PutRule, (*call).putRule, toPutRule),
		reads(wire.DescribeRule, (*call).describeRule, onRule),
		changes(wire.EnableRule, (*call).enableRule, onRule),
		changes(wire.DisableRule, (*call).disableRule, onRule),
		changes(wire.DeleteRule, (*call).deleteRule, toDeleteRule),
		reads(wire.ListRules, (*call).listRules, onNothing),
		reads(wire.ListRuleNamesByTarget, (*call).listRuleNamesByTarget, onNothing),

		changes(wire.PutTargets, (*call).putTargets, toPutTargets),
		changes(wire.RemoveTargets, (*call).removeTargets, toRemoveTargets),
		reads(wire.ListTargetsByRule, (*call).listTargetsByRule, toListTargets),

		changes(wire.PutEvents, (*call).putEvents, toPutEvents),
		reads(wire.TestEventPattern, (*call).testEventPattern, onNothing),

		changes(wire.CreateAPIDestination, (*call).createAPIDestination, toSaveDestination),
		reads(wire.DescribeAPIDestination, (*call).describeAPIDestination, onDestination),
		changes(wire.UpdateAPIDestination, (*call).updateAPIDestination, toSaveDestination),
		changes(wire.DeleteAPIDestination, (*call).deleteAPIDestination, onDestination),
		reads(wire.ListAPIDestinations, (*call).listAPIDestinations, onNothing),

		changes(wire.TagEventsResource, (*call).tagEventsResource, onEventsTags),
		changes(wire.UntagEventsResource, (*call).untagEventsResource, onEventsTags),
		reads(wire.ListEventsTags, (*call).listEventsTags, onEventsTags),
	}
}

func onBus(s scope, in wire.EventsName) requirement { return requirement{resource: s.busARN(in.Name)} }

func toCreateEventBus(s scope, in wire.CreateEventBusInput) requirement {
	return requirement{resource: s.busARN(in.Name)}.alsoIf(len(in.Tags) > 0, "TagResource")
}

func toUpdateEventBus(s scope, in wire.UpdateEventBusInput) requirement {
	return requirement{resource: s.busARN(in.Name)}
}

func onRule(s scope, in wire.RuleName) requirement { return requirement{resource: s.ruleARN(in)} }

// toPutRule and toPutTargets are only the first half of their rules: see [call.checkPattern].
func toPutRule(s scope, in wire.PutRuleInput) requirement {
	return requirement{resource: s.ruleARN(in.RuleName), role: in.RoleARN}.alsoIf(len(in.Tags) > 0, "TagResource")
}

func toPutTargets(s scope, in wire.PutTargetsInput) requirement {
	r := onRule(s, ruleOf(in.TargetsOf))
	for _, t := range in.Targets {
		if t.RoleARN != "" {
			r.more = append(r.more, permission{passRole, t.RoleARN})
		}
	}
	return r
}

func toDeleteRule(s scope, in wire.DeleteRuleInput) requirement { return onRule(s, in.RuleName) }

func toRemoveTargets(s scope, in wire.RemoveTargetsInput) requirement {
	return onRule(s, ruleOf(in.TargetsOf))
}

func toListTargets(s scope, in wire.ListRuleTargetsInput) requirement {
	return onRule(s, ruleOf(in.TargetsOf))
}

// toPutEvents relies on the model to require an entry.
func toPutEvents(s scope, in wire.PutEventsInput) requirement {
	buses := slices.Compact(each(in.Entries, func(e wire.EventEntry) string { return s.busARN(e.EventBusName) }))
	return requirement{resource: buses[0], more: each(buses[1:], func(bus string) permission { return permission{"events:PutEvents", bus} })}
}

func onDestination(s scope, in wire.EventsName) requirement {
	return requirement{resource: s.destinationARN(in.Name)}
}

func toSaveDestination(s scope, in wire.APIDestinationSettings) requirement {
	return requirement{resource: s.destinationARN(in.Name)}.alsoIf(len(in.Tags) > 0, "TagResource")
}

func onEventsTags(_ scope, in wire.EventsTagsInput) requirement {
	return requirement{resource: in.ResourceARN}
}
