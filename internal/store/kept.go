package store

import (
	"context"
	"time"
)

// An Express execution whose history is kept is a closed execution that has no checkpoints.

// SetKeptBytes puts an Express execution under the bounds of [Store.TrimKept].
func (tx *Tx) SetKeptBytes(id string, bytes int) error {
	return tx.exec(`UPDATE executions SET kept_bytes = $2 WHERE id = $1`, id, bytes)
}

// TrimKept deletes the Express executions that closed before a time, and each machine's oldest beyond a size.
func (s *Store) TrimKept(ctx context.Context, before time.Time, bytesPerMachine int) error {
	ids, err := collect(s.read(ctx), scanText, `
		SELECT id FROM (
			SELECT id, changed_at, SUM(kept_bytes) OVER (PARTITION BY machine_id ORDER BY changed_at DESC, id DESC) AS with_newer
			FROM executions WHERE kept_bytes IS NOT NULL) AS kept
		WHERE changed_at < $1 OR with_newer > CAST($2 AS BIGINT)`, micros(before), bytesPerMachine)
	for ; len(ids) > 0 && err == nil; ids = ids[min(sweepBatch, len(ids)):] {
		err = s.Write(ctx, func(tx *Tx) error {
			for _, id := range ids[:min(sweepBatch, len(ids))] {
				// What it started is found through it while it is being erased.
				if err := tx.exec(`DELETE FROM executions WHERE id = $1 AND NOT erasing`, id); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}
