package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/task"
)

// limitName names a limit after its entry in the settings. So all the names that a pattern matches share one.
func limitName(kind integration.Kind, entry string) string { return string(kind) + " " + entry }

func limitsOf(settings *config.Config) map[string]task.Limit {
	limits := map[string]task.Limit{}
	add := func(kind integration.Kind, entry string, limit task.Limit) {
		if limit != (task.Limit{}) {
			limits[limitName(kind, entry)] = limit
		}
	}
	for entry, target := range settings.Functions {
		add(integration.KindFunction, entry, target.Limits())
	}
	for entry, connection := range settings.Connections {
		add(integration.KindConnection, entry, connection.Limit)
	}
	for entry, target := range settings.Queues {
		add(integration.KindQueue, entry, target.Limit)
	}
	for entry, target := range settings.Topics {
		add(integration.KindTopic, entry, target.Limit)
	}
	return limits
}

func (l *latestIntegrations) Limit(name string) task.Limit { return l.Load().limits[name] }

func (l *latestIntegrations) LimitOf(call task.Call) string {
	latest := l.Load()
	if len(latest.limits) == 0 {
		return ""
	}
	route := latest.Route(call)
	if route.Kind == integration.KindQueue && !strings.HasPrefix(call.Resource.Action, "send") {
		return "" // a pipe's long poll must not keep a send waiting
	}
	name := limitName(route.Kind, route.Entry)
	if _, limited := latest.limits[name]; !limited || route.IsEvent { // an event is counted when it is delivered
		return ""
	}
	return name
}

// startFlowControl puts every call of this process under its limit, and has Express executions see pauses.
func (s *Service) startFlowControl(ctx context.Context) error {
	s.limiter = s.Engine.NewLimiter(s.lease.WorkerID(), &s.integrations)
	s.caller = s.limiter.Caller(s.caller)
	s.background(ctx, s.limiter.Run)
	s.background(ctx, s.Engine.WatchPauses)
	return s.Engine.ReadPauses(ctx)
}

// eventFunction returns nil unless this process delivers the Event invocations of a function.
func (s *Service) eventFunction(name string) integration.Function {
	latest := s.integrations.Load()
	entry, found := latest.events.Find(name)
	limit := limitName(integration.KindFunction, entry)
	if _, limited := latest.limits[limit]; !limited {
		return found
	}
	return limitedFunction{found, s.limiter, limit}
}

type limitedFunction struct {
	integration.Function
	limiter *engine.Limiter
	limit   string
}

func (f limitedFunction) Invoke(ctx context.Context, call integration.Invocation) (reply []byte, err error) {
	unsent := f.limiter.DoQueued(ctx, f.limit, call.QueuedAt, function.MaxEventWait, func() { reply, err = f.Function.Invoke(ctx, call) })
	return reply, cmp.Or(unsent, err)
}
