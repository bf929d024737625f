package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A natsBroker publishes to a subject that one of JetStream's streams stores.
type natsBroker struct{ target Target }

func (b natsBroker) describe(name string) string { return b.target.describe("NATS subject", name) }

func (natsBroker) refuseHeader(name, text string) string {
	// A server may overlook its own header, such as Nats-Msg-Id, if an earlier value holds that name.
	// Clients report the server's status as Status.
	if strings.Contains(name+text, "Nats-") || hasPrefixFold(name, "Nats-") || name == "Status" {
		return "could be taken for one that controls NATS"
	}
	return refuseLine(text)
}

type natsConnection struct {
	target Target
	js     jetstream.JetStream
	// probed has the names whose streams are known to keep messages, so that a send takes one round trip.
	probed sync.Map
}

func (b natsBroker) dial() (*natsConnection, error) {
	login, err := b.target.login()
	if err != nil {
		return nil, err
	}
	options := []nats.Option{
		nats.Name("stepstead"), nats.NoReconnect(), nats.PingInterval(10 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints; see explain
	}
	switch {
	case b.target.CredentialsFile != "":
		options = append(options, nats.UserCredentials(string(b.target.CredentialsFile)))
	case b.target.Username != "":
		options = append(options, nats.UserInfo(b.target.Username, login.password))
	default:
		options = append(options, nats.Token(login.password))
	}
	if login.tls != nil {
		options = append(options, nats.Secure(login.tls))
	}
	conn, err := dialAny(b.target.servers(), func(server string) (*nats.Conn, error) { return nats.Connect(server, options...) })
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	return &natsConnection{target: b.target, js: js}, err
}

func (c *natsConnection) broken() bool { return c.js.Conn().IsClosed() }
func (c *natsConnection) close()       { c.js.Conn().Close() }

func (b natsBroker) dialSender(context.Context) (sender, error) { return b.dial() }

// send lets the client try again if no stream was listening, which cannot store a message twice.
func (c *natsConnection) send(ctx context.Context, name string, m message) (uint64, error) {
	if _, ok := c.probed.Load(name); !ok {
		if err := c.probe(ctx, name); err != nil {
			return 0, err
		}
		c.probed.Store(name, true)
	}
	published := nats.NewMsg(c.target.destination(name))
	published.Data = m.body
	for name, text := range m.headers {
		published.Header.Set(name, text)
	}
	if isFIFO(name) {
		// Ids are compared across a stream, which may hold several queues.
		published.Header.Set(jetstream.MsgIDHeader, published.Subject+" "+m.headers[keyHeader])
	}
	ack, err := c.js.PublishMsg(ctx, published)
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		err = cmp.Or(c.probe(ctx, name), err) // a stream that is electing a leader does not listen either
	}
	if err != nil {
		return 0, c.explain(err)
	}
	return ack.Sequence, nil
}

// probe also refuses a stream that would acknowledge a message without keeping it on disk.
func (c *natsConnection) probe(ctx context.Context, name string) error {
	streamName, err := c.js.StreamNameBySubject(ctx, c.target.destination(name))
	if err != nil {
		return c.explain(err)
	}
	stream, err := c.js.Stream(ctx, streamName)
	if err != nil {
		return c.explain(err)
	}
	switch info := stream.CachedInfo(); {
	case info.Config.Storage != jetstream.FileStorage, info.Config.PersistMode == jetstream.AsyncPersistMode:
		return rejected(fmt.Errorf("the stream %s could lose messages: it needs file storage and the default persist_mode", streamName))
	case info.Config.Retention == jetstream.InterestPolicy && info.State.Consumers == 0:
		return rejected(fmt.Errorf("the stream %s would lose messages: it has interest retention and no consumer", streamName))
	default:
		return nil
	}
}

