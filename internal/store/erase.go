package store

import (
	"context"
	"encoding/binary"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
)

// SetStartedBy records which execution started another.
func (tx *Tx) SetStartedBy(id, starterID string) error {
	return tx.exec(`UPDATE executions SET started_by = $2 WHERE id = $1`, id, starterID)
}

// MapRunOfExpressChild returns the Map Run that the ARN of an Express execution points to.
func (q Reader) MapRunOfExpressChild(executionARN string) (*MapRun, error) {
	key, err := uuid.Parse(arn.Of(executionARN).LastPart())
	if err != nil {
		return nil, ErrNotFound
	}
	return q.MapRun(int64(binary.BigEndian.Uint64(key[:8])))
}

// StartedBy returns, by id, some of the executions that one has started. They come after an id, which may be empty.
func (q Reader) StartedBy(starterID, after string, limit int) ([]ExecutionSummary, error) {
	return collect(q.querier, scanSummary,
		`SELECT `+summaryColumns+` FROM executions e WHERE e.started_by = $1 AND e.id > $2 ORDER BY e.id LIMIT $3`, starterID, after, limit)
}

// MarkErasing marks an execution as being erased.
func (tx *Tx) MarkErasing(id string) error {
	return tx.exec(`UPDATE executions SET erasing = TRUE WHERE id = $1`, id)
}

// IsErasing reports whether an execution exists and has been marked by [Tx.MarkErasing].
func (q Reader) IsErasing(id string) (bool, error) {
	return q.exists(`SELECT id FROM executions WHERE id = $1 AND erasing`, id)
}

// MapRunsOf returns all of an execution's Map Runs.
func (q Reader) MapRunsOf(executionID string) ([]*MapRun, error) {
	return collect(q.querier, scanMapRun, selectMapRuns+`WHERE execution_id = $1`, executionID)
}

// FirstChild returns the lowest ordinal that a Map Run still has.
func (q Reader) FirstChild(r *MapRun) (int64, error) {
	return scanNumber(q.row(`SELECT ordinal FROM map_children WHERE map_run = $1 ORDER BY ordinal LIMIT 1`, r.ID))
}

// DeleteChildren deletes a Map Run's copies of the inputs and outcomes of its children, from one ordinal up to another.
func (tx *Tx) DeleteChildren(r *MapRun, from, to int64) error {
	return tx.exec(`DELETE FROM map_children WHERE map_run = $1 AND ordinal >= $2 AND ordinal < $3`, r.ID, from, to)
}

// EraseExecution is [Tx.DeleteExecution], and also deletes the deliveries that hold the execution's data.
func (tx *Tx) EraseExecution(id string) error {
	if err := tx.exec(`DELETE FROM deliveries WHERE execution_arn <> '' AND execution_arn = (SELECT arn FROM executions WHERE id = $1)`, id); err != nil {
		return err
	}
	return tx.DeleteExecution(id)
}

// DeleteExecution deletes an execution with all its rows. Its Map Runs must have no children left.
func (tx *Tx) DeleteExecution(id string) error {
	if err := tx.exec(`DELETE FROM executions WHERE id = $1`, id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM map_runs WHERE execution_id = $1`, id)
}

// ExecutionsWithJobs returns the ids of the executions that have a job in the outbox.
func (s *Store) ExecutionsWithJobs(ctx context.Context) (map[string]bool, error) {
	return WithKeys(ctx, s, func(q Reader) (map[string]bool, error) {
		ids := map[string]bool{}
		return ids, q.each(func(row scanner) error {
			var m LeasedMessage
			if err := row.Scan(&m.ID, &m.data); err != nil {
				return err
			}
			err := s.installationKey().cell(messageData, m.ID).openJSON(m.data, &m.Message)
			ids[m.Generation.ExecutionID] = true
			return err
		}, `SELECT id, data FROM outbox WHERE job IS NOT NULL`)
	})
}
