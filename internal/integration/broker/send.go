package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
)

// A result is the output for one message.
type result struct {
	ID                           string `json:"Id,omitempty"`
	MessageID                    string `json:"MessageId,omitempty"`
	MD5OfMessageBody             string `json:",omitempty"`
	MD5OfMessageAttributes       string `json:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitempty"`
	SequenceNumber               string `json:",omitempty"`
}

func (m *Mapping) sendOne(ctx context.Context, r *request) (result, error) {
	r.readText()
	if err := r.service.check(r.entry, isFIFO(r.call.Name)); err != nil {
		return result{}, err
	}
	return m.send(ctx, r, r.entry)
}

var errNotSent = errors.New("not sent, because an earlier entry failed")

// sendBatch sends the entries in order, and stops at the first that the broker does not take.
// Once the broker has one, the call must succeed, or a Retry would send that one twice.
func (m *Mapping) sendBatch(ctx context.Context, r *request) (output batchOutput, _ error) {
	if err := r.checkBatch(); err != nil {
		return output, err
	}
	var valid []entry
	for _, e := range r.batch() {
		switch err := r.service.check(e, isFIFO(r.call.Name)); {
		case err == nil:
			valid = append(valid, e)
		case r.failsBatch(err):
			return output, err
		default:
			output.fail(e, err)
		}
	}
	for i, e := range valid {
		sent, err := m.send(ctx, r, e)
		switch {
		case err == nil:
			output.Successful = append(output.Successful, sent)
		case i == 0:
			return output, err
		default:
			output.fail(e, err)
			for _, later := range valid[i+1:] {
				output.fail(later, errNotSent)
			}
			return output, nil
		}
	}
	return output, nil
}

func (m *Mapping) send(ctx context.Context, r *request, e entry) (result, error) {
	name := r.call.Name
	sent := result{ID: e.ID, MessageID: messageID(r.call.Key, name, e.ID)}
	message := e.message(sent.MessageID, isFIFO(name))
	position, err := m.deliver(ctx, name, message)
	if isFIFO(name) {
		sent.SequenceNumber = sequenceNumber(position)
	}
	if r.service == &sqs {
		sent.MD5OfMessageBody = hexMD5(message.body)
		sent.MD5OfMessageAttributes, sent.MD5OfMessageSystemAttributes = e.MessageAttributes.md5(), e.MessageSystemAttributes.md5()
	}
	return sent, err
}

func (m *Mapping) deliver(ctx context.Context, name string, message message) (position uint64, _ error) {
	if url, ok := m.recipient.(*endpoint); ok {
		return url.send(ctx, name, message)
	}
	return use(ctx, &m.senders, "", timeout, m.broker.dialSender, func(ctx context.Context, s *shared[sender]) (uint64, error) {
		return s.conn.send(ctx, name, message)
	})
}

// messageID returns a UUID that depends only on parts.
func messageID(parts ...any) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendln(nil, parts...)).String()
}

// sequenceNumber has as many digits as AWS's, so that it sorts as text too.
func sequenceNumber(position uint64) string { return fmt.Sprintf("%020d", position) }
