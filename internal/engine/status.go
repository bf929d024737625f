package engine

import (
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// A StatusChange is the start, the redrive or the end of an execution. Its record must not be changed or kept.
type StatusChange struct {
	*store.Execution
	At time.Time
	// Ending is nil unless the execution has ended. The record lacks its output and failure.
	Ending           *interp.Ending
	WhyNotRedrivable string
}

// announceOpening announces an execution if a step's events start or redrive it.
func (e *Engine) announceOpening(tx *store.Tx, x *execution, events []interp.Event) error {
	i := slices.IndexFunc(events, func(event interp.Event) bool {
		return event.Type == interp.ExecutionStarted || event.Type == interp.ExecutionRedriven
	})
	if i < 0 {
		return nil
	}
	return e.announce(tx, x, events[i].Time, nil)
}

func (e *Engine) announce(tx *store.Tx, x *execution, at time.Time, ending *interp.Ending) error {
	if e.options.OnStatusChange == nil {
		return nil
	}
	record := x.record
	reason := interp.WhyNotRedrivable(record.Status, x.LastEventID(), record.Origin.Limits, record.StartedAt, at, at)
	if x.World.MachineDeleted {
		reason = machineDeletedReason
	}
	return e.options.OnStatusChange(tx, StatusChange{Execution: record, At: at, Ending: ending, WhyNotRedrivable: reason})
}
