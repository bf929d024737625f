package trigger

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine/quota"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// quotaExceeded is Stepstead's own code. Such a failure uses up none of a target's retries.
	quotaExceeded = "QUOTA_EXCEEDED"
	// longestQuotaPause is shorter than other pauses, so that a quota does not go unused while deliveries wait.
	longestQuotaPause = 30 * time.Second
	// A pipe that has read its messages waits for the quota, since a queue counts each return against a message.
	pipePatience, pipeQuotaPause = 10 * time.Second, 100 * time.Millisecond
)

// admitStart holds a start to its account's quotas.
func (d *Dispatcher) admitStart(ctx context.Context, v *Delivery, start store.Start) (done func(), err error) {
	for until := time.Now().Add(v.patience); ; {
		done, err = d.options.Engine.Quotas().Admit(ctx, start)
		if !errors.As(err, new(*quota.ExceededError)) || !time.Now().Before(until) || chore.Sleep(ctx, pipeQuotaPause) != nil {
			return done, explainQuota(err)
		}
	}
}

// awaitQuota keeps a pipe from reading messages that it could not deliver.
func (p *runningPipe) awaitQuota(ctx context.Context) error {
	for {
		err := p.options.Engine.Quotas().Check(ctx, arn.Of(p.Target.ARN))
		if exceeded, ok := errors.AsType[*quota.ExceededError](err); !ok || exceeded.Kind != quota.StartsPerSecond || chore.Sleep(ctx, pipeQuotaPause) != nil {
			return explainQuota(err)
		}
	}
}

func explainQuota(err error) error {
	if errors.As(err, new(*quota.ExceededError)) {
		return &Failure{Code: quotaExceeded, Message: "No execution can start now: " + err.Error() + "."}
	}
	return err
}
