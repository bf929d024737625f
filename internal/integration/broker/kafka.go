package broker

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// A kafkaBroker produces to a topic, with the group id as the key.
type kafkaBroker struct{ target Target }

func (b kafkaBroker) describe(name string) string   { return b.target.describe("Kafka topic", name) }
func (kafkaBroker) refuseHeader(_, _ string) string { return "" }

var saslMechanisms = map[string]func(user, password string) sasl.Mechanism{
	"plain": func(user, password string) sasl.Mechanism {
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	},
	"scram-sha-256": func(user, password string) sasl.Mechanism {
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	},
	"scram-sha-512": func(user, password string) sasl.Mechanism {
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	},
}

// dial returns a client that has reached a server. Left alone, a client would wait for one in silence.
func (b kafkaBroker) dial(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	login, err := b.target.login()
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, server := range b.target.servers() {
		u, _ := url.Parse(server) // it is valid
		hosts = append(hosts, u.Host)
	}
	options = append(options, kgo.SeedBrokers(hosts...), kgo.ClientID("stepstead"), kgo.DialTLSConfig(login.tls),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.DisableClientMetrics())
	if b.target.Username != "" {
		options = append(options, kgo.SASL(saslMechanisms[cmp.Or(b.target.SASL, "scram-sha-512")](b.target.Username, login.password)))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

type kafkaSender struct {
	target Target
	client *kgo.Client
	failed atomic.Bool
}

// dialSender makes an idempotent producer. It may resend, as after a change of leader, because Kafka knows
// a repeated record by its number. It stops if Kafka has lost track of the numbers.
func (b kafkaBroker) dialSender(ctx context.Context) (sender, error) {
	client, err := b.dial(ctx,
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.StopProducerOnDataLossDetected(),
		kgo.AllowIdempotentProduceCancellation(), // or a record could arrive long after its task has failed
		kgo.ProducerLinger(0),
	)
	return &kafkaSender{target: b.target, client: client}, err
}

func (s *kafkaSender) broken() bool { return s.failed.Load() }
func (s *kafkaSender) close()       { s.client.Close() }

func (s *kafkaSender) send(ctx context.Context, name string, m message) (uint64, error) {
	record := &kgo.Record{Topic: s.target.destination(name), Value: m.body}
	if group, ok := m.headers[groupHeader]; ok {
		record.Key = []byte(group)
	}
	for name, text := range m.headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
	}
	if err := s.client.ProduceSync(ctx, record).FirstErr(); err != nil {
		s.failed.Store(true) // the producer may have stopped, or its password changed
		return 0, explainKafka(err)
	}
	return uint64(record.Offset), nil
}

func (s *kafkaSender) probe(ctx context.Context, name string) error {
	return findTopic(ctx, s.client, s.target.destination(name))
}

func findTopic(ctx context.Context, client *kgo.Client, topic string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	reply, err := request.RequestWith(ctx, client)
	if err != nil || len(reply.Topics) == 0 {
		return cmp.Or(err, errNoDestination)
	}
	return explainKafka(kerr.ErrorForCode(reply.Topics[0].ErrorCode))
}

func explainKafka(err error) error {
	switch refused, ok := errors.AsType[*kerr.Error](err); {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return errNoDestination
	case ok && !refused.Retriable:
		return rejected(err)
	default:
		return err
	}
}
