package api

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

// A call waits eraseWait for a worker to finish the erasure, and looks every erasePoll.
const eraseWait, erasePoll = 20 * time.Second, 200 * time.Millisecond

func eraseExecutionShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "executionArn", Shape: shapeNamed("Arn"), Required: true},
		{Name: "executionId", Shape: shapeNamed("Name")},
	}}
}

func (c *call) eraseExecution(ctx context.Context, in wire.EraseInput) (out wire.EraseOutput, err error) {
	name, err := c.parseExecutionARN(in.ExecutionARN)
	if err != nil {
		return out, err
	}
	if out.ExecutionID = in.ExecutionID; out.ExecutionID == "" {
		out.ExecutionID, err = c.store.Read(ctx).ExecutionID(in.ExecutionARN)
		if err != nil {
			return out, explain(err, name)
		}
	}
	e, err := store.WithKeys(ctx, c.store, func(q store.Reader) (*store.Execution, error) { return q.ExecutionMetadata(out.ExecutionID) })
	if err == nil && e.ARN != in.ExecutionARN {
		return out, invalid("The executionId is not that of '%s'", name)
	} else if err == nil {
		err = c.engine.EraseExecution(ctx, e, c.checkNestedErasure)
	}
	if refusal, ok := errors.AsType[*engine.NotErasableError](err); ok {
		return out, refuse("ExecutionNotErasable", "Execution Not Erasable: '%s'", refusal.Reason)
	}

	waiting, cancel := context.WithTimeout(c.pollers.serving, eraseWait)
	defer cancel()
	for err == nil && ctx.Err() == nil && chore.Sleep(waiting, erasePoll) == nil {
		// A caller that has gone must not turn an accepted erasure into a failure in the audit log.
		_, err = c.store.Read(context.WithoutCancel(ctx)).Summary(out.ExecutionID)
	}
	if out.Done = errors.Is(err, store.ErrNotFound); out.Done {
		return out, nil
	}
	return out, err
}

// checkNestedErasure requires the same permission for a nested execution, which may be another machine's.
func (c *call) checkNestedErasure(nestedARN string) error {
	if c.caller.Unrestricted {
		return nil
	}
	needed := permission{c.permission.action, nestedARN}
	if refusal, denied := errors.AsType[*wire.Error](c.check(needed, nil)); denied {
		c.permission = needed
		return refuse(accessDenied, "The execution started %s, which would be erased with it. %s", nestedARN, refusal.Message)
	}
	return nil
}
