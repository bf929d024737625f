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

func findExecutionsShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "stateMachine", Shape: shapeNamed("Arn")},
		{Name: "status", Shape: shapeNamed("ExecutionStatus")},
		{Name: "name", Shape: shapeNamed("Name")},
		{Name: "state", Shape: shapeNamed("StateName")},
		{Name: "maxResults", Shape: shapeNamed("PageSize")},
		{Name: "nextToken", Shape: shapeNamed("PageToken")},
	}}
}

func redriveOnRevisionShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "executionArn", Shape: shapeNamed("Arn"), Required: true},
		{Name: "revision", Shape: shapeNamed("Arn")},
		{Name: "clientToken", Shape: shapeNamed("ClientToken")},
	}}
}

// machineARN completes [wire.FindExecutionsInput.Machine], which may be only the end of an ARN.
func (s scope) machineARN(text string) string {
	if _, err := arn.Parse(text); err == nil {
		return text
	}
	return s.arn(arn.StateMachine, text).String()
}

func (c *call) findExecutions(ctx context.Context, in wire.FindExecutionsInput) (out wire.FindExecutionsOutput, err error) {
	p, err := newPager(in.Page, "search", c.account, c.region, in.Machine, in.Status, in.Name, in.State)
	if err != nil {
		return out, err
	}
	filter := store.ExecutionFilter{Scope: c.stored()}
	if in.Machine != "" {
		if filter, err = c.executionsOf(ctx, c.machineARN(in.Machine)); err != nil {
			return out, err
		}
	}
	filter.Status, filter.Name, filter.State = interp.Status(in.Status), in.Name, in.State
	executions, next, err := c.store.Executions(ctx, filter, p.Page)
	if err != nil {
		return out, err
	}
	for _, e := range executions {
		states, err := c.store.States(ctx, &e.ExecutionSummary)
		if err != nil {
			return out, err
		}
		holdups, err := c.holdupsOf(ctx, &e.ExecutionSummary)
		if err != nil {
			return out, err
		}
		out.Executions = append(out.Executions, wire.FoundExecution{
			ARN: e.ARN, Name: e.Name, MachineARN: e.MachineARN, Status: e.Status,
			StartedAt: e.StartedAt, StoppedAt: e.StoppedAt(), Redrives: e.Redrives, States: states, Holdups: holdups,
		})
	}
	out.NextToken = p.token(next)
	return out, nil
}

func (c *call) redriveOnRevision(ctx context.Context, in wire.RedriveOnRevisionInput) (out wire.RedriveOnRevisionOutput, err error) {
	e, name, err := c.executionNamed(ctx, in.ExecutionARN, wire.MetadataOnly)
	if err != nil {
		return out, err
	}
	machine := name.With(arn.StateMachine, "")
	revision, err := c.revisionNamed(ctx, machine, cmp.Or(in.Revision, e.RevisionID))
	if errors.Is(err, store.ErrNotFound) {
		return out, refuseResource("ResourceNotFound", in.Revision, "The state machine '%s' has no revision '%s'", machine, in.Revision)
	} else if err != nil {
		return out, err
	}
	redriven, err := c.engine.RedriveExecution(ctx, engine.Redrive{
		ARN: in.ExecutionARN, ClientToken: in.ClientToken, Revision: revision, DryRun: in.DryRun,
	})
	resumes := each(redriven.Resumes, func(r interp.Resumption) wire.Resumption { return wire.Resumption(r) })
	return wire.RedriveOnRevisionOutput{RevisionID: revision.ID, RedrivenAt: redriven.At, Resumes: resumes}, explain(err, name)
}

// revisionNamed reads [wire.RedriveOnRevisionInput.Revision]. Its error is the store's.
func (c *call) revisionNamed(ctx context.Context, machine arn.ARN, text string) (*store.Revision, error) {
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
