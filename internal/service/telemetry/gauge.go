package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

// readTimeout is well within Prometheus's default of ten seconds for a scrape.
const readTimeout = 3 * time.Second

// WatchEngine exports the gauges that are read from the store, and so are the same in every process.
func (t *Telemetry) WatchEngine(e *engine.Engine) {
	s := e.Store()
	t.registry.MustRegister(holdupGauge{e}, machineGauges{s}, quotaGauges{s})
	t.gauge("stepstead_executions_running", "Standard executions that are running.", func(ctx context.Context) (float64, error) {
		count, err := s.CountRunning(ctx)
		return float64(count), err
	})
	t.gauge("stepstead_outbox_age_seconds", "How long the oldest undelivered message has waited.", func(ctx context.Context) (float64, error) {
		age, err := s.OutboxAge(ctx)
		return age.Seconds(), err
	})
}

// WatchMemory exports the process's memory budgets.
func (t *Telemetry) WatchMemory(e *engine.Engine) {
	for name, budget := range map[string]*memory.Budget{"executions": e.Memory(), "calls": e.CallMemory()} {
		export := func(metric, help string, read func(memory.Usage) int) {
			options := prometheus.GaugeOpts{Name: metric, Help: help, ConstLabels: prometheus.Labels{"budget": name}}
			t.registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(read(budget.Usage())) }))
		}
		export("stepstead_memory_budget_bytes", "Memory that this process may give to its work.", func(u memory.Usage) int { return u.Size })
		export("stepstead_memory_used_bytes", "Memory that its work has reserved.", func(u memory.Usage) int { return u.Used })
		export("stepstead_memory_waiting", "Executions and calls that wait for memory.", func(u memory.Usage) int { return u.Waiting })
	}
}

// WatchWorker exports the gauges that only a worker has.
func (t *Telemetry) WatchWorker(w *engine.Worker, r *engine.Reconciler) {
	t.gauge("stepstead_executions_stuck", "Standard executions that cannot move.", func(ctx context.Context) (float64, error) {
		count, err := r.Stuck(ctx)
		return float64(count), err
	})
	t.gauge("stepstead_call_slots", "Calls that this worker may have in flight.",
		func(context.Context) (float64, error) { return float64(w.MaxCalls), nil })
	t.gauge("stepstead_call_slots_used", "Calls that this worker has in flight.",
		func(context.Context) (float64, error) { return float64(w.CallsInFlight()), nil })
}

// WatchDeliveries exports how much the triggers have yet to deliver.
func (t *Telemetry) WatchDeliveries(s *store.Store) {
	export := func(name, help string, pick func(store.DeliveryCounts) int64) {
		t.gauge(name, help, func(ctx context.Context) (total float64, err error) {
			byTrigger, err := s.Read(ctx).CountDeliveries()
			for _, counts := range byTrigger {
				total += float64(pick(counts))
			}
			return total, err
		})
	}
	export("stepstead_deliveries_pending", "Deliveries that will be tried.", func(c store.DeliveryCounts) int64 { return c.Pending })
	export("stepstead_deliveries_failed", "Deliveries that were given up, and are kept.", func(c store.DeliveryCounts) int64 { return c.Failed })
}

// WatchSettings exports how many settings differ between this process and others.
func (t *Telemetry) WatchSettings(differing func() []string) {
	t.gauge("stepstead_settings_differing", "Settings in which another process differs from this one.",
		func(context.Context) (float64, error) { return float64(len(differing())), nil })
}

func (t *Telemetry) gauge(name, help string, read func(context.Context) (float64, error)) {
	t.registry.MustRegister(gauge{prometheus.NewDesc(name, help, nil, nil), read})
}

// A gauge is read at each scrape, and is absent if that fails.
type gauge struct {
	desc *prometheus.Desc
	read func(context.Context) (float64, error)
}

func (g gauge) Describe(descs chan<- *prometheus.Desc) { descs <- g.desc }

func (g gauge) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	if level, err := g.read(ctx); err != nil {
		metrics <- prometheus.NewInvalidMetric(g.desc, err)
	} else {
		metrics <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, level)
	}
}

type holdupGauge struct{ engine *engine.Engine }

var holdupDesc = prometheus.NewDesc("stepstead_executions_held_up", "Standard executions that wait for something that their definition does not ask for.", []string{"reason"}, nil)

func (holdupGauge) Describe(descs chan<- *prometheus.Desc) { descs <- holdupDesc }

func (g holdupGauge) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	holdups, err := g.engine.Holdups(ctx, "")
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(holdupDesc, err)
		return
	}
	for _, reason := range engine.HoldupReasons {
		executions := map[string]bool{}
		for _, h := range holdups {
			if h.Reason == reason {
				executions[h.ExecutionID] = true
			}
		}
		metrics <- prometheus.MustNewConstMetric(holdupDesc, prometheus.GaugeValue, float64(len(executions)), string(reason))
	}
}
