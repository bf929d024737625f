package trigger

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

func TestTargetsThatHangLeaveRoom(t *testing.T) {
	slots := attemptSlots{memory: memory.NewBudget(1 << 30), byTrigger: map[string]int{}}
	for i := range 24 {
		hangs := store.Delivery{TriggerARN: fmt.Sprint(i)}
		for limit, busy := slots.room(); limit > 0 && !slices.Contains(busy, hangs.TriggerARN); limit, busy = slots.room() {
			for range limit {
				slots.take(hangs)
			}
		}
	}
	limit, busy := slots.room()
	assert.Positive(t, limit)
	assert.Len(t, busy, 24)
}

func TestWithoutMemoryOneDeliveryIsMadeAtATime(t *testing.T) {
	const size = 64 << 20
	slots := attemptSlots{memory: memory.NewBudget(size), byTrigger: map[string]int{}}
	limit := func() int {
		n, _ := slots.room()
		return n
	}
	calls := slots.memory.Reserve()
	calls.Set(size)
	assert.Equal(t, 1, limit())
	release := slots.take(store.Delivery{TriggerARN: "a"})
	assert.Zero(t, limit())
	calls.Release()
	assert.Positive(t, slots.memory.Usage().Used)
	assert.Greater(t, limit(), 1)
	release()
	assert.Zero(t, slots.memory.Usage().Used)
}
