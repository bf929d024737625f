package trigger_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

// watch sends a machine's status changes to a new machine, whose ARN it returns.
func (r *replica) watch(watched *store.Revision) string {
	watcher := r.to("watches-" + watched.MachineName)
	r.rule(watched.MachineName, `{"source": ["aws.states"], "detail": {"stateMachineArn": ["`+watched.MachineARN+`"]}}`, watcher)
	return watcher.ARN
}

// changes returns some members of each status change that a watcher has been sent.
func (r *replica) changes(watcherARN string, members ...string) (changes []string) {
	r.t.Helper()
	require.Empty(r.t, r.settle())
	for _, detail := range r.details(watcherARN) {
		var texts []string
		for _, name := range members {
			member, _ := detail.Get(name)
			texts = append(texts, fmt.Sprintf("%.40s", cmp.Or(value.AsText(member), "null")))
		}
		changes = append(changes, strings.Join(texts, " "))
	}
	return changes
}

func TestStatusChangesHaveTheRecordedShape(t *testing.T) {
	recorded, err := os.ReadFile("../../../shared/events/status-changes.json")
	if err != nil {
		t.Skip("the recorded events are not beside this checkout:", err)
	}
	r := newReplica(t).work()
	revision := r.Define("orders", `{"StartAt": "A", "States": {"A": {"Type": "Pass", "Result": {"Arg1": "argument1"}, "End": true}}}`)
	watcher := r.watch(revision)
	e := r.Begin(revision, "a", "{}")
	r.settle()
	r.Settle(e.Generation)
	r.settle()
	e = r.Describe(e.ARN)

	wanted, _ := value.MustParse(string(recorded)).([]any)
	require.Len(t, r.started(watcher), len(wanted))
	for i, watching := range r.started(watcher) {
		// The recording masks ids, names and dates, and has the input and the output parsed.
		want, _ := wanted[i].(*value.Object)
		detail, _ := value.Member[*value.Object](want, "detail")
		at := []time.Time{e.StartedAt, e.StoppedAt()}[i]
		want.Set("id", watching.Origin.Cause.ID).Set("account", "123456789012").Set("region", "us-east-1").Set("time", at.Format(time.RFC3339)).Set("resources", []any{e.ARN})
		detail.Set("executionArn", e.ARN).Set("stateMachineArn", revision.MachineARN).Set("name", "a").Set("startDate", value.Int(e.StartedAt.UnixMilli()))
		detail.Set("stopDate", []any{nil, value.Int(at.UnixMilli())}[i]).Set("input", "{}").Set("output", []any{nil, `{"Arg1":"argument1"}`}[i])
		assert.Equal(t, value.Format(want), watching.Input)
	}
}

func TestEveryEndAndEveryRedriveIsAnnounced(t *testing.T) {
	r := newReplica(t).work()
	revision := r.Define("orders", `{"StartAt": "Pick", "TimeoutSeconds": 60, "States": {
		"Pick": {"Type": "Choice", "Choices": [{"Variable": "$.fail", "BooleanEquals": true, "Next": "Fail"}], "Default": "Wait"},
		"Wait": {"Type": "Wait", "Seconds": 3600, "End": true}, "Fail": {"Type": "Fail", "Error": "Declined"}}}`)
	watcher := r.watch(revision)
	for name, input := range map[string]string{"fails": `{"fail": true}`, "breaks": `{}`, "stopped": `{"fail": false}`, "late": `{"fail": false}`} {
		r.Settle(r.Begin(revision, name, input).Generation)
	}
	named := func(name string) *store.Execution { return r.Describe(enginetest.NewStart(revision, name, "").ARN) }
	for range 2 {
		_, err := r.StopExecution(t.Context(), named("stopped").ARN, asl.NewFailure("ByHand", ""))
		r.Check(err)
	}
	_, err := r.RedriveExecution(t.Context(), engine.Redrive{ARN: named("fails").ARN, DryRun: true})
	r.Check(err)
	_, err = r.RedriveExecution(t.Context(), engine.Redrive{ARN: named("fails").ARN})
	r.Check(err)
	r.Settle(named("fails").Generation)
	r.skip(2 * time.Minute)
	r.Stepper(named("late").Generation)(func(x *interp.Execution) { x.Advance(interp.Root) })

	const begins = " RUNNING 0 NOT_REDRIVABLE null"
	assert.ElementsMatch(t, []string{
		"fails" + begins, "fails FAILED 0 REDRIVABLE Declined", "fails RUNNING 1 NOT_REDRIVABLE null", "fails FAILED 1 REDRIVABLE Declined",
		"breaks" + begins, "breaks FAILED 0 REDRIVABLE States.Runtime",
		"stopped" + begins, "stopped ABORTED 0 REDRIVABLE ByHand",
		"late" + begins, "late TIMED_OUT 0 REDRIVABLE null",
	}, r.changes(watcher, "name", "status", "redriveCount", "redriveStatus", "error"))
}

func TestLargeDataIsLeftOutOfAStatusChange(t *testing.T) {
	r := newReplica(t).work()
	revision := r.Define("echo", succeeds)
	watcher := r.watch(revision)
	for name, size := range map[string]int{"small": 100 << 10, "half": 200 << 10, "large": 250 << 10} {
		r.Settle(r.Begin(revision, name, `"`+strings.Repeat("a", size)+`"`).Generation)
	}
	const in, out = ` {"included":true}`, ` {"included":false}`
	assert.ElementsMatch(t, []string{
		"small" + in + " null", "small" + in + in, "half" + in + " null", "half" + out + in, "large" + out + " null", "large" + out + out,
	}, r.changes(watcher, "name", "inputDetails", "outputDetails"))
}

