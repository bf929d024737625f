package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// A Temporal is the server of Temporal's CLI, with the namespace "default".
type Temporal struct {
	Address, MetricsURL string
	// Database is its SQLite file. A test may remove or replace it between Kill and Restart.
	Database string

	metricsPort string
	t           testing.TB
	kill        func()
}

// StartTemporal returns a server that is ready for clients, and ends with the test.
func StartTemporal(t testing.TB) *Temporal {
	t.Helper()
	s := &Temporal{Address: FreeAddress(t), Database: filepath.Join(t.TempDir(), "temporal.db"), t: t, kill: func() {}}
	metrics := FreeAddress(t)
	_, s.metricsPort, _ = net.SplitHostPort(metrics) // FreeAddress made it
	s.MetricsURL = "http://" + metrics + "/metrics"
	s.Restart()
	return s
}

// Kill is kill -9.
func (s *Temporal) Kill() { s.kill() }

// Restart kills the server if it runs, and starts it at the same address and on the same file.
func (s *Temporal) Restart() {
	t := s.t
	t.Helper()
	s.Kill()
	host, port, _ := net.SplitHostPort(s.Address) // FreeAddress made it
	//nolint:gosec // the arguments are the test's own
	cmd := exec.CommandContext(t.Context(), Program(t, "temporal"), "server", "start-dev", "--headless",
		"--ip", host, "--port", port, "--metrics-port", s.metricsPort, "--db-filename", s.Database, "--log-level", "error",
		"--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=off",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		"--dynamic-config-value", "history.transferProcessorMaxPollRPS=10000",
		"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1",
		"--dynamic-config-value", "matching.numTaskqueueWritePartitions=1")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TEMPORAL_VERSION_CHECK_DISABLED=true"}
	s.kill = Start(t, cmd)

	Await(t, "Temporal", func() bool {
		// A new connection each time, since one that was refused backs off.
		connection, err := grpc.NewClient(s.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close()
		_, err = workflowservice.NewWorkflowServiceClient(connection).DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
		return err == nil
	})
}
