package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

// The requests of Stepstead's own operations are validated with shapes from AWS's model.

func redriveOnRevisionShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "executionArn", Shape: shapeNamed("Arn"), Required: true},
		{Name: "revision", Shape: shapeNamed("Arn")},
		{Name: "clientToken", Shape: shapeNamed("ClientToken")},
	}}
}

func (c *call) redriveOnRevision(ctx context.Context, in wire.RedriveOnRevisionInput) (out wire.RedriveOnRevisionOutput, err error) {
	e, name, err := c.executionNamed(ctx, in.ExecutionARN, wire.MetadataOnly)
	if err != nil {
		return out, err
	}
	revision, err := c.revisionNamed(ctx, name.With(arn.StateMachine, ""), cmp.Or(in.Revision, e.RevisionID))
	if err != nil {
		return out, err
	}
	redriven, err := c.redriveWithinQuotas(ctx, engine.Redrive{
		ARN: in.ExecutionARN, ClientToken: in.ClientToken, Revision: revision, DryRun: in.DryRun,
	})
	resumes := each(redriven.Resumes, func(r interp.Resumption) wire.Resumption { return wire.Resumption(r) })
	return wire.RedriveOnRevisionOutput{RevisionID: revision.ID, RedrivenAt: redriven.At, Resumes: resumes}, explain(err, name)
}

// revisionNamed reads [wire.RedriveOnRevisionInput.Revision].
func (c *call) revisionNamed(ctx context.Context, machine arn.ARN, text string) (*store.Revision, error) {
	revision, err := c.findRevision(ctx, machine, text)
	if errors.Is(err, store.ErrNotFound) {
		err = refuseResource("ResourceNotFound", text, "The state machine '%s' has no revision '%s'", machine, text)
	}
	return revision, err
}

func (c *call) findRevision(ctx context.Context, machine arn.ARN, text string) (*store.Revision, error) {
	if uuid.Validate(text) == nil {
		return c.store.Revision(ctx, text)
	}
	m, err := c.owner(ctx, machine)
	if err != nil || text == wire.Latest {
		return m.Revision, err
	}
	version := machine.With(arn.StateMachine, strings.TrimPrefix(text, machine.String()+":"))
	_, revision, err := c.versionRevision(ctx, m.ID, version.Version())
	return revision, err
}
