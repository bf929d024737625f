package testenv

import (
	"net"
	"net/http"
	"os/exec"
	"testing"
)

// NATS is a server with JetStream, whose streams outlast a kill.
type NATS struct {
	Address string
	// Kill ends the server at once.
	Kill func()

	t         testing.TB
	monitor   string
	arguments []string
}

// StartNATS runs a server, with more arguments, until the test ends.
func StartNATS(t testing.TB, arguments ...string) *NATS {
	t.Helper()
	n := &NATS{t: t, Address: FreeAddress(t), monitor: FreeAddress(t)}
	host, port, _ := net.SplitHostPort(n.Address)
	_, monitorPort, _ := net.SplitHostPort(n.monitor)
	n.arguments = append([]string{"--addr", host, "--port", port, "--http_port", monitorPort, "--jetstream", "--store_dir", t.TempDir()}, arguments...)
	n.Start()
	return n
}

// Start starts the server again after Kill.
func (n *NATS) Start() {
	n.t.Helper()
	n.Kill = Start(n.t, exec.Command(Program(n.t, "nats-server"), n.arguments...)) //nolint:gosec,noctx // Start ends it
	Await(n.t, "NATS to be healthy", func() bool {
		response, err := http.Get("http://" + n.monitor + "/healthz") //nolint:noctx // Await has a deadline
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}
