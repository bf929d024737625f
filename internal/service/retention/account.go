package retention

import (
	"cmp"
	"context"
	"slices"

	"github.com/stepstead/stepstead/internal/store"
)

// ChangeAccount changes an account's own retention and quotas. Unless mayDelete is set, it may return a [*LossError].
func ChangeAccount(ctx context.Context, s *store.Store, id string, mayDelete bool, change func(*store.Account) error) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		if _, err := tx.LockRetention(); err != nil {
			return err
		}
		common, err := Current(tx.Reader)
		if err != nil {
			return err
		}
		accounts, err := tx.Accounts()
		if err != nil {
			return err
		}
		account := store.Account{ID: id}
		if i := slices.IndexFunc(accounts, func(a store.Account) bool { return a.ID == id }); i >= 0 {
			account = accounts[i]
		}
		before := cmp.Or(account.Retention, common)
		if err := change(&account); err != nil {
			return err
		}
		if after := cmp.Or(account.Retention, common); !mayDelete && after != 0 && (before == 0 || after < before) {
			if expired, err := tx.CountClosedIn(id, s.Now().Add(-after)); err != nil || expired > 0 {
				return cmp.Or[error](err, &LossError{after, expired})
			}
		}
		return tx.SaveAccount(account)
	})
}
