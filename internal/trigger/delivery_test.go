package trigger_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
)

func TestARepeatedFiringStartsOneExecution(t *testing.T) {
	r := newReplica(t)
	replicas, target := []*replica{r, r.peer()}, trigger.Target{ARN: r.to("orders").ARN, RoleARN: mayAll}
	var firing sync.WaitGroup
	for i := range 40 {
		firing.Go(func() {
			r, v := replicas[i%2], trigger.Delivery{Cause: store.Cause{TriggerARN: eventsPrefix + "rule/a", ID: fmt.Sprint(i % 5)}, Target: target, Payload: fmt.Sprint(i)}
			assert.NoError(t, r.Write(t.Context(), func(tx *store.Tx) error { return r.dispatcher.Deliver(tx, v) }))
		})
	}
	firing.Wait()
	assert.Len(t, r.started(target.ARN), 5)
	assert.Zero(t, r.counts())
}

func TestARuleStartsAVersionAndAnAlias(t *testing.T) {
	r := newReplica(t)
	machine := r.to("orders").ARN
	version := call(r, wire.PublishVersion, wire.PublishVersionInput{MachineARN: machine}).ARN
	call(r, wire.CreateAlias, wire.CreateAliasInput{Name: "live", Routing: []wire.Route{{VersionARN: version, Weight: 100}}})
	r.rule("paid", fromShop, wire.RuleTarget{ARN: version, InputPath: "$.detail"}, wire.RuleTarget{ARN: machine + ":live", Input: `"fixed"`})
	r.put(`{"order": 7}`)
	var got []string
	for _, e := range r.started(machine) {
		got = append(got, e.VersionARN+" "+e.AliasARN+" "+e.Input)
	}
	assert.ElementsMatch(t, []string{version + `  {"order":7}`, version + " " + machine + `:live "fixed"`}, got)
}

func TestAMachineThatCannotRunCostsNoOtherTargetItsEvent(t *testing.T) {
	r := newReplica(t)
	sound := r.to("sound")
	r.rule("paid", fromShop, wire.RuleTarget{ARN: r.Define("broken", "{}").MachineARN}, sound)
	r.put("{}")
	assert.Len(t, r.started(sound.ARN), 1)
	r.work()
	testenv.Await(t, "an attempt", func() bool { return slices.Equal(codesOf(r.troubled()), []string{"INTERNAL_ERROR"}) })
}

func TestEachKindOfTargetIsCalled(t *testing.T) {
	r := newReplica(t).work()
	destination := call(r, wire.CreateAPIDestination, wire.APIDestinationSettings{
		Name: "crm", ConnectionARN: eventsPrefix + "connection/crm/1", Endpoint: r.url + "/orders/*/paid", Method: "POST",
	})
	r.rule("paid", fromShop,
		wire.RuleTarget{ARN: "arn:aws:lambda:us-east-1:123456789012:function:ship", InputPath: "$.detail"},
		wire.RuleTarget{ARN: queuePrefix + "ship.fifo", InputPath: "$.detail.id", SQS: wire.RuleSQSParameters{MessageGroupID: "$.source"}},
		wire.RuleTarget{ARN: "arn:aws:sns:us-east-1:123456789012:news", Input: "1"},
		wire.RuleTarget{ARN: "arn:aws:events:eu-west-1:210987654321:event-bus/central"},
		wire.RuleTarget{ARN: destination.ARN, InputPath: "$.detail", HTTP: wire.RuleHTTPParameters{
			PathValues: []string{"$.detail.id"}, Headers: map[string]string{"X-Order": "$.source"}, Query: map[string]string{"v": "2"},
		}},
	)
	r.put(`{"id": "a/b"}`)
	require.Empty(t, r.settle())
	for _, want := range []string{
		`function%3Aship/invocations Event \{"id":"a/b"\}$`,
		`AmazonSQS.SendMessage .*"QueueUrl":"https://sqs.us-east-1.amazonaws.com/123456789012/ship.fifo"`,
		`AmazonSQS.SendMessage .*"MessageGroupId":"shop"`,
		`AmazonSQS.SendMessage .*"MessageDeduplicationId":"[-\w]{36}"`,
		`Action=Publish.*Message=1\b`,
		`AWSEvents.PutEvents .*"EventBusName":"arn:aws:events:eu-west-1:210987654321:event-bus/central"`,
		`^/orders/a%2Fb/paid\?v=2 shop \{"id":"a/b"\}$`,
	} {
		assert.Regexp(t, "(?m)"+want, strings.Join(r.seen(""), "\n"))
	}
	assert.Len(t, r.seen(""), 5)

	r.put(`{"id": ".."}`)
	assert.Equal(t, []string{"INVALID_PARAMETER"}, codesOf(r.settle()))
}

