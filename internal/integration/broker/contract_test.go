package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/testenv"
)

// A server is a running broker.
type server struct {
	target Target
	// declare makes a durable queue.
	declare     func(name string)
	kill, start func()
}

// testContract has what must hold of every broker.
func testContract(t *testing.T, s server) {
	// Early, since RabbitMQ saves its list of quorum queues only twice a second.
	const killed = "killed"
	s.declare(killed)
	for _, test := range []struct {
		name string
		run  func(*testing.T, server, string)
	}{
		{"round trip", testRoundTrip},
		{"missing queue", testMissingQueue},
		{"wrong login", testWrongLogin},
		{"undeleted messages come again", testRedelivery},
	} {
		queue := strings.ReplaceAll(test.name, " ", "-")
		s.declare(queue)
		t.Run(test.name, func(t *testing.T) { test.run(t, s, queue) })
	}
	t.Run("a kill loses and doubles nothing", func(t *testing.T) { testKill(t, s, killed) })
}

func testRoundTrip(t *testing.T, s server, queue string) {
	w := newWorker(t, s.target)
	body := strings.Repeat("é", 100<<10)
	sent := w.must(sendMessage, queue, fmt.Sprintf(`"MessageBody": %q, "MessageGroupId": "g", %s,
		"MessageSystemAttributes": {"AWSTraceHeader": {"DataType": "String", "StringValue": "Root=1"}}`, body, someAttributes))
	got := w.await(queue, 1)[0]
	assert.Equal(t,
		[]string{text(sent, "MessageId"), text(sent, "MD5OfMessageBody"), text(sent, "MD5OfMessageAttributes"), "g", "Root=1", "1"},
		[]string{
			text(got, "MessageId"), text(got, "Md5OfBody"), text(got, "Md5OfMessageAttributes"),
			text(got, "Attributes", "MessageGroupId"), text(got, "Attributes", "AWSTraceHeader"), text(got, "Attributes", "ApproximateReceiveCount"),
		})
	assert.True(t, text(got, "Body") == body)
	assert.Equal(t, "Zoë & co", text(got, "MessageAttributes", "tenant", "StringValue"))
	assert.Equal(t, "Number.int", text(got, "MessageAttributes", "Host", "DataType"))
	assert.Empty(t, w.delete(queue, got))
	assert.Equal(t, []string{"ReceiptHandleIsInvalid"}, w.delete(queue, got))
}

func testMissingQueue(t *testing.T, s server, queue string) {
	w := newWorker(t, s.target)
	w.fails("SQS.QueueDoesNotExistException", sendMessage, "missing", `"MessageBody": "m"`)
	w.fails("SNS.NotFoundException", publish, "missing", `"Message": "m"`)
	w.fails("Sqs.QueueDoesNotExistException", receiveMessage, "missing", `"WaitTimeSeconds": 0`)
	w.must(sendMessage, queue, `"MessageBody": "m"`)

	m := New(integration.KindQueue, s.target)
	defer m.Close()
	assert.NoError(t, m.Probe(t.Context(), queue))
	assert.ErrorIs(t, m.Probe(t.Context(), "missing"), errNoDestination)
}

func testWrongLogin(t *testing.T, s server, queue string) {
	untrusting := s.target
	untrusting.CAFile = ""
	assert.Contains(t, newWorker(t, untrusting).fails("SQS.SdkClientException", sendMessage, queue, `"MessageBody": "m"`), "certificate")

	s.target.Password.File = writeFile(t, "wrong-"+password)
	w := newWorker(t, s.target)
	assert.NotContains(t, w.fails("SQS.SdkClientException", sendMessage, queue, `"MessageBody": "m"`), password)
	require.NoError(t, os.WriteFile(string(s.target.Password.File), []byte(password), 0o600))
	w.must(sendMessage, queue, `"MessageBody": "m"`)
}

func testRedelivery(t *testing.T, s server, queue string) {
	w := newWorker(t, s.target)
	w.must(sendBatch, queue, `"Entries": `+entries("MessageBody", "a", "b", "c"))
	got := w.await(queue, 3)
	require.Equal(t, []string{"a", "b", "c"}, bodies(got))
	assert.Empty(t, w.delete(queue, got[0], got[2]))
	assert.Empty(t, w.receive(queue), "a message in flight is hidden")

	w.hide(queue, got[1], 1)
	again := w.await(queue, 1)[0]
	assert.Equal(t, []string{text(got[1], "MessageId"), "2"}, []string{text(again, "MessageId"), text(again, "Attributes", "ApproximateReceiveCount")})

	w.set.Close()
	next := newWorker(t, s.target).await(queue, 1)[0]
	assert.Equal(t, text(got[1], "MessageId"), text(next, "MessageId"), "another worker gets the first that is not deleted")
}

