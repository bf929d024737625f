package temporal

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	historypb "go.temporal.io/api/history/v1"

	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
	"github.com/stepstead/stepstead/worker"
)

func TestATimerFiresASchedule(t *testing.T) {
	t.Parallel()
	ctx, e := t.Context(), &execution{driver: shared, t: t}
	runtime := &worker.Runtime{Client: e.temporal, Installation: e.store.Installation()}
	saved, err := e.store.CreateMachine(ctx, enginetest.NewCreation("scheduled", `{"StartAt":"Done","States":{"Done":{"Type":"Succeed"}}}`))
	check(t, err)

	// scheduleSoon returns once a worker has set a timer. That is the one for "at once" if the worker was slow.
	scheduleSoon := func(name string) (timer time.Time) {
		at := time.Now().UTC().Add(4 * time.Second).Truncate(time.Second)
		record := store.Trigger{ARN: "arn:aws:scheduler:us-east-1:123456789012:schedule/default/" + name, Kind: store.Schedule, Enabled: true}
		record.Spec, err = json.Marshal(trigger.Schedule{
			When:   timetable.Spec{Expression: at.Format("at(2006-01-02T15:04:05)")},
			Target: trigger.Target{ARN: saved.Revision.MachineARN, RoleARN: saved.Revision.RoleARN},
		})
		check(t, err)
		check(t, trigger.SetNextFiring(&record, store.Trigger{}, time.Now()))
		check(t, e.store.Write(ctx, func(tx *store.Tx) error { return tx.InsertTrigger(&record, nil) }))
		testenv.Await(t, "the timer to be set", func() bool {
			for _, timer = range []time.Time{at, {}} {
				if _, err := e.temporal.DescribeWorkflowExecution(ctx, runtime.TimerID(timer), ""); err == nil {
					return true
				}
			}
			return false
		})
		return timer
	}
	awaitExecutions := func(want int) {
		testenv.Await(t, "the schedule to start its machine", func() bool {
			started, _, err := e.store.Executions(ctx, store.ExecutionFilter{Scope: enginetest.Scope, MachineID: saved.Revision.MachineID}, store.Page{Limit: 10})
			check(t, err)
			return len(started) == want
		})
	}

	timer := scheduleSoon("on-time")
	awaitExecutions(1)
	e.keep([]*historypb.History{e.awaitSealed(runtime.TimerID(timer), "")})

	check(t, runtime.CancelTimer(ctx, scheduleSoon("lost"))) // as if Temporal had lost it
	awaitExecutions(2)
}
