package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepstead/stepstead/internal/testenv"
)

// A sendRow compares ten sends to a mapped queue with ten calls of a function at a URL.
type sendRow struct {
	name, queue string
	machineType machineType
	size        int
}

var mappedMeasurements = []measurement{
	sendRow{"mapped/send-url", "url", standard, 0}.measurement(),
	sendRow{"mapped/send-url-200KiB", "url", standard, 200 << 10}.measurement(),
	sendRow{"mapped/send-url-express", "url", express, 0}.measurement(),
	sendRow{"mapped/send-nats", "nats", standard, 0}.measurement(),
}

func (r sendRow) measurement() measurement { return measurement{[]string{r.name}, r.take} }

func (r sendRow) take(b *bench, ctx context.Context) error { //nolint:revive // it has the form of a method of bench
	input := order(r.size)
	var wrong atomic.Bool
	b.cloud.mux.HandleFunc("POST /inbox", func(w http.ResponseWriter, request *http.Request) {
		if size, _ := io.Copy(io.Discard, request.Body); int(size) != len(input) {
			wrong.Store(true)
		}
	})
	settings := fmt.Sprintf("functions: {inbox: {url: '%s/inbox'}}\nqueues:\n  url: {url: '%[1]s/inbox'}\n", b.cloud.URL)
	if r.queue == "nats" {
		address, err := b.startNATS(ctx, r.queue)
		if err != nil {
			return err
		}
		settings += fmt.Sprintf("  nats: {nats: '%s'}\n", address)
	}
	b.settingsFile = filepath.Join(b.dir, "stepstead.yaml")
	if err := os.WriteFile(b.settingsFile, []byte(settings), 0o600); err != nil {
		return err
	}
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	ours, err := r.load(ctx, s, input, `"Resource":"arn:aws:states:::sqs:sendMessage",
		"Parameters":{"QueueUrl":"https://sqs.us-east-1.amazonaws.com/123456789012/`+r.queue+`","MessageBody.$":"$"}`)
	if err != nil {
		return err
	}
	baseline, err := r.load(ctx, s, input, `"Resource":"arn:aws:states:::lambda:invoke","Parameters":{"FunctionName":"inbox","Payload.$":"$"}`)
	if err != nil {
		return err
	}
	if err = b.compareLoads(ctx, s, row{name: r.name, target: atLeastTimes(0.84)}, ours, baseline); wrong.Load() {
		return fmt.Errorf("a request did not have the %d bytes of the input", len(input))
	}
	return err
}

// load runs a machine that has one Task ten times over.
func (r sendRow) load(ctx context.Context, s *server, input, task string) (l *load, err error) {
	definition := inSequence(10, func(int) string { return `"Type":"Task","ResultPath":null,` + task })
	l = &load{clients: 16, server: s.process}
	if r.machineType == standard {
		l.drain = s.awaitDrained
		l.task, err = s.runner(ctx, job{definition, input, input}, coarse)
		return l, err
	}
	machineARN, err := s.createMachine(ctx, express, definition)
	if err == nil {
		l.task, err = s.repeater(ctx, "StartSyncExecution", fields{"stateMachineArn": machineARN, "input": input}, member("output", input))
	}
	return l, err
}

// startNATS returns the URL of a server that stores a subject in a file.
func (b *bench) startNATS(ctx context.Context, subject string) (url string, err error) {
	if _, err := testenv.Find("nats-server"); err != nil {
		return "", skipError(err.Error())
	}
	if err := b.asTest(ctx, func(t testing.TB) { url = "nats://" + testenv.StartNATS(t).Address }); err != nil {
		return "", err
	}
	conn, err := nats.Connect(url)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: subject})
	}
	return url, err
}
