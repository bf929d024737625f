package api_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/internal/api/wire"
)

const (
	pipeARN     = "arn:aws:pipes:us-east-1:123456789012:pipe/orders"
	webhookARN  = arnPrefix + "webhook:shop/orders"
	queuePrefix = "arn:aws:sqs:us-east-1:123456789012:"
)

func addPipeAndWebhookCases(cases map[string]accessCase) {
	add := func(members, need string, operations ...string) {
		for _, operation := range operations {
			action := "states:" + operation
			if name, ok := strings.CutPrefix(operation, "Pipes."); ok {
				action = "pipes:" + name
			}
			cases[operation] = accessCase{"{" + members + "}", strings.Split(action+" "+need, ", ")}
		}
	}
	const name, role, passing = `"Name": "orders"`, `, "RoleArn": "` + testRole + `"`, ", iam:PassRole " + testRole
	add(name+role+`, "Source": "`+queuePrefix+`in", "Target": "`+queuePrefix+`out", "Tags": {"team": "a"}`,
		pipeARN+", pipes:TagResource "+pipeARN+passing, "Pipes.CreatePipe")
	add(name+role, pipeARN+passing, "Pipes.UpdatePipe")
	add(name, pipeARN, "Pipes.DescribePipe", "Pipes.DeletePipe", "Pipes.StartPipe", "Pipes.StopPipe")
	add(`"resourceArn": "`+pipeARN+`", "tags": {"team": "a"}, "tagKeys": ["team"]`, pipeARN, "Pipes.TagResource", "Pipes.UntagResource", "Pipes.ListTagsForResource")
	add("", "*", "Pipes.ListPipes")

	const webhook = `"name": "shop/orders"`
	add(webhook+`, "stateMachineArn": "`+ordersARN+`", "secret": "`+private+`"`, webhookARN+", states:StartExecution "+ordersARN, "PutWebhook")
	add(webhook, webhookARN, "DeleteWebhook")
	add(webhook+`, "revealSecret": true`, webhookARN+", states:RevealSecrets "+webhookARN, "DescribeWebhook")
	add("", arnPrefix+"webhook:*", "ListWebhooks")
}

// wantWireRefusal is wantRefusal for a [wire.Client].
func wantWireRefusal(t *testing.T, err error, code, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		err = fmt.Errorf("%s: %s", refusal.Code, refusal.Message)
	}
	if got := fmt.Sprint(err); !strings.Contains(got, code) || !strings.Contains(got, text) {
		t.Errorf("got error %v\nwant %s with %q", err, code, text)
	}
}

func pipeTo(name, target string) wire.CreatePipeInput {
	in := wire.CreatePipeInput{Name: name, PipeSettings: wire.PipeSettings{RoleARN: testRole, Source: queuePrefix + name, Target: target}}
	if strings.HasPrefix(target, arnPrefix) {
		in.TargetParameters.Machine = &wire.PipeInvocation{InvocationType: "FIRE_AND_FORGET"}
	}
	return in
}