func codesOf(deliveries []wire.Delivery) (codes []string) {
	for _, d := range deliveries {
		codes = append(codes, d.ErrorCode)
	}
	return codes
}

func TestAnEventKeepsItsIdOnAnotherBus(t *testing.T) {
	r := newReplica(t).work()
	machine := r.to("orders")
	r.rule("forward", fromShop, wire.RuleTarget{ARN: call(r, wire.CreateEventBus, wire.CreateEventBusInput{Name: "central"}).ARN})
	r.rule("central/paid", fromShop, machine)
	id := r.put("{}")
	require.Empty(t, r.settle())
	require.Len(t, r.started(machine.ARN), 1)
	assert.Equal(t, store.Cause{TriggerARN: eventsPrefix + "rule/central/paid", ID: id, Depth: 2}, r.started(machine.ARN)[0].Origin.Cause)
}

func TestATargetIsCalledOnlyAsItsRole(t *testing.T) {
	r := newReplica(t).work()
	machine := r.to("orders").ARN
	destination := call(r, wire.CreateAPIDestination, wire.APIDestinationSettings{Name: "crm", ConnectionARN: eventsPrefix + "connection/crm/1", Endpoint: r.url, Method: "GET"})
	var targets []wire.RuleTarget
	for _, arn := range []string{machine, queuePrefix + "ship", eventsPrefix + "event-bus/default", destination.ARN} {
		targets = append(targets, wire.RuleTarget{ARN: arn, RoleARN: mayNothing})
	}
	r.rule("paid", fromShop, targets...)
	r.put("{}")
	assert.Equal(t, strings.Fields(strings.Repeat("NO_PERMISSIONS ", len(targets))), codesOf(r.settle()))
	assert.Empty(t, r.started(machine))
	assert.Empty(t, r.seen("/ "+"AmazonSQS"))

	_, err := wire.PutTargets.Call(t.Context(), r, wire.PutTargetsInput{TargetsOf: wire.TargetsOf{Rule: "paid"}, Targets: []wire.RuleTarget{{ID: "a", ARN: queuePrefix + "ship"}}})
	assert.ErrorContains(t, err, "RoleArn is required")
}

func TestWhatCannotBeDeliveredIsKeptAndCanBeSentAgain(t *testing.T) {
	r, ruleARN := newReplica(t).work(), eventsPrefix+"rule/paid"
	machine := enginetest.NewCreation("later", succeeds).Revision.MachineARN
	r.rule("paid", fromShop, wire.RuleTarget{ARN: machine})
	r.put("{}")
	r.put("{}")
	failed := r.settle()
	require.Equal(t, []string{"NO_RESOURCE", "NO_RESOURCE"}, codesOf(failed))
	awaitListed := func(result string, failed int64) {
		testenv.Await(t, "the last firing", func() bool {
			r.Check(r.dispatcher.SaveFirings(t.Context()))
			listed := call(r, wire.ListTriggers, wire.ListTriggersInput{}).Triggers[0]
			return listed.LastResult == result && listed.Failed == failed
		})
	}
	awaitListed("FAILED", 2)

	r.Define("later", succeeds)
	assert.EqualValues(t, 1, call(r, wire.ResendDeliveries, wire.ResendInput{TriggerARN: ruleARN, ID: failed[1].ID}).Count)
	assert.Equal(t, failed[:1], r.settle())
	require.Len(t, r.started(machine), 1)
	assert.Equal(t, failed[1].ID, r.started(machine)[0].Name)
	awaitListed("DELIVERED", 1)

	r.skip(time.Hour)
	r.Check(r.Expire(2 * time.Hour))
	assert.Len(t, r.troubled(), 1)
	r.Check(r.Expire(time.Minute))
	assert.Empty(t, r.troubled())
}

