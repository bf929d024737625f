package store

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// An Account has a retention or quotas of its own. Zero is none.
type Account struct {
	ID                                           string
	Retention                                    time.Duration
	StartsPerSecond, OpenExecutions, StoredBytes int64

	// MeasuredBytes is what it stored when that was last measured. The next measurement is due at MeasureAt.
	MeasuredBytes int64
	MeasureAt     time.Time
}

// ownedBy selects an account's executions by their ARNs, since they outlive their machines.
// No name has a colon, so none can make an execution pass for another account's.
func ownedBy(account string) string {
	return `executions.arn LIKE '%:' || ` + account + ` || CASE WHEN kept_bytes IS NULL THEN ':execution:%' ELSE ':express:%:%:%' END`
}

// withOwnRetention selects the executions of the accounts whose retention meets a condition.
func withOwnRetention(condition string) string {
	return `EXISTS (SELECT 1 FROM accounts WHERE accounts.retention ` + condition + ` AND ` + ownedBy("accounts.id") + `)`
}

// Accounts returns all that have a retention or a quota, in order.
func (q Reader) Accounts() ([]Account, error) {
	return collect(q.querier, func(row scanner) (a Account, err error) {
		var retention int64
		err = row.Scan(&a.ID, &retention, &a.StartsPerSecond, &a.OpenExecutions, &a.StoredBytes, &a.MeasuredBytes, (*micros)(&a.MeasureAt))
		a.Retention = time.Duration(retention) * time.Microsecond
		return a, err
	}, `SELECT id, retention, starts_per_second, open_executions, stored_bytes, measured_bytes, measure_at FROM accounts ORDER BY id`)
}

// SaveAccount replaces an account's retention and quotas, and has it measured soon.
func (tx *Tx) SaveAccount(a Account) error {
	if a.Retention == 0 && a.StartsPerSecond == 0 && a.OpenExecutions == 0 && a.StoredBytes == 0 {
		return tx.exec(`DELETE FROM accounts WHERE id = $1`, a.ID)
	}
	return tx.exec(`
		INSERT INTO accounts (id, retention, starts_per_second, open_executions, stored_bytes) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET retention = $2, starts_per_second = $3, open_executions = $4, stored_bytes = $5, measure_at = 0`,
		a.ID, a.Retention.Microseconds(), a.StartsPerSecond, a.OpenExecutions, a.StoredBytes)
}

// LockStarts returns until when an account's starts have been used, and locks that until tx ends.
func (tx *Tx) LockStarts(account string) (usedTo time.Time, err error) {
	err = tx.row(`SELECT starts_used_to FROM accounts WHERE id = $1 FOR NO KEY UPDATE`, account).Scan((*micros)(&usedTo))
	if errors.Is(err, ErrNotFound) { // its quotas have just been removed
		return usedTo, nil
	}
	return usedTo, err
}

// UseStarts follows [Tx.LockStarts].
func (tx *Tx) UseStarts(account string, usedTo time.Time) error {
	return tx.exec(`UPDATE accounts SET starts_used_to = $2 WHERE id = $1`, account, micros(usedTo))
}

// CountOpen returns how many Standard executions of an account are running, without the children of Map Runs.
func (q Reader) CountOpen(account string) (count int64, err error) {
	err = q.row(`SELECT COUNT(*) FROM executions WHERE machine_id IN (SELECT id FROM machines WHERE account = $1) AND status = $2 AND label = ''`,
		account, string(interp.Running)).Scan(&count)
	return count, err
}

// CountClosedIn returns how many executions of an account closed before a time.
func (q Reader) CountClosedIn(account string, cutoff time.Time) (count int64, err error) {
	err = q.row(`SELECT COUNT(*) FROM executions WHERE `+closedBefore+` AND `+ownedBy("CAST($2 AS TEXT)"), micros(cutoff), account).Scan(&count)
	return count, err
}

// MeasureBytes adds up the data of an account's executions.
func (q Reader) MeasureBytes(account string) (total int64, err error) {
	sum := func(size, table string) string {
		return `COALESCE((SELECT SUM(` + size + `) FROM ` + table + ` WHERE execution_id = executions.id), 0)`
	}
	err = q.row(`SELECT CAST(COALESCE(SUM(`+
		sum(`length(input) + COALESCE(length(output), 0) + COALESCE(length(failure), 0)`, `execution_data`)+` + `+
		sum(`length(data)`, `events`)+` + `+sum(`length(data)`, `checkpoints`)+` + `+
		sum(`length(input) + COALESCE(length(outcome), 0)`, `map_runs JOIN map_children ON map_run = map_runs.id`)+
		`), 0) AS BIGINT) FROM executions WHERE `+ownedBy("CAST($1 AS TEXT)"), account).Scan(&total)
	return total, err
}

// SaveMeasurement stores an account's MeasuredBytes and a new MeasureAt, unless that has changed since the account was read.
func (s *Store) SaveMeasurement(ctx context.Context, a Account, next time.Time) (saved bool, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		count, err := tx.count(`UPDATE accounts SET measured_bytes = $2, measure_at = $3 WHERE id = $1 AND measure_at = $4`,
			a.ID, a.MeasuredBytes, micros(next), micros(a.MeasureAt))
		saved = count > 0
		return err
	})
	return saved, err
}
