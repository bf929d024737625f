package worker

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/time/rate"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// A machine's starts beyond this rate and burst get a lower priority than Temporal's default of 3.
	ordinaryStartsPerSecond, ordinaryBurst = 10, 20
	lowPriority                            = 4
)

// priorities keeps one machine's burst of starts from delaying other machines. Temporal hands
// out the tasks of one priority in order, and those of a lower one only when no other waits.
type priorities struct {
	mu        sync.Mutex
	byMachine *lru.Cache[string, *rate.Limiter]
}

// next returns the priority of a workflow that is about to be started.
func (p *priorities) next(w store.Workflow) temporal.Priority {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byMachine == nil {
		p.byMachine, _ = lru.New[string, *rate.Limiter](1 << 10) // fails only for a size below one
	}
	machine := arn.Of(w.ARN).Machine().String()
	starts, known := p.byMachine.Get(machine)
	if !known {
		starts = rate.NewLimiter(ordinaryStartsPerSecond, ordinaryBurst)
		p.byMachine.Add(machine, starts)
	}
	if starts.Allow() {
		return temporal.Priority{}
	}
	return temporal.Priority{PriorityKey: lowPriority}
}
