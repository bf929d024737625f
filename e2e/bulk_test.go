package e2e

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
)

var bulkExecutions = flag.Int("bulk-executions", 100, "how many executions TestABulkRedriveOutlivesItsServer redrives")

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
	allFailed := func() (failed []wire.FoundExecution) {
		await(func() bool {
			running, err := wire.FindExecutions.Call(ctx, api(), wire.FindExecutionsInput{Search: wire.Search{Status: "RUNNING"}, Page: wire.Page{MaxResults: 1}})
			check(t, err)
			return len(running.Executions) == 0
		})
		found, err := wire.Find(ctx, api(), wire.FindExecutionsInput{Search: wire.Search{Status: "FAILED"}}, 0, func(wire.FindExecutionsOutput) bool { return true })
		if check(t, err); len(found.Executions) != count {
			t.Fatalf("%d have failed, want %d", len(found.Executions), count)
		}
		return found.Executions
	}
	machine := d.create(t, types.StateMachineTypeStandard, `{"StartAt": "Read", "States": {"Read": {"Type": "Pass", "InputPath": "$.missing", "End": true}}}`)
	for range count {
		_, err := d.api.StartExecution(ctx, &sfn.StartExecutionInput{StateMachineArn: machine})
		check(t, err)
	}
	allFailed()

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
	for _, e := range allFailed() {
		if e.Redrives != 1 {
			t.Errorf("%s was redriven %d times", e.Name, e.Redrives)
		}
	}
}
