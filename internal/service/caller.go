package service

import (
	"context"
	"maps"
	"net/http"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/worker"
)

// loadIntegrations makes the integrations. On a developer's machine they may call local services,
// ask no metadata service for credentials, and check roles only if some are declared.
func (s *Service) loadIntegrations(ctx context.Context) (err error) {
	if s.aws, err = awsclient.LoadConfig(ctx, awsclient.ConfigOptions{AllowMetadata: s.options.Role != Dev, NoAWS: s.options.Config.NoAWS()}); err != nil {
		return err
	}
	plain, err := s.dial(ctx, s.options.Temporal)
	if err != nil {
		return err
	}
	s.standalone = &activities.Standalone{Encrypting: s.Temporal, Plain: plain, Throwaway: s.options.Throwaway}
	if s.standalone.ByKeyFile, err = s.dialWithFunctionKeys(ctx); err != nil {
		return err
	}
	s.integrations.Store(s.newIntegrations(s.options.Config))
	s.onStop(func(context.Context) error {
		s.integrations.Load().brokers.Close() // those that a reload replaced close when they are idle
		return nil
	})
	return nil
}

func (s *Service) newIntegrations(settings *config.Config) *integrations {
	isDev := s.options.Role == Dev
	options, brokers := routingOf(settings, s.standalone, worker.EventQueue(s.Store.Installation()))
	options.AWS, options.Roles, options.AssumeExecutionRole = s.aws, settings.Roles, settings.AssumeExecutionRole
	options.Unchecked = isDev && len(settings.Roles) == 0
	// Nested executions call the API, which in turn needs the caller.
	options.StepFunctions = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.api.InProcess().ServeHTTP(w, r) })
	options.HTTP = httptask.New(httptask.Options{Connections: settings.Connections, AllowPrivate: isDev})
	events := maps.Clone(options.Functions)
	maps.DeleteFunc(events, func(key string, _ integration.Function) bool { return !settings.Functions[key].QueuesEvents() })
	return &integrations{integration.New(options), events, limitsOf(settings), brokers}
}

// routingOf returns the options that decide where a call goes. It connects to nothing.
func routingOf(settings *config.Config, temporal function.Temporal, eventQueue string) (integration.Options, *broker.Set) {
	brokers := broker.NewSet(settings.Queues, settings.Topics)
	return integration.Options{
		Functions:     function.New(settings.Functions, temporal, eventQueue),
		Queues:        brokers.Queues,
		Topics:        brokers.Topics,
		Jobs:          integration.NewJobs(settings.Jobs),
		Machines:      function.NewMachines(settings.Machines, temporal),
		Services:      settings.Services,
		OwnEvents:     settings.OwnsEvents(),
		NoAWS:         settings.NoAWS(),
		HasConnection: func(name string) bool { return len(settings.Connections[name].Hosts) > 0 },
		StepFunctions: http.NotFoundHandler(),
	}, brokers
}

// NewRouter returns a Caller that is fit only to check definitions against the settings, and to say where their calls would go.
func NewRouter(settings *config.Config) *integration.Caller {
	options, _ := routingOf(settings, nil, "")
	return integration.New(options)
}

// deliverEvents serves the Event invocations of the mapped functions that queue them in Stepstead.
func (s *Service) deliverEvents(ctx context.Context) error {
	if mayReload := s.options.Role == Dev && !s.options.Throwaway; !mayReload && len(s.integrations.Load().events) == 0 {
		return nil
	}
	stop, err := worker.DeliverEvents(ctx, worker.EventOptions{
		Temporal: s.Temporal, TaskQueue: worker.EventQueue(s.Store.Installation()),
		Functions: s.eventFunction, Grace: s.options.Config.ShutdownGrace, Logger: s.options.Logger,
	})
	if err != nil {
		return err
	}
	s.onStop(func(grace context.Context) error {
		if err := s.standalone.AwaitEvents(grace); err != nil {
			s.options.Logger.Warn("stopping before an Event invocation has finished", zap.Error(err))
		}
		stop(grace)
		return nil
	})
	return nil
}
