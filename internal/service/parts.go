package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/authoring/mockfile"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/engine/maprun"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/integration/dataset"
	"github.com/stepstead/stepstead/internal/service/retention"
	"github.com/stepstead/stepstead/internal/service/telemetry"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/worker"
)

// releaseTimeout is short, since a lease that is not released expires anyway.
const releaseTimeout = 10 * time.Second

func (s *Service) startTelemetry(ctx context.Context) (err error) {
	logger := s.options.Logger
	if s.options.Throwaway && logger.Core().Enabled(zap.InfoLevel) { // `stepstead run` reports failures itself
		logger = logger.WithOptions(zap.IncreaseLevel(zap.WarnLevel))
	}
	if s.telemetry, err = telemetry.New(ctx, logger); err != nil {
		return err
	}
	s.onClose(func() { s.telemetry.Close(context.WithoutCancel(ctx)) })
	return nil
}

func (s *Service) openStore(ctx context.Context) (err error) {
	if path := s.options.Config.MockConfig; path != "" {
		if s.mocks, err = mockfile.Load(path); err != nil {
			return err
		}
	}
	options := store.Options{Keyring: s.Keyring, Throwaway: s.options.Throwaway, Now: s.options.Now, Logger: s.options.Logger}
	if s.options.Config.DatabaseURLFile != "" {
		options.RereadURL = s.options.Config.Database
	}
	s.Store, err = store.Open(ctx, s.options.Database, options)
	if err != nil {
		return err
	}
	s.onStop(func(context.Context) error { return s.Store.Close() })
	s.buses = trigger.NewBuses(s.options.Logger)
	s.Engine = engine.New(s.Store, engine.Options{Logger: s.options.Logger, OnStatusChange: s.buses.Announce, Mocks: s.mocks.Lookup, StartsWorkflow: s.integrations.StartsWorkflow, OnJobLeft: s.telemetry.JobLeft, OnClosed: s.telemetry.Closed, OnQuotaExceeded: s.telemetry.QuotaExceeded, OnEvents: func(progress engine.Progress) {
		s.telemetry.Progress(progress)
		s.logEvents(progress)
	}})
	s.telemetry.WatchEngine(s.Engine)
	s.telemetry.WatchMemory(s.Engine)
	s.watchKeys(ctx)
	return nil
}

// connect makes the clients of Temporal and of the services that tasks call.
func (s *Service) connect(ctx context.Context) (err error) {
	options := s.options.Temporal
	payload.Configure(&options, s.Keyring)
	options.MetricsHandler = worker.WithoutLabels(s.telemetry.Temporal())
	if s.Temporal, err = s.dial(ctx, options); err != nil {
		return err
	}
	if err = s.loadIntegrations(ctx); err != nil {
		return err
	}
	s.caller = s.telemetry.Caller(cmp.Or[task.Caller](s.options.Caller, &s.integrations))
	return nil
}

// dial does not wait for Temporal, so that the API can start without it. The SDK cannot do that for a shared connection.
func (s *Service) dial(ctx context.Context, options client.Options) (temporal client.Client, err error) {
	if s.options.Host == nil {
		temporal, err = client.NewLazyClient(options)
	} else {
		temporal, err = client.NewClientFromExistingWithContext(ctx, s.options.Host, options)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal at %s: %w", cmp.Or(options.HostPort, "the client's address"), err)
	}
	s.onClose(temporal.Close)
	return temporal, nil
}

// holdLease shows that this process's calls and Express executions belong to a living process.
// Releasing it lets other processes take over unfinished work at once.
func (s *Service) holdLease(ctx context.Context) (err error) {
	if s.lease, err = s.Engine.NewLease(ctx); err != nil {
		return err
	}
	s.onStop(func(grace context.Context) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(grace), releaseTimeout)
		defer cancel()
		return s.lease.Release(ctx)
	})
	s.every(ctx, engine.HeartbeatInterval, "renew the lease", s.lease.Heartbeat)
	return nil
}

