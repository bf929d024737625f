package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
)

// A rabbitReader subscribes only during a receive, so that no message waits in a process that has not asked for it.
type rabbitReader struct {
	sender  *rabbitSender
	channel *amqp.Channel
	queue   string
	mu      sync.Mutex // a channel takes one request at a time
}

func (b rabbitBroker) dialReader(_ context.Context, name string) (reader, error) {
	sender, err := b.newSender()
	if err != nil {
		return nil, err
	}
	channel, err := sender.conn.Channel()
	if err != nil {
		sender.close()
		return nil, err
	}
	return &rabbitReader{sender: sender, channel: channel, queue: b.target.destination(name)}, nil
}

func (r *rabbitReader) broken() bool { return r.channel.IsClosed() }
func (r *rabbitReader) close()       { r.sender.close() }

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
			deliveries = append(deliveries, r.delivery(first))
		}
	}
	if err := r.unsubscribe(tag); err != nil {
		return nil, err
	}
	for next := range arriving {
		deliveries = append(deliveries, r.delivery(next))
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

func (r *rabbitReader) delivery(m amqp.Delivery) delivery {
	// Nothing else tells a second delivery from a second message with the same body, which must not be lost.
	d := delivery{message: message{m.Body, map[string]string{}}, id: uuid.NewString(), sentAt: m.Timestamp, count: 1}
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
		if !controlsRabbit(name) {
			d.headers[name] = fmt.Sprint(v)
		}
	}
	d.receipt = rabbitReceipt{r, m, d.count}
	return d
}

// renewAfter is the number of deliveries after which a message is replaced with a copy. By default a
// quorum queue drops a message after 20, which a target that is down would use up in ten minutes.
const renewAfter = 15

type rabbitReceipt struct {
	reader   *rabbitReader
	delivery amqp.Delivery
	count    int
}

func (r rabbitReceipt) delete(context.Context) error { return r.delivery.Ack(false) }
func (r rabbitReceipt) keep()                        {}

// offerAgain ignores errors, since RabbitMQ also takes back the messages of a channel that has closed.
func (r rabbitReceipt) offerAgain() {
	if r.count > renewAfter && r.reader.publishCopy(r.delivery) == nil {
		_ = r.delivery.Ack(false)
	} else {
		_ = r.delivery.Reject(true)
	}
}

func (r *rabbitReader) publishCopy(m amqp.Delivery) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool { return controlsRabbit(name) })
	return r.sender.withChannel(ctx, func(c *rabbitChannel) error {
		return c.publish(ctx, "", r.queue, amqp.Publishing{
			Body: m.Body, Headers: m.Headers, DeliveryMode: amqp.Persistent, MessageId: m.MessageId, Timestamp: m.Timestamp,
			ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, CorrelationId: m.CorrelationId, ReplyTo: m.ReplyTo, Type: m.Type,
		})
	})
}
