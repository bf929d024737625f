package function

import (
	"cmp"
	"context"
	"time"

	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/secret"
)

// Temporal runs standalone activities, which belong to no workflow. It starts each ID only once.
type Temporal interface {
	Workflows

	// Run makes one attempt at an activity and returns its result. If the ID has been
	// started already, it returns the result of that. Its errors are those of Invoke.
	Run(ctx context.Context, activity Activity) (result []byte, err error)
	// Enqueue returns once Temporal has stored the activity. Temporal then makes up to
	// maxAttempts, or any number if that is zero, at the pace of Lambda's retries.
	Enqueue(ctx context.Context, activity Activity, maxAttempts int) error
}

// An Activity is one invocation of a function, as a standalone activity.
type Activity struct {
	Type, TaskQueue string
	// Timeout bounds one attempt.
	Timeout time.Duration
	// KeyFile and Unencrypted are as in [Target]. With neither, the installation's keys seal.
	KeyFile     secret.File
	Unencrypted bool

	ID    string
	Input []byte // JSON
	// Origin is a second argument. Only Stepstead's own workers take one.
	Origin *integration.Origin
}

func (a Activity) with(call integration.Invocation) Activity {
	a.Type, a.ID, a.Input = cmp.Or(a.Type, call.Name), call.Key, call.Payload
	return a
}

// idRetention is just under the shortest retention of Temporal Cloud, which is also the embedded server's.
const idRetention = 23 * time.Hour

// A taskQueueFunction is an activity on the user's own worker. Its id is the attempt's key.
type taskQueueFunction struct {
	temporal Temporal
	activity Activity
	events   *eventQueue // nil if its events go straight to its own task queue
}

func (f *taskQueueFunction) Destination(name string) string {
	return "activity " + cmp.Or(f.activity.Type, name) + " on task queue " + f.activity.TaskQueue
}

func (*taskQueueFunction) CheckName(string) error { return nil }

// Idempotent holds while Temporal remembers the id, since a second Invoke then only waits for the first.
func (f *taskQueueFunction) Idempotent(age time.Duration) bool { return age < idRetention }

func (f *taskQueueFunction) Invoke(ctx context.Context, call integration.Invocation) ([]byte, error) {
	result, err := f.temporal.Run(ctx, f.activity.with(call))
	if err != nil {
		return nil, err
	}
	return replyOf(result, call.MaxReplyBytes, new(secret.Keeper))
}

func (f *taskQueueFunction) Enqueue(ctx context.Context, call integration.Invocation) error {
	if f.events != nil {
		return f.events.Enqueue(ctx, call)
	}
	return f.temporal.Enqueue(ctx, f.activity.with(call), eventAttempts)
}
