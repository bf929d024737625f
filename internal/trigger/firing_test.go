package trigger_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/task/tasktest"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
)

// A scheduler is a store with one machine, and a clock that begins at 2030-01-01T00:00:30Z.
type scheduler struct {
	*enginetest.DB
	t       *testing.T
	elapsed atomic.Int64
	target  trigger.Target
	missed  atomic.Int64
	caller  failsOnce
}

// failsOnce records the parameters of its calls, and fails the first.
type failsOnce struct {
	tasktest.Caller
	mu    sync.Mutex
	calls []string
}

func (f *failsOnce) Submit(_ context.Context, call task.Call) (*value.Doc, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls = append(f.calls, call.Resource.ARN+" "+call.Parameters); len(f.calls) == 1 {
		return nil, asl.NewFailure("Sqs.SdkClientException", "no answer")
	}
	return value.TrustedDoc("{}"), nil
}

func newScheduler(t *testing.T) *scheduler {
	s := &scheduler{t: t}
	s.DB = enginetest.Open(t, store.Options{Now: func() time.Time {
		return time.Date(2030, 1, 1, 0, 0, 30, 0, time.UTC).Add(time.Duration(s.elapsed.Load()))
	}})
	machine := s.Define("orders", `{"StartAt": "Done", "States": {"Done": {"Type": "Succeed"}}}`)
	s.target = trigger.Target{ARN: machine.MachineARN, RoleARN: machine.RoleARN}
	return s
}

func (s *scheduler) dispatcherOn(db *enginetest.DB) *trigger.Dispatcher {
	observe := func(result trigger.Result) {
		if result == trigger.Missed {
			s.missed.Add(1)
		}
	}
	return trigger.New(trigger.Options{
		Engine: db.Engine, Buses: trigger.NewBuses(nil), Caller: &s.caller, Checker: integration.New(integration.Options{Unchecked: true}), Observe: observe,
	})
}

const schedulePrefix = "arn:aws:scheduler:us-east-1:123456789012:schedule/default/"

// save creates or updates a schedule or a rule, as the API does.
func (s *scheduler) save(triggerARN string, enabled bool, spec any) {
	s.t.Helper()
	record := store.Trigger{ARN: triggerARN, Kind: store.Schedule, Enabled: enabled}
	if arn.Of(triggerARN).Service == "events" {
		record.Kind = store.Rule
	}
	var err error
	record.Spec, err = json.Marshal(spec)
	s.Check(err)
	old, _ := s.Trigger(s.t.Context(), triggerARN)
	s.Check(trigger.SetNextFiring(&record, old, s.Now()))
	s.Check(s.Write(s.t.Context(), func(tx *store.Tx) error {
		if record.Revision = old.Revision; old.ARN == "" {
			return tx.InsertTrigger(&record, nil)
		}
		return tx.UpdateTrigger(&record)
	}))
}

// schedule returns one whose input is its scheduled time.
func (s *scheduler) schedule(expression string) trigger.Schedule {
	return trigger.Schedule{When: timetable.Spec{Expression: expression}, Target: s.target, Input: `"<aws.scheduler.scheduled-time>"`}
}

// pass moves the clock, fires all that is due, and returns the inputs of all executions so far, sorted.
func (s *scheduler) pass(d time.Duration) []string {
	s.t.Helper()
	s.elapsed.Add(int64(d))
	for d := s.dispatcherOn(s.DB); ; {
		s.Check(d.FireDue(s.t.Context()))
		earliest, err := s.Read(s.t.Context()).EarliestFiring()
		s.Check(err)
		if earliest.IsZero() || earliest.After(s.Now()) {
			return s.inputs()
		}
	}
}

func (s *scheduler) inputs() (inputs []string) {
	executions, _, err := s.Executions(s.t.Context(), store.ExecutionFilter{Scope: enginetest.Scope}, store.Page{Limit: 1000})
	s.Check(err)
	for _, e := range executions {
		inputs = append(inputs, strings.Trim(s.Describe(e.ARN).Input, `"`))
	}
	slices.Sort(inputs)
	return inputs
}

func (s *scheduler) withheld() (reasons []string) {
	kept, _, err := s.TroubledDeliveries(s.t.Context(), store.DeliveryFilter{Scope: enginetest.Scope}, store.Page{Limit: 1000})
	s.Check(err)
	for _, row := range kept {
		code, message := row.Failure.Parts()
		reasons = append(reasons, code+" "+message)
	}
	return reasons
}

// deliver runs a worker's deliveries until the test ends.
func (s *scheduler) deliver() {
	var running sync.WaitGroup
	running.Go(func() { s.dispatcherOn(s.DB).Run(s.t.Context()) })
	s.t.Cleanup(running.Wait)
}

