package trigger

import (
	"sync"

	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

// attemptsAtOnce is how many deliveries a worker tries at once.
const attemptsAtOnce = 128

// attemptSlots counts a worker's attempts in progress, and their memory.
type attemptSlots struct {
	memory *memory.Budget

	mu        sync.Mutex
	byTrigger map[string]int
}

// room returns how many deliveries to lease now, and the triggers that have their share already. A share
// is an eighth of the free slots. It shrinks as they fill, so targets that hang leave room for the others.
func (s *attemptSlots) room() (limit int, busyTriggers []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := attemptsAtOnce
	for _, count := range s.byTrigger {
		free -= count
	}
	share := max(free/8, 1)
	for triggerARN, count := range s.byTrigger {
		if count >= share {
			busyTriggers = append(busyTriggers, triggerARN)
		}
	}
	fits := s.memory.Fits(memory.CallBytes(maxPayloadBytes))
	if free == attemptsAtOnce { // tasks' calls use the same memory, and must not stop all deliveries
		fits = max(fits, 1)
	}
	return min(share, free, fits), busyTriggers
}

// take counts an attempt until release is called.
func (s *attemptSlots) take(row store.Delivery) (release func()) {
	reservation := s.memory.Reserve()
	reservation.Set(memory.CallBytes(row.Size()))
	s.add(row.TriggerARN, 1)
	return func() {
		reservation.Release()
		s.add(row.TriggerARN, -1)
	}
}

func (s *attemptSlots) add(triggerARN string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byTrigger[triggerARN] += n; s.byTrigger[triggerARN] == 0 {
		delete(s.byTrigger, triggerARN)
	}
}
