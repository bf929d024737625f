package engine

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stepstead/stepstead/internal/store"
)

func TestAccountsTakeTurnsAndThenTheirMachines(t *testing.T) {
	now := time.Now()
	q := newDeliveryQueue(func() time.Time { return now })
	for _, id := range []string{"1a1", "1a2", "1b1", "1c1", "2a1", "2a2"} { // account, machine and execution
		m := store.Message{ID: id}
		m.Name, m.ARN = id[2:], fmt.Sprintf("arn:aws:states:us-east-1:00000000000%c:execution:%c:%c", id[0], id[1], id[2])
		q.add(senderOf(m), m)
	}
	var order []string
	for m, found := q.take(); found; m, found = q.take() {
		order = append(order, m.ID)
	}
	if want := []string{"1a1", "2a1", "1b1", "2a2", "1c1", "1a2"}; !slices.Equal(order, want) {
		t.Errorf("the order is %v, want %v", order, want)
	}
}

func queueStarts(q *deliveryQueue, machine string, count int) {
	for i := range count {
		q.add(machine, store.Message{ID: fmt.Sprint(machine, i), Kind: store.StartWorkflow})
	}
}

// deliverRound takes all that may go at once, has the runtime answer after a time, and returns how many went.
func deliverRound(q *deliveryQueue, took time.Duration) int {
	var taken []store.Message
	for m, found := q.take(); found; m, found = q.take() {
		taken = append(taken, m)
	}
	time.Sleep(took)
	for _, m := range taken {
		q.finish(m, time.Time{})
	}
	synctest.Wait()
	return len(taken)
}

func TestABurstGoesAsFastAsTheRuntimeAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const prompt, slow = 10 * time.Millisecond, 30 * time.Millisecond
		q := newDeliveryQueue(time.Now)
		want := func(took time.Duration, rounds ...int) {
			t.Helper()
			for i, want := range rounds {
				if got := deliverRound(q, took); got != want {
					t.Fatalf("%d starts went in round %d of %v, want %d", got, i, took, want)
				}
			}
		}
		queueStarts(q, "busy", 100)
		want(prompt, 1, 2, 3, 4)
		want(slow, 5, 1, 1)
		queueStarts(q, "quiet", 1)
		want(slow, 2, 1, 0, 1, 0) // it now leaves every other round to others
		want(prompt, 1, 2, 3)
	})
}
