package engine

import (
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// maxQueuedMessages is how many messages wait in memory. Any more wait in the table,
	// except that each machine may always queue as many as are delivered at once.
	maxQueuedMessages = 4096
	// renewAfter is how much of a message's lease passes before the lease is renewed.
	renewAfter = 2 * time.Second
	// overdueSender stands for the machine of each overdue message. So they take turns with
	// the fresh ones as one more account, and wait behind no machine's burst.
	overdueSender = ""
)

// A deliveryQueue holds the messages that this process is to deliver. Accounts take turns, and
// so do the machines of each, so that one's burst delays no other. It also works out what the table
// must be told, so that no other process is offered a message that this one holds.
type deliveryQueue struct {
	now func() time.Time
	// nonEmpty and overdueTaken each keep one notification.
	nonEmpty, overdueTaken chan struct{}

	mu sync.Mutex
	// held has every message from when it is added until its delivery has ended.
	held    map[string]*heldMessage
	senders map[string]*sender
	// These have the senders whose next message may go, and their accounts, in the order of their turns.
	byAccount map[string][]*sender
	turns     []string
	starts    startTimes
	// progressAt is when a message last reached the runtime.
	progressAt time.Time
	update     store.OutboxUpdate
}

// A sender has one machine's messages of one kind, while any waits or any start is on its way.
type sender struct {
	name    string
	queued  []*heldMessage
	hasTurn bool
	// window is how many starts may be on their way at once, and starting how many are.
	window, starting int
}

type heldMessage struct {
	store.Message
	sender            *sender
	leasedAt, takenAt time.Time
}

func newDeliveryQueue(now func() time.Time) *deliveryQueue {
	return &deliveryQueue{
		now: now, nonEmpty: make(chan struct{}, 1), overdueTaken: make(chan struct{}, 1),
		held: map[string]*heldMessage{}, senders: map[string]*sender{}, byAccount: map[string][]*sender{},
		update: store.OutboxUpdate{},
	}
}

// senderOf names the machine of a message's execution, and the kind of message, so that no wake-up waits behind a burst of starts.
func senderOf(m store.Message) string { return arn.Of(m.ARN).Machine().String() + " " + string(m.Kind) }

func isForRuntime(m store.Message) bool {
	return m.Kind == store.StartWorkflow || m.Kind == store.WakeStrand
}

// add queues a message whose lease has just begun.
func (q *deliveryQueue) add(senderName string, m store.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if held := q.held[m.ID]; held != nil {
		held.leasedAt = q.now()
		return
	}
	s := q.senders[senderName]
	if s == nil {
		s = &sender{name: senderName, window: 1}
		q.senders[senderName] = s
	}
	if senderName != overdueSender && len(q.held) >= maxQueuedMessages && len(s.queued) >= deliveriesAtOnce {
		return
	}
	q.held[m.ID] = &heldMessage{Message: m, sender: s, leasedAt: q.now()}
	s.queued = append(s.queued, q.held[m.ID])
	q.offerTurn(s)
}

// offerTurn puts a sender at the back of the line if its next message may go, and forgets one that has nothing left.
func (q *deliveryQueue) offerTurn(s *sender) {
	switch {
	case len(s.queued) == 0 && s.starting == 0:
		delete(q.senders, s.name)
	case len(s.queued) > 0 && !s.hasTurn && (s.starting < s.window || s.queued[0].Kind != store.StartWorkflow):
		s.hasTurn = true
		account := store.ScopeOf(s.name).Account
		if q.byAccount[account] = append(q.byAccount[account], s); len(q.byAccount[account]) == 1 {
			q.turns = append(q.turns, account)
		}
		signal(q.nonEmpty)
	}
}

// take returns the oldest message of the machine whose turn it is. The caller must finish it.
func (q *deliveryQueue) take() (m store.Message, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !found && len(q.turns) > 0 {
		s := q.takeTurn()
		next := s.queued[0]
		s.queued[0], s.queued, next.takenAt = nil, s.queued[1:], q.now()
		// Once its lease has run out, another process may have it.
		if m, found = next.Message, next.takenAt.Sub(next.leasedAt) < messageLease; !found {
			delete(q.held, m.ID)
		} else if m.Kind == store.StartWorkflow {
			s.starting++
		}
		if q.offerTurn(s); s.name == overdueSender && len(s.queued) == 0 {
			signal(q.overdueTaken)
		}
	}
	if len(q.turns) > 0 {
		signal(q.nonEmpty)
	}
	return m, found
}

// takeTurn removes the next sender from the line, and sends its account to the back if that has more.
func (q *deliveryQueue) takeTurn() *sender {
	account := q.turns[0]
	s, others := q.byAccount[account][0], q.byAccount[account][1:]
	if q.turns = q.turns[1:]; len(others) > 0 {
		q.byAccount[account], q.turns = others, append(q.turns, account)
	} else {
		delete(q.byAccount, account)
	}
	s.hasTurn = false
	return s
}

func (q *deliveryQueue) hasOverdue() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.senders[overdueSender]
	return s != nil && len(s.queued) > 0
}

// finish ends a delivery. The message is to be offered again at dueAt, or never if that is zero.
func (q *deliveryQueue) finish(m store.Message, dueAt time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	held := q.held[m.ID]
	delete(q.held, m.ID)
	if q.update[m.ID] = dueAt; dueAt.IsZero() && isForRuntime(m) {
		q.progressAt = q.now()
	}
	if m.Kind == store.StartWorkflow {
		q.finishStart(held.sender, q.now().Sub(held.takenAt), dueAt.IsZero())
	}
}

// nextUpdate returns the deliveries that have ended since it was last called, and the leases to renew.
// A process that cannot reach the runtime lets those leases run out, since another process may be able to.
func (q *deliveryQueue) nextUpdate() store.OutboxUpdate {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, update := q.now(), q.update
	q.update = store.OutboxUpdate{}
	stalled := now.Sub(q.progressAt) >= messageLease
	for id, m := range q.held {
		if age := now.Sub(m.leasedAt); age >= renewAfter && (!isForRuntime(m.Message) || (!stalled && age < messageLease)) {
			m.leasedAt, update[id] = now, now.Add(messageLease)
		}
	}
	return update
}
