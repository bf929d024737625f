package telemetry

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// A process names this many machines, and this many errors of each. The rest are counted together as other.
	maxMachines, maxErrors = 200, 10
	other                  = "(other)"
	// idleAfter is when a machine may lose its series to another.
	idleAfter = time.Hour
)

var (
	machineLabels    = []string{"account", "region", "machine"}
	executionSeconds = []float64{.01, .1, .5, 1, 5, 30, 60, 300, 1800, 3600, 21600, 86400}
)

// machines has the metrics by machine.
type machines struct {
	started, closed, failures *prometheus.CounterVec
	seconds                   *prometheus.HistogramVec

	mu     sync.Mutex
	named  map[machineKey]*machineSeries
	others *machineSeries
	// nextEviction keeps machines that find no room from each looking through all the rest.
	nextEviction time.Time
}

// A machineKey tells the children of a machine's Map Runs from its own executions, since their failures may be tolerated.
type machineKey struct {
	arn        string
	ofChildren bool
}

type machineSeries struct {
	labels   prometheus.Labels
	started  prometheus.Counter
	closed   map[interp.Status]prometheus.Counter
	seconds  prometheus.Observer
	failures *prometheus.CounterVec

	// These need the mutex.
	errors map[string]bool
	usedAt time.Time
}

func newMachines(registry *prometheus.Registry) *machines {
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append(more, machineLabels...))
	}
	m := &machines{
		started:  counter("stepstead_machine_executions_started_total", "Executions started."),
		closed:   counter("stepstead_machine_executions_closed_total", "Executions closed.", "status"),
		failures: counter("stepstead_machine_failures_total", "Executions that failed or timed out.", "error"),
		seconds: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "stepstead_machine_execution_duration_seconds", Help: "Time from an execution's start or redrive to its end.", Buckets: executionSeconds,
		}, machineLabels),
		named: map[machineKey]*machineSeries{},
	}
	m.others = m.newSeries(prometheus.Labels{"account": "", "region": "", "machine": other})
	return m
}

func (m *machines) newSeries(labels prometheus.Labels) *machineSeries {
	s := &machineSeries{
		labels: labels, started: m.started.With(labels), seconds: m.seconds.With(labels), failures: m.failures.MustCurryWith(labels),
		closed: map[interp.Status]prometheus.Counter{}, errors: map[string]bool{},
	}
	for _, status := range closingStatuses {
		s.closed[status] = m.closed.MustCurryWith(labels).WithLabelValues(string(status))
	}
	return s
}

func (m *machines) of(key machineKey, now time.Time) *machineSeries {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.named[key]
	if s == nil {
		if len(m.named) >= maxMachines && !m.evictIdle(now) {
			return m.others
		}
		machine := arn.Of(key.arn)
		labels := prometheus.Labels{"account": machine.Account, "region": machine.Region, "machine": machine.Name()}
		if key.ofChildren {
			labels["machine"] += "/children"
		}
		s = m.newSeries(labels)
		m.named[key] = s
	}
	s.usedAt = now
	return s
}

// evictIdle reports whether it has made room.
func (m *machines) evictIdle(now time.Time) bool {
	if now.Before(m.nextEviction) {
		return false
	}
	m.nextEviction = now.Add(time.Minute)
	maps.DeleteFunc(m.named, func(_ machineKey, s *machineSeries) bool {
		if now.Sub(s.usedAt) < idleAfter {
			return false
		}
		for _, vector := range []*prometheus.MetricVec{m.started.MetricVec, m.closed.MetricVec, m.failures.MetricVec, m.seconds.MetricVec} {
			vector.DeletePartialMatch(s.labels)
		}
		return true
	})
	return len(m.named) < maxMachines
}

func (m *machines) countFailure(s *machineSeries, errorName string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !s.errors[errorName] && len(s.errors) >= maxErrors {
		errorName = other
	} else {
		s.errors[errorName] = true
	}
	s.failures.WithLabelValues(errorName).Inc()
}

// Started counts an execution's start.
func (t *Telemetry) Started(machineARN string, isChild bool, at time.Time) {
	t.started.Inc()
	t.machines.of(machineKey{machineARN, isChild}, at).started.Inc()
}

// Closed counts an execution's end, and logs a failure.
func (t *Telemetry) Closed(c engine.Closure) {
	t.closed.WithLabelValues(string(c.Status)).Inc()
	s := t.machines.of(machineKey{c.Revision.MachineARN, c.IsChild}, c.At)
	s.closed[c.Status].Inc()
	s.seconds.Observe(c.At.Sub(c.BeganAt).Seconds())
	if c.Status != interp.Failed && c.Status != interp.TimedOut {
		return
	}
	name, logger := errorName(&c), t.logger
	t.machines.countFailure(s, name)
	if arn.Of(c.ExecutionARN).Kind() == arn.Express {
		logger = t.expressLogger
	}
	logFailure(logger, &c, name)
}

// machineGauges are read from the store at each scrape.
type machineGauges struct{ store *store.Store }

var (
	runningDesc = prometheus.NewDesc("stepstead_machine_executions_running", "Standard executions that are running.", machineLabels, nil)
	pausedDesc  = prometheus.NewDesc("stepstead_machines_paused", "Machines that are paused.", nil, nil)
)

func (machineGauges) Describe(descs chan<- *prometheus.Desc) {
	descs <- runningDesc
	descs <- pausedDesc
}

func (g machineGauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	if paused, err := g.store.Read(ctx).PausedMachines(); err != nil {
		metrics <- prometheus.NewInvalidMetric(pausedDesc, err)
	} else {
		metrics <- prometheus.MustNewConstMetric(pausedDesc, prometheus.GaugeValue, float64(len(paused)))
	}
	running, err := g.store.Read(ctx).BusiestMachines(maxMachines)
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(runningDesc, err)
	}
	for machineARN, count := range running {
		machine := arn.Of(machineARN)
		metrics <- prometheus.MustNewConstMetric(runningDesc, prometheus.GaugeValue, float64(count), machine.Account, machine.Region, machine.Name())
	}
}
