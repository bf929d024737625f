package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

var bulkExecutions = flag.Int("bulk-executions", 100, "how many executions TestABulkRedriveOutlivesItsServer redrives")

// storeFailures takes the executions' steps itself, which is much quicker than Temporal. The server must be down.
func (d *dev) storeFailures(t *testing.T, count int) {
	data := filepath.Join(d.dir, "data")
	keyring, err := codec.New(t.Context(), codec.Options{Config: codec.Config{Source: codec.Source{File: filepath.Join(data, devserver.KeyFile)}}})
	check(t, err)
	t.Cleanup(func() { keyring.Close() })
	db := enginetest.OpenAt(t, filepath.Join(data, storeDatabase), store.Options{Keyring: keyring, Throwaway: true})
	revision := db.Define("orders", `{"StartAt": "Read", "States": {"Read": {"Type": "Pass", "InputPath": "$.missing", "End": true}}}`)
	for i := range count {
		db.Settle(db.Begin(revision, fmt.Sprint("order-", i), `{}`).Generation)
		db.EmptyOutbox()
	}
}

// Each execution fails again at once, so only the bulk action itself keeps it from being redriven twice.
func TestABulkRedriveOutlivesItsServer(t *testing.T) {
	t.Parallel()
	d, count, ctx := startDev(t, "STEPSTEAD_MAX_BACKLOG=1000000"), *bulkExecutions, t.Context()
	api := func() wire.Client {
		return client.New(*d.api.Options().BaseEndpoint, aws.Config{Region: region, Credentials: d.api.Options().Credentials})
	}
	// Its waits grow with the count, and so have no limit but the test's own.
	await := func(holds func() bool) {
		for !holds() {
			time.Sleep(10*time.Millisecond + time.Duration(count)*20*time.Microsecond)
		}
	}
	d.kill()
	if !t.Run("fill the store", func(t *testing.T) { d.storeFailures(t, count) }) { // whose end closes the store
		return
	}
	d.start(t)

	a, err := wire.CreateBulkAction.Call(ctx, api(), wire.CreateBulkActionInput{Action: wire.BulkRedrive, Rate: fmt.Sprint(min(count/2, 1000), "/s")})
	check(t, err)
	awaitAction := func(holds func() bool) {
		await(func() bool {
			a, err = wire.DescribeBulkAction.Call(ctx, api(), wire.DescribeBulkActionInput{ID: a.ID})
			check(t, err)
			return holds() || !a.Status.Busy()
		})
	}
	awaitAction(func() bool { return false })
	_, err = wire.ConfirmBulkAction.Call(ctx, api(), wire.BulkActionInput{ID: a.ID})
	check(t, err)
	awaitAction(func() bool { return a.Done >= count/3 })
	d.kill()
	t.Logf("killed after %d of %d", a.Done, count)
	d.start(t)
	if awaitAction(func() bool { return false }); a.Status != wire.BulkDone || a.Done != count {
		t.Errorf("the action is %+v", a)
	}
	await(func() bool {
		running, err := wire.FindExecutions.Call(ctx, api(), wire.FindExecutionsInput{Search: wire.Search{Status: "RUNNING"}, Page: wire.Page{MaxResults: 1}})
		check(t, err)
		return len(running.Executions) == 0
	})
	failed, err := wire.Find(ctx, api(), wire.FindExecutionsInput{Search: wire.Search{Status: "FAILED"}}, 0, func(wire.FindExecutionsOutput) bool { return true })
	if check(t, err); len(failed.Executions) != count {
		t.Errorf("%d have failed again, want %d", len(failed.Executions), count)
	}
	for _, e := range failed.Executions {
		if e.Redrives != 1 {
			t.Errorf("%s was redriven %d times", e.Name, e.Redrives)
		}
	}
}
