package activities

import (
	"context"
	"fmt"
	"strings"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/stepstead/stepstead/internal/engine"
)

// The Web UI's Timeline shows a local activity's type and not its summary. So a local
// activity's type may end in a label, and one dynamic activity serves all such types.

// Labelled returns the type and the argument of a local activity that shows a label.
func Labelled(name, label string, request engine.Request) (activityType string, argument converter.EncodedValues) {
	return name + " " + label, localRequest{Request: request}
}

// Unlabelled returns the name of the activity that has a type.
func Unlabelled(activityType string) string {
	name, _, _ := strings.Cut(activityType, " ")
	return name
}

// A localRequest has the type that a dynamic activity must take. The SDK never encodes a local activity's argument.
type localRequest struct {
	converter.EncodedValues
	engine.Request
}

func dynamic(byName map[string]activityFunc) func(context.Context, converter.EncodedValues) (engine.Effect, error) {
	return func(ctx context.Context, argument converter.EncodedValues) (engine.Effect, error) {
		activityType := activity.GetInfo(ctx).ActivityType.Name
		local, isLocal := argument.(localRequest)
		if do := byName[Unlabelled(activityType)]; isLocal && do != nil {
			return do(ctx, local.Request)
		}
		return engine.Effect{}, fmt.Errorf("this worker has no activity %q", activityType)
	}
}
