package store

import (
	"cmp"
	"time"
)

// EarliestFiring returns the earliest next firing of any trigger, or zero if there is none.
func (q Reader) EarliestFiring() (at time.Time, err error) {
	err = q.row(`SELECT COALESCE(MIN(next_firing_at), 0) FROM triggers WHERE next_firing_at <> 0`).Scan((*micros)(&at))
	return at, err
}

// AccountsDueToFire returns the accounts with a trigger whose next firing is not after a time.
func (q Reader) AccountsDueToFire(at time.Time) ([]string, error) {
	return collect(q.querier, scanText, `SELECT DISTINCT account FROM triggers WHERE next_firing_at <> 0 AND next_firing_at <= $1`, micros(at))
}

// TriggersDueToFire returns such triggers of one account, the longest due first. One that is damaged has no Spec.
func (q Reader) TriggersDueToFire(account string, at time.Time, limit int) ([]Trigger, error) {
	return collect(q.querier, q.scanAnyTrigger,
		selectTriggers+`WHERE account = $1 AND next_firing_at <> 0 AND next_firing_at <= $2 ORDER BY next_firing_at LIMIT $3`, account, micros(at), limit)
}

// SaveLostUntil records that the database may have lost commits that were made up to a time.
func (tx *Tx) SaveLostUntil(at time.Time) error {
	return tx.exec(`UPDATE installation SET lost_until = $1 WHERE lost_until < $1`, micros(at))
}

// LostUntil returns the latest time that [Tx.SaveLostUntil] has recorded, or zero.
func (q Reader) LostUntil() (at time.Time, err error) {
	err = q.row(`SELECT lost_until FROM installation`).Scan((*micros)(&at))
	return at, err
}

// DisableTriggers disables every rule, schedule, pipe and webhook.
func (tx *Tx) DisableTriggers() error {
	err := tx.exec(`UPDATE triggers SET enabled = FALSE, next_firing_at = 0, revision = $1 WHERE kind IN ($2, $3, $4, $5)`,
		newRevision(), string(Rule), string(Schedule), string(Pipe), string(Webhook))
	return cmp.Or(err, tx.noteChange(Rule))
}
