package broker

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tally is a connection and a receipt that only notes what is done to it.
type tally struct {
	isBroken, closed, offered atomic.Bool
	kept                      atomic.Int32
}

func (c *tally) broken() bool                 { return c.isBroken.Load() }
func (c *tally) close()                       { c.closed.Store(true) }
func (c *tally) delete(context.Context) error { return nil }
func (c *tally) offerAgain()                  { c.offered.Store(true) }
func (c *tally) keep()                        { c.kept.Add(1) }

func dialTally(context.Context) (*tally, error) { return new(tally), nil }

// elapse moves the clock of a synctest bubble.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAConnectionClosesWhenNoMessageNeedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			readers pool[*tally]
			held    inFlight
		)
		const visibility = 2 * idleTimeout
		c, err := use(t.Context(), &readers, "q", timeout, dialTally, func(_ context.Context, s *shared[*tally]) (*tally, error) {
			s.retain()
			held.add(s.conn, visibility, s.release)
			return s.conn, nil
		})
		require.NoError(t, err)

		elapse(visibility - time.Second)
		assert.False(t, c.closed.Load() || c.offered.Load())
		assert.EqualValues(t, visibility/keepInterval-1, c.kept.Load())
		elapse(time.Second)
		assert.True(t, c.offered.Load())
		elapse(idleTimeout)
		assert.True(t, c.closed.Load())
		assert.Empty(t, readers.open)
	})
}

func TestAClientThatHangsFailsOnlyItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var senders pool[*tally]
		defer senders.close()
		first, unblock := make(chan *tally, 1), make(chan struct{})
		_, err := use(t.Context(), &senders, "", timeout, dialTally, func(_ context.Context, s *shared[*tally]) (*tally, error) {
			first <- s.conn
			<-unblock
			return nil, nil
		})
		require.EqualError(t, err, "no answer within 30s")

		hung := <-first
		hung.isBroken.Store(true)
		next, err := use(t.Context(), &senders, "", timeout, dialTally, func(_ context.Context, s *shared[*tally]) (*tally, error) { return s.conn, nil })
		require.NoError(t, err)
		assert.NotSame(t, hung, next)
		close(unblock)
		elapse(time.Second)
		assert.True(t, hung.closed.Load())
	})
}
