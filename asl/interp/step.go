package interp

import "time"

// A step yields at whichever of these it reaches first, so that no transaction
// grows large or holds its lock for long.
const (
	maxStepMoves    = 1000
	maxStepBytes    = 4 << 20
	maxStepDuration = 25 * time.Millisecond
)

// step is the queue of strands that the current step has yet to run. A strand goes to the back after
// each move, so that one that loops cannot starve a branch whose failure would end it.
type step struct {
	queue []*strand
	head  int
	bytes int // of data in events
}

// next takes the first strand of the queue. It reuses an emptied queue, so a single strand allocates nothing.
func (st *step) next() *strand {
	s := st.queue[st.head]
	if st.head++; st.head == len(st.queue) {
		st.queue, st.head = st.queue[:0], 0
	}
	return s
}

// begin opens a step and reports whether the execution is still running.
func (x *Execution) begin() bool {
	x.step = step{queue: x.step.queue[:0]}
	x.memory.refusal = nil
	return x.updateTime()
}

// updateTime reads the clock, times the execution out if it is overdue, and reports whether it is still running.
func (x *Execution) updateTime() bool {
	if x.End != nil {
		return false
	}
	if now := x.World.Now(); now.After(x.Time) {
		x.Time = now
	}
	if r := x.recording; r.hasRoom() {
		r.times = append(r.times, x.Time.UnixNano())
	}
	if x.reached(x.Deadline) {
		x.timeOut()
	}
	return x.End == nil
}

func (x *Execution) reached(t time.Time) bool { return !t.IsZero() && !x.Time.Before(t) }

func (x *Execution) enqueue(s *strand) { x.step.queue = append(x.step.queue, s) }

func (x *Execution) run() {
	yieldAt := x.Time.Add(maxStepDuration)
	for moves := 0; x.checkMemory() && x.step.head < len(x.step.queue); moves++ {
		// Each open lane allows one more move, since running a new strand costs less than checkpointing it.
		if moves > 0 && (!x.updateTime() || moves >= maxStepMoves+x.openLanes || x.step.bytes >= maxStepBytes || x.reached(yieldAt)) {
			return
		}
		if s := x.step.next(); !s.dropped {
			x.move(s)
		}
	}
}

// move does the one thing that is due on a strand, if anything is.
func (x *Execution) move(s *strand) {
	switch {
	case s.Phase == entering:
		x.enter(s)
	case s.Phase == starting && x.reached(s.Until):
		x.start(s)
	case s.Phase == waiting && x.reached(s.Until):
		x.endWait(s)
	case s.Phase == inTask:
		x.expire(s)
	}
}
