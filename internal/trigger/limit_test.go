package trigger_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
)

// narrowQueue takes one call at a time, and passes on each one's parameters.
type narrowQueue struct {
	task.Caller
	calls chan string
}

func (narrowQueue) LimitOf(task.Call) string { return "queue ship" }
func (narrowQueue) Limit(string) task.Limit  { return task.Limit{MaxConcurrency: 1} }

func (q narrowQueue) Submit(_ context.Context, call task.Call) (*value.Doc, error) {
	q.calls <- call.Parameters
	return value.TrustedDoc("{}"), nil
}

func TestADeliveryThatWaitsAtALimitKeepsItsAttemptsAndItsPlace(t *testing.T) {
	t.Parallel()
	db, queue := enginetest.Open(t, store.Options{}), narrowQueue{calls: make(chan string, 2)}
	limiter := db.NewLimiter("worker", queue)
	d := trigger.New(trigger.Options{
		Engine: db.Engine, Buses: trigger.NewBuses(nil), Caller: limiter.Caller(queue), Checker: integration.New(integration.Options{Unchecked: true}),
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { limiter.Run(t.Context()) })
	running.Go(func() { d.Run(t.Context()) })
	permit, err := limiter.Await(t.Context(), "queue ship")
	db.Check(err)

	v := trigger.Delivery{Cause: store.Cause{TriggerARN: eventsPrefix + "rule/a"}, Target: trigger.Target{ARN: queuePrefix + "ship", MaxRetries: new(0)}, Payload: "first"}
	db.Check(db.Write(t.Context(), func(tx *store.Tx) error { return d.Deliver(tx, v) }))
	running.Go(func() {
		_ = limiter.Do(t.Context(), "queue ship", func() { queue.calls <- "second" })
	})
	testenv.Await(t, "the delivery to be back in the line", func() bool {
		rows, _, err := db.TroubledDeliveries(t.Context(), store.DeliveryFilter{Scope: enginetest.Scope}, store.Page{Limit: 1})
		if db.Check(err); len(rows) == 0 {
			return false
		}
		if code, _ := rows[0].Failure.Parts(); code != "AT_LIMIT" || rows[0].Attempts > 1 || !rows[0].FailedAt.IsZero() {
			t.Fatalf("the delivery is %+v, with the code %s", rows[0], code)
		}
		usages, _, err := db.Read(t.Context()).Usages("queue ship", time.Time{})
		return err == nil && rows[0].Attempts == 1 && usages["worker"].Waiting == 2
	})
	permit.Release()
	assert.Contains(t, <-queue.calls, "first")
	assert.Equal(t, "second", <-queue.calls)
}
