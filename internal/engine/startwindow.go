package engine

import "time"

const (
	// fastestLasts is how long a start stands as the fastest, since the way to the runtime can change.
	fastestLasts = time.Minute
	// A burst gives way for so long after another machine's start.
	givesWayFor = 10 * time.Second
)

// startTimes is what recent starts of workflows have shown of the runtime.
type startTimes struct {
	fastest   time.Duration
	fastestAt time.Time
	// sharedAt is when a start last followed one of another sender.
	lastSender string
	sharedAt   time.Time
}

// record reports whether a start took so much longer than the fastest that it must have queued in the runtime.
func (t *startTimes) record(sender string, took time.Duration, now time.Time) (slow bool) {
	if took <= t.fastest || now.Sub(t.fastestAt) > fastestLasts {
		t.fastest, t.fastestAt = took, now
	}
	if sender != t.lastSender && t.lastSender != "" {
		t.sharedAt = now
	}
	t.lastSender = sender
	return took > 2*t.fastest
}

// finishStart widens a sender's window while the runtime answers promptly, and otherwise narrows it. So a burst waits
// in this queue, where machines take turns, and not in the runtime's internal queues, which ignore priorities.
// If the runtime is slow even for one start at a time, and others use it too, the burst leaves them half of the time.
func (q *deliveryQueue) finishStart(s *sender, took time.Duration, delivered bool) {
	switch slow := delivered && q.starts.record(s.name, took, q.now()); {
	case slow && s.window == 1 && len(s.queued) >= deliveriesAtOnce && q.now().Sub(q.starts.sharedAt) < givesWayFor:
		time.AfterFunc(took, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			s.starting--
			q.offerTurn(s)
		})
		return
	case slow || !delivered:
		s.window = max(s.window-1, 1)
	case s.starting >= s.window:
		s.window++
	}
	s.starting--
	q.offerTurn(s)
}
