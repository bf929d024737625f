package api_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/trigger"
)

const (
	eventsPrefix = "arn:aws:events:us-east-1:123456789012:"
	shopBusARN   = eventsPrefix + "event-bus/shop"
	paidRuleARN  = eventsPrefix + "rule/paid"
	crmARN       = eventsPrefix + "connection/crm/1"
	fromShop     = `{"source": ["shop"]}`
)

func eventsAccessCases() map[string]accessCase {
	const (
		tags        = `"Tags": [{"Key": "team", "Value": "a"}]`
		destination = `"Name": "crm", "InvocationEndpoint": "https://crm.example.com/a", "HttpMethod": "POST", "ConnectionArn": "arn:aws:events:us-east-1::connection/crm/1"`
	)
	cases := map[string]accessCase{}
	add := func(resource, members, operations string, also ...string) {
		for operation := range strings.FieldsSeq(operations) {
			cases["AWSEvents."+operation] = accessCase{"{" + members + "}", append([]string{"events:" + operation + " " + resource}, also...)}
		}
	}
	add(shopBusARN, `"Name": "shop", `+tags, "CreateEventBus", "events:TagResource "+shopBusARN)
	add(shopBusARN, `"Name": "shop"`, "DescribeEventBus UpdateEventBus DeleteEventBus")
	add(shopBusARN, `"ResourceARN": "`+shopBusARN+`", "TagKeys": [], `+tags, "TagResource UntagResource ListTagsForResource")
	add(shopBusARN, `"Entries": [{"EventBusName": "shop", "Source": "a", "DetailType": "b", "Detail": "{\"card\": \"`+private+`\"}"}, {}]`,
		"PutEvents", "events:PutEvents "+eventsPrefix+"event-bus/default")
	add(paidRuleARN, `"Name": "paid", "ScheduleExpression": "rate(1 day)", "RoleArn": "`+testRole+`", `+tags,
		"PutRule", "events:TagResource "+paidRuleARN, "iam:PassRole "+testRole)
	add(paidRuleARN, `"Name": "paid"`, "DescribeRule EnableRule DisableRule")
	add(eventsPrefix+"rule/shop/paid", `"Name": "paid", "EventBusName": "`+shopBusARN+`"`, "DeleteRule")
	add(paidRuleARN, `"Rule": "paid", "Targets": [{"Id": "a", "Arn": "`+ordersARN+`", "RoleArn": "`+testRole+`"}]`, "PutTargets", "iam:PassRole "+testRole)
	add(paidRuleARN, `"Rule": "paid", "Ids": ["a"]`, "RemoveTargets")
	add(paidRuleARN, `"Rule": "paid"`, "ListTargetsByRule")
	add(trigger.DestinationARN(arn.Of(shopBusARN), "crm"), destination, "CreateApiDestination UpdateApiDestination")
	add(trigger.DestinationARN(arn.Of(shopBusARN), "crm"), `"Name": "crm"`, "DescribeApiDestination DeleteApiDestination")
	add("*", "", "ListEventBuses ListRules ListApiDestinations")
	add("*", `"TargetArn": "a"`, "ListRuleNamesByTarget")
	add("*", `"EventPattern": "{}", "Event": "{}"`, "TestEventPattern")
	cases["ListTriggers"], cases["ListDeliveries"] = accessCase{body: "{}"}, accessCase{body: "{}"}
	cases["ListTriggerTags"] = accessCase{body: "{}"}
	for operation, action := range map[string]string{"DescribeTriggerTags": "ListTagsForResource", "TagTrigger": "TagResource", "UntagTrigger": "UntagResource"} {
		cases[operation] = accessCase{`{"resourceArn": "` + paidRuleARN + `"}`, []string{"events:" + action + " " + paidRuleARN}}
	}
	cases["SetTriggerState"] = accessCase{`{"triggerArn": "` + paidRuleARN + `"}`, []string{"events:DisableRule " + paidRuleARN}}
	cases["ResendDeliveries"] = accessCase{`{"triggerArn": "` + paidRuleARN + `"}`, []string{"events:EnableRule " + paidRuleARN}}
	return cases
}

// An eventsClient posts to a service, with some edits such as a signature.
type eventsClient struct {
	*service
	edits []func(*http.Request)
}

func (c eventsClient) Post(_ context.Context, target string, body []byte) ([]byte, error) {
	answer, _, err := c.post(target, string(body), c.edits...)
	return answer, err
}

func (s *service) events(edits ...func(*http.Request)) eventsClient { return eventsClient{s, edits} }

