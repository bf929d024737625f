package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/stepstead/stepstead/internal/api/wire"
)

const deleting = "DELETING"

// A machinePlan is a resource that is a state machine.
type machinePlan struct {
	*resource
	want Machine
	// have, versions and aliases are the server's. They are zero if the machine is to be created.
	have     wire.Machine
	versions []wire.Version
	aliases  []wire.Alias

	// These begin as predictions, and are corrected as the plan is applied.
	revisionID string
	published  int64
	// publishes says that the plan makes the version numbered published.
	publishes bool
}

func (r *resource) planMachine(ctx context.Context, want Machine) (err error) {
	want.Settings = withDefaults(want.Settings)
	m := &machinePlan{resource: r, want: want}
	r.record(want.Declaration)
	r.definition, r.needs = want.Definition, r.missingReferences(want.Definition)
	if r.holdsSecret(want.Definition) {
		r.willManage[secretDigest] = true
	}
	if !r.existing[r.ARN] {
		return m.create(ctx, Create)
	}
	have, err := wire.DescribeMachine.Call(ctx, r.api, wire.DescribeMachineInput{MachineARN: r.ARN})
	if r.awaitsDeletion = have.Status == deleting; isMissing(err) || r.awaitsDeletion {
		if r.awaitsDeletion {
			r.detail("first wait until the old machine of this name has been deleted")
		}
		return m.create(ctx, Create)
	} else if err != nil {
		return err
	}
	if ok, err := r.readOwner(ctx); !ok {
		return err
	}
	if have.Type != want.Type {
		return m.replace(ctx, have.Type)
	}
	m.have = have
	return m.update(ctx)
}

func (m *machinePlan) create(ctx context.Context, action Action) error {
	m.Action = action
	m.planAliasOwnership()
	send(m.resource, wire.CreateMachine, wire.CreateMachineInput{Name: m.Name, Type: m.want.Type, Settings: m.want.Settings, Tags: m.finalTags(m.want.Tags).list()})
	m.confirmOwner()
	return m.planVersionsAndAliases(ctx, true)
}

// replace deletes the machine and creates it again, since no update can change a type.
func (m *machinePlan) replace(ctx context.Context, oldType string) error {
	switch {
	case m.stack.ImportedFrom != "" || !m.stack.mayDelete(m.tags) || m.want.Retain:
		m.refuse("its type changes from %s to %s, which no update can do. Delete the machine first", oldType, m.want.Type)
		return nil
	case !m.options.Prune:
		m.refuse("its type changes from %s to %s. That deletes the machine, with its versions and running executions, and so needs --prune", oldType, m.want.Type)
		return nil
	}
	m.detail("change the type from %s to %s, which deletes its versions and ends its running executions", oldType, m.want.Type)
	if err := m.planDeletion(ctx); err != nil {
		return err
	}
	m.steps = append(m.steps, step{run: m.awaitDeletion})
	return m.create(ctx, Replace)
}

func (m *machinePlan) update(ctx context.Context) (err error) {
	if m.aliases, err = describeAliases(ctx, m.api, m.ARN); err != nil {
		return err
	}
	if m.want.Publish != nil || len(m.want.Versions)+len(m.want.Aliases) > 0 {
		if m.versions, err = listVersions(ctx, m.api, m.ARN); err != nil {
			return err
		}
	}
	m.revisionID = m.have.RevisionID
	update := wire.UpdateMachineInput{MachineARN: m.ARN, Settings: m.want.Settings}
	changed := differences(m.have.Settings, m.want.Settings)
	for _, setting := range changed {
		m.detail("change the %s", setting)
	}
	if len(changed) > 0 {
		m.diffDefinition()
		sendLater(m.resource, wire.UpdateMachine, func() wire.UpdateMachineInput { return update }, func(out wire.Machine) { m.revisionID = out.RevisionID })
	} else if checked, err := check(ctx, m.api, wire.UpdateMachine, update); refusedAs(err, accessDenied) {
		m.detail("its needs are not known, since this key may not update it")
	} else if err != nil {
		return err
	} else {
		m.note(checked)
	}
	// An alias is deleted while the tags still record it, and is recorded before it is created.
	m.planAliasOwnership()
	m.retag(m.finalTags(m.want.Tags))
	return m.planVersionsAndAliases(ctx, len(changed) > 0)
}

// withDefaults fills in what is left out as the server would. An update then also undoes a setting that has been removed.
func withDefaults(s wire.Settings) wire.Settings {
	logging := *cmp.Or(s.Logging, new(wire.Logging))
	logging.Level = cmp.Or(logging.Level, "OFF")
	s.Logging, s.Tracing, s.Encryption = &logging, cmp.Or(s.Tracing, new(wire.Tracing)), new(encryptionOf(s.Encryption))
	return s
}

func encryptionOf(e *wire.Encryption) wire.Encryption {
	const ownedKey, defaultReuseSeconds = "AWS_OWNED_KEY", 300
	filled := *cmp.Or(e, new(wire.Encryption))
	if filled.Type = cmp.Or(filled.Type, ownedKey); filled.Type != ownedKey {
		filled.ReuseSeconds = cmp.Or(filled.ReuseSeconds, defaultReuseSeconds)
	}
	return filled
}

// differences names the settings that differ.
func differences(a, b wire.Settings) (names []string) {
	a, b = withDefaults(a), withDefaults(b)
	sameLogging := a.Logging.Level == b.Logging.Level && a.Logging.IncludeData == b.Logging.IncludeData &&
		slices.Equal(a.Logging.Destinations, b.Logging.Destinations)
	for _, setting := range []struct {
		name string
		same bool
	}{
		{"definition", a.Definition == b.Definition},
		{"role", a.RoleARN == b.RoleARN},
		{"logging", sameLogging},
		{"tracing", *a.Tracing == *b.Tracing},
		{"encryption", *a.Encryption == *b.Encryption},
	} {
		if !setting.same {
			names = append(names, setting.name)
		}
	}
	return names
}