func TestAMachineWithItsOwnKey(t *testing.T) {
	r := newReplica(t).work()
	creation := enginetest.NewCreation("payroll", `{"StartAt": "F", "States": {"F": {"Type": "Fail", "Error": "Secret", "Cause": "Secret"}}}`)
	creation.Revision.Encryption = store.Encryption{KeyID: "alias/own", ReuseSeconds: 60}
	saved, err := r.CreateMachine(t.Context(), creation)
	r.Check(err)
	watcher := r.watch(saved.Revision)
	r.rule("paid", fromShop, wire.RuleTarget{ARN: saved.ARN})
	r.put(`{"salary": 1}`)
	require.Empty(t, r.settle())
	r.Settle(r.started(saved.ARN)[0].Generation)
	assert.ElementsMatch(t, []string{"RUNNING null null null", "FAILED null null null"}, r.changes(watcher, "status", "input", "error", "cause"))
}

func TestAMapRunsChildrenAreAnnounced(t *testing.T) {
	r := newReplica(t).work()
	watcher := r.to("watcher")
	r.rule("children", `{"detail": {"mapRunArn": [{"exists": true}]}}`, watcher)
	claim := r.Distribute(r.Define("each", enginetest.Distributes("STANDARD")), "1")
	_, err := claim.StartChild(t.Context())
	r.Check(err)
	assert.Equal(t, []string{"RUNNING 1"}, r.changes(watcher.ARN, "status", "input"))
}

func TestARuleOfOneReplicaHoldsAtOnceInAnother(t *testing.T) {
	r := newReplica(t)
	other, revision := r.peer(), r.Define("orders", succeeds)
	r.rule("unrelated", fromShop, r.to("unrelated"))
	begun := other.Begin(revision, "a", "{}")
	assert.Zero(t, r.counts())

	r.watch(revision)
	other.Settle(begun.Generation)
	assert.EqualValues(t, 1, r.counts().Pending)
	for i := range 20 {
		call(r, wire.SetTriggerState, wire.SetTriggerStateInput{TriggerARN: eventsPrefix + "rule/orders", Enabled: i%2 == 1})
		other.Begin(revision, fmt.Sprint(i), "{}")
		require.EqualValues(t, 1+(i+1)/2, r.counts().Pending)
	}
}

func TestTwoReplicasStartOneExecutionForEachEvent(t *testing.T) {
	const events = 60
	r := newReplica(t).work()
	replicas, revision := []*replica{r, r.peer().work()}, r.Define("orders", succeeds)
	watcher := r.watch(revision)
	r.rule("paid", fromShop, wire.RuleTarget{ARN: revision.MachineARN}, wire.RuleTarget{ARN: queuePrefix + "ship"})
	var putting sync.WaitGroup
	for i := range events {
		putting.Go(func() { replicas[i%2].put("{}") })
	}
	putting.Wait()
	assert.Empty(t, r.settle())
	assert.Len(t, r.started(revision.MachineARN), events)
	assert.Len(t, r.started(watcher), events)
	assert.GreaterOrEqual(t, len(r.seen("SendMessage")), events)
}

func TestARuleThatFeedsItselfIsStopped(t *testing.T) {
	r := newReplica(t).work()
	revision := r.Define("loop", succeeds)
	r.rule("loop", `{"source": ["aws.states"]}`, wire.RuleTarget{ARN: revision.MachineARN, Input: "{}"})
	r.Begin(revision, "first", "{}")
	assert.Equal(t, []string{"LOOP_DETECTED"}, codesOf(r.settle()))
	assert.Len(t, r.started(revision.MachineARN), 1+trigger.MaxDepth)
}

func TestADamagedRuleHoldsUpNothing(t *testing.T) {
	r := newReplica(t)
	revision := r.Define("orders", succeeds)
	r.watch(revision)
	r.rule("damaged", `{"source": ["aws.states"]}`, r.to("other"))
	damaged, err := r.Trigger(t.Context(), eventsPrefix+"rule/damaged")
	r.Check(err)
	damaged.Spec = damaged.Spec[1:]
	r.Check(r.Write(t.Context(), func(tx *store.Tx) error { return tx.UpdateTrigger(&damaged) }))
	e := r.Begin(revision, "a", "{}")
	r.Settle(e.Generation)
	assert.Equal(t, interp.Succeeded, r.Describe(e.ARN).Status)
	assert.EqualValues(t, 2, r.counts().Pending)
}

func TestErasureReachesWhatAStatusChangeCopied(t *testing.T) {
	r := newReplica(t).work()
	revision := r.Define("orders", succeeds)
	watcher := r.watch(revision)
	r.rule("kept", `{"detail": {"name": ["a"]}}`, wire.RuleTarget{ARN: revision.MachineARN + "-gone"})
	e := r.Begin(revision, "a", `"personal"`)
	require.Len(t, r.settle(), 1)
	started, err := r.Read(t.Context()).StartedBy(e.ExecutionID, "", 10)
	r.Check(err)
	require.Len(t, started, 1)
	assert.Equal(t, r.started(watcher)[0].ARN, started[0].ARN)
	r.Check(r.Write(t.Context(), func(tx *store.Tx) error { return tx.EraseExecution(e.ExecutionID) }))
	assert.Zero(t, r.counts())
}