func TestEachFiringStartsOneExecutionWhoeverFiresIt(t *testing.T) {
	s := newScheduler(t)
	var want []string
	for n := range 40 {
		spec := s.schedule("cron(* * * * ? *)")
		spec.Input = fmt.Sprintf(`"%02d <aws.scheduler.scheduled-time>"`, n)
		s.save(fmt.Sprint(schedulePrefix, n), true, spec)
		for minute := 1; minute <= 3; minute++ {
			want = append(want, fmt.Sprintf("%02d 2030-01-01T00:0%d:00Z", n, minute))
		}
	}
	assert.Empty(t, s.pass(29*time.Second))
	s.elapsed.Add(int64(2*time.Minute + time.Second))
	for _, err := range enginetest.Race([]*enginetest.DB{s.DB, s.Peer()}, 4, func(_ int, db *enginetest.DB) error { return s.dispatcherOn(db).FireDue(t.Context()) }) {
		require.NoError(t, err)
	}
	assert.Equal(t, want, s.pass(0))
}

func TestARateKeepsItsPhaseUntilItsTimingChanges(t *testing.T) {
	s := newScheduler(t)
	spec := s.schedule("rate(1 hour)")
	s.save(schedulePrefix+"a", true, spec)
	s.pass(10 * time.Minute)
	spec.Description = "changed"
	s.save(schedulePrefix+"a", true, spec)
	s.pass(time.Hour)
	s.save(schedulePrefix+"a", false, spec)
	s.pass(5 * time.Hour)
	s.save(schedulePrefix+"a", true, spec)
	assert.Equal(t, []string{"2030-01-01T00:00:30Z", "2030-01-01T01:00:30Z", "2030-01-01T06:10:30Z"}, s.pass(0))
}

func TestAOneTimeScheduleFiresOnceEvenIfItsTimeHasJustPassed(t *testing.T) {
	s := newScheduler(t)
	spec := s.schedule("at(2030-01-01T00:00:00)")
	s.save(schedulePrefix+"a", true, spec)
	assert.Equal(t, []string{"2030-01-01T00:00:00Z"}, s.pass(0))
	spec.Target.ID = "another, so that a repeat would start an execution"
	s.save(schedulePrefix+"a", false, spec)
	s.save(schedulePrefix+"a", true, spec)
	assert.Len(t, s.pass(time.Hour), 1)
}

func TestAScheduleIsDeletedWithItsLastFiring(t *testing.T) {
	s := newScheduler(t)
	spec := s.schedule("rate(1 hour)")
	spec.When.Start = time.Date(2030, 1, 1, 1, 0, 0, 0, time.UTC)
	spec.When.End, spec.DeleteAfter = spec.When.Start.Add(90*time.Minute), true
	s.save(schedulePrefix+"a", true, spec)
	assert.Len(t, s.pass(time.Hour), 1)
	assert.Equal(t, []string{"2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z"}, s.pass(time.Hour))
	_, err := s.Trigger(t.Context(), schedulePrefix+"a")
	assert.ErrorIs(t, err, store.ErrNotFound)
}

func TestAFlexibleWindowSpreadsSchedules(t *testing.T) {
	s := newScheduler(t)
	spec := s.schedule("cron(0 1 * * ? *)")
	spec.WindowMinutes = 10
	for n := range 20 {
		s.save(fmt.Sprint(schedulePrefix, n), true, spec)
	}
	assert.Empty(t, s.pass(59*time.Minute+29*time.Second))
	assert.InDelta(t, 10, len(s.pass(5*time.Minute)), 7)
	assert.Equal(t, slices.Repeat([]string{"2030-01-01T01:00:00Z"}, 20), s.pass(5*time.Minute))
}

func TestFiringsTooLateAreCountedAndTheFirstIsKept(t *testing.T) {
	s := newScheduler(t)
	s.save(schedulePrefix+"a", true, s.schedule("cron(0 0/12 * * ? *)"))
	assert.Equal(t, []string{"2030-01-03T12:00:00Z", "2030-01-04T00:00:00Z"}, s.pass(72*time.Hour))
	assert.EqualValues(t, 4, s.missed.Load())
	assert.Equal(t, []string{"MISSED Firings that were more than 24h0m0s late, and were not made: 4. This is the first, of 2030-01-01T12:00:00Z."}, s.withheld())

	s.Check(s.Write(t.Context(), func(tx *store.Tx) error {
		_, err := tx.RequeueDeliveries(store.DeliveryFilter{Scope: enginetest.Scope})
		return err
	}))
	s.deliver()
	testenv.Await(t, "the kept firing to start", func() bool { return slices.Contains(s.inputs(), "2030-01-01T12:00:00Z") })
}

func TestARestoredStoreRepeatsNoFiring(t *testing.T) {
	s := newScheduler(t)
	s.save(schedulePrefix+"a", true, s.schedule("cron(0 * * * ? *)"))
	s.elapsed.Add(int64(2 * time.Hour))
	s.Check(s.Write(t.Context(), func(tx *store.Tx) error { return tx.InsertRestart("") }))
	s.elapsed.Add(int64(time.Hour))
	s.Check(s.dispatcherOn(s.DB).FireDue(t.Context()))
	assert.Empty(t, s.inputs())

	_, err := engine.Recovery{Engine: s.Engine}.AfterStore(t.Context())
	s.Check(err)
	assert.Equal(t, []string{"2030-01-01T03:00:00Z"}, s.pass(0))
	require.Len(t, s.withheld(), 2)
	assert.Contains(t, s.withheld()[0], "STORE_RESTORED")
}

