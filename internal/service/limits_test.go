package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/task"
)

func TestOnlySendsCountTowardTheLimitOfAQueueOrATopic(t *testing.T) {
	one, two := task.Limit{MaxConcurrency: 1}, task.Limit{MaxConcurrency: 2}
	settings := &config.Config{
		Queues: map[string]broker.Target{"orders-*": {NATS: "nats://127.0.0.1:1", Limit: one}, "free": {NATS: "nats://127.0.0.1:1"}},
		Topics: map[string]broker.Target{"orders-*": {NATS: "nats://127.0.0.1:1", Limit: two}},
	}
	var latest latestIntegrations
	latest.Store(&integrations{Caller: NewRouter(settings), limits: limitsOf(settings)})
	const queue = `{"QueueUrl": "https://sqs/1/orders-eu"}`
	for _, test := range []struct {
		action, parameters string
		want               task.Limit
	}{
		{"sqs:sendMessage.waitForTaskToken", queue, one},
		{"aws-sdk:sqs:sendMessageBatch", queue, one},
		{"aws-sdk:sqs:receiveMessage", queue, task.Limit{}},
		{"sqs:sendMessage", `{"QueueUrl": "https://sqs/1/free"}`, task.Limit{}},
		{"sns:publish", `{"TopicArn": "arn:aws:sns:us-east-1:1:orders-eu"}`, two},
	} {
		resource, err := asl.ParseResource("arn:aws:states:::" + test.action)
		require.NoError(t, err)
		assert.Equal(t, test.want, latest.Limit(latest.LimitOf(task.Call{Resource: resource, Parameters: test.parameters})), test.action)
	}
}