func testKill(t *testing.T, s server, queue string) {
	const senders, atLeast = 8, 100
	var (
		w               = newWorker(t, s.target)
		acknowledged    sync.Map
		sent, succeeded atomic.Int64
		stop            atomic.Bool
		running         sync.WaitGroup
	)
	for range senders {
		running.Go(func() {
			for !stop.Load() && t.Context().Err() == nil {
				body := fmt.Sprint(sent.Add(1))
				if _, err := w.try(sendMessage, queue, `"MessageBody": `+body); err != nil {
					time.Sleep(20 * time.Millisecond) // as a Retry would
					continue
				}
				acknowledged.Store(body, true)
				succeeded.Add(1)
			}
		})
	}
	awaitMore := func() {
		want := succeeded.Load() + atLeast
		testenv.Await(t, "sends to succeed", func() bool { return succeeded.Load() >= want })
	}
	awaitMore()
	s.kill()
	newWorker(t, s.target).fails("SQS.SdkClientException", sendMessage, queue, `"MessageBody": "never"`)
	s.start()
	awaitMore()
	stop.Store(true)
	running.Wait()

	w.must(sendMessage, queue, `"MessageBody": "last"`)
	counts := map[string]int{}
	testenv.Await(t, "every acknowledged message", func() bool {
		for got := w.receive(queue); len(got) > 0; got = w.receive(queue) {
			for _, body := range bodies(got) {
				counts[body]++
			}
			require.Empty(t, w.delete(queue, got...))
		}
		for body := range acknowledged.Range {
			if counts[body.(string)] == 0 {
				return false
			}
		}
		return counts["last"] > 0
	})
	assert.Equal(t, 1, slices.Max(slices.Collect(maps.Values(counts))), "copies of a message")
	assert.Zero(t, counts["never"])
}

// testFIFO checks that a group's next message waits until the one before it is deleted.
func testFIFO(t *testing.T, w *worker, queue string) {
	var numbers []string
	for _, body := range []string{"a", "b"} {
		numbers = append(numbers, text(w.must(sendMessage, queue, fmt.Sprintf(`"MessageBody": %q, "MessageGroupId": "g"`, body)), "SequenceNumber"))
	}
	assert.Less(t, numbers[0], numbers[1])
	first := w.await(queue, 1)
	require.Equal(t, []string{"a"}, bodies(first))
	assert.Equal(t, numbers[0], text(first[0], "Attributes", "SequenceNumber"))
	assert.Empty(t, w.receive(queue))
	w.hide(queue, first[0], 0)
	first = w.await(queue, 1)
	require.Equal(t, []string{"a"}, bodies(first))
	w.delete(queue, first...)
	second := w.await(queue, 1)
	assert.Equal(t, []string{"b"}, bodies(second))
	w.delete(queue, second...)
}

// testForeign checks two equal messages, with the header tenant and a body that is not text, that another program has sent.
func testForeign(t *testing.T, w *worker, queue string) {
	got := w.await(queue, 2)
	assert.NotEqual(t, text(got[0], "MessageId"), text(got[1], "MessageId"))
	assert.Equal(t, []string{"/w==", "base64", "acme"}, []string{
		text(got[0], "Body"), text(got[0], "MessageAttributes", encodingAttribute, "StringValue"), text(got[0], "MessageAttributes", "tenant", "StringValue"),
	})
	w.hide(queue, got[1], 0)
	assert.Equal(t, text(got[1], "MessageId"), text(w.await(queue, 1)[0], "MessageId"))
}

var notText = []byte{0xFF}

const receiveMessage = "aws-sdk:sqs:receiveMessage"

func (w *worker) receive(queue string) []any {
	w.t.Helper()
	messages, _ := value.Member[[]any](w.must(receiveMessage, queue, `"MaxNumberOfMessages": 10`), "Messages")
	return messages
}

func (w *worker) await(queue string, count int) (messages []any) {
	w.t.Helper()
	testenv.Await(w.t, "messages", func() bool {
		messages = append(messages, w.receive(queue)...)
		return len(messages) >= count
	})
	return messages
}

// delete returns the codes of the entries that failed.
func (w *worker) delete(queue string, messages ...any) []string {
	w.t.Helper()
	var handles []string
	for _, m := range messages {
		handles = append(handles, text(m, "ReceiptHandle"))
	}
	return each(w.must("aws-sdk:sqs:deleteMessageBatch", queue, `"Entries": `+entries("ReceiptHandle", handles...)), "Failed", "Code")
}

func (w *worker) hide(queue string, message any, seconds int) {
	w.t.Helper()
	output := w.must("aws-sdk:sqs:changeMessageVisibilityBatch", queue,
		fmt.Sprintf(`"Entries": [{"Id": "a", "ReceiptHandle": %q, "VisibilityTimeout": %d}]`, text(message, "ReceiptHandle"), seconds))
	require.Equal(w.t, []string{"a"}, each(output, "Successful", "Id"))
}

func bodies(messages []any) (texts []string) {
	for _, m := range messages {
		texts = append(texts, text(m, "Body"))
	}
	return texts
}

const username, password = "stepstead", "a-password-for-tests"

// secured returns a target with a login, and with a certificate that serves both the server and the client.
func secured(t *testing.T) Target {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: username}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, NotBefore: template.NotBefore, NotAfter: template.NotAfter,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	asFile := func(kind string, der []byte, err error) secret.File {
		require.NoError(t, err)
		return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	sign := func(certificate *x509.Certificate) secret.File {
		der, err := x509.CreateCertificate(rand.Reader, certificate, authority, &key.PublicKey, key)
		return asFile("CERTIFICATE", der, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return Target{
		Username: username, Password: secret.Value{File: writeFile(t, password)},
		CAFile: sign(authority), CertFile: sign(template), KeyFile: asFile("PRIVATE KEY", der, err),
	}
}

func writeFile(t *testing.T, text string) secret.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return secret.File(path)
}
