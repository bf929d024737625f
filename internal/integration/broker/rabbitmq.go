package broker

import (
	"context"
	"errors"
	"strings"
	"time"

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
	case controlsRabbit(name):
		return "has the name of one that controls RabbitMQ"
	case len(name) > 255:
		return "has a longer name than RabbitMQ's 255 bytes"
	default:
		return ""
	}
}

func controlsRabbit(header string) bool {
	return header == "CC" || header == "BCC" || strings.HasPrefix(header, "x-")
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

func (b rabbitBroker) dialSender(context.Context) (sender, error) { return b.newSender() }

func (b rabbitBroker) newSender() (*rabbitSender, error) {
	conn, err := b.dial()
	return &rabbitSender{b, conn, make(chan struct{}, rabbitChannels), make(chan *rabbitChannel, rabbitChannels)}, err
}

func (s *rabbitSender) broken() bool { return s.conn.IsClosed() }
func (s *rabbitSender) close()       { _ = s.conn.CloseDeadline(time.Now().Add(time.Second)) }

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
		if _, err := c.QueueDeclarePassive(s.target.destination(name), false, false, false, false, nil); err != nil {
			return err
		}
		return c.checkDurable(s.target.destination(name))
	})
}

// checkDurable declares an existing queue again, since only the refusal of that tells that it is transient.
// A send does not ask: RabbitMQ also refuses, and logs, the declaration of any queue that has arguments.
func (c *rabbitChannel) checkDurable(queue string) error {
	const durable = true
	_, err := c.QueueDeclare(queue, durable, false, false, false, nil)
	if refused, ok := errors.AsType[*amqp.Error](err); ok && strings.Contains(refused.Reason, "inequivalent arg 'durable'") {
		return errors.New("the queue is not durable, so a restart of RabbitMQ would lose its messages")
	}
	return nil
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
