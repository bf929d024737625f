package api

import (
	"context"
	"errors"

	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/quota"
	"github.com/stepstead/stepstead/internal/store"
)

const executionLimitExceeded = "ExecutionLimitExceeded"

// admitStart holds a start to its account's quotas. Refusing a nested one would fail a parent that has already been accepted.
func (c *call) admitStart(ctx context.Context, start store.Start) (done func(), err error) {
	if c.isFromTask() {
		return func() {}, nil
	}
	done, err = c.engine.Quotas().Admit(ctx, start)
	return done, explainQuota(err)
}

// redriveWithinQuotas counts a redrive as a start.
func (c *call) redriveWithinQuotas(ctx context.Context, request engine.Redrive) (engine.Redriven, error) {
	if !c.isFromTask() && !request.DryRun {
		done, err := c.engine.Quotas().AdmitRedrive(ctx, request.ARN)
		if err != nil {
			return engine.Redriven{}, explainQuota(err)
		}
		defer done()
	}
	return c.engine.RedriveExecution(ctx, request)
}

// explainQuota reports stored bytes, of which AWS has no quota, with the only error of a limit that StartExecution declares.
func explainQuota(err error) error {
	switch exceeded, ok := errors.AsType[*quota.ExceededError](err); {
	case !ok:
		return err
	case exceeded.Kind == quota.StartsPerSecond:
		return throttle("%v", err)
	default:
		return refuse(executionLimitExceeded, "Execution Limit Exceeded: %v", err)
	}
}
