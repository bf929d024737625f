// Package service puts Stepstead together. Every process has the store, a lease,
// the integrations, an Express runner, the API's handlers and an outbox. Its
// [Role] says whether it also serves the API, and whether it polls Temporal.
package service

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/authoring/mockfile"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/console"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/peers"
	"github.com/stepstead/stepstead/internal/service/telemetry"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/worker"
)

// A Role is what a process is for.
type Role int

// The roles.
const (
	API          Role = iota // stepstead serve
	Worker                   // stepstead worker
	APIAndWorker             // both, in a program that uses the library
	Dev                      // both, with the trust of a developer's own machine
)

// WorkerGrace is the default shutdown grace of a worker. A Lambda call lasts up to 15 minutes.
const WorkerGrace = "16m"

// Options is what a Service is made of.
type Options struct {
	Role   Role
	Config *config.Config
	// Temporal says how to connect. The service adds its codec and its metrics.
	Temporal client.Options
	// Host, if set, is the client of a program that uses the library. The service shares its
	// connection, and does not listen for the API: the program serves [Service.Handler].
	Host client.Client
	// Database is a PostgreSQL URL, or the path of a SQLite file.
	Database string
	// Throwaway skips syncing the store to disk.
	Throwaway bool

	// Caller replaces the integrations, for tests.
	Caller task.Caller
	// Now replaces the store's clock, for tests.
	Now    func() time.Time
	Logger *zap.Logger
}

// A Service is a running Stepstead.
type Service struct {
	Store    *store.Store
	Engine   *engine.Engine
	Keyring  *codec.Keyring
	Temporal client.Client
	// Endpoint is the URL of the API, and MonitorURL that of the metrics. Either may be empty.
	Endpoint, MonitorURL string
	// Handler is the API, if there is a Host.
	Handler http.Handler

	options      Options
	build        worker.Build
	telemetry    *telemetry.Telemetry
	mocks        *mockfile.File
	lease        *engine.Lease
	peers        peers.Monitor
	logEvents    func(engine.Progress)
	aws          aws.Config
	standalone   *activities.Standalone
	integrations latestIntegrations
	caller       task.Caller // the integrations, with telemetry and limits
	limiter      *engine.Limiter
	express      *express.Runner
	buses        *trigger.Buses
	triggers     *trigger.Dispatcher
	runtime      *worker.Runtime
	worker       *engine.Worker // nil in serve
	api          *api.Server
	console      *console.Console
	accessKeys   *auth.Keys // nil if the API is open

	working atomic.Bool // from when it has started until it is told to stop
	failed  chan error
	stops   []func(grace context.Context) error
}

// Start returns a Service that is running. It outlives ctx.
func Start(ctx context.Context, options Options) (_ *Service, err error) {
	s := &Service{options: options, failed: make(chan error, 1)}
	if options.Role == Worker || options.Role == APIAndWorker {
		if s.build, err = options.Config.Build(); err != nil {
			return nil, err
		}
	}
	// Each part needs those before it, so they stop in reverse order: a call in
	// flight may still use the API, and what it commits needs the lease and the outbox.
	parts := []func(context.Context) error{
		s.loadAccessKeys, s.openKeyring, s.startTelemetry, s.openExecutionLog, s.openStore, s.startMonitor,
		s.connect, s.holdLease, s.startFlowControl, s.shareSettings, s.followQuotas, s.startOutbox, s.makeTriggers, s.startExpress,
	}
	if options.Role != Worker {
		parts = append(parts, s.registerWebhooks, s.recordKeyUses)
	}
	if options.Host != nil {
		parts = append(parts, s.makeHandler)
	} else if options.Role != Worker {
		parts = append(parts, s.startAPI)
	}
	if options.Role != Worker {
		parts = append(parts, s.runBulkActions)
	}
	if options.Role == Worker && options.Host == nil {
		parts = append(parts, s.awaitTemporal)
	}
	if options.Role != API {
		parts = append(parts, s.deliverEvents, s.startWorker, s.startDeliveries, s.startPipes, s.serveEndpoints)
	}
	for _, start := range parts {
		if err := start(ctx); err != nil {
			return nil, errors.Join(err, s.Stop(context.WithoutCancel(ctx)))
		}
	}
	s.working.Store(true)
	return s, nil
}

// Wait returns nil when ctx ends, or the error of a part that has stopped for good.
func (s *Service) Wait(ctx context.Context) error {
	select {
	case err := <-s.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Stop takes no more work, and waits for the work in progress until ctx ends or the shutdown grace has passed.
func (s *Service) Stop(ctx context.Context) (err error) {
	s.working.Store(false)
	grace, cancel := context.WithTimeout(ctx, s.options.Config.ShutdownGrace)
	defer cancel()
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop(grace))
	}
	return err
}

func (s *Service) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

func (s *Service) onStop(stop func(grace context.Context) error) { s.stops = append(s.stops, stop) }

// onClose is onStop for what needs no grace and cannot fail.
func (s *Service) onClose(closer func()) {
	s.onStop(func(context.Context) error {
		closer()
		return nil
	})
}

// stopWithinGrace is onClose for what may block. Stop waits for it only until the grace has passed.
func (s *Service) stopWithinGrace(stop func()) {
	s.onStop(func(grace context.Context) error {
		_, done := spawn(grace, func(context.Context) { stop() })
		select {
		case <-done:
		case <-grace.Done():
		}
		return nil
	})
}

// spawn runs work until cancel is called, and closes done when it has returned.
func spawn(ctx context.Context, work func(context.Context)) (cancel func(), done <-chan struct{}) {
	ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		work(ctx)
	}()
	return cancel, returned
}

// background runs work until Stop comes to it.
func (s *Service) background(ctx context.Context, work func(context.Context)) {
	cancel, done := spawn(ctx, work)
	s.onClose(func() {
		cancel()
		<-done
	})
}

func (s *Service) every(ctx context.Context, pause time.Duration, what string, do func(context.Context) error) {
	s.background(ctx, func(ctx context.Context) { chore.Every(ctx, pause, s.options.Logger, what, do) })
}
