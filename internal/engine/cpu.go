package engine

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/time/rate"
)

const (
	// An expression's work counts as memory until it ends, so growth by costlyBytes shows that it is costly.
	costlyBytes = 1 << 20
	// These bound the time that is charged for costlyBytes. Some work is announced
	// before it is done, and some of the time since the last charge may have gone on waiting.
	leastCharge, mostCharge = time.Millisecond, 5 * time.Millisecond
	// cpuBurst is the most that is charged at once.
	cpuBurst = 20 * time.Millisecond
)

// newCPUBudget returns the nanoseconds that costly expressions may compute for. It leaves one core to other work.
func newCPUBudget() *rate.Limiter {
	cores := max(float64(runtime.GOMAXPROCS(0)-1), 0.5)
	return rate.NewLimiter(rate.Limit(cores*float64(time.Second)), int(cpuBurst))
}

// A CPUMeter charges one execution's costly expressions to a budget that the process's executions share.
// Without it, a request would wait at each read and write until every such expression had had its time slice.
type CPUMeter struct {
	budget *rate.Limiter
	// The execution had so many bytes when it was last charged.
	bytes     int
	chargedAt time.Time
}

// NewCPUMeter returns the meter of an execution that holds so many bytes.
func (e *Engine) NewCPUMeter(bytes int) CPUMeter { return CPUMeter{e.cpu, bytes, time.Now()} }

// Charge is told of each change in the execution's memory, and waits while the budget is spent.
func (m *CPUMeter) Charge(ctx context.Context, bytes int) {
	m.bytes = min(m.bytes, bytes)
	if growth := (bytes - m.bytes) / costlyBytes; growth > 0 {
		charge := min(max(time.Since(m.chargedAt), time.Duration(growth)*leastCharge), time.Duration(growth)*mostCharge, cpuBurst)
		_ = m.budget.WaitN(ctx, int(charge)) // whoever ended ctx ends the step too
		m.bytes, m.chargedAt = bytes, time.Now()
	}
}
