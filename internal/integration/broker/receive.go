package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

const (
	defaultVisibility = 30 * time.Second
	// shortPoll is the least wait, since a broker's answer takes time even if it has a message.
	shortPoll = 100 * time.Millisecond
	// encodingAttribute marks a body that is not UTF-8, and so is given in base64.
	encodingAttribute = ownPrefix + "Encoding"
)

// A delivery is a message that a reader has received.
type delivery struct {
	message
	receipt
	// id is for a message that Stepstead did not send. It should be the same at each delivery.
	id       string
	position uint64
	sentAt   time.Time
	// count includes this delivery.
	count int
}

// A received is a message as SQS gives it.
type received struct {
	MessageID                      string `json:"MessageId"`
	ReceiptHandle, Body, MD5OfBody string
	Attributes                     map[string]string
	MessageAttributes              attributes `json:",omitempty"`
	MD5OfMessageAttributes         string     `json:",omitempty"`
}

type receiveOutput struct {
	Messages []received `json:",omitempty"`
}

// receive gives every attribute, whichever were asked for.
func (m *Mapping) receive(ctx context.Context, r *request) (receiveOutput, error) {
	name, wait := r.call.Name, max(time.Duration(r.WaitTimeSeconds)*time.Second, shortPoll)
	dial := func(ctx context.Context) (reader, error) { return m.broker.dialReader(ctx, name) }
	return use(ctx, &m.readers, name, wait+timeout, dial, func(limited context.Context, s *shared[reader]) (output receiveOutput, _ error) {
		deliveries, err := s.conn.receive(limited, max(r.MaxNumberOfMessages, 1), wait)
		for _, d := range deliveries {
			if ctx.Err() != nil {
				d.offerAgain()
				continue
			}
			s.retain()
			handle := m.inFlight.add(d.receipt, r.visibility(), s.release)
			output.Messages = append(output.Messages, d.received(handle, isFIFO(name)))
		}
		return output, err
	})
}

func (e entry) visibility() time.Duration {
	if e.VisibilityTimeout == nil {
		return defaultVisibility
	}
	return time.Duration(*e.VisibilityTimeout) * time.Second
}

func (d delivery) received(handle string, fifo bool) received {
	r := received{MessageID: d.id, ReceiptHandle: handle, Body: string(d.body), MessageAttributes: d.attributes()}
	if id, err := uuid.Parse(d.headers[idHeader]); err == nil {
		r.MessageID = id.String()
	}
	if !utf8.Valid(d.body) {
		r.Body = base64.StdEncoding.EncodeToString(d.body)
		r.MessageAttributes[encodingAttribute] = attribute{DataType: "String", StringValue: "base64"}
	}
	r.MD5OfBody, r.MD5OfMessageAttributes = hexMD5([]byte(r.Body)), r.MessageAttributes.md5()

	header := func(name string) string { return strings.ToValidUTF8(d.headers[name], "?") }
	r.Attributes = map[string]string{
		"ApproximateReceiveCount": strconv.Itoa(d.count),
		"SentTimestamp":           strconv.FormatInt(cmp.Or(d.sentAt, time.Now()).UnixMilli(), 10),
		"MessageGroupId":          header(groupHeader),
		traceAttribute:            header(traceHeader),
	}
	if fifo {
		r.Attributes["MessageDeduplicationId"], r.Attributes["SequenceNumber"] = header(keyHeader), sequenceNumber(d.position)
	}
	maps.DeleteFunc(r.Attributes, func(_, text string) bool { return text == "" })
	return r
}

// forEachReceipt answers a batch whose entries have receipt handles.
func forEachReceipt(ctx context.Context, r *request, do func(context.Context, entry) error) (output batchOutput, _ error) {
	if err := r.checkBatch(); err != nil {
		return output, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, e := range r.Entries {
		if err := do(ctx, e); err != nil {
			output.fail(e, err)
		} else {
			output.Successful = append(output.Successful, result{ID: e.ID})
		}
	}
	return output, nil
}
