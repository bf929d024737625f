package broker

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	sendMessage = "sqs:sendMessage"
	sendBatch   = "aws-sdk:sqs:sendMessageBatch"
	publish     = "sns:publish"
	queuePrefix = "https://sqs.us-east-1.amazonaws.com/123456789012/"
	topicPrefix = "arn:aws:sns:us-east-1:123456789012:"
)

// A worker is the integrations of one process, with every queue and topic mapped to one target.
type worker struct {
	*integration.Caller
	t   *testing.T
	set *Set
}

func newWorker(t *testing.T, target Target) *worker {
	t.Helper()
	require.NoError(t, target.Validate())
	all := mapping.Table[Target]{"*": target}
	set := NewSet(all, all)
	t.Cleanup(set.Close)
	return &worker{integration.New(integration.Options{Unchecked: true, Queues: set.Queues, Topics: set.Topics}), t, set}
}

// callOf returns a pipe's call to the queue or topic of that name, with more members in JSON.
func callOf(action, name, members string) task.Call {
	resource, _ := asl.ParseResource("arn:aws:states:::" + action)
	subject := fmt.Sprintf(`"QueueUrl": %q`, queuePrefix+name)
	if resource.Service == "sns" || resource.Service == "aws-sdk:sns" {
		subject = fmt.Sprintf(`"TopicArn": %q`, topicPrefix+name)
	}
	return task.Call{
		Resource: resource, Parameters: "{" + members + ", " + subject + "}", Key: uuid.NewString(), Region: "us-east-1",
		ExecutionARN: "arn:aws:states:us-east-1:123456789012:execution:orders:first",
	}
}

func (w *worker) try(action, name, members string) (any, error) {
	output, err := w.Submit(w.t.Context(), callOf(action, name, members))
	if err != nil {
		return nil, err
	}
	return output.Value(), nil
}

func (w *worker) must(action, name, members string) any {
	w.t.Helper()
	output, err := w.try(action, name, members)
	require.NoError(w.t, err)
	return output
}

// fails checks the name of a call's error, and returns its cause.
func (w *worker) fails(want, action, name, members string) string {
	w.t.Helper()
	_, err := w.try(action, name, members)
	failure, ok := errors.AsType[*asl.Failure](err)
	require.True(w.t, ok, "want %s, got %v", want, err)
	got, cause := failure.Parts()
	require.Equal(w.t, want, got, cause)
	return cause
}

// text returns the string that a path of members leads to, or "".
func text(v any, path ...string) string {
	for _, name := range path {
		v, _ = value.Member[any](v, name)
	}
	found, _ := v.(string)
	return found
}

// each returns one member of each element of an array in v.
func each(v any, array, member string) (texts []string) {
	elements, _ := value.Member[[]any](v, array)
	for _, element := range elements {
		texts = append(texts, text(element, member))
	}
	return texts
}
