package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/stepstead/stepstead/internal/chore"
)

const anyPort = "127.0.0.1:0"

// A server is a running Stepstead.
type server struct {
	api
	*process          // that of the API
	worker   *process // the same, under dev
	temporal client.Client
	monitor  string // empty without -cpuprofile
}

// A site is a store, and the way to start a server on it.
type site struct {
	database, keyFile string
	start             func(context.Context) (*server, error)
	// temporalMetrics is a URL, or empty under dev.
	temporalMetrics string
}

// devSite is `stepstead dev` on an empty directory. Only its addresses are not the defaults.
func (b *bench) devSite(context.Context) (site, error) { return b.devSiteWith() }

func (b *bench) devSiteWith(flags ...string) (site, error) {
	dir, err := os.MkdirTemp(b.dir, "data-")
	return site{filepath.Join(dir, "stepstead.db"), filepath.Join(dir, "stepstead.key"), func(ctx context.Context) (*server, error) {
		p, err := b.launch(ctx, b.serverEnv(), b.binary, append([]string{
			"dev", "--data-dir", dir,
			"--listen", anyPort, "--temporal-listen", anyPort, "--ui-listen", anyPort,
		}, flags...)...)
		if err != nil {
			return nil, err
		}
		at, err := p.expect(ctx, `(?s)Step Functions API +(\S+).*?Temporal +(\d\S+)(?:.*Metrics +(\S+)/metrics)?.*is ready`)
		if err != nil {
			return nil, err
		}
		s := &server{api: api{at[0]}, process: p, worker: p, monitor: at[2]}
		s.temporal, err = b.dialTemporal(ctx, at[1])
		return s, err
	}, ""}, err
}

func (b *bench) startDev(ctx context.Context, flags ...string) (*server, error) {
	at, err := b.devSiteWith(flags...)
	if err != nil {
		return nil, err
	}
	return at.start(ctx)
}

func (b *bench) serverEnv() []string {
	env := []string{
		"AWS_ENDPOINT_URL=" + b.cloud.URL, "AWS_REGION=" + region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey,
	}
	if b.settingsFile != "" {
		env = append(env, "STEPSTEAD_CONFIG="+b.settingsFile)
	}
	if b.profiles != "" {
		env = append(env, "STEPSTEAD_METRICS_LISTEN="+anyPort)
	}
	return env
}

func (b *bench) dialTemporal(ctx context.Context, address string) (client.Client, error) {
	temporal, err := client.DialContext(ctx, client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err == nil {
		b.atEnd(temporal.Close)
	}
	return temporal, err
}

func (s *server) stop() {
	s.kill()
	s.worker.kill()
}

// awaitQuiet waits until the worker's process uses at most a tenth of a core, and returns when that began.
func (s *server) awaitQuiet(ctx context.Context) (since time.Time, err error) {
	const window = 100 * time.Millisecond
	before, err := s.worker.usage()
	for err == nil {
		since = time.Now()
		if err = chore.Sleep(ctx, window); err != nil {
			break
		}
		var after usage
		if after, err = s.worker.usage(); (after.cpu - before.cpu).Round(time.Millisecond) <= window/10 {
			break
		}
		before = after
	}
	return since, err
}

// awaitDrained returns when Temporal had closed every workflow and gone quiet.
// An execution's record closes before its workflow, and both before Temporal's queues are empty.
func (s *server) awaitDrained(ctx context.Context) (since time.Time, err error) {
	err = await(ctx, "the workflows to close", func() (bool, error) {
		if since, err = s.awaitQuiet(ctx); err != nil {
			return false, err
		}
		open, err := s.temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`})
		return open.GetCount() == 0, err
	})
	return since, err
}
