package temporal

import (
	"fmt"

	"github.com/stepstead/stepstead/internal/testenv"
)

// This file has the triggers of an upgrade fixture.

const (
	triggerRole = "arn:aws:iam::123456789012:role/test"
	orderQueue  = "arn:aws:sqs:us-east-1:123456789012:orders"
	passes      = `{"StartAt":"T","States":{"T":{"Type":"Pass","End":true}}}`
)

func (r *recorder) createAndNote(create, describe string, request object) (answer object) {
	answer = r.ask(create, request)
	r.note(describe, object{"Name": request["Name"]})
	return answer
}

// rule puts a rule on the bus "shop" that gives a target the detail of each event from a source of the rule's name.
func (r *recorder) rule(name, targetARN string) (arn string) {
	arn = r.ask("AWSEvents.PutRule", object{
		"Name": name, "EventBusName": "shop", "EventPattern": `{"source":["` + name + `"]}`, "Tags": []object{{"Key": "team", "Value": "payments"}},
	})["RuleArn"].(string)
	r.ask("AWSEvents.PutTargets", object{
		"Rule": name, "EventBusName": "shop", "Targets": []object{{"Id": "a", "Arn": targetARN, "RoleArn": triggerRole, "InputPath": "$.detail"}},
	})
	r.note("AWSEvents.DescribeRule", object{"Name": name, "EventBusName": "shop"})
	r.note("AWSEvents.ListTargetsByRule", object{"Rule": name, "EventBusName": "shop"})
	r.note("AWSEvents.ListTagsForResource", object{"ResourceARN": arn})
	return arn
}

func eventFrom(source string) object {
	return object{"Entries": []object{{"EventBusName": "shop", "Source": source, "DetailType": "Paid", "Detail": `{"größe":1}`}}}
}

// succeedsLater expects so many executions of a machine to have succeeded once the fixture is opened.
func (r *recorder) succeedsLater(machineARN string, count int) {
	executions := make([]object, count)
	for i := range executions {
		executions[i] = object{"status": "SUCCEEDED"}
	}
	r.Firings = append(r.Firings, exchange{"ListExecutions", object{"stateMachineArn": machineARN}, object{"executions": executions}})
}

// triggers leaves a record of every kind, and an execution that one has started.
func (r *recorder) triggers() {
	r.createAndNote("AWSEvents.CreateEventBus", "AWSEvents.DescribeEventBus", object{"Name": "shop", "Description": "orders"})
	r.createAndNote("AWSEvents.CreateApiDestination", "AWSEvents.DescribeApiDestination", object{
		"Name": "crm", "ConnectionArn": "arn:aws:events:us-east-1:123456789012:connection/crm/1", "InvocationEndpoint": "https://crm.example.com/paid", "HttpMethod": "POST",
	})
	byRule := r.create("by-rule", "STANDARD", passes)
	ruleARN := r.rule("starts", byRule)
	eventID := r.ask("AWSEvents.PutEvents", eventFrom("starts"))["Entries"].([]any)[0].(object)["EventId"]
	started := r.ask("ListExecutions", object{"stateMachineArn": byRule})["executions"].([]any)[0].(object)["executionArn"]
	r.Answers = append(r.Answers, exchange{"Stepstead.TraceExecution", object{"executionArn": started}, object{"trigger": object{"triggerArn": ruleARN, "id": eventID}}})
	r.Resumes = append(r.Resumes, exchange{Operation: "AWSEvents.PutEvents", Request: eventFrom("starts")})
	r.succeedsLater(byRule, 2)

	bySchedule := r.create("by-schedule", "STANDARD", passes)
	r.createAndNote("Scheduler.CreateScheduleGroup", "Scheduler.GetScheduleGroup", object{"Name": "reports"})
	r.ask("Scheduler.CreateSchedule", object{
		"Name": "daily", "GroupName": "reports", "ScheduleExpression": "cron(1 1 * * ? *)", "ScheduleExpressionTimezone": "Europe/Paris", // a minute after recordedAt
		"FlexibleTimeWindow": object{"Mode": "OFF"}, "Target": object{"Arn": bySchedule, "RoleArn": triggerRole, "Input": "{}"},
	})
	r.note("Scheduler.GetSchedule", object{"Name": "daily", "GroupName": "reports"})
	r.succeedsLater(bySchedule, 1)

	r.createAndNote("Pipes.CreatePipe", "Pipes.DescribePipe", object{
		"Name": "orders", "RoleArn": triggerRole, "Source": orderQueue, "Target": byRule, "DesiredState": "STOPPED",
		"TargetParameters": object{"InputTemplate": "<$.body>", "StepFunctionStateMachineParameters": object{"InvocationType": "FIRE_AND_FORGET"}},
	})
	r.ask("Stepstead.PutWebhook", object{"name": "shop/orders", "stateMachineArn": byRule, "auth": "hmac"})
	r.note("Stepstead.DescribeWebhook", object{"name": "shop/orders", "revealSecret": true})
}

// deliveries leaves one that is to be tried again, and one that has failed because its machine does not exist yet.
func (r *recorder) deliveries(calls *callLog) {
	triedOnce := func(name, targetARN string) (ruleARN string, delivery object) {
		ruleARN = r.rule(name, targetARN)
		r.ask("AWSEvents.PutEvents", eventFrom(name))
		var listed []any
		testenv.Await(r.t, "an attempt to fail", func() bool {
			listed, _ = r.ask("Stepstead.ListDeliveries", object{"triggerArn": ruleARN})["deliveries"].([]any)
			return len(listed) > 0
		})
		return ruleARN, listed[0].(object)
	}
	ruleARN, _ := triedOnce("pending", orderQueue)
	r.Pending = map[string]string{ruleARN: calls.await(r.t, ruleARN).(string)}

	const prefix = "arn:aws:states:us-east-1:123456789012:"
	ruleARN, failed := triedOnce("failed", prefix+"stateMachine:created-later")
	r.note("Stepstead.ListDeliveries", object{"triggerArn": ruleARN})
	r.Resumes = append(r.Resumes,
		exchange{Operation: "CreateStateMachine", Request: object{"name": "created-later", "definition": passes, "roleArn": triggerRole}},
		exchange{"Stepstead.ResendDeliveries", object{"triggerArn": ruleARN}, object{"count": 1}})
	r.succeedsLater(prefix+"stateMachine:created-later", 1)
	r.Firings = append(r.Firings,
		exchange{"DescribeExecution", object{"executionArn": fmt.Sprint(prefix, "execution:created-later:", failed["id"])}, object{"input": `{"größe":1}`}})
}

func (e endpoint) wantTriggersToCatchUp(m manifest, calls *callLog) {
	for _, x := range m.Firings {
		testenv.Await(e.t, fmt.Sprint(x.Operation, x.Request, " to answer ", x.Answer), func() bool { return extends(e.ask(x.Operation, x.Request), x.Answer) })
	}
	for triggerARN, want := range m.Pending {
		if got := calls.await(e.t, triggerARN); got != want {
			e.t.Errorf("%s sends %s, want %s", triggerARN, got, want)
		}
	}
}