func TestTheRetryPolicyAndTheDeadLetterQueue(t *testing.T) {
	for name, test := range map[string]struct {
		status               int
		code                 string
		policy               wire.RuleRetryPolicy
		attempts             int
		errorCode, exhausted string
	}{
		"attempts":  {500, "InternalError", wire.RuleRetryPolicy{MaximumRetryAttempts: new(2)}, 3, "ERROR_FROM_TARGET", "MaximumRetryAttempts"},
		"age":       {400, "RequestThrottled", wire.RuleRetryPolicy{MaximumEventAgeInSeconds: 150}, 4, "THROTTLING", "MaximumEventAgeInSeconds"},
		"permanent": {400, "QueueDoesNotExist", wire.RuleRetryPolicy{}, 1, "NO_RESOURCE", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t).work()
			r.refuse("123456789012/ship", test.status, test.code)
			r.rule("paid", fromShop, wire.RuleTarget{ARN: queuePrefix + "ship", Input: "1", RetryPolicy: test.policy, DeadLetterConfig: wire.RuleDeadLetters{ARN: queuePrefix + "dead"}})
			id := r.put("{}")
			for attempt := 1; attempt < test.attempts; attempt++ {
				testenv.Await(t, "a failed attempt", func() bool {
					d := r.troubled() // while it is leased, it is due later than after any of these pauses
					return len(d) == 1 && d[0].Attempts >= attempt && d[0].NextAttemptAt.Sub(r.Now()) < 5*time.Second
				})
				r.skip(time.Minute)
			}
			assert.Empty(t, r.settle())
			assert.Len(t, r.seen("123456789012/ship"), test.attempts)
			letters := r.seen("123456789012/dead")
			require.Len(t, letters, 1)
			_, members, _ := strings.Cut(letters[0], "{")
			letter := value.MustParse("{" + members)
			body, _ := value.Member[string](letter, "MessageBody")
			assert.Contains(t, body, id, "the dead letter is the event, and not the target's input")
			attributes, _ := value.Member[*value.Object](letter, "MessageAttributes")
			for name, want := range map[string]string{
				"RULE_ARN": eventsPrefix + "rule/paid", "TARGET_ARN": queuePrefix + "ship", "ERROR_CODE": test.errorCode,
				"RETRY_ATTEMPTS": fmt.Sprint(test.attempts - 1), "EXHAUSTED_RETRY_CONDITION": test.exhausted,
			} {
				attribute, _ := attributes.Get(name)
				got, _ := value.Member[string](attribute, "StringValue")
				assert.Equal(t, want, got, name)
			}
		})
	}
}

func TestADeliveryIsKeptIfTheDeadLetterQueueRefusesItToo(t *testing.T) {
	r := newReplica(t).work()
	r.refuse("QueueUrl", 400, "QueueDoesNotExist")
	r.rule("paid", fromShop, wire.RuleTarget{ARN: queuePrefix + "ship", DeadLetterConfig: wire.RuleDeadLetters{ARN: queuePrefix + "dead"}})
	r.put("{}")
	failed := r.settle()
	require.Len(t, failed, 1)
	assert.Contains(t, failed[0].ErrorMessage, "The dead-letter queue did not take it either")
}

