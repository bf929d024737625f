package trigger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
)

// This file reads a pipe's queue and deletes from it.

const (
	longPoll = 20 * time.Second
	// queueTimeout is what a call of the queue may take beyond its own wait.
	queueTimeout = 30 * time.Second
	// maxReceiveBytes fits ten messages of SQS's largest size, 1 MiB, with their quotes escaped.
	maxReceiveBytes = 24 << 20
)

// A message is one that a pipe has received.
type message struct {
	id, receipt string
	// group is empty unless the queue keeps order.
	group string
	// key is the same whenever this pipe receives this message. It covers the body, since a broker's ids may be used again.
	key string
	// record is the message in the shape that AWS's pipes give it.
	record *value.Object
	// item is the record after the first input template, unless err says why there is none.
	item any
	err  error
	// size is that of the body, and then that of the item.
	size int
}

func textOf(object any, name string) string {
	member, _ := value.Member[string](object, name)
	return member
}

func (p *runningPipe) newMessage(received any) message {
	m := message{id: textOf(received, "MessageId"), receipt: textOf(received, "ReceiptHandle"), size: len(textOf(received, "Body"))}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", p.names.ARN, p.Source, m.id, textOf(received, "Body")))
	m.key = hex.EncodeToString(digest[:16])

	system, _ := value.Member[*value.Object](received, "Attributes")
	m.group = textOf(system, "MessageGroupId")
	given, _ := value.Member[*value.Object](received, "MessageAttributes")
	attributes := value.NewObject(given.Len())
	for name, a := range given.All() {
		attribute := value.NewObject(4)
		if binary := textOf(a, "BinaryValue"); binary != "" {
			attribute.Set("binaryValue", binary)
		} else {
			attribute.Set("stringValue", textOf(a, "StringValue"))
		}
		attributes.Set(name, attribute.Set("stringListValues", []any{}).Set("binaryListValues", []any{}).Set("dataType", textOf(a, "DataType")))
	}
	m.record = value.NewObject(9).Set("messageId", m.id).Set("receiptHandle", m.receipt).Set("body", textOf(received, "Body")).
		Set("attributes", system.Clone()).Set("messageAttributes", attributes).Set("md5OfBody", textOf(received, "Md5OfBody")).
		Set("eventSource", "aws:sqs").Set("eventSourceARN", p.Source).Set("awsRegion", arn.Of(p.Source).Region)
	return m
}

func (p *runningPipe) callQueue(ctx context.Context, action string, parameters *value.Object) (reply any, err error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+queueTimeout)
	defer cancel()
	v := &Delivery{Cause: store.Cause{TriggerARN: p.names.ARN, ID: uuid.NewString()}, Target: p.Target, maxReplyBytes: maxReceiveBytes}
	return p.submit(ctx, v, request{"aws-sdk:sqs:" + action, p.Source, parameters.Set("QueueUrl", QueueURL(p.Source))})
}

// receive returns no messages if none came within a long poll. From the first, it goes on until
// the batch is full or its window has passed. It returns what it has even with an error.
func (p *runningPipe) receive(ctx context.Context) (batch []message, err error) {
	var windowEnd time.Time
	for wait, size := longPoll, 0; wait > 0 && len(batch) < p.BatchSize && size < p.options.Limits.Payload(); wait = min(time.Until(windowEnd), longPoll) {
		reply, err := p.callQueue(ctx, "receiveMessage", value.NewObject(5).
			Set("MaxNumberOfMessages", value.Int(min(sqsBatch, p.BatchSize-len(batch)))).Set("WaitTimeSeconds", value.Int(int(math.Ceil(wait.Seconds())))).
			Set("MessageSystemAttributeNames", []any{"All"}).Set("MessageAttributeNames", []any{"All"}))
		if err != nil {
			return batch, err
		}
		received, _ := value.Member[[]any](reply, "Messages")
		if len(batch) == 0 && len(received) > 0 {
			windowEnd = time.Now().Add(time.Duration(p.WindowSeconds) * time.Second)
		}
		for _, r := range received {
			m := p.newMessage(r)
			// A message comes again if its visibility timeout is shorter than the window. Only its last receipt is good.
			if i := slices.IndexFunc(batch, func(earlier message) bool { return earlier.key == m.key }); i >= 0 {
				batch[i] = m
			} else {
				batch, size = append(batch, m), size+m.size
			}
		}
	}
	return batch, nil
}

func (p *runningPipe) delete(ctx context.Context, messages []message) error {
	for some := range slices.Chunk(messages, sqsBatch) {
		entries := make([]any, len(some))
		for i, m := range some {
			entries[i] = value.NewObject(2).Set("Id", strconv.Itoa(i)).Set("ReceiptHandle", m.receipt)
		}
		reply, err := p.callQueue(ctx, "deleteMessageBatch", value.NewObject(2).Set("Entries", entries))
		if failed, _ := value.Member[[]any](reply, "Failed"); len(failed) > 0 {
			err = &Failure{Code: errorFromTarget, Message: textOf(failed[0], "Code")}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
