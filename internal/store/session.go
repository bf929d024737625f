package store

import (
	"context"
	"time"
)

// InsertSession adds a session of the console.
func (s *Store) InsertSession(ctx context.Context, id string, life time.Duration) error {
	_, err := s.insertExpiring(ctx, id, life)
	return err
}

// InsertSentForm notes that a form of the console was sent, and reports whether that is new.
// Forms share the table of sessions, so the id must be one that no session can have.
func (s *Store) InsertSentForm(ctx context.Context, id string, life time.Duration) (isNew bool, err error) {
	return s.insertExpiring(ctx, id, life)
}

// insertExpiring also deletes the rows that have expired.
func (s *Store) insertExpiring(ctx context.Context, id string, life time.Duration) (isNew bool, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		now := s.Now()
		if err := tx.exec(`DELETE FROM sessions WHERE expires_at < $1`, micros(now)); err != nil {
			return err
		}
		count, err := tx.count(`INSERT INTO sessions (id, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, id, micros(now.Add(life)))
		isNew = count > 0
		return err
	})
	return isNew, err
}

// HasSession reports whether a session was inserted and has not been deleted.
func (s *Store) HasSession(ctx context.Context, id string) (bool, error) {
	return s.read(ctx).exists(`SELECT id FROM sessions WHERE id = $1`, id)
}

// DeleteSession writes nothing if there is no such session.
func (s *Store) DeleteSession(ctx context.Context, id string) error {
	if found, err := s.HasSession(ctx, id); !found {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error { return tx.exec(`DELETE FROM sessions WHERE id = $1`, id) })
}
