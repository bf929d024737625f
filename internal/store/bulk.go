package store

import (
	"cmp"
	"context"
	"math"
	"time"
)

// A BulkAction is the row of one. What its Status and Data mean is up to the API.
type BulkAction struct {
	ID               string
	Scope            Scope
	Status           string
	CreatedAt, DueAt time.Time
	Data             []byte
}

const selectBulkActions = `SELECT id, account, region, status, created_at, due_at, data FROM bulk_actions `

func (q Reader) scanBulkAction(row scanner) (a BulkAction, err error) {
	err = row.Scan(&a.ID, &a.Scope.Account, &a.Scope.Region, &a.Status, (*micros)(&a.CreatedAt), (*micros)(&a.DueAt), &a.Data)
	if err == nil {
		a.Data, err = q.store.installationKey().cell(bulkActionData, a.ID).open(a.Data)
	}
	return a, err
}

// BulkAction returns the one with the given id.
func (q Reader) BulkAction(id string) (BulkAction, error) {
	return q.scanBulkAction(q.row(selectBulkActions+`WHERE id = $1`, id))
}

// LockBulkAction is BulkAction for whoever changes it or its items.
func (tx *Tx) LockBulkAction(id string) (BulkAction, error) {
	return tx.scanBulkAction(tx.row(selectBulkActions+`WHERE id = $1 FOR UPDATE`, id))
}

// BulkActions returns all of a scope's, the newest first.
func (q Reader) BulkActions(scope Scope) ([]BulkAction, error) {
	return collect(q.querier, q.scanBulkAction, selectBulkActions+`WHERE account = $1 AND region = $2 ORDER BY created_at DESC`, scope.Account, scope.Region)
}

// CheckBulkActionQuota returns exceeded if a scope has more than the quota.
func (tx *Tx) CheckBulkActionQuota(scope Scope, quota int, exceeded error) error {
	return checkScopeQuota(tx, quota, exceeded, "bulk_actions", scope)
}

// SaveBulkAction inserts or updates one.
func (tx *Tx) SaveBulkAction(a BulkAction) error {
	return tx.exec(`
		INSERT INTO bulk_actions (id, account, region, status, created_at, due_at, data) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET status = excluded.status, due_at = excluded.due_at, data = excluded.data`,
		a.ID, a.Scope.Account, a.Scope.Region, a.Status, micros(a.CreatedAt), micros(a.DueAt), tx.store.installationKey().cell(bulkActionData, a.ID).seal(a.Data))
}

// DeleteBulkAction deletes one with its items.
func (tx *Tx) DeleteBulkAction(id string) error {
	return tx.exec(`DELETE FROM bulk_actions WHERE id = $1`, id)
}

// NextBulkAction returns the one that is due first, or ErrNotFound.
func (s *Store) NextBulkAction(ctx context.Context) (id string, dueAt time.Time, err error) {
	err = s.read(ctx).row(`SELECT id, due_at FROM bulk_actions ORDER BY due_at LIMIT 1`).Scan(&id, (*micros)(&dueAt))
	return id, dueAt, err
}

// ClaimBulkAction puts off one that is still due at a time, and reports whether it was. It needs no key.
func (s *Store) ClaimBulkAction(ctx context.Context, id string, dueAt, until time.Time) (claimed bool, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		count, err := tx.count(`UPDATE bulk_actions SET due_at = $3 WHERE id = $1 AND due_at = $2`, id, micros(dueAt), micros(until))
		claimed = count > 0
		return err
	})
	return claimed, err
}

// A BulkItem is an execution that a bulk action has counted. It is deleted with the execution.
type BulkItem struct {
	Ordinal int64
	ARN     string
	// ExecutionID and Redrives are as of the count. For a Map Run's child they are its parent's.
	ExecutionID string
	Redrives    int
	// Reason is empty unless it has been skipped.
	Reason string
}

// SaveBulkItem inserts an item, unless its execution is gone, or updates its Reason.
func (tx *Tx) SaveBulkItem(actionID string, item BulkItem) error {
	var reason any
	if item.Reason != "" {
		reason = tx.store.installationKey().cell(bulkItemReason, actionID, item.Ordinal).sealText(item.Reason)
	}
	return tx.exec(`
		INSERT INTO bulk_items (action_id, ordinal, execution_id, arn, generation, reason) SELECT $1, $2, id, $4, $5, $6 FROM executions WHERE id = $3
		ON CONFLICT (action_id, ordinal) DO UPDATE SET reason = excluded.reason`,
		actionID, item.Ordinal, item.ExecutionID, item.ARN, item.Redrives, reason)
}

// DeleteBulkItem forgets an item that is done.
func (tx *Tx) DeleteBulkItem(actionID string, ordinal int64) error {
	return tx.exec(`DELETE FROM bulk_items WHERE action_id = $1 AND ordinal = $2`, actionID, ordinal)
}

// BulkItems lists, the highest ordinal first, the items that have been skipped or else those that are pending.
func (q Reader) BulkItems(actionID string, skipped bool, page Page) ([]BulkItem, Position, error) {
	condition := `reason IS NULL`
	if skipped {
		condition = `reason IS NOT NULL`
	}
	scan := func(row scanner) (item BulkItem, err error) {
		var reason []byte
		if err = row.Scan(&item.Ordinal, &item.ARN, &item.ExecutionID, &item.Redrives, &reason); err == nil && skipped {
			err = q.store.installationKey().cell(bulkItemReason, actionID, item.Ordinal).openText(reason, &item.Reason)
		}
		return item, err
	}
	return collectPage(q.querier, page, scan, func(item BulkItem) Position { return Position{Number: item.Ordinal} },
		`SELECT ordinal, arn, execution_id, generation, reason FROM bulk_items WHERE action_id = $1 AND ordinal < $2 AND `+condition+` ORDER BY ordinal DESC`,
		actionID, cmp.Or(page.After.Number, math.MaxInt64))
}
