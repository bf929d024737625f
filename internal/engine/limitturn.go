package engine

import (
	"slices"
	"time"

	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// grantAhead is how early a rate's permits are granted. They then share commits, and a claim does not delay its call.
const grantAhead = 100 * time.Millisecond

// A turn is one process's decision about which calls of a limit it begins.
type turn struct {
	// now is by the store's clock, and clock is the same moment by the one that never goes back.
	now, clock time.Time
	// The chosen calls begin an interval apart from firstCall on, and no other before nextCall.
	chosen              []*waiter
	firstCall, nextCall time.Time
	interval            time.Duration
	// paused are the attempts of paused machines, which must leave the line without using up its turns.
	paused []store.QueueEntry
	// stored is the process's usage in the store, and usage what it is to become.
	stored, usage store.Usage
}

func (t *turn) changes() bool {
	return len(t.chosen) > 0 || t.usage.Held != t.stored.Held || t.usage.Waiting != t.stored.Waiting || !t.usage.WaitingSince.Equal(t.stored.WaitingSince)
}

// room returns how many calls may begin, in all processes together.
func (t *turn) room(limit task.Limit, nextCall time.Time, held int, others map[string]store.Usage) int {
	room := maxTakenAtOnce
	if limit.MaxConcurrency > 0 {
		for _, other := range others {
			held += other.Held
		}
		room = min(room, int(limit.MaxConcurrency)-held)
	}
	t.interval, t.firstCall = limit.Rate.Interval, t.now
	// A time further ahead was set under a slower rate, or by a wrong clock.
	if t.interval > 0 && nextCall.After(t.now) && nextCall.Before(t.now.Add(t.interval+usageLife)) {
		t.firstCall = nextCall
	}
	if ahead := t.now.Add(grantAhead).Sub(t.firstCall); ahead < 0 {
		room = 0
	} else if t.interval > 0 {
		room = min(room, int(ahead/t.interval)+1)
	}
	return max(room, 0)
}

// choose picks the oldest calls that this process can make. It leaves room for each call that may be older and is another's to make.
func (t *turn) choose(room int, own localUsage, queued []store.QueueEntry, isWorker bool, others map[string]store.Usage) {
	line := slices.Clone(own.waiting[:min(room, len(own.waiting))])
	for _, entry := range queued {
		if entry.Paused && isWorker {
			t.paused = append(t.paused, entry)
		} else {
			line = append(line, &waiter{since: entry.Since, entry: entry})
		}
	}
	slices.SortStableFunc(line, func(a, b *waiter) int { return a.since.Compare(b.since) })
	for ahead, w := range line {
		for _, other := range others {
			if other.WaitingSince.Before(w.since) {
				ahead += other.Waiting
			}
		}
		if ahead >= room {
			break
		}
		if w.granted != nil {
			own.waiting = own.waiting[1:]
		} else if !isWorker {
			continue
		}
		t.chosen = append(t.chosen, w)
	}
	t.nextCall = t.firstCall.Add(time.Duration(len(t.chosen)) * t.interval)
	if t.usage = (store.Usage{Held: own.held + len(t.chosen), Waiting: len(own.waiting)}); len(own.waiting) > 0 {
		t.usage.WaitingSince = own.waiting[0].since
	}
}

// beginning returns when the i-th of the chosen calls may begin.
func (t *turn) beginning(i int) time.Time {
	return t.clock.Add(t.firstCall.Sub(t.now) + time.Duration(i)*t.interval)
}