func TestADeadWorkersDeliveryIsMadeByAnother(t *testing.T) {
	r := newReplica(t)
	r.rule("paid", fromShop, wire.RuleTarget{ARN: queuePrefix + "ship"})
	r.put("{}")
	leased, err := r.LeaseDeliveries(t.Context(), nil, time.Minute, 10)
	require.NoError(t, err)
	require.Len(t, leased, 1)
	r.peer().work().skip(time.Minute)
	assert.Empty(t, r.settle())
	assert.Len(t, r.seen("SendMessage"), 1)
}

func TestADeliveryThatARestoredStoreMayHaveMadeIsLeftToAnOperator(t *testing.T) {
	r := newReplica(t)
	r.rule("paid", fromShop, wire.RuleTarget{ARN: queuePrefix + "ship"})
	r.put(`{"when": "before"}`)
	r.Check(r.Write(t.Context(), func(tx *store.Tx) error { return tx.SaveLostUntil(r.Now()) }))
	r.skip(time.Second)
	r.put(`{"when": "after"}`)
	assert.Equal(t, []string{"STORE_RESTORED"}, codesOf(r.work().settle()))
	assert.Len(t, r.seen("after"), 1)
	assert.Empty(t, r.seen("before"))

	call(r, wire.ResendDeliveries, wire.ResendInput{TriggerARN: eventsPrefix + "rule/paid"})
	assert.Empty(t, r.settle())
	assert.Len(t, r.seen("before"), 1)
}

func TestATargetThatHangsHoldsUpNoOther(t *testing.T) {
	r, released := newReplica(t), make(chan struct{})
	r.answer.Store(new(func(_ http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, "012/hangs") {
			<-released
		}
		return false
	}))
	defer close(released)
	r.rule("hangs", `{"detail": {"hangs": [true]}}`, wire.RuleTarget{ARN: queuePrefix + "hangs"})
	r.rule("works", `{"detail": {"hangs": [false]}}`, wire.RuleTarget{ARN: queuePrefix + "works"})
	for range 200 {
		r.put(`{"hangs": true}`)
	}
	r.put(`{"hangs": false}`)
	r.work()
	testenv.Await(t, "the other rule's delivery", func() bool { return len(r.seen("012/works")) == 1 })
	assert.Less(t, len(r.seen("012/hangs")), 100)
}

func TestAnExpressMachineThatFeedsItselfIsStopped(t *testing.T) {
	r := newReplica(t).work()
	creation := enginetest.NewCreation("loop", `{"StartAt": "Call", "States": {
		"Call": {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:count", "Next": "Put"},
		"Put": {"Type": "Task", "Resource": "arn:aws:states:::events:putEvents", "End": true,
			"Parameters": {"Entries": [{"Source": "shop", "DetailType": "Again", "Detail": {}}]}}}}`)
	creation.Revision.Type = store.Express
	_, err := r.CreateMachine(t.Context(), creation)
	r.Check(err)
	r.rule("loop", fromShop, wire.RuleTarget{ARN: creation.Revision.MachineARN})
	r.put("{}")
	testenv.Await(t, "the loop to be stopped", func() bool { return r.counts().Failed == 1 })
	assert.Equal(t, []string{"LOOP_DETECTED"}, codesOf(r.settle()))
	assert.Len(t, r.seen("invocations"), trigger.MaxDepth)
	assert.Empty(t, r.seen("PutEvents"))
}

