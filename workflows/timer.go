package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
)

// TimerName is the type of the workflow that fires schedules.
const TimerName = "Schedules"

// TimerTimeout bounds a run of [Timer], from the end of its start delay.
const TimerTimeout = 30 * time.Second

// Timer fires the schedules that are due. It is started with a delay that ends at the next firing.
// It has no input and no retries: the store says what is due, and workers start another run while anything is.
func Timer(ctx workflow.Context) error {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		ScheduleToCloseTimeout: TimerTimeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	return workflow.ExecuteLocalActivity(ctx, activities.Fire).Get(ctx, nil)
}
