package api_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
)

const schedulerPrefix = "arn:aws:scheduler:us-east-1:123456789012:"

func scheduleAccessCases() map[string]accessCase {
	const schedule, group = schedulerPrefix + "schedule/shop/nightly", schedulerPrefix + "schedule-group/shop"
	const named, tags = `"Name": "nightly", "GroupName": "shop"`, `"Tags": [{"Key": "team", "Value": "a"}]`
	const whole = named + `, "ScheduleExpression": "rate(1 day)", "FlexibleTimeWindow": {"Mode": "OFF"},
		"Target": {"Arn": "` + ordersARN + `", "RoleArn": "` + testRole + `", "Input": "\"` + private + `\""}`
	cases := map[string]accessCase{}
	add := func(operation, resource, members string, also ...string) {
		cases["Scheduler."+operation] = accessCase{"{" + members + "}", append([]string{"scheduler:" + operation + " " + resource}, also...)}
	}
	add("CreateSchedule", schedule, whole, "iam:PassRole "+testRole)
	add("UpdateSchedule", schedule, whole, "iam:PassRole "+testRole)
	add("GetSchedule", schedule, named)
	add("DeleteSchedule", schedule, named)
	add("ListSchedules", schedulerPrefix+"schedule/*/*", "")
	add("CreateScheduleGroup", group, `"Name": "shop", `+tags, "scheduler:TagResource "+group)
	add("GetScheduleGroup", group, `"Name": "shop"`)
	add("DeleteScheduleGroup", group, `"Name": "shop"`, "scheduler:DeleteSchedule "+schedulerPrefix+"schedule/shop/*")
	add("ListScheduleGroups", schedulerPrefix+"schedule-group/*", "")
	add("TagResource", group, `"ResourceArn": "`+group+`", `+tags)
	add("UntagResource", group, `"ResourceArn": "`+group+`", "TagKeys": ["team"]`)
	add("ListTagsForResource", group, `"ResourceArn": "`+group+`"`)
	return cases
}

