package trigger_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestADeliveryWaitsForItsAccountsQuota(t *testing.T) {
	r := newReplica(t)
	r.Check(r.Write(t.Context(), func(tx *store.Tx) error {
		return tx.SaveAccount(store.Account{ID: api.DefaultAccount, OpenExecutions: 1})
	}))
	r.Check(r.Quotas().Reload(t.Context()))
	target := r.to("orders")
	target.RetryPolicy = wire.RuleRetryPolicy{MaximumRetryAttempts: new(0)}
	r.rule("paid", fromShop, target)
	r.put("{}")
	r.put("{}")
	r.work()
	testenv.Await(t, "a start and a refusal", func() bool {
		return len(r.started(target.ARN)) == 1 && slices.Equal(codesOf(r.troubled()), []string{"QUOTA_EXCEEDED"})
	})
	r.Settle(r.started(target.ARN)[0].Generation)
	testenv.Await(t, "the second start", func() bool {
		r.skipped.Add(int64(time.Second))
		return len(r.started(target.ARN)) == 2
	})
	require.Zero(t, r.counts())
}
