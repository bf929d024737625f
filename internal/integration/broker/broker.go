// Package broker answers the calls to an SQS queue or an SNS topic that the settings map
// to a URL, NATS JetStream, RabbitMQ or Kafka.
//
// It checks a request and words a reply as the service does, so a definition sees no difference.
// Between the two, a message is only a body and headers, and each broker needs a small sender and reader.
package broker

import (
	"context"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
)

// timeout bounds each wait for a broker, apart from a long poll.
const timeout = 30 * time.Second

// A Mapping is one entry of the settings' queues or topics. It connects when it is used,
// and closes a connection that lies idle.
type Mapping struct {
	target    Target
	recipient recipient

	// The rest is unused if the target is a URL.
	broker   broker
	senders  pool[sender]
	readers  pool[reader] // by the queue's name
	inFlight inFlight
}

var _ integration.Mapping = (*Mapping)(nil)

// New returns the mapping of a valid target. The kind is a queue or a topic.
func New(kind integration.Kind, target Target) *Mapping {
	var b broker
	switch {
	case target.NATS != "":
		b = natsBroker{target}
	case target.RabbitMQ != "":
		b = rabbitBroker{target, kind == integration.KindTopic}
	case target.Kafka != "":
		b = kafkaBroker{target}
	default:
		return &Mapping{target: target, recipient: newEndpoint(target)}
	}
	return &Mapping{target: target, recipient: b, broker: b}
}

// A recipient is an HTTP endpoint or a broker. Here and below, a name is that of a queue or a topic on AWS.
type recipient interface {
	// describe says where the messages for a name go, without secrets.
	describe(name string) string
	// refuseHeader says why a header cannot be sent as it is, or returns "".
	refuseHeader(header, text string) string
}

// A broker is one kind of server, at a target's address.
type broker interface {
	recipient
	dialSender(ctx context.Context) (sender, error)
	dialReader(ctx context.Context, name string) (reader, error)
}

// A sender is a connection for sending. Its methods return errNoDestination if the broker has no place for the name.
type sender interface {
	connection
	// send stores a message at most once, and returns when the broker has it durably.
	// The position rises within a group.
	send(ctx context.Context, name string, m message) (position uint64, err error)
	// probe looks for the name's destination, refuses one that is seen to lose messages, and sends nothing.
	probe(ctx context.Context, name string) error
}

// A reader is a connection that consumes one queue.
type reader interface {
	connection
	// receive returns up to limit messages, after waiting up to wait for the first.
	receive(ctx context.Context, limit int, wait time.Duration) ([]delivery, error)
}

// Answer implements [integration.Mapping].
func (m *Mapping) Answer(ctx context.Context, call integration.MappedCall) (*value.Object, error) {
	r, err := decode(ctx, call)
	if err != nil {
		return nil, err
	}
	output, err := m.answer(ctx, r)
	if err != nil {
		return nil, r.asServiceError(err)
	}
	return call.Request.EncodeOutput(ctx, output)
}

func (m *Mapping) answer(ctx context.Context, r *request) (output any, err error) {
	switch r.operation() {
	case "ReceiveMessage":
		return m.receive(ctx, r)
	case "DeleteMessageBatch":
		return forEachReceipt(ctx, r, m.inFlight.delete)
	case "ChangeMessageVisibilityBatch":
		return forEachReceipt(ctx, r, m.inFlight.changeVisibility)
	case "SendMessageBatch", "PublishBatch":
		return m.sendBatch(ctx, r)
	default:
		return m.sendOne(ctx, r)
	}
}

// Repeatable implements [integration.Mapping]. A message that is sent again has the same Idempotency-Key.
func (m *Mapping) Repeatable(integration.MappedCall) bool { return m.target.Idempotent }

// Destination implements [integration.Mapping].
func (m *Mapping) Destination(name string) string { return m.recipient.describe(name) }

// Probe connects to the broker, and is not for a URL. Unless name is "", it also looks for that name's destination.
func (m *Mapping) Probe(ctx context.Context, name string) error {
	_, err := use(ctx, &m.senders, "", timeout, m.broker.dialSender, func(ctx context.Context, s *shared[sender]) (_ struct{}, err error) {
		if name != "" {
			err = s.conn.probe(ctx, name)
		}
		return struct{}{}, err
	})
	return err
}

// Close gives back what was received and not deleted, and closes the connections.
func (m *Mapping) Close() {
	m.inFlight.offerAll()
	m.readers.close()
	m.senders.close()
}

func isFIFO(name string) bool { return strings.HasSuffix(name, ".fifo") }
