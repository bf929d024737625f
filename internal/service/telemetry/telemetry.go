// Package telemetry gives a process its Prometheus metrics and its traces.
//
// It works through hooks and a wrapper of [task.Caller], so the code that runs
// an execution does not import it. No label or attribute holds an execution's data. The only names
// that users choose are those of machines and errors, and their number is bounded.
package telemetry

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/trigger"
)

// seconds are the buckets of every histogram: from an API call to the longest Lambda call.
var seconds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900}

var closingStatuses = []interp.Status{interp.Succeeded, interp.Failed, interp.TimedOut, interp.Aborted}

// expressLinesPerSecond bounds the lines about failed Express executions, of which there can be many thousands a second.
const expressLinesPerSecond = 100

// Telemetry holds the metrics and the tracers of one process.
type Telemetry struct {
	logger, expressLogger *zap.Logger
	machines              *machines
	registry              *prometheus.Registry
	meters                *sdkmetric.MeterProvider
	tracers               *tracers // nil if tracing is off

	requests, closed, calls     *prometheus.CounterVec
	deliveries, refusals        *prometheus.CounterVec
	requestSeconds, callSeconds *prometheus.HistogramVec
	started, redriven, jobsLeft prometheus.Counter
	historiesDropped            prometheus.Counter
}

// New returns a Telemetry, which traces only if the OTEL_* variables name a collector.
func New(ctx context.Context, logger *zap.Logger) (*Telemetry, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, []string{label})
	}
	t := &Telemetry{
		logger: logger, registry: registry, machines: newMachines(registry),
		expressLogger: logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewSamplerWithOptions(core, time.Second, expressLinesPerSecond, 0)
		})),
		requests:         counter("stepstead_api_requests_total", "API requests, by HTTP status.", "operation", "code"),
		requestSeconds:   histogram("stepstead_api_request_duration_seconds", "Time to answer an API request.", "operation"),
		started:          counter("stepstead_executions_started_total", "Executions started.").WithLabelValues(),
		redriven:         counter("stepstead_executions_redriven_total", "Standard executions redriven.").WithLabelValues(),
		jobsLeft:         counter("stepstead_jobs_left_total", "Jobs of .sync tasks that could not be stopped.").WithLabelValues(),
		historiesDropped: counter("stepstead_express_histories_dropped_total", "Failed Express executions whose history was not kept.").WithLabelValues(),
		closed:           counter("stepstead_executions_closed_total", "Executions closed.", "status"),
		calls:            counter("stepstead_task_calls_total", "Calls that tasks made.", "service", "outcome"),
		deliveries:       counter("stepstead_trigger_attempts_total", "Attempts of triggers to reach their targets.", "result"),
		refusals:         counter("stepstead_quota_refusals_total", "Starts that an account's quota refused.", "account", "quota"),
		callSeconds:      histogram("stepstead_task_call_duration_seconds", "Time that a task's call took.", "service"),
	}
	for _, status := range closingStatuses {
		t.closed.WithLabelValues(string(status)) // so that the first failure is an increase
	}
	for _, result := range []trigger.Result{trigger.Delivered, trigger.Retrying, trigger.DeadLettered, trigger.Failed, trigger.Missed} {
		t.deliveries.WithLabelValues(string(result))
	}

	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	t.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter), sdkmetric.WithView(sdkmetric.NewView(
		sdkmetric.Instrument{Kind: sdkmetric.InstrumentKindHistogram},
		sdkmetric.Stream{Aggregation: sdkmetric.AggregationExplicitBucketHistogram{Boundaries: seconds}},
	)))
	t.tracers, err = newTracers(ctx)
	return t, err
}

// Handler serves the metrics. A metric that cannot be read is left out, and the others are still served.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: zap.NewStdLog(t.logger)})
}

// Temporal returns where Temporal's SDK should put its own metrics.
func (t *Telemetry) Temporal() client.MetricsHandler {
	return opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                t.meters.Meter("temporal-sdk-go"),
		UseMonotonicCounters: true,
		OnError:              func(err error) { t.logger.Debug("could not make a metric", zap.Error(err)) },
	})
}

// Request counts and times an API call. The operation must be one of a fixed set.
func (t *Telemetry) Request(operation string, status int, took time.Duration) {
	t.requests.WithLabelValues(operation, strconv.Itoa(status)).Inc()
	t.requestSeconds.WithLabelValues(operation).Observe(took.Seconds())
}

// HistoryDropped counts a failed Express execution whose history was not kept.
func (t *Telemetry) HistoryDropped() { t.historiesDropped.Inc() }

// JobLeft counts a job that could not be stopped.
func (t *Telemetry) JobLeft() { t.jobsLeft.Inc() }

// Delivery counts an attempt of a trigger to reach a target.
func (t *Telemetry) Delivery(result trigger.Result) {
	t.deliveries.WithLabelValues(string(result)).Inc()
}

// Progress counts the Standard executions that a step started or redrove.
func (t *Telemetry) Progress(progress engine.Progress) {
	for i := range progress.Events {
		if event := &progress.Events[i]; event.Type == interp.ExecutionStarted {
			execution := arn.Of(progress.ExecutionARN)
			t.Started(execution.Machine().String(), execution.Label() != "", event.Time)
		} else if event.Type == interp.ExecutionRedriven {
			t.redriven.Inc()
		}
	}
}

// Close flushes the remaining spans, for a few seconds at most.
func (t *Telemetry) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := t.meters.Shutdown(ctx)
	if t.tracers != nil {
		err = errors.Join(err, t.tracers.sampled.Shutdown(ctx)) // which flushes the spans of both providers
	}
	if err != nil {
		t.logger.Warn("could not send the last telemetry", zap.Error(err))
	}
}
