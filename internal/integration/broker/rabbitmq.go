package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
)

// A rabbitBroker publishes a queue's messages to a queue, and a topic's to an exchange.
type rabbitBroker struct {
	target  Target
	isTopic bool
}

func (b rabbitBroker) describe(name string) string {
	if b.isTopic {
		return b.target.describe("RabbitMQ exchange", name)
	}
	return b.target.describe("RabbitMQ queue", name)
}

func (rabbitBroker) refuseHeader(name, _ string) string {
	switch {
	case name == "CC" || name == "BCC" || strings.HasPrefix(name, "x-"):
		return "has the name of a header that controls RabbitMQ"
	case len(name) > 255:
		return "has a longer name than RabbitMQ's 255 bytes"
	default:
		return ""
	}
}

func (b rabbitBroker) dial() (*amqp.Connection, error) {
	login, err := b.target.login()
	if err != nil {
		return nil, err
	}
	config := amqp.Config{Dial: amqp.DefaultDial(dialTimeout), Properties: amqp.NewConnectionProperties()}
	config.Properties.SetClientConnectionName("stepstead")
	switch {
	case b.target.Username != "":
		config.SASL = []amqp.Authentication{&amqp.PlainAuth{Username: b.target.Username, Password: login.password}}
	case b.target.CertFile != "":
		config.SASL = []amqp.Authentication{&amqp.ExternalAuth{}}
	}
	return dialAny(b.target.servers(), func(server string) (*amqp.Connection, error) {
		config.TLSClientConfig = login.tls.Clone() // the client writes the server's name into it
		return amqp.DialConfig(server, config)
	})
}

func closeRabbit(conn *amqp.Connection) { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }

func explainRabbit(err error) error {
	switch refused, ok := errors.AsType[*amqp.Error](err); {
	case ok && refused.Code == amqp.NotFound:
		return errNoDestination
	case ok && refused.Server && refused.Recover: // it closed the channel, and not the connection
		return rejected(err)
	default:
		return err
	}
}

// rabbitChannels bounds the sends in flight on a connection, whose channels RabbitMQ limits.
const rabbitChannels = 512

// A rabbitSender gives each send a channel of its own, since RabbitMQ refuses a message by closing its channel.
type rabbitSender struct {
	rabbitBroker
	conn *amqp.Connection
	busy chan struct{}
	idle chan *rabbitChannel
}

type rabbitChannel struct {
	*amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

func (b rabbitBroker) dialSender(context.Context) (sender, error) {
	conn, err := b.dial()
	return &rabbitSender{b, conn, make(chan struct{}, rabbitChannels), make(chan *rabbitChannel, rabbitChannels)}, err
}

func (s *rabbitSender) broken() bool { return s.conn.IsClosed() }
func (s *rabbitSender) close()       { closeRabbit(s.conn) }

func (s *rabbitSender) send(ctx context.Context, name string, m message) (uint64, error) {
	exchange, key := "", s.target.destination(name)
	if s.isTopic {
		exchange, key = key, m.headers[groupHeader]
	}
	published := amqp.Publishing{
		Body: m.body, Headers: amqp.Table{}, DeliveryMode: amqp.Persistent, MessageId: m.headers[idHeader], Timestamp: time.Now(),
	}
	for name, text := range m.headers {
		published.Headers[name] = text
	}
	err := s.withChannel(ctx, func(c *rabbitChannel) error { return c.publish(ctx, exchange, key, published) })
	return uint64(time.Now().UnixNano()), err
}

func (s *rabbitSender) probe(ctx context.Context, name string) error {
	return s.withChannel(ctx, func(c *rabbitChannel) error {
		if s.isTopic {
			return c.ExchangeDeclarePassive(s.target.destination(name), "", false, false, false, false, nil)
		}
		_, err := c.QueueDeclarePassive(s.target.destination(name), false, false, false, false, nil)
		return err
	})
}

func (s *rabbitSender) withChannel(ctx context.Context, do func(*rabbitChannel) error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	}
	c, err := s.channel()
	if err != nil {
		return err
	}
	if err := do(c); err != nil {
		_ = c.Close() // or a late return would be taken for the next message's
		return explainRabbit(err)
	}
	s.idle <- c
	return nil
}

