package retention_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/service/retention"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestOnPostgreSQL(t *testing.T) { testenv.RerunOnPostgres(t, "-test.run=OwnRetention") }

func TestEachAccountIsSweptByItsOwnRetention(t *testing.T) {
	const brief, common, long, each = "111111111111", "222222222222", "333333333333", 25
	now := time.Now()
	db := enginetest.Open(t, store.Options{Now: func() time.Time { return now }})
	// Each machine is named after another account.
	for account, name := range map[string]string{brief: long, common: brief, long: common} {
		creation := enginetest.NewCreation(name, `{"StartAt": "S", "States": {"S": {"Type": "Succeed"}}}`)
		creation.Revision.MachineARN = "arn:aws:states:us-east-1:" + account + ":stateMachine:" + name
		machine, err := db.CreateMachine(t.Context(), creation)
		require.NoError(t, err)
		for i := range each {
			start := enginetest.NewStart(machine.Revision, fmt.Sprint(i), `{}`)
			start.ARN = "arn:aws:states:us-east-1:" + account + ":execution:" + name + ":" + start.Name
			_, err := db.StartExecution(t.Context(), start)
			require.NoError(t, err)
			db.Settle(db.Describe(start.ARN).Generation)
		}
	}
	keep := func(account string, period time.Duration, mayDelete bool) error {
		return retention.ChangeAccount(t.Context(), db.Store, account, mayDelete, func(a *store.Account) error {
			a.Retention = period
			return nil
		})
	}
	left := func() (counts []int64) {
		require.NoError(t, retention.Sweep(t.Context(), db.Store, zap.NewNop()))
		for _, account := range []string{brief, common, long} {
			count, err := db.Read(t.Context()).CountClosedIn(account, now)
			require.NoError(t, err)
			counts = append(counts, count)
		}
		return counts
	}

	now = now.Add(2 * day)
	require.NoError(t, keep(long, 365*day, false))
	require.Equal(t, &retention.LossError{Period: day, Expired: each}, keep(brief, day, false))
	require.Equal(t, []int64{each, each, each}, left())
	require.NoError(t, keep(brief, day, true))
	require.Equal(t, []int64{0, each, each}, left())
	now = now.Add(100 * day)
	require.Equal(t, &retention.LossError{Period: retention.Default, Expired: each}, keep(long, 0, false))
	require.Equal(t, []int64{0, 0, each}, left())
	now = now.Add(300 * day)
	require.Equal(t, []int64{0, 0, 0}, left())
}

func TestOwnRetentionTakesMapRunsThoughTheInstallationHasNone(t *testing.T) {
	ctx, clock := t.Context(), new(enginetest.SharedClock)
	db := enginetest.Open(t, store.Options{Now: clock.Now})
	db.Check(db.Write(ctx, func(tx *store.Tx) error { return tx.SetRetention(store.RetentionUnknown) }))
	claim := db.Distribute(db.Define("m", enginetest.Distributes("STANDARD")), "1")
	_, err := db.StopExecution(ctx, claim.Parent.ARN, nil)
	db.Check(err)
	db.Check(retention.ChangeAccount(ctx, db.Store, arn.Of(claim.Parent.ARN).Account, true, func(a *store.Account) error {
		a.Retention = day
		return nil
	}))
	mapRuns := func() []int64 {
		found, err := db.Read(ctx).RunningMapRunsOf(claim.ExecutionID) // which does not hide those whose parent is gone
		db.Check(err)
		return found
	}
	require.Len(t, mapRuns(), 1)

	clock.Micros.Add((2 * day).Microseconds())
	db.Check(retention.Sweep(ctx, db.Store, zap.NewNop()))
	require.Empty(t, mapRuns())
}