func (s *service) schedulerClient(region string) wire.Client {
	return client.New(s.url, aws.Config{Region: region, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
}

func daily(group, name string) wire.SaveScheduleInput {
	return wire.SaveScheduleInput{ScheduleInput: wire.ScheduleInput{Name: name, GroupName: group}, ScheduleSettings: wire.ScheduleSettings{
		Expression: "cron(0 2 * * ? *)", FlexibleTimeWindow: wire.FlexibleTimeWindow{Mode: "OFF"}, Target: wire.ScheduleTarget{ARN: ordersARN, RoleARN: testRole},
	}}
}

func wantSchedulerRefusal(t *testing.T, err error, status int, text string) {
	t.Helper()
	if refusal, _ := err.(*wire.Error); refusal == nil || refusal.Status != status || !strings.Contains(refusal.Message, text) { //nolint:errorlint // never wrapped
		t.Errorf("got %v, want status %d and %q", err, status, text)
	}
}

func TestAScheduleIsReadBackAsItWasSaved(t *testing.T) {
	s, ctx := newService(t), t.Context()
	c := s.schedulerClient("us-east-1")
	var full wire.SaveScheduleInput
	wantEqual(t, "decoding", json.Unmarshal([]byte(`{"Name": "nightly", "ClientToken": "a", "State": "DISABLED", "Description": "é",
		"ScheduleExpression": "rate(5 minutes)", "ScheduleExpressionTimezone": "Asia/Tokyo", "StartDate": 1900000000.5, "EndDate": 2000000000,
		"FlexibleTimeWindow": {"Mode": "FLEXIBLE", "MaximumWindowInMinutes": 15}, "ActionAfterCompletion": "DELETE",
		"Target": {"Arn": "arn:aws:sqs:us-east-1:123456789012:jobs.fifo", "RoleArn": "`+testRole+`", "Input": "not JSON",
			"SqsParameters": {"MessageGroupId": "g"}, "DeadLetterConfig": {"Arn": "arn:aws:sqs:us-east-1:123456789012:dead"},
			"RetryPolicy": {"MaximumRetryAttempts": 0, "MaximumEventAgeInSeconds": 60}}}`), &full), nil)
	wantSaved := func(state string, want wire.ScheduleSettings) {
		t.Helper()
		got := must(wire.GetSchedule.Call(ctx, c, wire.ScheduleInput{Name: "nightly"}))
		wantEqual(t, "identity", []string{got.ARN, got.GroupName, got.State}, []string{schedulerPrefix + "schedule/default/nightly", "default", state})
		wantEqual(t, "settings", string(must(json.Marshal(got.ScheduleSettings))), string(must(json.Marshal(want))))
	}
	must(wire.CreateSchedule.Call(ctx, c, full))
	must(wire.CreateSchedule.Call(ctx, c, full)) // a retry, with the same token
	wantSaved("DISABLED", full.ScheduleSettings)
	full.ClientToken = "b"
	wantSchedulerRefusal(t, failure(wire.CreateSchedule.Call(ctx, c, full)), http.StatusConflict, "Schedule nightly already exists")

	plain := daily("", "nightly")
	must(wire.UpdateSchedule.Call(ctx, c, plain))
	plain.Timezone, plain.ActionAfterCompletion = "UTC", "NONE"
	plain.Target.RetryPolicy.MaximumRetryAttempts, plain.Target.RetryPolicy.MaximumEventAgeInSeconds = new(185), new(86400)
	wantSaved("ENABLED", plain.ScheduleSettings)
	record := must(s.store.Trigger(ctx, schedulerPrefix+"schedule/default/nightly"))
	wantEqual(t, "next firing", record.NextFiringAt.UTC().Format(time.RFC3339), "2026-01-01T02:00:00Z")

	wantSchedulerRefusal(t, failure(wire.GetSchedule.Call(ctx, s.schedulerClient("eu-west-1"), plain.ScheduleInput)), http.StatusNotFound, "does not exist")
	must(wire.DeleteSchedule.Call(ctx, c, plain.ScheduleInput))
	wantSchedulerRefusal(t, failure(wire.DeleteSchedule.Call(ctx, c, plain.ScheduleInput)), http.StatusNotFound, "Schedule nightly does not exist")
	wantSchedulerRefusal(t, failure(wire.UpdateSchedule.Call(ctx, c, plain)), http.StatusNotFound, "Schedule nightly does not exist")
}

func TestWhatAScheduleMayNotHave(t *testing.T) {
	s := newService(t)
	const universal = `"Arn": "arn:aws:scheduler:::aws-sdk:`
	for _, c := range []struct{ members, window, target, want string }{
		{members: `"ScheduleExpression": "cron(0 2 * * * *)"`, want: "Invalid Schedule Expression cron(0 2 * * * *): exactly one"},
		{members: `"ScheduleExpression": "rate(1 day)", "ScheduleExpressionTimezone": "Paris"`, want: "not an IANA time zone"},
		{members: `"ScheduleExpression": "rate(1 day)", "StartDate": 2e9, "EndDate": 1e9`, want: "earlier than the EndDate"},
		{members: `"ScheduleExpression": "rate(1 day)", "KmsKeyArn": "arn:aws:kms:us-east-1:123456789012:key/a"`, want: "does not support 'KmsKeyArn'"},
		{window: `"Mode": "FLEXIBLE"`, want: "MaximumWindowInMinutes"},
		{window: `"Mode": "OFF", "MaximumWindowInMinutes": 5`, want: "MaximumWindowInMinutes"},
		{target: `"Arn": "` + ordersARN + `", "Input": "{"`, want: "must be JSON"},
		{target: `"Arn": "` + ordersARN + `", "Input": "` + strings.Repeat("1", 256<<10+1) + `"`, want: "at most 262144"},
		{target: `"Arn": "` + ordersARN + `", "KinesisParameters": {"PartitionKey": "a"}`, want: "does not support 'Target.KinesisParameters'"},
		{target: `"Arn": "arn:aws:codebuild:us-east-1:123456789012:project/a"`, want: "does not support the target"},
		{target: `"Arn": "arn:aws:events:us-east-1:123456789012:event-bus/default"`, want: "needs EventBridgeParameters"},
		{target: universal + `sqs:getQueueUrl"`, want: "only reads"},
		{target: universal + `sqs:sendLetter"`, want: "cannot be called"},
	} {
		_, _, err := s.post(string(wire.CreateSchedule), fmt.Sprintf(`{"Name": "a", %s, "FlexibleTimeWindow": {%s}, "Target": {"RoleArn": %q, %s}}`,
			cmp.Or(c.members, `"ScheduleExpression": "rate(1 day)"`), cmp.Or(c.window, `"Mode": "OFF"`), testRole, cmp.Or(c.target, `"Arn": "`+ordersARN+`"`)))
		wantRefusal(t, err, "ValidationException", c.want)
	}
}

func TestScheduleGroups(t *testing.T) {
	ctx, c := t.Context(), newService(t).schedulerClient("us-east-1")
	names := func(in wire.ListSchedulesInput) (all []string) {
		for in.MaxResults = 2; ; {
			page := must(wire.ListSchedules.Call(ctx, c, in))
			all = append(all, pluck(page.Schedules, func(s wire.Schedule) string { return s.GroupName + "/" + s.Name })...)
			if in.NextToken = page.NextToken; in.NextToken == "" {
				return all
			}
		}
	}
	wantSchedulerRefusal(t, failure(wire.CreateSchedule.Call(ctx, c, daily("shop", "a"))), http.StatusNotFound, "Schedule group shop does not exist")
	shop := wire.ScheduleGroupInput{Name: "shop", Tags: []wire.EventsTag{{Key: "team", Value: "a"}}}
	shopARN := must(wire.CreateScheduleGroup.Call(ctx, c, shop)).ARN
	for _, name := range []string{"shop", "default"} {
		wantSchedulerRefusal(t, failure(wire.CreateScheduleGroup.Call(ctx, c, wire.ScheduleGroupInput{Name: name})), http.StatusConflict, "already exists")
	}
	off := daily("shop", "b")
	off.State = "DISABLED"
	for _, in := range []wire.SaveScheduleInput{off, daily("shop", "a1"), daily("", "a1"), daily("shop", "a2")} {
		must(wire.CreateSchedule.Call(ctx, c, in))
	}
	wantEqual(t, "all", names(wire.ListSchedulesInput{}), []string{"default/a1", "shop/a1", "shop/a2", "shop/b"})
	wantEqual(t, "by group and prefix", names(wire.ListSchedulesInput{GroupName: "shop", NamePrefix: "a"}), []string{"shop/a1", "shop/a2"})
	wantEqual(t, "by state", names(wire.ListSchedulesInput{State: "DISABLED"}), []string{"shop/b"})
	wantSchedulerRefusal(t, failure(wire.ListSchedules.Call(ctx, c, wire.ListSchedulesInput{NextToken: "a"})), http.StatusBadRequest, "NextToken")
	groups := must(wire.ListScheduleGroups.Call(ctx, c, wire.ListSchedulesInput{})).ScheduleGroups
	wantEqual(t, "groups", pluck(groups, func(g wire.ScheduleGroup) string { return g.Name }), []string{"default", "shop"})

	for _, groupARN := range []string{shopARN, groups[0].ARN} {
		must(wire.TagScheduleGroup.Call(ctx, c, wire.ScheduleGroupTagsInput{ResourceARN: groupARN, Tags: []wire.EventsTag{{Key: "stage", Value: "b"}}}))
		must(wire.UntagScheduleGroup.Call(ctx, c, wire.ScheduleGroupTagsInput{ResourceARN: groupARN, TagKeys: []string{"team"}}))
		wantEqual(t, "tags", must(wire.ListScheduleGroupTags.Call(ctx, c, wire.ScheduleGroupTagsInput{ResourceARN: groupARN})).Tags,
			[]wire.EventsTag{{Key: "stage", Value: "b"}})
	}

	wantSchedulerRefusal(t, failure(wire.DeleteScheduleGroup.Call(ctx, c, wire.ScheduleGroupInput{Name: "default"})), http.StatusBadRequest, "cannot be deleted")
	must(wire.DeleteScheduleGroup.Call(ctx, c, wire.ScheduleGroupInput{Name: "shop"}))
	wantEqual(t, "what is left", names(wire.ListSchedulesInput{}), []string{"default/a1"})
	wantSchedulerRefusal(t, failure(wire.GetScheduleGroup.Call(ctx, c, wire.ScheduleGroupInput{Name: "shop"})), http.StatusNotFound, "does not exist")
}
