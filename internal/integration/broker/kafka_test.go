package broker

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/stepstead/stepstead/internal/testenv"
)

// A lossyListener's connections break in place of their next write, once loseNext is set.
type lossyListener struct {
	net.Listener
	loseNext *atomic.Bool
}

type lossyConn struct {
	net.Conn
	loseNext *atomic.Bool
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lossyConn{conn, l.loseNext}, err
}

func (c lossyConn) Write(p []byte) (int, error) {
	if c.loseNext.Swap(false) {
		c.Close()
	}
	return c.Conn.Write(p)
}

// Neither Debian nor conda-forge has Kafka, so this runs against kfake, the client's own stand-in for it.
func TestKafka(t *testing.T) {
	t.Parallel()
	dir, address, target := t.TempDir(), testenv.FreeAddress(t), secured(t)
	target.Kafka = "tls://" + address
	login, err := target.login()
	require.NoError(t, err)

	var cluster *kfake.Cluster
	var loseReply atomic.Bool
	s := server{target: target, kill: func() { cluster.Close() }}
	s.declare = func(name string) { require.NoError(t, cluster.CreateTopic(name, 1, nil)) }
	s.start = func() {
		cluster, err = kfake.NewCluster(
			kfake.Ports(int(netip.MustParseAddrPort(address).Port())), kfake.DataDir(dir),
			kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", username, password),
			kfake.TLS(&tls.Config{Certificates: login.tls.Certificates, ClientCAs: login.tls.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}),
			kfake.ListenFn(func(network, address string) (net.Listener, error) {
				listener, err := net.Listen(network, address)
				return lossyListener{listener, &loseReply}, err
			}),
		)
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
	}
	s.start()
	testContract(t, s)

	t.Run("FIFO", func(t *testing.T) {
		require.NoError(t, cluster.CreateTopic("orders.fifo", 8, nil))
		idempotent := target
		idempotent.Idempotent = true
		testFIFO(t, newWorker(t, idempotent), "orders.fifo")
	})
	t.Run("another program's messages", func(t *testing.T) {
		s.declare("foreign")
		client, err := kafkaBroker{target}.dial(t.Context())
		require.NoError(t, err)
		defer client.Close()
		for range 2 {
			record := &kgo.Record{Topic: "foreign", Value: notText, Headers: []kgo.RecordHeader{{Key: "tenant", Value: []byte("acme")}}}
			require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
		}
		testForeign(t, newWorker(t, target), "foreign")
	})
	t.Run("a lost reply doubles nothing", func(t *testing.T) {
		s.declare("lossy")
		w := newWorker(t, target)
		var acks atomic.Int32
		cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			acks.Store(int32(request.(*kmsg.ProduceRequest).Acks))
			cluster.DropControl()
			loseReply.Store(true)
			return nil, nil, false
		})
		w.must(sendMessage, "lossy", `"MessageBody": "a"`)
		w.must(sendMessage, "lossy", `"MessageBody": "b"`)
		assert.Equal(t, []string{"a", "b"}, bodies(w.await("lossy", 2)))
		assert.EqualValues(t, -1, acks.Load(), "all replicas must acknowledge")
	})
	t.Run("workers that come and go delete every message", func(t *testing.T) {
		const count = 60
		require.NoError(t, cluster.CreateTopic("shared", 4, nil))
		first, second := newWorker(t, target), newWorker(t, target)
		for i := range count {
			first.must(sendMessage, "shared", fmt.Sprintf(`"MessageBody": %d, "MessageGroupId": %[1]d`, i))
		}
		deleted := map[string]bool{}
		for i, m := range first.await("shared", count) {
			if i%3 != 1 {
				deleted[text(m, "Body")] = len(first.delete("shared", m)) == 0
			}
		}
		handle := func(got []any) {
			for _, m := range got {
				deleted[text(m, "Body")] = true
				second.delete("shared", m)
			}
		}
		handle(second.await("shared", 1))
		first.set.Close()
		testenv.Await(t, "every message", func() bool {
			handle(second.receive("shared"))
			return len(deleted) == count
		})
	})
}