// startOutbox also makes the Express runner and the engine's worker, which the outbox needs to close Map Runs.
func (s *Service) startOutbox(ctx context.Context) error {
	settings, logger := s.options.Config, s.options.Logger
	s.express = express.New(express.Options{
		Engine: s.Engine, Caller: credentialsChecker{s.caller, s.peers.CheckRole}, WorkerID: s.lease.WorkerID(), Counter: s.telemetry, KeepAll: s.options.Role == Dev, Limiter: s.limiter,
		CheckRole: s.peers.CheckRole, MayAdopt: func() bool { return s.working.Load() && s.peers.HasEveryRole() },
		MaxRunning: settings.ExpressConcurrency, Grace: settings.ShutdownGrace, OnEvents: s.logEvents, Logger: logger,
	})
	s.runtime = &worker.Runtime{Client: s.Temporal, Installation: s.Store.Installation(), Eager: s.options.Role != API && !s.build.Versioned()}
	s.runtime.SearchAttributes = settings.SearchAttributes
	s.runtime.LinkToConsole(settings.ConsoleURL)
	if s.options.Role != API {
		mapRuns := maprun.New(maprun.Options{
			Engine: s.Engine, Express: s.express, S3: dataset.NewS3(settings.Services.ForDatasets(s.aws)), Access: s.integrations.DatasetAccess, WorkerID: s.lease.WorkerID(), Logger: logger,
		})
		s.worker = s.Engine.NewWorker(engine.WorkerOptions{Caller: s.caller, Limiter: s.limiter, MapRuns: mapRuns, WorkerID: s.lease.WorkerID(), MaxCalls: settings.MaxCalls})
	}
	s.background(ctx, (&engine.Outbox{Engine: s.Engine, Runtime: s.runtime, Caller: s.caller, Worker: s.worker}).Run)
	return nil
}

// startExpress also makes the API's handlers, which a worker needs for nested executions.
func (s *Service) startExpress(ctx context.Context) error {
	settings, logger := s.options.Config, s.options.Logger
	mounts, err := s.mounts()
	if err != nil {
		return err
	}
	if s.accessKeys != nil {
		s.accessKeys.Sealer = s.Store.SessionSealer()
	}
	s.api = api.New(api.Options{
		Engine: s.Engine, WorkflowID: s.runtime.WorkflowID, Logger: logger, Observe: s.telemetry.Request, Mounts: append(mounts, s.consoleMount()),
		Keys: s.accessKeys, Insecure: settings.InsecureNoAuth, Account: settings.Account, Limits: settings.Limits(),
		CheckTask: s.integrations.CheckTask, Needs: s.integrations.Needs, Routes: s.integrations.Routes, Mocks: s.mocks.Lookup, Express: s.express, Triggers: s.triggers, Webhooks: settings.Webhooks, Ready: s.checkWorking, MaxBacklog: settings.MaxBacklog,
	})
	cancel, done := spawn(ctx, s.express.Run)
	s.stopWithinGrace(func() { <-done }) // another process reruns the asynchronous executions that are left
	s.onClose(cancel)
	return nil
}

// runBulkActions is not for a worker, which lacks the access keys whose rights they run with.
func (s *Service) runBulkActions(ctx context.Context) error {
	s.background(ctx, s.api.RunBulkActions)
	return nil
}

func (s *Service) startWorker(ctx context.Context) error {
	reconciler := s.Engine.NewReconciler(s.runtime)
	w, err := worker.Start(ctx, worker.Options{
		Runtime: s.runtime, Engine: s.worker, Reconciler: reconciler, Triggers: s.triggers, Build: s.build, Logger: s.options.Logger,
		OnFatal: func(err error) { s.fail(fmt.Errorf("Temporal refuses the worker's polls: %w", err)) },
	})
	if err != nil {
		return err
	}
	s.onStop(func(grace context.Context) error {
		w.Drain(grace)
		return nil
	})
	s.telemetry.WatchWorker(s.worker, reconciler)
	restarts := s.Engine.NewRestartWatcher(worker.HistoryCheck{Runtime: s.runtime, Keyring: s.Keyring}.Check)
	s.every(ctx, engine.HeartbeatInterval, "check what a restart of the database lost", restarts.Pass)

	sweepPause := min(cmp.Or(time.Duration(s.options.Config.Retention), time.Minute), time.Minute)
	s.every(ctx, time.Second, "index executions", func(ctx context.Context) error { return search.Index(ctx, s.Engine) })
	s.every(ctx, time.Second, "retire deleted machines", s.Store.RetireMachines)
	s.every(ctx, time.Minute, "delete old histories of Express executions", s.express.TrimHistories)
	s.every(ctx, sweepPause, "sweep old executions", func(ctx context.Context) error { return retention.Sweep(ctx, s.Store, s.options.Logger) })
	return nil
}
