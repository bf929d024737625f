package store

import (
	"context"
	"errors"
	"slices"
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

// CountClosedBefore returns how many executions closed before a time, in the accounts that have no retention of their own.
func (q Reader) CountClosedBefore(cutoff time.Time) (count int64, err error) {
	err = q.row(`SELECT COUNT(*) FROM executions WHERE `+closedBefore+` AND NOT `+withOwnRetention(`> 0`), micros(cutoff)).Scan(&count)
	return count, err
}

// Sweep deletes the executions that closed longer ago than the retention period, which frees their
// names, and then their Map Runs, the revisions that nothing needs and the deliveries that failed as long ago. It returns the number of
// executions. If a longer retention is stored meanwhile, it deletes no more of them.
// It leaves the accounts that have a retention of their own.
func (s *Store) Sweep(ctx context.Context, retention time.Duration) (total int64, err error) {
	cutoff := micros(s.Now().Add(-retention))
	if total, err = s.sweepExecutions(ctx, retention, `(SELECT retention FROM installation) <= $5 AND NOT `+withOwnRetention(`> 0`)); err != nil {
		return total, err
	}
	return total, errors.Join(s.sweepMapRuns(ctx), s.sweepRevisions(ctx, cutoff),
		s.sweepRows(ctx, "deliveries", "failed_at <> 0 AND failed_at < $1", cutoff),
		s.sweepRows(ctx, "pipe_messages", "delivered_at < $1", micros(s.Now().Add(-PipeMemory))))
}

// SweepAccounts deletes the expired executions of the accounts that have a retention of their own, and returns their number.
// It deletes their Map Runs too, since an installation with no retention never calls [Store.Sweep].
func (s *Store) SweepAccounts(ctx context.Context) (total int64, err error) {
	accounts, err := s.Read(ctx).Accounts()
	swept := map[time.Duration]bool{0: true}
	for i := 0; i < len(accounts) && err == nil; i++ {
		if retention := accounts[i].Retention; !swept[retention] {
			var deleted int64
			deleted, err = s.sweepExecutions(ctx, retention, withOwnRetention(`= $5`))
			total, swept[retention] = total+deleted, true
		}
	}
	if err == nil && len(swept) > 1 {
		err = s.sweepMapRuns(ctx)
	}
	return total, err
}

// sweepExecutions deletes the expired executions that meet a condition, in which $5 is the retention.
// It leaves those that are being erased, since their children are found through them.
func (s *Store) sweepExecutions(ctx context.Context, retention time.Duration, condition string) (total int64, err error) {
	cutoff := micros(s.Now().Add(-retention))
	for _, status := range []interp.Status{interp.Succeeded, interp.Failed, interp.TimedOut, interp.Aborted} {
		// Each batch begins where the last one ended, so that the executions that stay are read only once.
		for from := int64(0); ; {
			var deleted []int64
			err := s.Write(ctx, func(tx *Tx) (err error) {
				deleted, err = collect(tx.querier, func(row scanner) (closedAt int64, err error) {
					err = row.Scan(&closedAt)
					return closedAt, err
				}, `
					WITH expired AS MATERIALIZED (
						SELECT id FROM executions WHERE status = $1 AND changed_at >= $2 AND changed_at < $3 AND NOT erasing AND `+condition+`
						ORDER BY changed_at LIMIT $4 FOR UPDATE SKIP LOCKED)
					DELETE FROM executions WHERE id IN (SELECT id FROM expired) RETURNING changed_at`,
					string(status), from, cutoff, sweepBatch, max(retention.Microseconds(), 0))
				return err
			})
			if err != nil {
				return total, err
			}
			if total += int64(len(deleted)); len(deleted) < sweepBatch {
				break
			}
			from = slices.Max(deleted)
		}
	}
	return total, nil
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
