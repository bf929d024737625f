package main

import (
	"context"
	"crypto/md5"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
)

var pipeMeasurement = measurement{[]string{"pipes/starts", "webhooks/starts"}, (*bench).pipeAndWebhookStarts}

// An endlessQueue stands in for SQS. It has a message for every read while it is open.
type endlessQueue struct {
	open              atomic.Bool
	received, deleted atomic.Int64
}

func (q *endlessQueue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := fields{}
	switch {
	case r.Header.Get("X-Amz-Target") == "AmazonSQS.DeleteMessageBatch":
		q.deleted.Add(1)
	case q.open.Load():
		id, body := fmt.Sprint(q.received.Add(1)), orderOf(0)
		reply["Messages"] = []fields{{"MessageId": id, "ReceiptHandle": id, "Body": body, "MD5OfBody": fmt.Sprintf("%x", md5.Sum([]byte(body)))}}
	default:
		time.Sleep(20 * time.Millisecond)
	}
	_ = json.MarshalWrite(w, reply) // a short reply fails the measurement's own check
}

// rate is a side.
func (q *endlessQueue) rate(ctx context.Context, length time.Duration) (float64, error) {
	before, began := q.deleted.Load(), time.Now()
	q.open.Store(true)
	err := chore.Sleep(ctx, length)
	if q.open.Store(false); err == nil {
		err = await(ctx, "the messages to be deleted", func() (bool, error) { return q.deleted.Load() == q.received.Load(), nil })
	}
	return float64(q.deleted.Load()-before) / time.Since(began).Seconds(), err
}

// pipeAndWebhookStarts is like ruleStarts. The pipe has batches of one, so each start also costs two calls of the queue.
func (b *bench) pipeAndWebhookStarts(ctx context.Context) error {
	queue := new(endlessQueue)
	b.cloud.mux.Handle("POST /{$}", queue)
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	to, err := s.newRuleBus(ctx, 0)
	if err != nil {
		return err
	}
	pipe := wire.PipeSettings{RoleARN: roleARN, Source: "arn:aws:sqs:us-east-1:123456789012:orders", Target: to.machineARN}
	pipe.SourceParameters.Queue, pipe.TargetParameters.Machine = &wire.PipeBatching{BatchSize: 1}, &wire.PipeInvocation{InvocationType: "FIRE_AND_FORGET"}
	if _, err := wire.CreatePipe.Call(ctx, to, wire.CreatePipeInput{Name: "orders", PipeSettings: pipe}); err != nil {
		return err
	}
	put := wire.PutWebhookInput{Secret: newName()}
	put.Name, put.MachineARN = "orders", to.machineARN
	webhook, err := wire.PutWebhook.Call(ctx, to, put)
	if err != nil {
		return err
	}
	direct, err := s.sign(ctx, "StartExecution", fields{"stateMachineArn": to.machineARN, "input": orderOf(0)})
	if err != nil {
		return err
	}
	var sent atomic.Int64
	sending := func(request signed) side {
		return (&load{clients: 16, server: s.process, task: func(ctx context.Context) error {
			sent.Add(1)
			_, err := request.send(ctx)
			return err
		}}).rate
	}
	post := signed{"the webhook", s.url + webhook.Path, http.Header{"X-Api-Key": {put.Secret}}, []byte(orderOf(0))}
	for i, ours := range []side{queue.rate, sending(post)} {
		r := row{name: []string{"pipes/starts", "webhooks/starts"}[i], unit: "starts/s"}
		if r.ours, r.baseline, err = b.alternate(ctx, b.period/3, s.whenIdle(ours), s.whenIdle(sending(direct))); err != nil {
			return err
		}
		if err := to.checkStarts(ctx, int(sent.Load()+queue.deleted.Load())); err != nil {
			return err
		}
		if err := b.report(r); err != nil {
			return err
		}
	}
	return nil
}

// whenIdle returns a side that first waits until the server has drained.
func (s *server) whenIdle(measure side) side {
	return func(ctx context.Context, length time.Duration) (float64, error) {
		if err := s.awaitIdle(ctx); err != nil {
			return 0, err
		}
		return measure(ctx, length)
	}
}
