package trace

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// MaxEvents is the length of the longest history that is read.
const MaxEvents = 250_000

// ErrTooLong reports a history of more than [MaxEvents].
var ErrTooLong = fmt.Errorf("the history is too long to draw: the limit is %d events", MaxEvents)

// A History is the outline of an execution's events. The event with id N is at N-1.
type History struct {
	WorkflowID string
	Events     []wire.Event
	// Holdups is as of the last update.
	Holdups []wire.Holdup
	// Shortened says that events are missing before the last.
	Shortened bool
	// Trigger is nil unless one started the execution.
	Trigger *wire.Firing
}

// FirstState returns the state that the execution began in, or "" if it has entered none yet.
func (h History) FirstState() string {
	if len(h.Events) < 2 {
		return ""
	}
	return h.Events[1].State
}

// Update returns an execution's history, asking only for what h lacks. It makes at least
// one call, so that the caller's permission is checked. It does not change h.
func (h History) Update(ctx context.Context, client wire.Client, executionARN string) (History, error) {
	h.Events = slices.Clip(h.Events)
	for {
		page, err := wire.TraceExecution.Call(ctx, client, wire.TraceExecutionInput{ExecutionARN: executionARN, After: int64(len(h.Events))})
		if err != nil {
			return History{}, err
		}
		if page.LastEventID > MaxEvents {
			return History{}, ErrTooLong
		}
		if len(h.Events) > 0 && page.WorkflowID != h.WorkflowID {
			h = History{} // it was redriven, or another execution now has the name
			continue
		}
		h = History{page.WorkflowID, append(h.Events, page.Events...), page.Holdups, page.Shortened, page.Trigger}
		if len(page.Events) == 0 || int64(len(h.Events)) >= page.LastEventID {
			return h, nil
		}
	}
}
