package store

import (
	"time"
)

// A Usage is what one process has of a limit on calls, and what it waits for.
type Usage struct {
	Held, Waiting int
	// WaitingSince is when the oldest of those that wait began to.
	WaitingSince time.Time
}

// A usage counts while its process has a lease, and in any case if it was written after $2.
const usageCounts = `(written_at > $2 OR worker_id IN (SELECT id FROM workers))`

// Usages returns the usages of a limit by worker id, and the earliest that its rate lets a call begin.
// It leaves out those of processes that have no lease and have written nothing since a time.
func (q Reader) Usages(name string, since time.Time) (usages map[string]Usage, nextCall time.Time, err error) {
	usages = map[string]Usage{}
	err = q.each(func(row scanner) error {
		var id string
		var u Usage
		err := row.Scan((*micros)(&nextCall), &id, &u.Held, &u.Waiting, (*micros)(&u.WaitingSince))
		if id != "" { // the limit has no usage
			usages[id] = u
		}
		return err
	}, `
		SELECT next_call_at, COALESCE(worker_id, ''), COALESCE(held, 0), COALESCE(waiting, 0), COALESCE(waiting_since, 0)
		FROM limits LEFT JOIN limit_usages ON limit_name = name AND `+usageCounts+` WHERE name = $1`, name, micros(since))
	return usages, nextCall, err
}

// LockLimit locks a limit until tx ends. Whoever changes its usages holds that lock.
func (tx *Tx) LockLimit(name string) error { return tx.lock("limit " + name) }

// SaveUsage replaces a process's usage of a limit, and deletes those that [Reader.Usages] leaves out.
func (tx *Tx) SaveUsage(name string, since time.Time, workerID string, u Usage, nextCall time.Time) error {
	err := tx.exec(`INSERT INTO limits (name, next_call_at) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET next_call_at = excluded.next_call_at`, name, micros(nextCall))
	if err != nil {
		return err
	}
	err = tx.exec(`DELETE FROM limit_usages WHERE limit_name = $1 AND (worker_id = $3 OR NOT `+usageCounts+`)`, name, micros(since), workerID)
	if err != nil || u == (Usage{}) {
		return err
	}
	return tx.exec(`INSERT INTO limit_usages (limit_name, worker_id, held, waiting, waiting_since, written_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		name, workerID, u.Held, u.Waiting, micros(u.WaitingSince), micros(tx.store.Now()))
}
