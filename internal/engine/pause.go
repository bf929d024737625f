package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// A Standard execution learns that its machine is paused with the lock that each step takes. Its attempts
// then wait in the machine's queue "needs pause". An Express execution takes no lock, and asks [Engine.IsPaused].

const (
	// pauseTopic is notified when a machine is paused or resumed.
	pauseTopic = "pauses"
	// lostNotice is how soon a process looks again by itself when nothing is known to wait, in case a notification was lost.
	lostNotice = 5 * time.Second
)

// SetPaused pauses or resumes a machine. Doing so again changes nothing.
func (e *Engine) SetPaused(ctx context.Context, machine store.MachineSummary, paused bool) (store.Flow, error) {
	flow, err := e.store.ChangeFlow(ctx, machine, func(tx *store.Tx, flow *store.Flow) {
		if !paused {
			flow.PausedAt = time.Time{}
		} else if flow.PausedAt.IsZero() {
			flow.PausedAt = e.store.Now()
		}
		tx.Notify(pauseTopic)
		tx.Notify(admissionTopic)
	})
	if err != nil {
		return flow, err
	}
	return flow, e.pauses.read(ctx, e.store) // so that the caller's next start sees it
}

// waitIfPaused reports whether an attempt that is about to begin must not.
func (x *execution) waitIfPaused(id interp.AttemptID) bool {
	switch {
	case !x.standing.Paused:
		return false
	case x.standing.MachineDeleted: // which must not let its calls go
		x.FailDeleted()
		x.wakeIfClosing()
	default:
		x.Postpone(id, holdupQueue(NeedsResume, x.record.Revision.MachineARN))
	}
	return true
}

// pauses is a process's copy of which machines are paused.
type pauses struct {
	// reading keeps an older reading from replacing a newer one.
	reading chan struct{}
	latest  atomic.Pointer[pausedMachines]
}

type pausedMachines struct {
	sortedARNs []string
	outdated   chan struct{}
}

func newPauses() *pauses {
	p := &pauses{reading: make(chan struct{}, 1)}
	p.latest.Store(&pausedMachines{outdated: make(chan struct{})})
	return p
}

func (p *pauses) read(ctx context.Context, s *store.Store) error {
	select {
	case p.reading <- struct{}{}:
		defer func() { <-p.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	arns, err := s.Read(ctx).PausedMachines()
	if slices.Sort(arns); err == nil && !slices.Equal(arns, p.latest.Load().sortedARNs) {
		close(p.latest.Swap(&pausedMachines{arns, make(chan struct{})}).outdated)
	}
	return err
}

func (m *pausedMachines) has(machineARN string) bool {
	_, found := slices.BinarySearch(m.sortedARNs, machineARN)
	return found
}

// ReadPauses brings [Engine.IsPaused] up to date.
func (e *Engine) ReadPauses(ctx context.Context) error { return e.pauses.read(ctx, e.store) }

// WatchPauses keeps [Engine.IsPaused] up to date until ctx ends.
func (e *Engine) WatchPauses(ctx context.Context) {
	e.onEach(ctx, pauseTopic, "read which machines are paused", e.ReadPauses)
}

// IsPaused reports whether a machine is paused, without asking the store.
func (e *Engine) IsPaused(machineARN string) bool { return e.pauses.latest.Load().has(machineARN) }

// AwaitPaused returns once [Engine.IsPaused] would give that answer.
func (e *Engine) AwaitPaused(ctx context.Context, machineARN string, paused bool) error {
	for machines := e.pauses.latest.Load(); machines.has(machineARN) != paused; machines = e.pauses.latest.Load() {
		select {
		case <-machines.outdated:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// onEach calls do at once and then after each notification of a topic, until ctx ends.
func (e *Engine) onEach(ctx context.Context, topic, what string, do func(context.Context) error) {
	notices := e.store.Subscribe(topic)
	defer notices.Close()
	for ctx.Err() == nil {
		pause := lostNotice
		if err := do(ctx); err != nil && ctx.Err() == nil {
			e.options.Logger.Warn("could not "+what+"; it will be tried again", zap.Error(err))
			pause = recheck
		}
		select {
		case <-notices.C:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
