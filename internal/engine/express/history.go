package express

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/memory"
)

// The bounds on kept histories. Each counts as at least leastBytes, so the sizes also bound their number.
const (
	keptFor                     = 7 * 24 * time.Hour
	leastBytes, bytesPerMachine = 64 << 10, 64 << 20
	// A process keeps 256 small histories of a machine at once, and then ten a second.
	burstBytes, bytesPerSecond = 256 * leastBytes, 10 * leastBytes

	// keptAtOnce leaves most of the store's connections to other work.
	keptAtOnce = 2
	// keepTimeout is the longest that keeping its history delays an execution's answer.
	keepTimeout = 5 * time.Second
)

var errTooManyHistories = errors.New("its machine fails too often")

// histories decides which histories there is room for.
type histories struct {
	turns  chan struct{}
	logger *zap.Logger

	mu        sync.Mutex
	byMachine *lru.Cache[historyKind, *rate.Limiter]
}

// Successes use up none of the room for failures.
type historyKind struct {
	machineID string
	succeeded bool
}

func newHistories(logger *zap.Logger) *histories {
	byMachine, _ := lru.New[historyKind, *rate.Limiter](1 << 10) // fails only for a size below one
	return &histories{turns: make(chan struct{}, keptAtOnce), logger: chore.Sampled(logger, time.Minute), byMachine: byMachine}
}

func (h *histories) allowance(kind historyKind) *rate.Limiter {
	h.mu.Lock()
	defer h.mu.Unlock()
	allowance, ok := h.byMachine.Get(kind)
	if !ok {
		allowance = rate.NewLimiter(bytesPerSecond, burstBytes)
		h.byMachine.Add(kind, allowance)
	}
	return allowance
}

// TrimHistories deletes the kept histories that are beyond their bounds.
func (r *Runner) TrimHistories(ctx context.Context) error {
	return r.store.TrimKept(ctx, r.store.Now().Add(-keptFor), bytesPerMachine)
}

// keepHistory comes before an execution's answer, so that whoever hears of a failure can look at it.
func (x *execution) keepHistory(ctx context.Context) {
	r, status := x.runner, x.Ending().Status
	succeeded, keepAll := status == interp.Succeeded, r.options.KeepAll && x.start.Child == nil // a Map Run may have millions
	if status == interp.Aborted || (succeeded && !keepAll) {
		return
	}
	var allowance *rate.Limiter
	if succeeded || !keepAll {
		allowance = r.histories.allowance(historyKind{x.start.Revision.MachineID, succeeded})
	}
	err := errTooManyHistories
	if allowance == nil || allowance.AllowN(time.Now(), leastBytes) {
		err = x.storeHistory(ctx, allowance)
	}
	if err != nil && !succeeded {
		r.options.Counter.HistoryDropped()
		r.histories.logger.Warn("did not keep the history of a failed Express execution", zap.String("execution", x.start.ARN), zap.Error(err))
	}
}

// storeHistory charges what the history takes beyond leastBytes to an allowance, unless that is nil.
func (x *execution) storeHistory(ctx context.Context, allowance *rate.Limiter) error {
	r := x.runner
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	select {
	case r.histories.turns <- struct{}{}:
	case <-ctx.Done():
		cancel()
		return ctx.Err()
	}
	history, err := x.replay(ctx)
	if allowance != nil {
		history.Bytes = max(sizeOf(history.Events), leastBytes)
		allowance.ReserveN(time.Now(), min(history.Bytes, burstBytes)-leastBytes)
	}
	write := func() error {
		defer func() { cancel(); <-r.histories.turns }()
		if err != nil {
			return err
		}
		return r.options.Engine.KeepExpress(ctx, history)
	}
	if x.Ending().Status != interp.Succeeded {
		return write()
	}
	go write() //nolint:errcheck // a success's answer does not wait, and nothing depends on its history
	return nil
}

// replay returns a history that another goroutine may store.
func (x *execution) replay(ctx context.Context) (h engine.ExpressHistory, err error) {
	defer recoverInto(&err)
	reservation := x.runner.memory.Reserve()
	defer reservation.Release()
	events, whole := x.Replay(func(bytes int) error { return reservation.Resize(ctx, bytes, memory.Now) })
	h = engine.ExpressHistory{Start: x.start, StartedAt: x.Info().StartedAt, Ending: new(*x.Ending()), Events: events, Shortened: !whole}
	if output := h.Ending.Output; output != nil {
		h.Ending.Output = value.TrustedDoc(output.Text())
	}
	return h, nil
}

func sizeOf(events []interp.Event) (bytes int) {
	const withoutData = 200
	for i := range events {
		bytes += withoutData + events[i].DataBytes()
	}
	return bytes
}