func TestAPipesLife(t *testing.T) {
	s, ctx := newService(t), t.Context()
	in, name := pipeTo("orders", s.create("orders", passes)), wire.PipeName{Name: "orders"}
	in.Description, in.Tags, in.TargetParameters.InputTemplate = "first", map[string]string{"team": "a"}, new("<$.body>")
	in.SourceParameters = wire.PipeSourceParameters{
		Queue: &wire.PipeBatching{BatchSize: 20, WindowSeconds: 1}, FilterCriteria: &wire.PipeFilters{Filters: []wire.PipeFilter{{Pattern: `{"body": ["a"]}`}}},
	}
	created := must(wire.CreatePipe.Call(ctx, s, in))
	wantEqual(t, "created", []string{created.ARN, created.CurrentState}, []string{pipeARN, wire.PipeRunning})
	wantWireRefusal(t, failure(wire.CreatePipe.Call(ctx, s, in)), "ConflictException", "already exists")
	described := must(wire.DescribePipe.Call(ctx, s, name))
	wantEqual(t, "settings", described.PipeSettings, in.PipeSettings)
	wantEqual(t, "tags", described.Tags, in.Tags)

	must(wire.StopPipe.Call(ctx, s, name))
	update := wire.UpdatePipeInput{Name: "orders", RoleARN: testRole, Target: queuePrefix + "out"}
	wantWireRefusal(t, failure(wire.UpdatePipe.Call(ctx, s, update)), "ValidationException", "BatchSize may be at most 10")
	update.SourceParameters = wire.PipeSourceParameters{Queue: &wire.PipeBatching{BatchSize: 2}, FilterCriteria: new(wire.PipeFilters)}
	update.TargetParameters.InputTemplate = new("")
	wantEqual(t, "state", must(wire.UpdatePipe.Call(ctx, s, update)).CurrentState, wire.PipeStopped)
	wantEqual(t, "updated", must(wire.DescribePipe.Call(ctx, s, name)).PipeSettings, wire.PipeSettings{
		Description: "first", RoleARN: testRole, Source: in.Source, Target: update.Target,
		SourceParameters: wire.PipeSourceParameters{Queue: &wire.PipeBatching{BatchSize: 2}},
	})

	for _, other := range []string{"a", "p", "q"} {
		must(wire.CreatePipe.Call(ctx, s, pipeTo(other, queuePrefix+"out")))
	}
	var pages [][]string
	for list := (wire.ListPipesInput{CurrentState: wire.PipeRunning, Limit: 2}); len(pages) == 0 || list.NextToken != ""; {
		page := must(wire.ListPipes.Call(ctx, s, list))
		pages, list.NextToken = append(pages, pluck(page.Pipes, func(p wire.Pipe) string { return p.Name })), page.NextToken
	}
	wantEqual(t, "pages", pages, [][]string{{"a", "p"}, {"q"}})

	must(wire.DeletePipe.Call(ctx, s, name))
	wantWireRefusal(t, failure(wire.DescribePipe.Call(ctx, s, name)), "NotFoundException", "Pipe orders does not exist")
	wantWireRefusal(t, failure(wire.ListPipeTags.Call(ctx, s, wire.PipeTagsInput{ARN: pipeARN})), "NotFoundException", "")
}

func TestWhatAPipeCannotDoIsRefused(t *testing.T) {
	s := newService(t)
	standard := s.create("orders", passes)
	const queue, to = `"Source": "` + queuePrefix + `in", `, `"Target": "` + queuePrefix + `out"`
	for members, want := range map[string]string{
		`"Source": "arn:aws:kinesis:us-east-1:123456789012:stream/a", ` + to:                     "A pipe reads a queue",
		queue + to + `, "SourceParameters": {"KinesisStreamParameters": {}}`:                     "does not support 'SourceParameters.KinesisStreamParameters'",
		queue + to + `, "LogConfiguration": {"Level": "INFO"}`:                                   "does not support 'LogConfiguration'",
		queue + to + `, "SourceParameters": {"FilterCriteria": {"Filters": [{"Pattern": "1"}]}}`: "Invalid filter pattern",
		queue + to + `, "SourceParameters": {"SqsQueueParameters": {"BatchSize": 0}}`:            "'sourceParameters.sqsQueueParameters.batchSize' failed",
		queue + to + `, "TargetParameters": {"InputTemplate": "{<$.body>}"}`:                     "Invalid InputTemplate",
		queue + to + `, "TargetParameters": {"LambdaFunctionParameters": {}}`:                    "another kind of target",
		queue + to + `, "Enrichment": "` + queuePrefix + `a"`:                                    "An enrichment is an Express",
		queue + to + `, "Enrichment": "` + standard + `"`:                                        "must be an Express",
		queue + to + `, "Tags": {"": "a"}`:                                                       "'tags.key' failed",
		queue + `"Target": "` + standard + `"`:                                                   "FIRE_AND_FORGET",
		queue + `"Target": "arn:aws:ecs:us-east-1:123456789012:cluster/a"`:                       "does not support the target",
	} {
		_, _, err := s.post(string(wire.CreatePipe), `{"Name": "a", "RoleArn": "`+testRole+`", `+members+`}`)
		wantRefusal(t, err, "ValidationException", want)
	}
}
