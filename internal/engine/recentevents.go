package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stepstead/stepstead/asl/interp"
)

const (
	maxRecentBytes = 512 << 10
	// bytesPerEvent is about what an event takes besides its data.
	bytesPerEvent = 512
)

// recentEvents keeps the last events that were read of one execution.
// The lanes of a wide Map each ask for nearly the same ones, since their events are interleaved.
type recentEvents struct {
	bytes atomic.Int64

	mu     sync.Mutex
	events []interp.Event // consecutive
}

// get returns at most limit events from an id on, and asks read for those that it lacks.
func (r *recentEvents) get(from int64, limit int, read func(from int64, limit int) []interp.Event) []interp.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	skip := 0
	if count := int64(len(r.events)); count > 0 && from >= r.events[0].ID && from < r.events[0].ID+count {
		skip = int(from - r.events[0].ID)
	} else {
		r.events = nil
	}
	if held := len(r.events) - skip; held < limit {
		r.events = append(r.events, read(from+int64(held), limit-held)...)
	}
	wanted := slices.Clone(r.events[skip:min(skip+limit, len(r.events))])
	r.trim()
	return wanted
}

func (r *recentEvents) trim() {
	bytes := 0
	for i := range slices.Backward(r.events) {
		size := bytesPerEvent + r.events[i].DataBytes()
		if bytes+size > maxRecentBytes {
			r.events = slices.Clone(r.events[i+1:])
			break
		}
		bytes += size
	}
	r.bytes.Store(int64(bytes))
}
