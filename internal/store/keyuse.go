package store

import (
	"maps"
	"slices"
	"time"
)

// KeyUses returns when each access key was last used, by its id.
func (q Reader) KeyUses() (map[string]time.Time, error) {
	uses := map[string]time.Time{}
	return uses, q.each(func(row scanner) error {
		var id string
		var at time.Time
		err := row.Scan(&id, (*micros)(&at))
		uses[id] = at
		return err
	}, `SELECT key_id, used_at FROM access_key_uses`)
}

// SaveKeyUses stores the uses that are later than the stored ones.
func (tx *Tx) SaveKeyUses(uses map[string]time.Time) error {
	for _, id := range slices.Sorted(maps.Keys(uses)) { // in order, so that two processes cannot deadlock
		err := tx.exec(`
			INSERT INTO access_key_uses (key_id, used_at) VALUES ($1, $2)
			ON CONFLICT (key_id) DO UPDATE SET used_at = $2 WHERE access_key_uses.used_at < $2`, id, micros(uses[id]))
		if err != nil {
			return err
		}
	}
	return nil
}
