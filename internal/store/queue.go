package store

import (
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// A strand's checkpoint can be an entry of one queue, whose name is in the column "activity". That is the
// ARN of an activity, or a name that the engine gives. This picks the checkpoints c in queue $1 at time $2.
var queued = `c.activity = $1 AND c.put_off_to <= $2 AND NOT ` + isHeld(`c.execution_id`)

// HasQueued reports whether any task is in an activity's queue. Of the activity it returns only the ARN and the key.
func (q Reader) HasQueued(activityARN string) (a Activity, queuing bool, err error) {
	a.ARN = activityARN
	err = q.row(`SELECT EXISTS (SELECT 1 FROM checkpoints c WHERE `+queued+`), key_id, reuse_seconds FROM activities WHERE arn = $1`,
		activityARN, micros(q.store.Now())).Scan(&queuing, &a.Encryption.KeyID, &a.Encryption.ReuseSeconds)
	return a, queuing, err
}

// OldestQueued returns the id of the execution whose task is next in an activity's queue.
func (tx *Tx) OldestQueued(activityARN string) (executionID string, err error) {
	oldest := `SELECT e.id FROM checkpoints c JOIN executions e ON e.id = c.execution_id WHERE ` + queued + ` ORDER BY c.written_at LIMIT 1`
	now := micros(tx.store.Now())
	// Pollers spread over the executions that are not locked, and wait for a lock only if all are.
	executionID, err = scanText(tx.row(oldest+` FOR NO KEY UPDATE OF e SKIP LOCKED`, activityARN, now))
	if errors.Is(err, ErrNotFound) {
		return scanText(tx.row(oldest, activityARN, now))
	}
	return executionID, err
}

// QueuedStrand returns the strand of an execution that has been in an activity's queue longest.
func (q Reader) QueuedStrand(activityARN, executionID string) (interp.StrandID, error) {
	return scanStrand(q.row(`SELECT fan_out, lane FROM checkpoints WHERE activity = $1 AND execution_id = $2 ORDER BY written_at LIMIT 1`,
		activityARN, executionID))
}

// PostponeTasks keeps an execution's tasks out of a queue until a time,
// and with wholeRevision those of all executions of its revision.
func (tx *Tx) PostponeTasks(queue, executionID string, wholeRevision bool, until time.Time) error {
	affected := `e.id = $3`
	if wholeRevision {
		affected = `e.revision_id = (SELECT revision_id FROM executions WHERE id = $3)`
	}
	return tx.exec(`
		UPDATE checkpoints SET put_off_to = $2
		WHERE activity = $1 AND EXISTS (SELECT 1 FROM executions e WHERE e.id = checkpoints.execution_id AND `+affected+`)`,
		queue, micros(until), executionID)
}

// WithdrawTasks takes an execution's tasks out of all queues.
func (tx *Tx) WithdrawTasks(executionID string) error {
	return tx.exec(`UPDATE checkpoints SET activity = NULL WHERE execution_id = $1 AND activity IS NOT NULL`, executionID)
}

// A QueueEntry is a strand in a queue.
type QueueEntry struct {
	Generation Generation
	Strand     interp.StrandID
	Since      time.Time
	// Paused says that its machine is.
	Paused bool
}

// QueueEntries returns the oldest entries of a queue.
func (q Reader) QueueEntries(queue string, limit int) ([]QueueEntry, error) {
	return collect(q.querier, func(row scanner) (e QueueEntry, err error) {
		err = row.Scan(&e.Generation.ExecutionID, &e.Generation.Redrives, &e.Generation.Epoch, &e.Strand.FanOut, &e.Strand.Lane, (*micros)(&e.Since), &e.Paused)
		return e, err
	}, `
		SELECT e.id, e.generation, e.epoch, c.fan_out, c.lane, c.written_at, EXISTS (SELECT 1 FROM machines WHERE id = e.machine_id AND `+isPaused+`)
		FROM checkpoints c JOIN executions e ON e.id = c.execution_id
		WHERE `+queued+` ORDER BY c.written_at LIMIT $3`, queue, micros(q.store.Now()), limit)
}

// TakeEntry keeps an entry out of its queue until a time, or until its checkpoint is written.
// It reports false if the entry has left, or is being written.
func (tx *Tx) TakeEntry(queue string, e QueueEntry, until time.Time) (bool, error) {
	count, err := tx.count(`
		WITH entry AS MATERIALIZED (
			SELECT slot FROM checkpoints WHERE execution_id = $1 AND activity = $2 AND written_at = $3 AND fan_out = $4 AND lane = $5 FOR UPDATE SKIP LOCKED)
		UPDATE checkpoints SET put_off_to = $6 WHERE execution_id = $1 AND slot IN (SELECT slot FROM entry)`,
		e.Generation.ExecutionID, queue, micros(e.Since), e.Strand.FanOut, e.Strand.Lane, micros(until))
	return count > 0, err
}

// UnattendedQueues returns the names of the queues that have entries, from the one that is first on.
// It leaves out those whose name is workerPrefix and the id of a worker that has its lease.
func (q Reader) UnattendedQueues(first, workerPrefix string) ([]string, error) {
	// Each name is one look at the index, however long its queue.
	return collect(q.querier, scanText, `
		WITH RECURSIVE queues (name) AS (
			SELECT MIN(activity) FROM checkpoints WHERE activity >= $1
			UNION ALL
			SELECT (SELECT MIN(activity) FROM checkpoints WHERE activity > name) FROM queues WHERE name IS NOT NULL)
		SELECT name FROM queues WHERE name IS NOT NULL AND name NOT IN (SELECT CAST($2 AS TEXT) || id FROM workers)`, first, workerPrefix)
}

// endOfPrefix returns a text that sorts after all the names that begin with a prefix.
func endOfPrefix(prefix string) string { return prefix + "\U0010FFFF" }
