package integration

import (
	"context"
	"slices"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

// eventModels are the services that [Options.OwnEvents] takes from AWS.
var eventModels = []string{"eventbridge", "scheduler"}

var eventBridgeService = service{
	name: "events", model: "eventbridge", errorPrefix: "EventBridge", javaClient: "AmazonEventBridge",
	actions: []action{{name: "putEvents", callback: true, submit: putEvents}},
}

// putEvents lists the machine and the execution among each event's resources,
// and fails if any event is rejected.
func putEvents(ctx context.Context, a *attempt) (*value.Object, error) {
	entries := slices.Clone(at[[]any](a.parameters, "Entries"))
	for i, entry := range entries {
		if entry, ok := entry.(*value.Object); ok {
			resources := slices.Concat(at[[]any](entry, "Resources"), []any{machineARN(a.Call), a.ExecutionARN})
			entries[i] = entry.With("Resources", resources)
		}
	}
	reply, err := a.call(ctx, a.parameters.With("Entries", entries))
	if err != nil {
		return nil, err
	}
	result := sorted(reply.Output)
	if at[value.Number](result, "FailedEntryCount").Float() > 0 {
		return nil, asl.NewFailure("EventBridge.FailedEntry", value.Format(result))
	}
	return result, nil
}
