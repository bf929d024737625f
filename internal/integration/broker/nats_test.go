package broker

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/testenv"
)

func TestNATS(t *testing.T) {
	t.Parallel()
	target := secured(t)
	running := testenv.StartNATS(t, "--user", username, "--pass", password,
		"--tlsverify", "--tlscacert", string(target.CAFile), "--tlscert", string(target.CertFile), "--tlskey", string(target.KeyFile))
	target.NATS, target.Destination = "tls://"+testenv.FreeAddress(t)+", tls://"+running.Address, "shop.{name}"
	admin := func() jetstream.JetStream {
		c, err := natsBroker{target}.dial()
		require.NoError(t, err)
		t.Cleanup(c.close)
		return c.js
	}
	declare := func(config jetstream.StreamConfig) jetstream.Stream {
		stream, err := admin().CreateStream(t.Context(), config)
		require.NoError(t, err)
		return stream
	}
	s := server{target: target, kill: func() { running.Kill() }, start: running.Start, declare: func(name string) {
		declare(jetstream.StreamConfig{Name: name, Subjects: []string{"shop." + name}})
	}}
	testContract(t, s)

	t.Run("FIFO", func(t *testing.T) {
		w, stream := newWorker(t, target), declare(jetstream.StreamConfig{Name: "fifo", Subjects: []string{"shop.*.fifo"}})
		testFIFO(t, w, "orders.fifo")
		w.must(sendMessage, "orders.fifo", `"MessageBody": "a", "MessageGroupId": "g"`)
		for _, queue := range []string{"orders.fifo", "orders.fifo", "refunds.fifo"} {
			w.must(sendMessage, queue, `"MessageBody": "a", "MessageGroupId": "g", "MessageDeduplicationId": "7"`)
		}
		info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(">"))
		require.NoError(t, err)
		assert.Equal(t, map[string]uint64{"shop.orders.fifo": 3, "shop.refunds.fifo": 1}, info.State.Subjects)
	})
	t.Run("another program's messages", func(t *testing.T) {
		s.declare("foreign")
		for range 2 {
			_, err := admin().PublishMsg(t.Context(), &nats.Msg{Subject: "shop.foreign", Data: notText, Header: nats.Header{"tenant": {"acme"}}})
			require.NoError(t, err)
		}
		testForeign(t, newWorker(t, target), "foreign")
	})
	t.Run("a full stream", func(t *testing.T) {
		declare(jetstream.StreamConfig{Name: "full", Subjects: []string{"shop.full"}, MaxMsgs: 1, Discard: jetstream.DiscardNew})
		w := newWorker(t, target)
		w.must(publish, "full", `"Message": "m"`)
		assert.Contains(t, w.fails("SNS.InternalErrorException", publish, "full", `"Message": "m"`), "maximum messages")
	})
	t.Run("a stream that would lose messages", func(t *testing.T) {
		for _, config := range []jetstream.StreamConfig{{Name: "memory", Storage: jetstream.MemoryStorage}, {Name: "unheard", Retention: jetstream.InterestPolicy}} {
			config.Subjects = []string{"shop." + config.Name}
			stream := declare(config)
			assert.Contains(t, newWorker(t, target).fails("SQS.AmazonSQSException", sendMessage, config.Name, `"MessageBody": "m"`), "lose messages")
			info, err := stream.Info(t.Context())
			require.NoError(t, err)
			assert.Zero(t, info.State.LastSeq, "messages sent to %s", config.Name)
		}
	})
	t.Run("a consumer that would lose messages", func(t *testing.T) {
		_, err := declare(jetstream.StreamConfig{Name: "lossy", Subjects: []string{"shop.lossy"}}).CreateConsumer(t.Context(),
			jetstream.ConsumerConfig{Durable: "stepstead-shop_lossy", FilterSubject: "shop.lossy", AckPolicy: jetstream.AckAllPolicy})
		require.NoError(t, err)
		assert.Contains(t, newWorker(t, target).fails("Sqs.SdkClientException", receiveMessage, "lossy", `"WaitTimeSeconds": 0`), "explicit")
	})
}