func (c eventsClient) putRule(bus, name string, settings wire.RuleSettings) error {
	return failure(wire.PutRule.Call(c.t.Context(), c, wire.PutRuleInput{RuleName: wire.RuleName{Name: name, EventBusName: bus}, RuleSettings: settings}))
}

func (c eventsClient) putTargets(rule string, targets ...wire.RuleTarget) error {
	return failure(wire.PutTargets.Call(c.t.Context(), c, wire.PutTargetsInput{TargetsOf: wire.TargetsOf{Rule: rule}, Targets: targets}))
}

func TestEveryRecordedPatternThroughTheAPI(t *testing.T) {
	file, err := os.Open("../../../shared/events/patterns.jsonl")
	if err != nil {
		t.Skip("the recorded answers are not beside this checkout:", err)
	}
	defer file.Close()
	c, count := newService(t).events(), 0
	for lines := bufio.NewScanner(file); lines.Scan(); count++ {
		var recorded struct {
			ID       string         `json:"id"`
			Event    jsontext.Value `json:"event"`
			Pattern  jsontext.Value `json:"pattern"`
			Expected any            `json:"expected"`
		}
		if err := json.Unmarshal(lines.Bytes(), &recorded, jsontext.AllowDuplicateNames(true)); err != nil {
			t.Fatal(err)
		}
		out, err := wire.TestEventPattern.Call(t.Context(), c, wire.TestEventPatternInput{EventPattern: string(recorded.Pattern), Event: string(recorded.Event)})
		var got any = out.Result
		if refusal, ok := errors.AsType[smithy.APIError](err); ok {
			got = strings.Replace(refusal.ErrorCode(), "InvalidEventPatternException", "invalid", 1)
		}
		wantEqual(t, recorded.ID, got, recorded.Expected)
		err = c.putRule("", "recorded", wire.RuleSettings{EventPattern: string(recorded.Pattern)})
		wantEqual(t, recorded.ID+" is refused by PutRule", err != nil, recorded.Expected == "invalid")
	}
	if count == 0 {
		t.Error("there are no recorded patterns")
	}
}

