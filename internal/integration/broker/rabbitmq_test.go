package broker

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/testenv"
)

const rabbitSettings = `listeners.tcp = none
listeners.ssl.default = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
default_user = ` + username + `
default_pass = ` + password + `
distribution.listener.interface = 127.0.0.1
`

// startRabbitMQ runs a server until the test ends. It and Erlang's port mapper listen on loopback only.
func startRabbitMQ(t *testing.T) server {
	t.Helper()
	program, mapper := testenv.Program(t, "rabbitmq-server"), testenv.Program(t, "epmd")
	dir, address, target := t.TempDir(), testenv.FreeAddress(t), secured(t)
	target.RabbitMQ = "amqps://" + testenv.FreeAddress(t) + ",amqps://" + address
	freePort := func() string {
		_, port, _ := net.SplitHostPort(testenv.FreeAddress(t))
		return port
	}
	settings := fmt.Appendf(nil, rabbitSettings, address, target.CAFile, target.CertFile, target.KeyFile)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), settings, 0o600))
	variables := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + freePort(),
		"ERL_AFLAGS=-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT=" + freePort(), "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE=" + dir,
		"RABBITMQ_CONFIG_FILE=" + dir + "/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE=" + dir + "/plugins", "RABBITMQ_MNESIA_BASE=" + dir,
		"RUNNING_UNDER_SYSTEMD=true", // makes the script become the server, so that a kill reaches it
	}
	run := func(program string) (kill func()) {
		cmd := exec.Command(program)
		cmd.Dir, cmd.Env = dir, variables
		return testenv.Start(t, cmd)
	}
	run(mapper)

	var kill func()
	s := server{target: target, kill: func() { kill() }}
	s.start = func() {
		kill = run(program)
		testenv.Await(t, "RabbitMQ to take a login", func() bool {
			conn, err := rabbitBroker{target: target}.dial()
			return err == nil && conn.Close() == nil
		})
	}
	s.start()
	return s
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	s := startRabbitMQ(t)
	admin := func() *amqp.Channel {
		conn, err := rabbitBroker{target: s.target}.dial()
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		channel, err := conn.Channel()
		require.NoError(t, err)
		return channel
	}
	declare := func(name string, arguments amqp.Table) {
		_, err := admin().QueueDeclare(name, true, false, false, false, arguments)
		require.NoError(t, err)
	}
	s.declare = func(name string) { declare(name, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}) }
	testContract(t, s)

	t.Run("a topic is an exchange", func(t *testing.T) {
		declare("bound", nil)
		require.NoError(t, admin().ExchangeDeclare("alerts", amqp.ExchangeDirect, true, false, false, false, nil))
		require.NoError(t, admin().QueueBind("bound", "urgent", "alerts", false, nil))
		w := newWorker(t, s.target)
		w.fails("SNS.NotFoundException", publish, "alerts", `"Message": "unroutable"`)
		sent := w.must(publish, "alerts", `"Message": "m", "MessageGroupId": "urgent", "MessageAttributes": {
			"a": {"DataType": "String", "StringValue": "`+strings.Repeat("x", maxHeaderBytes-100)+`"}}`)
		got, _, err := admin().Get("bound", true)
		require.NoError(t, err)
		assert.Equal(t, []any{"m", text(sent, "MessageId"), amqp.Persistent}, []any{string(got.Body), got.MessageId, got.DeliveryMode})
	})
	t.Run("another program's messages", func(t *testing.T) {
		declare("foreign", nil)
		for _, id := range []string{"", "7"} {
			m := amqp.Publishing{MessageId: id, Body: notText, Headers: amqp.Table{"tenant": "acme"}}
			channel := admin()
			require.NoError(t, channel.PublishWithContext(t.Context(), "", "foreign", true, false, m))
			require.NoError(t, channel.Close())
		}
		testForeign(t, newWorker(t, s.target), "foreign")
	})
	t.Run("a message outlasts the default delivery limit", func(t *testing.T) {
		s.declare("failing")
		w := newWorker(t, s.target)
		sent := w.must(sendMessage, "failing", `"MessageBody": "m"`)
		for range 25 {
			got := w.await("failing", 1)
			require.Len(t, got, 1)
			require.Equal(t, text(sent, "MessageId"), text(got[0], "MessageId"))
			w.hide("failing", got[0], 0)
		}
	})
	t.Run("a lower limit makes a dead letter", func(t *testing.T) {
		declare("dead", nil)
		declare("limited", amqp.Table{
			amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead",
		})
		w := newWorker(t, s.target)
		w.must(sendMessage, "limited", `"MessageBody": "m"`)
		for range 2 {
			w.hide("limited", w.await("limited", 1)[0], 0)
		}
		assert.Equal(t, []string{"m"}, bodies(w.await("dead", 1)))
	})
	t.Run("a probe finds a transient queue", func(t *testing.T) {
		_, err := admin().QueueDeclare("transient", false, false, false, false, nil)
		require.NoError(t, err)
		declare("classic", nil)
		m := New(integration.KindQueue, s.target)
		defer m.Close()
		assert.ErrorContains(t, m.Probe(t.Context(), "transient"), "not durable")
		assert.NoError(t, m.Probe(t.Context(), "classic"))
	})
	t.Run("a full queue", func(t *testing.T) {
		declare("full", amqp.Table{amqp.QueueMaxLenArg: 1, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish})
		w := newWorker(t, s.target)
		w.must(sendMessage, "full", `"MessageBody": "m"`)
		assert.Contains(t, w.fails("SQS.AmazonSQSException", sendMessage, "full", `"MessageBody": "m"`), "did not take")
	})
}
