package store

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// Running pages through the running executions that last started or were redriven
// before a time, oldest first. The first page comes after the zero summary.
func (s *Store) Running(ctx context.Context, after ExecutionSummary, before time.Time, limit int) ([]ExecutionSummary, error) {
	return collect(s.read(ctx), scanSummary, `
		SELECT `+summaryColumns+` FROM executions e
		WHERE e.status = $1 AND (e.changed_at, e.id) > ($2, $3) AND e.changed_at < $4
		ORDER BY e.changed_at, e.id LIMIT $5`,
		string(interp.Running), micros(after.ChangedAt), after.ExecutionID, micros(before), limit)
}

// Backlog counts the executions that callers have started and no worker has begun, unless they wait under a cap.
// It looks only among the newest that are running, so its cost is bounded however many wait.
func (s *Store) Backlog(ctx context.Context, among int) (count int, err error) {
	// Such an execution has no event but ExecutionStarted. An index on that would cost every step a write.
	err = s.read(ctx).row(`
		SELECT COUNT(*) FROM (
			SELECT last_event, queued_at FROM executions WHERE status = $1 AND label = '' ORDER BY changed_at DESC LIMIT $2) AS newest
		WHERE last_event = 1 AND COALESCE(queued_at, 0) = 0`, string(interp.Running), among).Scan(&count)
	return count, err
}

// CountRunning returns how many Standard executions are running.
func (s *Store) CountRunning(ctx context.Context) (count int64, err error) {
	err = s.read(ctx).row(`SELECT COUNT(*) FROM executions WHERE status = $1`, string(interp.Running)).Scan(&count)
	return count, err
}

// sweepBatch keeps each transaction of a sweep short.
const sweepBatch = 20

// closedBefore selects the executions that closed before the time $1.
const closedBefore = `status IN ('` + string(interp.Succeeded+"', '"+interp.Failed+"', '"+interp.TimedOut+"', '"+interp.Aborted) + `') AND changed_at < $1`

// CountClosedBefore returns how many executions closed before a time.
func (q Reader) CountClosedBefore(cutoff time.Time) (count int64, err error) {
	err = q.row(`SELECT COUNT(*) FROM executions WHERE `+closedBefore, micros(cutoff)).Scan(&count)
	return count, err
}

// Sweep deletes the executions that closed longer ago than the retention period, which frees their
// names, and then their Map Runs, the revisions that nothing needs and the deliveries that failed as long ago. It returns the number of
// executions. If a longer retention is stored meanwhile, it deletes no more of them.
// It leaves those that are being erased, since their children are found through them.
func (s *Store) Sweep(ctx context.Context, retention time.Duration) (total int64, err error) {
	cutoff := micros(s.Now().Add(-retention))
	for deleted := int64(sweepBatch); deleted == sweepBatch; total += deleted {
		err := s.Write(ctx, func(tx *Tx) (err error) {
			deleted, err = tx.count(`
				WITH expired AS MATERIALIZED (SELECT id FROM executions WHERE `+closedBefore+` AND NOT erasing LIMIT $2 FOR UPDATE SKIP LOCKED)
				DELETE FROM executions WHERE id IN (SELECT id FROM expired) AND (SELECT retention FROM installation) <= $3`,
				cutoff, sweepBatch, max(retention.Microseconds(), 0))
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, errors.Join(s.sweepMapRuns(ctx), s.sweepRevisions(ctx, cutoff),
		s.sweepRows(ctx, "deliveries", "failed_at <> 0 AND failed_at < $1", cutoff),
		s.sweepRows(ctx, "pipe_messages", "delivered_at < $1", micros(s.Now().Add(-PipeMemory))))
}

// sweepRows deletes, a batch at a time, the rows that meet a condition on the cutoff.
func (s *Store) sweepRows(ctx context.Context, table, condition string, cutoff micros) error {
	expired := `SELECT id FROM ` + table + ` WHERE ` + condition + ` LIMIT $2`
	for {
		if found, err := s.read(ctx).exists(expired, cutoff, 1); !found {
			return err
		}
		err := s.Write(ctx, func(tx *Tx) error {
			return tx.exec(`DELETE FROM `+table+` WHERE id IN (`+expired+`)`, cutoff, sweepBatch)
		})
		if err != nil {
			return err
		}
	}
}
