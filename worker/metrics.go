package worker

import (
	"maps"

	"go.temporal.io/sdk/client"

	"github.com/stepstead/stepstead/activities"
)

// WithoutLabels keeps the labels in activities' types out of the SDK's metrics. There is no bound on how many they are.
func WithoutLabels(metrics client.MetricsHandler) client.MetricsHandler { return unlabelled{metrics} }

type unlabelled struct{ client.MetricsHandler }

func (u unlabelled) WithTags(tags map[string]string) client.MetricsHandler {
	const key = "activity_type"
	if activityType, tagged := tags[key]; tagged {
		tags = maps.Clone(tags)
		tags[key] = activities.Unlabelled(activityType)
	}
	return unlabelled{u.MetricsHandler.WithTags(tags)}
}
