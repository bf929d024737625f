package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/worker"
)

// The groups of settings that commands share.
var (
	serviceSettings = []config.Setting{
		config.ConsoleURL, config.MetricsListen, config.MockConfig, config.ExpressConcurrency, config.MaxPayloadSize, config.MaxHistoryEvents,
		config.Events, config.KeyFile, config.ShutdownGrace, config.LogLevel, config.ExecutionLog, config.SearchAttributes,
	}
	apiSettings = []config.Setting{
		config.Listen, config.AccessKeys, config.InsecureNoAuth, config.Account, config.TLSCertFile, config.TLSKeyFile, config.TemporalUIURL,
		config.MaxBacklog, config.TrustedProxies,
	}
	databaseSettings = []config.Setting{config.DatabaseURL, config.DatabaseURLFile}
	temporalSettings = []config.Setting{config.TemporalAPIKeyFile}
	buildSettings    = []config.Setting{config.DeploymentName, config.BuildID}
)

const temporalHelp = "TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the other variables and profiles of Temporal's CLI say where Temporal is."

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the API and Express executions, on PostgreSQL and an outside Temporal",
		Long:  "Run the API and Express executions. It accepts work while Temporal is down.\n" + temporalHelp,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runService(cmd, service.API) },
	}
	config.Register(cmd.Flags(), slices.Concat(serviceSettings, apiSettings, databaseSettings, temporalSettings)...)
	config.SetDefault(cmd.Flags(), config.Account, "")
	config.SetDefault(cmd.Flags(), config.ShutdownGrace, "5m30s") // an Express execution lasts up to five minutes
	return cmd
}

func newWorkerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run Standard executions, on PostgreSQL and an outside Temporal",
		Long:  "Run Standard executions. It waits for Temporal if that is down.\n" + temporalHelp,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runService(cmd, service.Worker) },
	}
	config.Register(cmd.Flags(), slices.Concat(serviceSettings, databaseSettings, temporalSettings, buildSettings, []config.Setting{config.Retention, config.MaxCalls})...)
	config.SetDefault(cmd.Flags(), config.ShutdownGrace, service.WorkerGrace)
	return cmd
}

func runService(cmd *cobra.Command, role service.Role) error {
	ctx := cmd.Context()
	settings, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	logger := service.NewLogger(cmd.ErrOrStderr(), settings.LogLevel)
	options := service.Options{Role: role, Config: settings, Logger: logger}
	if options.Database, err = settings.Database(); err != nil {
		return err
	}
	if options.Temporal, err = worker.LoadConnection(settings.TemporalAPIKeyFile, logger); err != nil {
		return err
	}
	s, err := service.Start(ctx, options)
	if errors.Is(err, context.Canceled) {
		return nil // told to stop, as while it waits for Temporal
	} else if err != nil {
		return adviseOnPorts(err, settings)
	}
	logger.Info("ready", zap.String("api", s.Endpoint), zap.String("monitor", s.MonitorURL), zap.String("version", buildVersion()),
		zap.String("temporal", options.Temporal.HostPort), zap.String("namespace", options.Temporal.Namespace),
		zap.String("taskQueue", worker.TaskQueue(s.Store.Installation())))

	failure := s.Wait(ctx)
	logger.Info("stopping", zap.Stringer("grace", settings.ShutdownGrace))
	return errors.Join(failure, s.Stop(context.WithoutCancel(ctx)))
}
