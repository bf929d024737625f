package store

import (
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// A Holdup is something that keeps an execution waiting, although its definition does not.
type Holdup struct {
	ExecutionID string
	// State is empty if the whole execution waits.
	State string
	// Reason is what [Tx.SaveHoldup] was given, or else the name of the queue that the state's strands are in.
	Reason string
	Since  time.Time
}

// SaveHoldup records why an execution cannot take a step. The record ends with its next step, or when it expires.
func (tx *Tx) SaveHoldup(executionID, reason string, lifetime time.Duration) error {
	now := tx.store.Now()
	return tx.exec(`
		INSERT INTO holdups (execution_id, stamp, reason, since, expires_at) SELECT id, stamp, $2, $3, $4 FROM executions WHERE id = $1
		ON CONFLICT (execution_id) DO UPDATE SET stamp = excluded.stamp, reason = excluded.reason, expires_at = excluded.expires_at,
		since = CASE WHEN holdups.stamp = excluded.stamp AND holdups.expires_at > excluded.since THEN holdups.since ELSE excluded.since END`,
		executionID, reason, micros(now), micros(now.Add(lifetime)))
}

// Holdups returns the saved holdups of running executions, and one for each state that has
// strands in the queues whose names begin with a prefix. An empty executionID stands for all.
// One that is held for a restart has heldReason, and one that its machine's cap keeps waiting has queuedReason.
func (q Reader) Holdups(executionID, queuePrefix, heldReason, queuedReason string) ([]Holdup, error) {
	ofExecution, args := ``, []any{micros(q.store.Now()), string(interp.Running), queuePrefix, endOfPrefix(queuePrefix), heldReason, queuedReason}
	if executionID != "" {
		ofExecution, args = ` AND execution_id = $7`, append(args, executionID)
	}
	// Given a join, either database may read all the running executions.
	return collect(q.querier, func(row scanner) (h Holdup, err error) {
		err = row.Scan(&h.ExecutionID, &h.State, &h.Reason, (*micros)(&h.Since))
		return h, err
	}, `
		SELECT execution_id, '' AS state, reason, since FROM holdups h
		WHERE expires_at > $1 AND stamp = (SELECT CASE WHEN e.status = $2 THEN e.stamp END FROM executions e WHERE e.id = h.execution_id)`+ofExecution+`
		UNION ALL
		SELECT execution_id, '', CAST($5 AS TEXT), MIN(noticed_at) FROM holds h JOIN restarts r ON r.id = h.restart_id JOIN executions e ON e.id = h.execution_id
		WHERE e.status = $2`+ofExecution+` GROUP BY execution_id
		UNION ALL
		SELECT execution_id, '', CAST($6 AS TEXT), queued_at FROM (SELECT id AS execution_id, queued_at FROM executions WHERE `+underCap+`) AS capped
		WHERE queued_at > 0`+ofExecution+`
		UNION ALL
		SELECT execution_id, state, activity, MIN(written_at) FROM checkpoints
		WHERE activity >= $3 AND activity < $4`+ofExecution+` GROUP BY execution_id, state, activity
		ORDER BY state`, args...)
}
