package store

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// A Flow is how an operator has slowed a machine down.
type Flow struct {
	// PausedAt is zero unless it is paused.
	PausedAt time.Time
	// MaxRunning is its cap: how many of its executions may run at once. Zero is no cap.
	MaxRunning int
}

// A running execution of a capped machine has a queued_at: since when it waits to be admitted, or 0 once it is.
// A partial index serves only a query that repeats its condition.
const underCap = `status = '` + string(interp.Running) + `' AND queued_at IS NOT NULL`

// ChangeFlow lets change alter the Flow of an active machine.
func (s *Store) ChangeFlow(ctx context.Context, m MachineSummary, change func(*Tx, *Flow)) (flow Flow, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		// This waits for the starts that have seen the old cap.
		if err := tx.lock(m.ARN); err != nil {
			return err
		}
		if flow, err = tx.activeFlow(m.ID); err != nil {
			return err
		}
		wasCapped := flow.MaxRunning > 0
		change(tx, &flow)
		err := tx.exec(`UPDATE machines SET paused_at = $2, max_running = $3 WHERE id = $1`, m.ID, micros(flow.PausedAt), flow.MaxRunning)
		if err != nil || wasCapped || flow.MaxRunning == 0 {
			return err
		}
		return tx.exec(`UPDATE executions SET queued_at = 0 WHERE machine_id = $1 AND label = '' AND status = $2 AND queued_at IS NULL`, m.ID, string(interp.Running))
	})
	return flow, err
}

func (q Reader) activeFlow(machineID string) (flow Flow, err error) {
	var status string
	err = q.row(`SELECT status, paused_at, max_running FROM machines WHERE id = $1`, machineID).Scan(&status, (*micros)(&flow.PausedAt), &flow.MaxRunning)
	if err == nil && status != Active {
		err = ErrMachineDeleting
	}
	return flow, err
}

// isPaused is true of a paused machine, unless it is being deleted.
const isPaused = `paused_at > 0 AND status = '` + Active + `'`

// PausedMachines returns the ARNs of the machines that are paused.
func (q Reader) PausedMachines() ([]string, error) {
	return collect(q.querier, scanText, `SELECT arn FROM machines WHERE `+isPaused)
}

// SetQueued puts an execution under its machine's cap. It waits to be admitted, unless since is zero.
func (tx *Tx) SetQueued(executionID string, since time.Time) error {
	return tx.exec(`UPDATE executions SET queued_at = $2 WHERE id = $1`, executionID, micros(since))
}

// HasRunningAncestor reports whether an execution was started, directly or not, by a running execution of a machine.
func (q Reader) HasRunningAncestor(executionID, machineID string) (bool, error) {
	return q.exists(`
		WITH RECURSIVE ancestors (id, machine_id, status, started_by) AS (
			SELECT id, machine_id, status, started_by FROM executions WHERE id = (SELECT started_by FROM executions WHERE id = $1)
			UNION ALL
			SELECT e.id, e.machine_id, e.status, e.started_by FROM executions e JOIN ancestors a ON e.id = a.started_by AND a.status = $3)
		SELECT id FROM ancestors WHERE machine_id = $2 AND status = $3 LIMIT 1`, executionID, machineID, string(interp.Running))
}

// roomUnderCap is how many more executions the machine m may admit, or else $1. All may end once it is deleted.
const roomUnderCap = `CASE WHEN m.max_running = 0 OR m.status <> '` + Active + `' THEN $1
	ELSE m.max_running - (SELECT COUNT(*) FROM executions WHERE machine_id = m.id AND ` + underCap + ` AND queued_at = 0) END`

// MachinesToAdmit returns the ids of the machines that have room for an execution that waits.
func (q Reader) MachinesToAdmit() ([]string, error) {
	// Each machine is one look at the index, however many wait.
	return collect(q.querier, scanText, `
		WITH RECURSIVE capped (id) AS (
			SELECT MIN(machine_id) FROM executions WHERE `+underCap+`
			UNION ALL
			SELECT (SELECT MIN(machine_id) FROM executions WHERE `+underCap+` AND machine_id > capped.id) FROM capped WHERE capped.id IS NOT NULL)
		SELECT m.id FROM capped JOIN machines m ON m.id = capped.id
		WHERE `+roomUnderCap+` > 0 AND EXISTS (SELECT 1 FROM executions WHERE machine_id = m.id AND `+underCap+` AND queued_at > 0)`, 1)
}

// Admit admits those of a machine's executions that have waited longest, as far as it has room, and makes their strands due.
func (tx *Tx) Admit(machineID string, most int) (admitted []ExecutionSummary, err error) {
	if err := tx.lock("admit " + machineID); err != nil {
		return nil, err
	}
	room, err := scanNumber(tx.row(`SELECT `+roomUnderCap+` FROM machines m WHERE m.id = $2`, most, machineID))
	if err != nil || room <= 0 {
		return nil, err
	}
	admitted, err = collect(tx.querier, scanSummary, `
		SELECT `+summaryColumns+` FROM executions e WHERE machine_id = $1 AND `+underCap+` AND queued_at > 0
		ORDER BY queued_at LIMIT $2 FOR NO KEY UPDATE`, machineID, min(int(room), most))
	for i := 0; i < len(admitted) && err == nil; i++ {
		if err = tx.SetQueued(admitted[i].ExecutionID, time.Time{}); err == nil {
			err = tx.exec(`UPDATE checkpoints SET due_at = $2 WHERE execution_id = $1 AND state <> ''`, admitted[i].ExecutionID, roughly(tx.store.Now()))
		}
	}
	return admitted, err
}
