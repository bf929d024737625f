package search

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// memoryWait is how long a search waits for memory before it gives up with [memory.ErrBusy].
	memoryWait = 5 * time.Second
	// memoryStep is the least by which a workspace grows.
	memoryStep = 256 << 10
)

// A workspace is the memory in which one execution after another is looked at. It is taken from the budget of executions.
type workspace struct {
	ctx         context.Context //nolint:containedctx // an expression allocates without one
	reservation *memory.Reservation
	rand        *rand.Rand

	used, reserved int
	refusal        error
}

// hold makes room for an execution's contents, in place of the last one's.
func (w *workspace) hold(c store.Contents) error {
	w.used, w.refusal = 0, nil
	w.Allocate(value.ParsedBytes(c.Input) + value.ParsedBytes(c.Output))
	return w.refusal
}

// Allocate is told of the memory that an expression takes.
func (w *workspace) Allocate(bytes int) bool {
	if w.used += bytes; w.used > w.reserved && w.refusal == nil {
		// The sealed contents that have been read ahead count too.
		w.refusal = w.reservation.Resize(w.ctx, store.ContentsBytes+w.used+memoryStep, time.Now().Add(memoryWait))
		if w.refusal == nil {
			w.reserved = w.used + memoryStep
		}
	}
	return w.refusal == nil
}
