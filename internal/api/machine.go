package api

import (
	"cmp"
	"context"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
)

// machineNamed returns the machine with the given ARN. It finds none for the ARN of a version or an alias.
func (c *call) machineNamed(ctx context.Context, text string) (store.Machine, arn.ARN, error) {
	name, err := c.parseARN(text, arn.StateMachine)
	if err != nil {
		return store.Machine{}, name, err
	}
	m, err := c.store.Machine(ctx, text)
	return m, name, explain(err, name)
}

// owner returns the machine that an ARN names, or whose version or alias it names. Its error is the store's.
func (c *call) owner(ctx context.Context, name arn.ARN) (store.Machine, error) {
	return c.store.Machine(ctx, name.With(arn.StateMachine, "").String())
}

// activeOwner is like owner, for the operations that refuse a machine which is being deleted.
func (c *call) activeOwner(ctx context.Context, name arn.ARN) (store.Machine, error) {
	// The store may answer from memory, and a cancelled request must start nothing.
	if err := ctx.Err(); err != nil {
		return store.Machine{}, err
	}
	return c.store.ActiveMachine(ctx, name.With(arn.StateMachine, "").String())
}

func (c *call) createMachine(ctx context.Context, in wire.CreateMachineInput) (out wire.Machine, err error) {
	tags, tagsErr := parseTags(in.Tags)
	if err := cmp.Or(checkName(in.Name), checkSettings(in.Settings, in.Publication), tagsErr); err != nil {
		return out, err
	}
	if err := checkDefinition(c.diagnose(in.Definition, in.Type)); err != nil {
		return out, err
	}
	name := c.arn(arn.StateMachine, in.Name)
	encryption, err := c.parseEncryption(in.Encryption, name)
	if err != nil {
		return out, err
	}
	saved, err := c.store.CreateMachine(ctx, store.Creation{
		Revision: store.Revision{
			MachineARN: name.String(), MachineName: in.Name, Region: c.region, Type: cmp.Or(in.Type, store.Standard),
			Definition: in.Definition, RoleARN: in.RoleARN, Logging: *cmp.Or(storedLogging(in.Logging), &store.Logging{}),
			Tracing: in.Tracing != nil && in.Tracing.Enabled, Encryption: encryption,
		},
		Tags:    tags,
		Publish: publication(in.Publication),
	})
	if err != nil {
		return out, explainNewKey(err, name)
	}
	return wire.Machine{ARN: saved.ARN, VersionARN: publishedARN(name, saved), CreatedAt: epoch(saved.CreatedAt)}, nil
}

func publishedARN(machine arn.ARN, saved store.Saved) string {
	if saved.Version.Number == 0 {
		return ""
	}
	return machine.WithVersion(saved.Version.Number).String()
}

func (c *call) updateMachine(ctx context.Context, in wire.UpdateMachineInput) (out wire.Machine, err error) {
	m, name, err := c.machineNamed(ctx, in.MachineARN)
	if err := cmp.Or(err, checkSettings(in.Settings, in.Publication)); err != nil {
		return out, err
	}
	if in.Settings == (wire.Settings{}) {
		return out, refuse("MissingRequiredParameter",
			"Either the definition, the role ARN, the LoggingConfiguration, or the TracingConfiguration must be specified")
	}
	if in.Definition != "" {
		if err := checkDefinition(c.diagnose(in.Definition, m.Type)); err != nil {
			return out, err
		}
	}
	update := store.Update{MachineID: m.ID, Definition: in.Definition, RoleARN: in.RoleARN, Logging: storedLogging(in.Logging), Publish: publication(in.Publication)}
	if in.Tracing != nil {
		update.Tracing = &in.Tracing.Enabled
	}
	if in.Encryption != nil {
		encryption, err := c.parseEncryption(in.Encryption, name)
		if err != nil {
			return out, err
		}
		update.Encryption = &encryption
	}
	saved, err := c.store.UpdateMachine(ctx, update)
	if err != nil {
		return out, explainNewKey(err, name)
	}
	return wire.Machine{
		RevisionID: shownRevisionID(saved.Revision), VersionARN: publishedARN(name, saved), UpdatedAt: epoch(saved.Revision.CreatedAt),
	}, nil
}