func TestAnExpressExecutionThatRunsAgainLosesNoEvent(t *testing.T) {
	r := newReplica(t)
	history := engine.ExpressHistory{
		Start: enginetest.NewStart(r.Define("puts", succeeds), "a", "{}"), StartedAt: r.Now(), Ending: &interp.Ending{Status: interp.Failed},
	}
	r.Check(r.KeepExpress(t.Context(), history))
	put := trigger.Delivery{Cause: store.Cause{TriggerARN: eventsPrefix + "rule/a"}, Target: trigger.Target{ARN: queuePrefix + "ship"}, ExecutionARN: history.Start.ARN}
	r.Check(r.Write(t.Context(), func(tx *store.Tx) error { return r.dispatcher.Deliver(tx, put) }))
	r.Check(r.KeepExpress(t.Context(), history))
	assert.EqualValues(t, 1, r.counts().Pending)
}

func TestACopyOfTheStoreDeliversNothing(t *testing.T) {
	r := newReplica(t)
	machine := r.to("orders")
	r.rule("paid", fromShop, wire.RuleTarget{ARN: queuePrefix + "ship"})
	call(r, wire.PutWebhook, wire.PutWebhookInput{WebhookName: wire.WebhookName{Name: "orders"}, WebhookSettings: wire.WebhookSettings{MachineARN: machine.ARN}})
	pipe := wire.CreatePipeInput{PipeSettings: wire.PipeSettings{Source: queuePrefix + "in", Target: queuePrefix + "out", RoleARN: mayAll}}
	pipe.Name = "orders"
	call(r, wire.CreatePipe, pipe)
	r.put("{}")
	r.Check(r.Write(t.Context(), func(tx *store.Tx) error { return tx.InsertRestart("") }))
	_, err := engine.Recovery{Engine: r.Engine}.Detach(t.Context())
	r.Check(err)

	r.put("{}")
	assert.Equal(t, []string{"STORE_RESTORED"}, codesOf(r.work().settle()))
	assert.Empty(t, r.seen(""))
	triggers := call(r, wire.ListTriggers, wire.ListTriggersInput{}).Triggers
	require.Len(t, triggers, 3)
	for _, listed := range triggers {
		assert.False(t, listed.Enabled, listed.ARN)
	}
}

func TestAnAPIDestinationIsRetriedAfterTheStatusesThatAWSNames(t *testing.T) {
	r := newReplica(t).work()
	r.answer.Store(new(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		status, _ := strconv.Atoi(body)
		w.WriteHeader(status)
		return true
	}))
	destination := call(r, wire.CreateAPIDestination, wire.APIDestinationSettings{Name: "crm", ConnectionARN: eventsPrefix + "connection/crm/1", Endpoint: r.url, Method: "POST"})
	retried := map[string]bool{"400": false, "401": true, "403": false, "404": false, "407": true, "408": false, "409": true, "429": true, "500": true, "503": true}
	for status := range retried {
		r.rule(status, fromShop, wire.RuleTarget{ARN: destination.ARN, Input: status})
	}
	r.put("{}")
	testenv.Await(t, "an attempt of each", func() bool { return len(r.troubled()) == len(retried) })
	for _, d := range r.troubled() {
		assert.Equal(t, retried[path.Base(d.TriggerARN)], d.FailedAt.IsZero(), d.TriggerARN)
	}
}

func TestATaskPutsEventsOnlyAsItsRole(t *testing.T) {
	r := newReplica(t)
	creation := enginetest.NewCreation("puts", `{"StartAt": "Put", "States": {"Put": {"Type": "Task", "End": true,
		"Resource": "arn:aws:states:::aws-sdk:eventbridge:putEvents", "Parameters": {"Entries": [{"Source": "shop", "DetailType": "Paid", "Detail": "{}"}]}}}}`)
	creation.Revision.Type, creation.Revision.RoleARN = store.Express, mayNothing
	_, err := r.CreateMachine(t.Context(), creation)
	r.Check(err)
	ended := call(r, wire.StartSyncExecution, wire.StartInput{MachineARN: creation.Revision.MachineARN})
	require.NotNil(t, ended.Cause)
	assert.Contains(t, *ended.Cause, "not authorized to perform: events:PutEvents on resource: "+eventsPrefix+"event-bus/default")
}
