package api

import (
	"context"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

var holdupMessages = map[engine.HoldupReason]string{
	engine.NeedsSlot:       "It waits for a slot: its machine or its account has as many calls in flight as the workers allow it, or calls in flight have used up their memory.",
	engine.NeedsPermission: "It cannot tell when its job ends: its role is denied ",
	engine.NeedsPermit:     "It waits for its turn under the limit of the ",
	engine.NeedsResume:     "It makes no call until its machine is resumed.",
	engine.NeedsAdmission:  "It waits for its turn: its machine has as many executions running as its cap allows.",
	engine.NeedsMemory:     "It waits for a worker to have memory for its next step.",
	engine.NeedsKey:        "It waits for its encryption key, which cannot be fetched.",
	engine.NeedsRecovery:   "It is held: the database has restarted, and may have lost some of its steps. If this lasts, an operator must run `stepstead restored`.",
}

func (c *call) holdupsOf(ctx context.Context, e *store.ExecutionSummary) ([]wire.Holdup, error) {
	if e.Status != interp.Running {
		return nil, nil
	}
	holdups, err := c.engine.Holdups(ctx, e.ExecutionID)
	return each(holdups, func(h engine.Holdup) wire.Holdup {
		message := holdupMessages[h.Reason]
		if h.Detail != "" {
			message += h.Detail + "."
		}
		return wire.Holdup{Reason: string(h.Reason), State: h.State, Since: h.Since, Message: message}
	}), err
}
