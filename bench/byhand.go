package main

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// The baselines are what a careful Temporal user would write. Starts and activities
// are eager, the client for Lambda is Stepstead's own, and nothing is encrypted.

const (
	queueByHand = "by-hand"
	// lanes is how many items of an inline Map run at once.
	lanes = 40
)

type document = json.RawMessage

// A handwritten workflow takes a job's input, and a count of its calls or branches.
type handwritten func(ctx workflow.Context, count int, input document) (document, error)

func (b *bench) startWorkerByHand(c client.Client, function string) error {
	operation, err := model.LookupOperation("lambda", "invoke")
	if err != nil {
		return err
	}
	config := aws.Config{Region: region, BaseEndpoint: &b.cloud.URL, Credentials: credentials.StaticCredentialsProvider{Value: keys}}
	w := worker.New(c, queueByHand, worker.Options{
		MaxEagerActivityReservationsPerWorkflowTask: new(lanes),
		MaxConcurrentWorkflowTaskPollers:            8,
	})
	for _, written := range []handwritten{emptyByHand, inTurnByHand, inTurnLocally, coroutinesByHand, coroutinesLocally, childrenByHand, futuresByHand} {
		w.RegisterWorkflow(written)
	}
	w.RegisterWorkflow(waitByHand)
	w.RegisterActivity(&lambda{awsclient.New(config), operation, function})
	if err := w.Start(); err != nil {
		return err
	}
	b.atEnd(w.Stop)
	return nil
}

type lambda struct {
	client   *awsclient.Client
	invoke   *model.Operation
	function string
}

// Hop is the activity.
func (l *lambda) Hop(ctx context.Context, event document) (document, error) {
	input := value.NewObject(2).Set("FunctionName", functionARN+l.function).Set("Payload", string(event))
	reply, err := l.client.Call(ctx, awsclient.Request{Operation: l.invoke, Input: input})
	if err != nil {
		return nil, err
	}
	payload, _ := value.Member[string](reply.Output, "Payload")
	return document(payload), nil
}

func callActivity(ctx workflow.Context, input document) workflow.Future {
	// With no retry, a fault ends the measurement and does not just slow its baseline.
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	}), "Hop", input)
}

// callLocally is the limit to approach: after a crash it repeats calls, and it keeps no history of states.
func callLocally(ctx workflow.Context, input document) workflow.Future {
	return workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	}), "Hop", input)
}

func callChild(ctx workflow.Context, input document) workflow.Future {
	return workflow.ExecuteChildWorkflow(ctx, inTurnByHand, 1, input)
}

func emptyByHand(_ workflow.Context, _ int, data document) (document, error) { return data, nil }

func waitByHand(ctx workflow.Context, until time.Time) (time.Time, error) {
	err := workflow.Sleep(ctx, until.Sub(workflow.Now(ctx)))
	return workflow.Now(ctx), err
}

func inTurnByHand(ctx workflow.Context, calls int, data document) (document, error) {
	return inTurn(ctx, calls, data, callActivity)
}

func inTurnLocally(ctx workflow.Context, calls int, data document) (document, error) {
	return inTurn(ctx, calls, data, callLocally)
}

func inTurn(ctx workflow.Context, calls int, data document, call func(workflow.Context, document) workflow.Future) (document, error) {
	for range calls {
		if err := call(ctx, data).Get(ctx, &data); err != nil {
			return nil, err
		}
	}
	return data, nil
}

func coroutinesLocally(ctx workflow.Context, count int, data document) (document, error) {
	return mapByHand(ctx, count, data, callLocally)
}

func coroutinesByHand(ctx workflow.Context, count int, data document) (document, error) {
	return mapByHand(ctx, count, data, callActivity)
}

func childrenByHand(ctx workflow.Context, count int, data document) (document, error) {
	return mapByHand(ctx, count, data, callChild)
}

func futuresByHand(ctx workflow.Context, count int, data document) (document, error) {
	return fanOut(ctx, slices.Repeat([]document{data}, count), callActivity)
}

func mapByHand(ctx workflow.Context, count int, data document, call func(workflow.Context, document) workflow.Future) (document, error) {
	items := make([]document, 0, count)
	if err := json.Unmarshal(data, &items); err != nil {
		return nil, err
	}
	return fanOut(ctx, items, call)
}

func fanOut(ctx workflow.Context, items []document, call func(workflow.Context, document) workflow.Future) (document, error) {
	results, next := make([]document, len(items)), 0
	var failure error
	running := workflow.NewWaitGroup(ctx)
	for range min(lanes, len(items)) {
		running.Go(ctx, func(ctx workflow.Context) {
			for next < len(items) && failure == nil {
				i := next
				next++
				if err := call(ctx, items[i]).Get(ctx, &results[i]); err != nil {
					failure = err
				}
			}
		})
	}
	if running.Wait(ctx); failure != nil {
		return nil, failure
	}
	return json.Marshal(results)
}

// runnerByHand returns what runs a workflow once.
func runnerByHand(c client.Client, written handwritten, count int, j job) task {
	return func(ctx context.Context) error {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queueByHand, EnableEagerStart: true}, written, count, document(j.input))
		if err != nil {
			return err
		}
		var output document
		if err := run.Get(ctx, &output); err != nil {
			return err
		}
		return checkOutput(string(output), j.output)
	}
}