func TestACopyOfTheStoreFiresNothing(t *testing.T) {
	s := newScheduler(t)
	s.save(schedulePrefix+"a", true, s.schedule("cron(0 * * * ? *)"))
	s.Check(s.Write(t.Context(), func(tx *store.Tx) error { return tx.InsertRestart("") }))
	_, err := engine.Recovery{Engine: s.Engine}.Detach(t.Context())
	s.Check(err)
	assert.Empty(t, s.pass(2*time.Hour))
}

func TestADamagedRuleCostsNoScheduleItsFiring(t *testing.T) {
	s := newScheduler(t)
	s.save("arn:aws:events:us-east-1:123456789012:rule/a", true, trigger.Rule{Schedule: "cron(1 * * * ? *)", Pattern: "{"})
	s.save(schedulePrefix+"a", true, s.schedule("cron(1 * * * ? *)"))
	s.elapsed.Add(int64(time.Minute))
	require.ErrorContains(t, s.dispatcherOn(s.DB).FireDue(t.Context()), "rule/a")
	assert.Equal(t, []string{"2030-01-01T00:01:00Z"}, s.inputs())
}

func TestWhatAFiringDelivers(t *testing.T) {
	const ruleARN = "arn:aws:events:us-east-1:123456789012:rule/a"
	s := newScheduler(t)
	notifying, universal := s.schedule("cron(1 * * * ? *)"), s.schedule("cron(1 * * * ? *)")
	notifying.Input, universal.Target.ARN = "", "arn:aws:scheduler:::aws-sdk:sfn:startExecution"
	universal.Input = `{"StateMachineArn": "` + s.target.ARN + `", "Input": "\"<aws.scheduler.schedule-arn> <aws.scheduler.attempt-number>\""}`
	s.save(schedulePrefix+"notifying", true, notifying)
	s.save(schedulePrefix+"universal", true, universal)
	s.save(ruleARN, true, trigger.Rule{Schedule: "rate(1 day)", Targets: []trigger.RuleTarget{{Target: s.target}}})

	inputs := strings.Join(s.pass(time.Minute), "\n")
	const scheduled = `"detail-type":"Scheduled Event","source":"aws.%s","account":"123456789012","time":"2030-01-01T00:%sZ","region":"us-east-1","resources":[%q],"detail":%s}`
	assert.Contains(t, inputs, fmt.Sprintf(scheduled, "scheduler", "01:00", schedulePrefix+"notifying", `"{}"`))
	assert.Contains(t, inputs, fmt.Sprintf(scheduled, "events", "00:40", ruleARN, `{}`))
	assert.Contains(t, inputs, schedulePrefix+"universal 1\n")
}

func TestAUniversalTargetIsToldTheAttempt(t *testing.T) {
	s := newScheduler(t)
	spec := s.schedule("rate(1 day)")
	spec.Target.ARN, spec.Input = "arn:aws:scheduler:::aws-sdk:sqs:createQueue", `{"QueueName":"<aws.scheduler.execution-id>-<aws.scheduler.attempt-number>"}`
	s.save(schedulePrefix+"a", true, spec)
	s.pass(0)
	s.deliver()
	testenv.Await(t, "the first attempt to fail", func() bool { return len(s.withheld()) == 1 })
	s.elapsed.Add(int64(time.Minute))
	testenv.Await(t, "the second attempt", func() bool { return len(s.withheld()) == 0 })
	s.caller.mu.Lock()
	defer s.caller.mu.Unlock()
	assert.Regexp(t, `aws-sdk:sqs:createQueue {"QueueName":"[0-9a-f]{16}-1"}`, s.caller.calls[0])
	assert.Equal(t, strings.Replace(s.caller.calls[0], `-1"`, `-2"`, 1), s.caller.calls[1])
}

func TestOneAccountsBacklogDoesNotHoldUpAnother(t *testing.T) {
	s := newScheduler(t)
	flood := s.schedule("rate(1 minute)")
	flood.Target.ARN = "arn:aws:sqs:us-east-1:000000000001:flood"
	for n := range 150 {
		s.save(fmt.Sprint("arn:aws:scheduler:us-east-1:000000000001:schedule/default/", n), true, flood)
	}
	s.elapsed.Add(int64(20 * time.Hour))
	s.save(schedulePrefix+"a", true, s.schedule("rate(1 day)"))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	d := trigger.New(trigger.Options{Engine: s.Engine, Checker: integration.New(integration.Options{Unchecked: true}), Observe: func(trigger.Result) { stop() }})
	_ = d.FireDue(ctx) // it is stopped by the first start
	assert.Len(t, s.inputs(), 1)
	queued, err := s.Read(t.Context()).CountDeliveries()
	s.Check(err)
	assert.Less(t, len(queued), 150)
}