func shownRevisionID(r *store.Revision) string {
	if r.Initial {
		return ""
	}
	return r.ID
}

func (c *call) describeRevision(ctx context.Context, r *store.Revision, included wire.IncludedData) (wire.Machine, error) {
	out := wire.Machine{ARN: r.MachineARN, Name: r.MachineName, RevisionID: shownRevisionID(r), Settings: wire.Settings{
		Definition: "{}", RoleARN: r.RoleARN,
		Logging: describeLogging(r.Logging), Tracing: &wire.Tracing{Enabled: r.Tracing}, Encryption: describeEncryption(r.Encryption),
	}}
	if included == wire.MetadataOnly {
		return out, nil
	}
	r, err := c.store.Unseal(ctx, r)
	if err != nil {
		return out, err
	}
	machine, err := r.Machine()
	if err != nil {
		return out, err
	}
	out.Definition, out.VariableReferences = r.Definition, machine.VariableReferences()
	return out, nil
}

func (c *call) describeMachine(ctx context.Context, in wire.DescribeMachineInput) (out wire.Machine, err error) {
	name, err := c.parseARN(in.MachineARN, arn.StateMachine)
	if err != nil {
		return out, err
	}
	m, err := c.owner(ctx, name)
	if err != nil {
		return out, explain(err, name)
	}
	revision, version := m.Revision, store.Version{CreatedAt: m.CreatedAt}
	if name.Qualifier() != "" {
		if version, revision, err = c.versionRevision(ctx, m.ID, name.Version()); err != nil {
			return out, explain(err, name)
		}
	}
	out, err = c.describeRevision(ctx, revision, in.IncludedData)
	out.ARN, out.Type, out.Status = in.MachineARN, m.Type, m.Status
	out.Description, out.CreatedAt = version.Description, epoch(version.CreatedAt)
	return out, err
}

func (c *call) describeMachineForExecution(ctx context.Context, in wire.DescribeExecutionInput) (out wire.Machine, err error) {
	recorded, mapRun := in.ExecutionARN, ""
	if name, ok := c.expressChildNamed(recorded); ok {
		run, _, err := c.store.ExpressChild(ctx, recorded)
		if err != nil {
			return out, explain(err, name)
		}
		recorded, mapRun = run.ExecutionARN, run.ARN // an Express child runs its parent's revision
	}
	e, _, err := c.executionNamed(ctx, recorded, wire.MetadataOnly)
	if err != nil {
		return out, err
	}
	if child := e.Origin.Child; child != nil && mapRun == "" {
		mapRun = child.MapRunARN
	}
	out, err = c.describeRevision(ctx, e.Revision, in.IncludedData)
	out.UpdatedAt, out.MapRunARN, out.Label = epoch(e.Revision.CreatedAt), mapRun, arn.Of(mapRun).Label()
	return out, err
}

func (c *call) listMachines(ctx context.Context, in wire.Page) (out wire.Listing, err error) {
	p, err := newPager(in, "machines", c.account, c.region)
	if err != nil {
		return out, err
	}
	machines, next, err := c.store.Machines(ctx, c.stored(), p.Page)
	return wire.Listing{Machines: each(machines, newMachineItem), NextToken: p.token(next)}, err
}

func newMachineItem(m store.MachineSummary) wire.Machine {
	return wire.Machine{ARN: m.ARN, Name: m.Name, Type: m.Type, CreatedAt: epoch(m.CreatedAt)}
}

func (c *call) deleteMachine(ctx context.Context, in wire.MachineInput) (out wire.Empty, err error) {
	name, err := c.parseARN(in.MachineARN, arn.StateMachine)
	if err != nil {
		return out, err
	}
	if name.Qualifier() != "" {
		return out, invalid("The ARN names a version or an alias, and not a state machine: '%s'", name)
	}
	return out, c.store.DeleteMachine(ctx, in.MachineARN)
}

func (s scope) stored() store.Scope { return store.Scope{Account: s.account, Region: s.region} }
