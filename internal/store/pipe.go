package store

import (
	"context"
	"slices"
	"time"
)

// PipeMemory is how long a pipe knows that it has delivered a message. No SQS queue keeps a message for longer.
const PipeMemory = 14 * 24 * time.Hour

// DeliveredMessages returns those of some keys that [Tx.RecordMessages] has been given.
func (q Reader) DeliveredMessages(keys []string) (map[string]bool, error) {
	return q.keysFrom(`SELECT id FROM pipe_messages WHERE id = $1`, keys)
}

// RecordMessages notes that messages have been delivered. It reports false if any had been noted before.
func (tx *Tx) RecordMessages(keys []string) (allNew bool, err error) {
	sorted := slices.Sorted(slices.Values(keys)) // in one order, so that two writes cannot deadlock
	inserted, err := tx.keysFrom(`INSERT INTO pipe_messages (id, delivered_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id`, sorted, micros(tx.store.Now()))
	return len(inserted) == len(keys), err
}

// keysFrom runs a query for each key, and collects the keys that it returns.
func (q querier) keysFrom(query string, keys []string, moreArgs ...any) (map[string]bool, error) {
	argLists := make([][]any, len(keys))
	for i, key := range keys {
		argLists[i] = append([]any{key}, moreArgs...)
	}
	found := map[string]bool{}
	return found, q.eachOf(func(row scanner) error {
		var key string
		err := row.Scan(&key)
		found[key] = true
		return err
	}, query, argLists)
}

// SetTrouble stores why a trigger does not work, or with "" that it does.
func (s *Store) SetTrouble(ctx context.Context, triggerARN, trouble string) error {
	return s.Write(ctx, func(tx *Tx) error {
		return tx.exec(`UPDATE triggers SET trouble = $2 WHERE arn = $1`, triggerARN, s.installationKey().cell(triggerTrouble, triggerARN).sealJSON(trouble))
	})
}