func TestARuleKeepsItsTargetsAndTags(t *testing.T) {
	c, ctx, name := newService(t).events(), t.Context(), wire.RuleName{Name: "paid"}
	tags := []wire.EventsTag{{Key: "team", Value: "a"}}
	must(wire.PutRule.Call(ctx, c, wire.PutRuleInput{RuleName: name, RuleSettings: wire.RuleSettings{EventPattern: fromShop, Description: "old"}, Tags: tags}))
	targets := []wire.RuleTarget{
		{ID: "a", ARN: ordersARN + ":live", RoleARN: testRole, InputTransformer: &wire.InputTransformer{Paths: map[string]string{"id": "$.id"}, Template: "<id>"}},
		{ID: "b", ARN: "arn:aws:sqs:us-east-1:123456789012:q.fifo", SQS: wire.RuleSQSParameters{MessageGroupID: "g"}, RetryPolicy: wire.RuleRetryPolicy{MaximumRetryAttempts: new(0)}},
		{ID: "c", ARN: eventsPrefix + "api-destination/crm/1", HTTP: wire.RuleHTTPParameters{Query: map[string]string{"a": "b"}}, DeadLetterConfig: wire.RuleDeadLetters{ARN: "arn:aws:sqs:us-east-1:123456789012:dead"}},
	}
	must(0, c.putTargets("paid", targets[2], wire.RuleTarget{ID: "a", ARN: shopBusARN}))
	must(0, c.putTargets("paid", targets[:2]...))

	settings := wire.RuleSettings{ScheduleExpression: "cron(0 12 * * ? *)", State: "ENABLED"}
	must(0, c.putRule("", "paid", settings))
	wantEqual(t, "rule", must(wire.DescribeRule.Call(ctx, c, name)),
		wire.Rule{ARN: paidRuleARN, RuleName: wire.RuleName{Name: "paid", EventBusName: "default"}, RuleSettings: settings, CreatedBy: "123456789012"})
	wantEqual(t, "tags", must(wire.ListEventsTags.Call(ctx, c, wire.EventsTagsInput{ResourceARN: paidRuleARN})).Tags, tags)
	list := wire.ListRuleTargetsInput{TargetsOf: wire.TargetsOf{Rule: "paid"}, EventsPage: wire.EventsPage{Limit: 2}}
	first := must(wire.ListTargetsByRule.Call(ctx, c, list))
	list.NextToken = first.NextToken
	wantEqual(t, "targets", append(first.Targets, must(wire.ListTargetsByRule.Call(ctx, c, list)).Targets...), targets)

	listed := func() wire.Trigger { return must(wire.ListTriggers.Call(ctx, c, wire.ListTriggersInput{})).Triggers[0] }
	wantEqual(t, "next firing", listed().NextFiringAt, time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	must(wire.SetTriggerState.Call(ctx, c, wire.SetTriggerStateInput{TriggerARN: paidRuleARN}))
	wantEqual(t, "state", must(wire.DescribeRule.Call(ctx, c, name)).State, "DISABLED")
	wantEqual(t, "next firing while off", listed().NextFiringAt, time.Time{})

	wantRefusal(t, failure(wire.DeleteRule.Call(ctx, c, wire.DeleteRuleInput{RuleName: name})), "ValidationException", "it has targets")
	must(wire.RemoveTargets.Call(ctx, c, wire.RemoveTargetsInput{TargetsOf: list.TargetsOf, IDs: []string{"a", "b", "c", "gone"}}))
	for range 2 {
		must(wire.DeleteRule.Call(ctx, c, wire.DeleteRuleInput{RuleName: name}))
	}
	wantRefusal(t, failure(wire.DescribeRule.Call(ctx, c, name)), "ResourceNotFoundException", "Rule paid does not exist on EventBus default.")
}

func TestListingsOfBusesAndRules(t *testing.T) {
	c, ctx := newService(t).events(), t.Context()
	must(wire.CreateEventBus.Call(ctx, c, wire.CreateEventBusInput{Name: "shop"}))
	buses := must(wire.ListEventBuses.Call(ctx, c, wire.ListEventBusesInput{})).EventBuses
	wantEqual(t, "buses", pluck(buses, func(b wire.EventBus) string { return b.Name }), []string{"default", "shop"})

	var everyTenth []string
	for i := range 250 {
		name := fmt.Sprintf("r%03d", i)
		if must(0, c.putRule("", name, wire.RuleSettings{EventPattern: fromShop})); i%10 == 0 {
			everyTenth = append(everyTenth, name)
			must(0, c.putTargets(name, wire.RuleTarget{ID: "a", ARN: shopBusARN}))
		}
	}
	must(0, c.putRule(shopBusARN, "r240", wire.RuleSettings{EventPattern: fromShop}))
	var found []string
	for in := (wire.ListRuleNamesInput{TargetARN: shopBusARN, EventsPage: wire.EventsPage{Limit: 12}}); ; {
		page := must(wire.ListRuleNamesByTarget.Call(ctx, c, in))
		if found, in.NextToken = append(found, page.RuleNames...), page.NextToken; in.NextToken == "" {
			break
		}
		wantEqual(t, "page size", len(page.RuleNames), 12)
	}
	wantEqual(t, "rules with the target", found, everyTenth)
	wantEqual(t, "rules with a prefix", len(must(wire.ListRules.Call(ctx, c, wire.ListRulesInput{NamePrefix: "r24"})).Rules), 10)
	wantRefusal(t, failure(wire.DeleteEventBus.Call(ctx, c, wire.EventsName{Name: "shop"})), "ValidationException", "it has rules")
}

func TestWhatEventBridgeRefuses(t *testing.T) {
	s := newService(t)
	must(0, s.events().putRule("", "paid", wire.RuleSettings{EventPattern: fromShop}))
	must(wire.CreateEventBus.Call(t.Context(), s.events(), wire.CreateEventBusInput{Name: "shop"}))
	target := func(members string) string { return `{"Rule": "paid", "Targets": [{"Id": "a", ` + members + `}]}` }
	const (
		invalid = "ValidationException"
		queue   = `"Arn": "arn:aws:sqs:us-east-1:123456789012:q"`
	)
	for _, test := range []struct{ operation, body, code, text string }{
		{"CreateArchive", `{}`, "UnknownOperationException", "CreateArchive"},
		{"CreateEventBus", `{"Name": "shop"}`, "ResourceAlreadyExistsException", "shop already exists"},
		{"CreateEventBus", `{"Name": "default"}`, "ResourceAlreadyExistsException", "default already exists"},
		{"CreateEventBus", `{"Name": "a", "KmsKeyIdentifier": "k"}`, invalid, "does not support 'KmsKeyIdentifier'"},
		{"DeleteEventBus", `{"Name": "default"}`, invalid, "Cannot delete"},
		{"DescribeEventBus", `{"Name": "arn:aws:events:eu-west-1:123456789012:event-bus/default"}`, "ResourceNotFoundException", "region of the request"},
		{"PutRule", `{"Name": "a"}`, invalid, "must be specified"},
		{"PutRule", `{"Name": "a", "EventPattern": "{\"a\": 1}"}`, "InvalidEventPatternException", ""},
		{"PutRule", `{"Name": "a", "ScheduleExpression": "rate(1 minutes)"}`, invalid, "ScheduleExpression is not valid"},
		{"PutRule", `{"Name": "a", "ScheduleExpression": "rate(1 minute)", "EventBusName": "shop"}`, invalid, "only on the default"},
		{"PutRule", `{"Name": "a", "EventPattern": "{\"a\": [1]}", "EventBusName": "gone"}`, "ResourceNotFoundException", "Event bus gone"},
		{"PutRule", `{"Name": "a", "EventPattern": "{\"a\": [1]}", "State": "ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS"}`, invalid, "does not support"},
		{"PutTargets", target(`"Arn": "arn:aws:kinesis:us-east-1:123456789012:stream/s"`), invalid, "does not support the target"},
		{"PutTargets", target(`"Arn": "arn:aws:scheduler:::aws-sdk:sqs:sendMessage"`), invalid, "does not support the target"},
		{"PutTargets", target(queue + `, "BatchParameters": {"JobName": "a", "JobDefinition": "b"}`), invalid, "BatchParameters"},
		{"PutTargets", target(`"Arn": "` + ordersARN + `"`), invalid, "RoleArn is required"},
		{"PutTargets", target(`"Arn": "arn:aws:states:eu-west-1:123456789012:stateMachine:a", "RoleArn": "` + testRole + `"`), invalid, "same account and region"},
		{"PutTargets", target(`"Arn": "arn:aws:sqs:us-east-1:123456789012:q.fifo"`), invalid, "needs a MessageGroupId"},
		{"PutTargets", target(queue + `, "Input": "{}", "InputPath": "$"`), invalid, "Only one of"},
		{"PutTargets", target(queue + `, "DeadLetterConfig": {"Arn": "` + shopBusARN + `"}`), invalid, "standard SQS queue"},
		{"PutTargets", target(queue + `, "RetryPolicy": {"MaximumRetryAttempts": 186}`), invalid, "185"},
		{"PutTargets", target(`"Arn": "` + shopBusARN + `", "Input": "{}"`), invalid, "it is an event bus"},
		{"PutTargets", target(queue + `}, {"Id": "a", ` + queue), invalid, "More than one target"},
		{"PutTargets", target(queue + fmt.Sprintf(strings.Repeat(`}, {"Id": "%d", `+queue, 5), 1, 2, 3, 4, 5)), "LimitExceededException", "5 targets"},
		{"PutEvents", `{"Entries": [{"Source": "a"}]}`, invalid, "DetailType is a required argument"},
		{"PutEvents", `{"Entries": [{"Source": "a", "DetailType": "b", "Detail": "` + strings.Repeat(" ", 1<<20) + `"}]}`, invalid, "over the limit"},
		{"TagResource", `{"ResourceARN": "` + eventsPrefix + `rule/gone", "Tags": []}`, "ResourceNotFoundException", "rule/gone"},
		{"CreateApiDestination", `{"Name": "a", "InvocationEndpoint": "https://*.example.com", "HttpMethod": "GET", "ConnectionArn": "` + crmARN + `"}`, invalid, "Only the path"},
		{"DeleteApiDestination", `{"Name": "gone"}`, "ResourceNotFoundException", "gone"},
	} {
		_, _, err := s.post("AWSEvents."+test.operation, test.body)
		wantRefusal(t, err, test.code, test.text)
	}
}

func TestPutEventsFailsOnlyTheBadEntries(t *testing.T) {
	s := newService(t)
	c, good := s.events(), wire.EventEntry{Source: "shop", DetailType: "Paid", Detail: `{"order": 1}`, Time: wire.Time{Time: time.Unix(1e9, 0)}}
	must(0, c.putRule("", "paid", wire.RuleSettings{EventPattern: `{"source": [{"prefix": ""}], "detail-type": ["Paid"]}`}))
	must(0, c.putTargets("paid", wire.RuleTarget{ID: "a", ARN: s.create("orders", passes), RoleARN: testRole}))
	entries := []wire.EventEntry{good, good, good, good, good, good, good}
	entries[1].Source, entries[2].Source, entries[3].Detail, entries[4].Detail, entries[5].Detail, entries[6].EventBusName = "", "aws.states", "[]", "{", "{} {}", "gone"
	out := must(wire.PutEvents.Call(t.Context(), c, wire.PutEventsInput{Entries: entries}))
	wantEqual(t, "codes", pluck(out.Entries, func(r wire.EventResult) string { return r.ErrorCode }),
		[]string{"", "InvalidArgument", "NotAuthorizedForSourceException", "MalformedDetail", "MalformedDetail", "MalformedDetail", "ResourceNotFoundException"})
	wantEqual(t, "failed", out.FailedEntryCount, 6)

	// No worker runs here, so the start was part of the request's own commit.
	started := must(wire.ListExecutions.Call(t.Context(), c, wire.ListExecutionsInput{MachineARN: ordersARN})).Executions
	wantEqual(t, "starts", len(started), 1)
	wantEqual(t, "input", *s.describe(started[0].ARN).Input, `{"version":"0","id":"`+out.Entries[0].EventID+`","detail-type":"Paid","source":"shop",`+
		`"account":"123456789012","time":"2001-09-09T01:46:40Z","region":"us-east-1","resources":[],"detail":{"order":1}}`)
	wantEqual(t, "cause", must(wire.TraceExecution.Call(t.Context(), c, wire.TraceExecutionInput{ExecutionARN: started[0].ARN})).Trigger,
		&wire.Firing{TriggerARN: paidRuleARN, ID: out.Entries[0].EventID})
}

func TestARulesAuthorMustBeAllowedToReadWhatItCouldMatch(t *testing.T) {
	manages := statements("Allow", "events:* *")
	blind := apitest.Key{ID: "blind", Statements: manages}
	ofOrders := apitest.Key{ID: "orders", Statements: manages + ", " + statements("Allow", "states:DescribeExecution "+arnPrefix+"execution:orders:*")}
	ofMost := apitest.Key{ID: "most", Statements: apitest.AllowAll + ", " + statements("Deny", "states:* "+arnPrefix+"execution:payroll:*")}
	s, _ := newGuardedService(t, blind, ofOrders, ofMost)
	must(wire.CreateEventBus.Call(t.Context(), s.events(signedBy(admin)), wire.CreateEventBusInput{Name: "shop"}))
	of := func(machine string) string {
		return `{"detail": {"stateMachineArn": ["` + arnPrefix + `stateMachine:` + machine + `"]}}`
	}
	for pattern, allowed := range map[string]string{
		fromShop:                                 "blind orders most",
		of("orders"):                             "orders most",
		of("refunds"):                            "most",
		of("payroll"):                            "",
		`{"source": ["aws.states"]}`:             "",
		`{"source": [{"anything-but": "shop"}]}`: "",
		`{"$or": [` + fromShop + `, {"a": [1]}]}`: "",
	} {
		settings := wire.RuleSettings{EventPattern: pattern}
		must(0, s.events(signedBy(admin)).putRule("", "admins", settings))
		for _, key := range []apitest.Key{blind, ofOrders, ofMost} {
			c := s.events(signedBy(key))
			for _, err := range []error{
				c.putRule("", "own", settings), c.putRule("shop", "own", settings), c.putTargets("admins", wire.RuleTarget{ID: "a", ARN: shopBusARN}),
			} {
				if strings.Contains(allowed, key.ID) {
					wantEqual(t, key.ID+" with "+pattern, err, nil)
				} else {
					wantRefusal(t, err, "AccessDeniedException", "states:DescribeExecution")
				}
			}
		}
	}
}

func TestATargetWithoutARoleNeedsItsRulesRolePassed(t *testing.T) {
	key := apitest.Key{ID: "author", Statements: statements("Allow", "events:* *")}
	s, _ := newGuardedService(t, key)
	must(0, s.events(signedBy(admin)).putRule("", "paid", wire.RuleSettings{EventPattern: fromShop, RoleARN: testRole}))
	wantRefusal(t, s.events(signedBy(key)).putTargets("paid", wire.RuleTarget{ID: "a", ARN: ordersARN}), "AccessDeniedException", "iam:PassRole")
}

func TestTriggersAreListedOnlyToThoseWhoMayDescribeThem(t *testing.T) {
	key := apitest.Key{ID: "reader", Statements: statements("Allow", "events:DescribeRule "+paidRuleARN)}
	s, _ := newGuardedService(t, key)
	for _, name := range []string{"other", "paid"} {
		must(0, s.events(signedBy(admin)).putRule("", name, wire.RuleSettings{EventPattern: fromShop}))
	}
	wantEqual(t, "triggers", must(wire.ListTriggers.Call(t.Context(), s.events(signedBy(key)), wire.ListTriggersInput{})).Triggers,
		[]wire.Trigger{{ARN: paidRuleARN, Kind: "rule", Parent: "default", Name: "paid", Enabled: true, FiresOn: fromShop}})
}