func (s *rabbitSender) channel() (*rabbitChannel, error) {
	select {
	case c := <-s.idle:
		if !c.IsClosed() {
			return c, nil
		}
	default:
	}
	c, err := s.conn.Channel()
	if err != nil {
		return nil, err
	}
	return &rabbitChannel{c, c.NotifyReturn(make(chan amqp.Return, 1)), c.NotifyClose(make(chan *amqp.Error, 1))}, c.Confirm(false)
}

func (c *rabbitChannel) publish(ctx context.Context, exchange, key string, m amqp.Publishing) error {
	const mandatory, immediate = true, false
	confirmation, err := c.PublishWithDeferredConfirmWithContext(ctx, exchange, key, mandatory, immediate, m)
	if err != nil {
		return err
	}
	confirmed, err := confirmation.WaitContext(ctx)
	if err != nil {
		return err
	}
	select {
	case _, returned := <-c.returned: // a return comes before its confirmation
		if returned {
			return errNoDestination
		}
	default:
	}
	switch {
	case confirmed:
		return nil
	case !c.IsClosed():
		return rejected(errors.New("RabbitMQ did not take the message"))
	}
	if reason := <-c.closed; reason != nil {
		return reason
	}
	return amqp.ErrClosed
}

// A rabbitReader subscribes only during a receive, so that no message waits in a process that has not asked for it.
type rabbitReader struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	queue   string
	mu      sync.Mutex // a channel takes one request at a time
}

func (b rabbitBroker) dialReader(_ context.Context, name string) (reader, error) {
	conn, err := b.dial()
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err != nil {
		closeRabbit(conn)
		return nil, err
	}
	return &rabbitReader{conn: conn, channel: channel, queue: b.target.destination(name)}, nil
}

func (r *rabbitReader) broken() bool { return r.channel.IsClosed() }
func (r *rabbitReader) close()       { closeRabbit(r.conn) }

func (r *rabbitReader) receive(_ context.Context, limit int, wait time.Duration) (deliveries []delivery, _ error) {
	tag := rand.Text()
	arriving, err := r.subscribe(tag, limit)
	if err != nil {
		return nil, explainRabbit(err)
	}
	select {
	case <-time.After(wait):
	case first, ok := <-arriving:
		if ok {
			deliveries = append(deliveries, rabbitDelivery(first))
		}
	}
	if err := r.unsubscribe(tag); err != nil {
		return nil, err
	}
	for next := range arriving {
		deliveries = append(deliveries, rabbitDelivery(next))
	}
	return deliveries, nil
}

func (r *rabbitReader) subscribe(tag string, limit int) (<-chan amqp.Delivery, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.channel.Qos(limit, 0, false); err != nil {
		return nil, err
	}
	return r.channel.Consume(r.queue, tag, false, false, false, false, nil)
}

func (r *rabbitReader) unsubscribe(tag string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.channel.Cancel(tag, false)
}

func rabbitDelivery(m amqp.Delivery) delivery {
	// Nothing else tells a second delivery from a second message with the same body, which must not be lost.
	d := delivery{message: message{m.Body, map[string]string{}}, receipt: rabbitReceipt{m}, id: uuid.NewString(), sentAt: m.Timestamp, count: 1}
	if m.MessageId != "" {
		d.id = messageID(m.MessageId, hexMD5(m.Body))
	}
	if earlier, counted := m.Headers["x-delivery-count"].(int64); counted { // only by a quorum queue
		d.count += int(earlier)
	}
	if m.Redelivered {
		d.count = max(d.count, 2)
	}
	for name, v := range m.Headers {
		if bytes, ok := v.([]byte); ok {
			v = string(bytes)
		}
		if !strings.HasPrefix(name, "x-") {
			d.headers[name] = fmt.Sprint(v)
		}
	}
	return d
}

type rabbitReceipt struct{ delivery amqp.Delivery }

func (r rabbitReceipt) delete(context.Context) error { return r.delivery.Ack(false) }
func (r rabbitReceipt) offerAgain()                  { _ = r.delivery.Reject(true) } // a closed channel has the same effect
func (r rabbitReceipt) keep()                        {}
