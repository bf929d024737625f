package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stepstead/stepstead/internal/secret"
)

// idleTimeout is how long an unused connection stays open. An idle reader
// must close, or Kafka would keep its partitions from other workers.
const idleTimeout = time.Minute

const dialTimeout = 10 * time.Second

// A connection is never repaired, since a client that reconnects may also resend. The next call dials another.
type connection interface {
	broken() bool
	close()
}

// A pool has one connection for each key. The zero pool is ready.
type pool[C connection] struct {
	mu   sync.Mutex
	open map[string]*shared[C]
}

// A shared is a connection, or the attempt to make one.
type shared[C connection] struct {
	dialed chan struct{} // closed once conn or err is set
	conn   C
	err    error
	close  func()

	pool  *pool[C]
	users int // guarded by pool.mu
	idle  *time.Timer
}

// use calls do with the key's connection, and waits for it until ctx ends or limit has passed.
// The context of do ends only at the limit, since cancelling one call could fail others on its connection.
func use[C connection, T any](
	ctx context.Context, p *pool[C], key string, limit time.Duration,
	dial func(context.Context) (C, error), do func(context.Context, *shared[C]) (T, error),
) (none T, _ error) {
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	s := p.take(key, dial)
	var result T
	done := make(chan error, 1)
	go func() {
		defer cancel()
		defer s.release()
		done <- secret.WithoutPanic(func() (err error) {
			if <-s.dialed; s.err != nil || ctx.Err() != nil {
				return cmp.Or(s.err, ctx.Err())
			}
			result, err = do(limited, s)
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-time.After(limit): // not every call of a client takes a context
		return none, fmt.Errorf("no answer within %v", limit)
	}
}

// dialAny tries each server in turn.
func dialAny[C any](servers []string, dial func(server string) (C, error)) (conn C, failures error) {
	for _, server := range servers {
		conn, err := dial(server)
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w", server, err))
	}
	return conn, failures
}

// take returns the key's connection, which stays open until it is released.
func (p *pool[C]) take(key string, dial func(context.Context) (C, error)) *shared[C] {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.open[key]
	if s == nil || s.failed() {
		s = p.dial(key, dial)
	}
	s.users++
	return s
}

func (p *pool[C]) dial(key string, dial func(context.Context) (C, error)) *shared[C] {
	s := &shared[C]{dialed: make(chan struct{}), pool: p}
	s.close = sync.OnceFunc(func() {
		if <-s.dialed; s.err == nil {
			s.conn.close()
		}
	})
	s.idle = time.AfterFunc(idleTimeout, func() {
		if p.removeIfUnused(key, s) {
			s.close()
		}
	})
	go func() {
		defer close(s.dialed)
		ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
		defer cancel()
		s.conn, s.err = dial(ctx)
	}()
	if p.open == nil {
		p.open = make(map[string]*shared[C])
	}
	p.open[key] = s
	return s
}

func (p *pool[C]) removeIfUnused(key string, s *shared[C]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.users == 0 && p.open[key] == s {
		delete(p.open, key)
	}
	return s.users == 0
}

func (p *pool[C]) close() {
	p.mu.Lock()
	open := slices.Collect(maps.Values(p.open))
	clear(p.open)
	p.mu.Unlock()
	for _, s := range open {
		s.close()
	}
}

func (s *shared[C]) failed() bool {
	select {
	case <-s.dialed:
		return s.err != nil || s.conn.broken()
	default:
		return false
	}
}

// retain keeps the connection open until one more release.
func (s *shared[C]) retain() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.users++
}

func (s *shared[C]) release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.users--; s.failed() {
		s.idle.Reset(0)
	} else {
		s.idle.Reset(idleTimeout)
	}
}
