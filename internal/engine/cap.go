package engine

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// Each start or redrive of a capped machine is queued: its workflow sleeps, and it takes no step.
// Workers admit the oldest while there is room, and wake their workflows.

const (
	// admissionTopic is notified when a queued execution, or a paused machine's call, may be able to go on.
	admissionTopic = "admissions"
	admittedAtOnce = 100
)

// SetMaxRunning caps how many of a Standard machine's executions run at once. Zero removes the cap.
func (e *Engine) SetMaxRunning(ctx context.Context, machine store.MachineSummary, most int) (store.Flow, error) {
	return e.store.ChangeFlow(ctx, machine, func(tx *store.Tx, flow *store.Flow) {
		flow.MaxRunning = most
		tx.Notify(admissionTopic)
	})
}

// queueIfCapped follows a start or a redrive. A Map Run's child is a part of its parent, and does not count.
func (x *execution) queueIfCapped(tx *store.Tx, flow store.Flow) error {
	if flow.MaxRunning == 0 || x.record.Origin.Child != nil {
		return nil
	}
	// An ancestor may be waiting for it, and would never make room.
	descends, err := tx.HasRunningAncestor(x.record.ExecutionID, x.record.Revision.MachineID)
	if err != nil {
		return err
	}
	if descends {
		return tx.SetQueued(x.record.ExecutionID, time.Time{})
	}
	tx.Notify(admissionTopic)
	return tx.SetQueued(x.record.ExecutionID, x.World.Now())
}

// advanceIfAdmitted lets a queued execution do nothing but time out.
func (x *execution) advanceIfAdmitted(strand interp.StrandID) {
	if !x.standing.Queued || !x.World.Now().Before(x.Deadline) {
		x.Advance(strand)
	}
}

func (w *Worker) admitExecutions(ctx context.Context) error {
	e := w.engine
	signal(w.slots.wanted) // a machine may have been resumed
	for {
		machineIDs, err := e.store.Read(ctx).MachinesToAdmit()
		for i := 0; i < len(machineIDs) && err == nil; i++ {
			err = e.store.Write(ctx, func(tx *store.Tx) error { return e.admit(tx, machineIDs[i]) })
		}
		if err != nil || len(machineIDs) == 0 {
			return err
		}
	}
}

func (e *Engine) admit(tx *store.Tx, machineID string) error {
	admitted, err := tx.Admit(machineID, admittedAtOnce)
	for i := 0; i < len(admitted) && err == nil; i++ {
		err = e.post(tx, wakeMessage(admitted[i].Workflow(), interp.Root))
	}
	return err
}
