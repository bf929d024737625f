package telemetry

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stepstead/stepstead/internal/engine/quota"
	"github.com/stepstead/stepstead/internal/store"
)

// QuotaExceeded counts a start that a quota refused.
func (t *Telemetry) QuotaExceeded(refusal *quota.ExceededError) {
	t.refusals.WithLabelValues(refusal.Account, string(refusal.Kind)).Inc()
}

var (
	quotaDesc     = prometheus.NewDesc("stepstead_quota", "An account's quota.", []string{"account", "quota"}, nil)
	quotaUsedDesc = prometheus.NewDesc("stepstead_quota_used", "How much of its quota an account uses.", []string{"account", "quota"}, nil)
)

type quotaGauges struct{ store *store.Store }

func (quotaGauges) Describe(descs chan<- *prometheus.Desc) {
	descs <- quotaDesc
	descs <- quotaUsedDesc
}

func (g quotaGauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	accounts, err := g.store.Read(ctx).Accounts()
	for i := 0; i < len(accounts) && err == nil; i++ {
		a := accounts[i]
		export := func(desc *prometheus.Desc, kind quota.Kind, level int64) {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(level), a.ID, string(kind))
		}
		if a.StartsPerSecond > 0 {
			export(quotaDesc, quota.StartsPerSecond, a.StartsPerSecond)
		}
		if a.StoredBytes > 0 {
			export(quotaDesc, quota.StoredBytes, a.StoredBytes)
			export(quotaUsedDesc, quota.StoredBytes, a.MeasuredBytes)
		}
		if a.OpenExecutions > 0 {
			export(quotaDesc, quota.OpenExecutions, a.OpenExecutions)
			var open int64
			if open, err = g.store.Read(ctx).CountOpen(a.ID); err == nil {
				export(quotaUsedDesc, quota.OpenExecutions, open)
			}
		}
	}
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(quotaDesc, err)
	}
}
