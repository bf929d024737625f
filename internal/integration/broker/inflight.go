package broker

import (
	"context"
	"crypto/rand"
	"sync"
	"time"
)

// A receipt settles one delivery. If the process dies first, the broker offers the message again.
type receipt interface {
	delete(ctx context.Context) error
	offerAgain()
	// keep tells a broker that has a timeout of its own that the message is still in hand.
	keep()
}

// keepInterval is well within the 30 seconds after which JetStream delivers again by default.
const keepInterval = 10 * time.Second

// inFlight has the messages that were received and not deleted, by receipt handle.
// It gives them SQS's visibility timeout, which the brokers lack. The zero inFlight is ready.
type inFlight struct {
	mu       sync.Mutex
	messages map[string]*hidden
}

type hidden struct {
	receipt
	until time.Time
	timer *time.Timer
	done  func()
}

var errNotInFlight = refusef("ReceiptHandleIsInvalid", "The message is not in flight in this process.")

// add returns a receipt handle. It calls done once the message is settled.
func (f *inFlight) add(r receipt, visibility time.Duration, done func()) (handle string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	handle = rand.Text()
	if f.messages == nil {
		f.messages = make(map[string]*hidden)
	}
	f.messages[handle] = &hidden{r, time.Now().Add(visibility), time.AfterFunc(min(visibility, keepInterval), func() { f.check(handle) }), done}
	return handle
}

// check offers a message again if its time is up, and otherwise keeps it.
func (f *inFlight) check(handle string) {
	f.mu.Lock()
	h := f.messages[handle]
	if h == nil {
		f.mu.Unlock()
		return
	}
	if left := time.Until(h.until); left > 0 {
		h.timer.Reset(min(left, keepInterval))
		f.mu.Unlock()
		h.keep()
		return
	}
	delete(f.messages, handle)
	f.mu.Unlock()
	h.offerAgain()
	h.done()
}

func (f *inFlight) offerAll() {
	f.mu.Lock()
	all := f.messages
	f.messages = nil
	f.mu.Unlock()
	for _, h := range all {
		h.offerAgain()
		h.done()
	}
}

func (f *inFlight) changeVisibility(_ context.Context, e entry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.messages[e.ReceiptHandle]
	if h == nil {
		return errNotInFlight
	}
	h.until = time.Now().Add(e.visibility())
	h.timer.Reset(0)
	return nil
}

func (f *inFlight) delete(ctx context.Context, e entry) error {
	f.mu.Lock()
	h := f.messages[e.ReceiptHandle]
	delete(f.messages, e.ReceiptHandle)
	f.mu.Unlock()
	if h == nil {
		return errNotInFlight
	}
	h.timer.Stop()
	defer h.done()
	return h.delete(ctx)
}
