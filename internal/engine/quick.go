package engine

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stepstead/stepstead/asl/interp"
)

// quickCall is the longest that [Worker.CallQuickly] waits for a lane's call, since the other lanes' timers wait meanwhile.
const quickCall = 500 * time.Millisecond

// quickLimit returns how long a strand's call may take and still be a quick one.
func (w *Worker) quickLimit(strand interp.StrandID) time.Duration {
	if strand == interp.Root {
		return w.longCall
	}
	return quickCall
}

// callTimes remembers how long each state's latest call in this process took. Unless that was
// long, the next skips the runtime's queue, which is cheaper but hides a call while it is pending.
type callTimes struct {
	states *lru.Cache[stateKey, time.Duration]
}

type stateKey struct{ revisionID, state string }

func newCallTimes() callTimes {
	states, _ := lru.New[stateKey, time.Duration](1 << 16) // fails only for a size below one
	return callTimes{states}
}

// latest goes by the revision's latest call for a state that has made none, and is zero if there has been none at all.
func (c callTimes) latest(revisionID, state string) time.Duration {
	took, known := c.states.Get(stateKey{revisionID, state})
	if !known {
		took, _ = c.states.Get(stateKey{revisionID: revisionID})
	}
	return took
}

func (c callTimes) note(revisionID, state string, took time.Duration) {
	c.states.Add(stateKey{revisionID, state}, took)
	c.states.Add(stateKey{revisionID: revisionID}, took)
}
