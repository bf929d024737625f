package api

import (
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
)

// describeCorrection finds the revisions by an event, so that a caller sees only those that the execution has run.
func (c *call) describeCorrection(ctx context.Context, in wire.DescribeCorrectionInput) (out wire.Correction, err error) {
	e, name, err := c.executionNamed(ctx, in.ExecutionARN, wire.MetadataOnly)
	if err != nil {
		return out, err
	}
	events, _, err := c.store.History(ctx, store.HistoryQuery{ARN: e.ARN, From: in.EventID, Limit: 1})
	if err != nil {
		return out, explain(err, name)
	}
	if len(events) == 0 || events[0].Details.ToRevision == "" {
		return out, invalid("Event %d is not a redrive on another revision", in.EventID)
	}
	if out.From, err = c.revisionWithID(ctx, events[0].Details.FromRevision); err == nil {
		out.To, err = c.revisionWithID(ctx, events[0].Details.ToRevision)
	}
	return out, explain(err, name)
}

func (c *call) revisionWithID(ctx context.Context, id string) (out wire.Revision, err error) {
	r, err := c.store.Revision(ctx, id)
	if err == nil {
		r, err = c.store.Unseal(ctx, r)
	}
	if err != nil {
		return out, err
	}
	out = wire.Revision{ID: id, Definition: r.Definition}
	version, err := c.store.VersionOf(ctx, r)
	if errors.Is(err, store.ErrNotFound) {
		return out, nil
	}
	out.VersionARN = arn.Of(r.MachineARN).WithVersion(version.Number).String()
	return out, err
}
