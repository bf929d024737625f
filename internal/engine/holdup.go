package engine

import (
	"context"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/store"
)

// A HoldupReason is what an execution waits for that its definition does not ask it to.
type HoldupReason string

// The reasons.
const (
	// NeedsSlot: its machine or its account has as many calls in flight as a worker allows it.
	NeedsSlot HoldupReason = "slot"
	// NeedsPermission: the polls of its .sync job are denied.
	NeedsPermission HoldupReason = "permission"
	// NeedsMemory: a worker has no memory to spare for its step.
	NeedsMemory HoldupReason = "memory"
	// NeedsKey: the key of its data cannot be fetched.
	NeedsKey HoldupReason = "key"
	// NeedsRecovery: the database has restarted, and may have lost some of its steps.
	NeedsRecovery HoldupReason = "recovery"
	// NeedsPermit: the function, connection or queue that it calls is at its limit.
	NeedsPermit HoldupReason = "limit"
	// NeedsResume: its machine is paused.
	NeedsResume HoldupReason = "pause"
	// NeedsAdmission: its machine has as many executions running as its cap allows.
	NeedsAdmission HoldupReason = "cap"
)

// isIntended reports whether an operator has asked for such waits.
func (r HoldupReason) isIntended() bool {
	return r == NeedsPermit || r == NeedsResume || r == NeedsAdmission
}

// HoldupReasons lists all the reasons.
var HoldupReasons = []HoldupReason{NeedsSlot, NeedsPermission, NeedsMemory, NeedsKey, NeedsRecovery, NeedsPermit, NeedsResume, NeedsAdmission}

// A Holdup keeps an execution waiting. It holds none of the users' data.
type Holdup struct {
	ExecutionID string
	Reason      HoldupReason
	// State is empty if the whole execution waits.
	State string
	// Detail is the IAM action that NeedsPermission lacks, or the name of NeedsPermit's limit.
	Detail string
	Since  time.Time
}

// An attempt that is held up is in a queue named "needs REASON DETAIL". That is written with its checkpoint, and ends with it.
const holdupQueues = "needs "

func holdupQueue(reason HoldupReason, detail string) string {
	return holdupQueues + string(reason) + " " + detail
}

// Holdups returns what holds up an execution, or all executions if the id is empty.
func (e *Engine) Holdups(ctx context.Context, executionID string) ([]Holdup, error) {
	rows, err := e.store.Read(ctx).Holdups(executionID, holdupQueues, string(NeedsRecovery), string(NeedsAdmission))
	holdups := make([]Holdup, len(rows))
	for i, row := range rows {
		reason, detail, _ := strings.Cut(strings.TrimPrefix(row.Reason, holdupQueues), " ")
		holdups[i] = Holdup{ExecutionID: row.ExecutionID, Reason: HoldupReason(reason), State: row.State, Since: row.Since}
		if holdups[i].Reason == NeedsPermission || holdups[i].Reason == NeedsPermit {
			holdups[i].Detail = detail
		}
	}
	return holdups, err
}

// holdupLifetime is longer than the pause between two tries at a step.
const holdupLifetime = 30 * time.Second

// noteHoldup records why an execution cannot take a step. Call it again at least every ten seconds while that lasts.
func (e *Engine) noteHoldup(ctx context.Context, executionID string, reason HoldupReason) {
	// Every lane of the execution has the same to say.
	if noted, ok := e.holdupsNoted.Get(executionID); ok && time.Since(noted) < holdupLifetime/3 {
		return
	}
	e.holdupsNoted.Add(executionID, time.Now())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recheck)
	defer cancel()
	if err := e.store.Write(ctx, func(tx *store.Tx) error { return tx.SaveHoldup(executionID, string(reason), holdupLifetime) }); err != nil {
		e.options.Logger.Warn("could not record what an execution waits for", zap.String("executionId", executionID), zap.Error(err))
	}
}