func (c *natsConnection) explain(err error) error {
	_, answered := errors.AsType[*jetstream.APIError](err)
	switch last := c.js.Conn().LastError(); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return errNoDestination
	case answered, errors.Is(err, nats.ErrMaxPayload):
		return rejected(err)
	case errors.Is(err, context.DeadlineExceeded) && last != nil: // such as a lack of permission, which gets no reply
		return fmt.Errorf("%w (%w)", err, last)
	default:
		return err
	}
}

// A natsReader pulls from a durable consumer that all workers share.
type natsReader struct {
	*natsConnection
	consumer jetstream.Consumer
}

func (b natsBroker) dialReader(ctx context.Context, name string) (reader, error) {
	c, err := b.dial()
	if err != nil {
		return nil, err
	}
	consumer, err := c.consumer(ctx, name)
	if err != nil {
		defer c.close()
		return nil, c.explain(err)
	}
	return &natsReader{c, consumer}, nil
}

// consumer makes the queue's consumer, unless the operator has made it with settings of their own.
func (c *natsConnection) consumer(ctx context.Context, name string) (jetstream.Consumer, error) {
	subject := c.target.destination(name)
	stream, err := c.js.StreamNameBySubject(ctx, subject)
	if err != nil {
		return nil, err
	}
	want := jetstream.ConsumerConfig{
		Durable: "stepstead-" + strings.ReplaceAll(subject, ".", "_"), FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy,
	}
	if isFIFO(name) {
		want.MaxAckPending = 1 // the only way to keep order among workers
	}
	consumer, err := c.js.Consumer(ctx, stream, want.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = c.js.CreateConsumer(ctx, stream, want)
	}
	if err != nil {
		return nil, err
	}
	switch has := consumer.CachedInfo().Config; {
	case has.FilterSubject != subject || has.AckPolicy != want.AckPolicy:
		return nil, fmt.Errorf("the consumer %s must have the filter %s and explicit acknowledgements", want.Durable, subject)
	case isFIFO(name) && has.MaxAckPending != 1:
		return nil, fmt.Errorf("the consumer %s of a FIFO queue must allow one pending acknowledgement", want.Durable)
	}
	return consumer, nil
}

func (r *natsReader) receive(_ context.Context, limit int, wait time.Duration) ([]delivery, error) {
	// Fetch would wait for all of the limit.
	first, err := deliveriesOf(r.consumer.Fetch(1, jetstream.FetchMaxWait(wait)))
	if err != nil {
		r.close() // the next reader makes the consumer again if it is gone
	}
	// A FIFO queue has no second message to give, and JetStream would take a second to say so.
	if len(first) == 0 || limit == 1 || r.consumer.CachedInfo().Config.MaxAckPending == 1 {
		return first, err
	}
	rest, _ := deliveriesOf(r.consumer.FetchNoWait(limit - 1)) // the next call meets the same error
	return append(first, rest...), nil
}

func deliveriesOf(batch jetstream.MessageBatch, err error) (deliveries []delivery, _ error) {
	if err != nil {
		return nil, err
	}
	for m := range batch.Messages() {
		about, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		headers := map[string]string{}
		for name, texts := range m.Headers() {
			if !hasPrefixFold(name, "Nats-") {
				headers[name] = strings.Join(texts, ",")
			}
		}
		deliveries = append(deliveries, delivery{
			message: message{m.Data(), headers}, receipt: natsReceipt{m},
			// The time tells apart the messages of a stream that was made again.
			id:       messageID(about.Stream, about.Sequence.Stream, about.Timestamp.UnixNano()),
			position: about.Sequence.Stream, sentAt: about.Timestamp, count: int(about.NumDelivered),
		})
	}
	return deliveries, batch.Error()
}

// A natsReceipt ignores some errors, after which JetStream delivers the message again by itself.
type natsReceipt struct{ message jetstream.Msg }

func (r natsReceipt) delete(ctx context.Context) error { return r.message.DoubleAck(ctx) }
func (r natsReceipt) offerAgain()                      { _ = r.message.Nak() }
func (r natsReceipt) keep()                            { _ = r.message.InProgress() }
