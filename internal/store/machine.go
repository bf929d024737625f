package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// MaxMachines is how many machines a scope may hold.
const MaxMachines = 100_000

var (
	// ErrMachineExists reports a name that a different machine holds.
	ErrMachineExists = errors.New("the state machine already exists")
	// ErrMachineDeleting reports a machine that takes no new work.
	ErrMachineDeleting = errors.New("the state machine is being deleted")
	// ErrTooManyMachines reports a scope that holds MaxMachines.
	ErrTooManyMachines = errors.New("too many state machines")
)

// A MachineSummary is what a listing tells of a state machine.
type MachineSummary struct {
	// ID is unique for ever, whereas a name can be used again.
	ID           string
	ARN, Name    string
	Type, Status string
	CreatedAt    time.Time
	Flow

	revisionID       string
	createdPublished bool
}

const (
	machineColumns = `id, arn, name, type, status, created_at, revision_id, created_published, paused_at, max_running`
	machineByARN   = `SELECT ` + machineColumns + ` FROM machines WHERE arn = $1`
)

func (m *MachineSummary) columns() []any {
	return []any{&m.ID, &m.ARN, &m.Name, &m.Type, &m.Status, (*micros)(&m.CreatedAt), &m.revisionID, &m.createdPublished, (*micros)(&m.PausedAt), &m.MaxRunning}
}

func scanMachine(row scanner) (m MachineSummary, err error) {
	err = row.Scan(m.columns()...)
	return m, err
}

// A Machine is a state machine with its current revision.
type Machine struct {
	MachineSummary
	Revision *Revision
}

// Machine returns the machine with the given ARN.
func (s *Store) Machine(ctx context.Context, arn string) (Machine, error) {
	return WithKeys(ctx, s, func(q Reader) (Machine, error) { return s.machine(q.querier, machineByARN, arn) })
}

// ActiveMachine is [Store.Machine] that gives ErrMachineDeleting for a machine that takes no new work.
func (s *Store) ActiveMachine(ctx context.Context, arn string) (Machine, error) {
	m, err := s.Machine(ctx, arn)
	if err == nil && m.Status != Active {
		err = ErrMachineDeleting
	}
	return m, err
}

// IsActive reports whether a revision's machine takes new work.
func (q Reader) IsActive(r *Revision) (bool, error) {
	return q.exists(`SELECT id FROM machines WHERE id = $1 AND status = $2`, r.MachineID, Active)
}

// KeepActive keeps a revision's machine from being deleted, and its Flow as it is, until tx ends.
// It returns ErrMachineDeleting or ErrNotFound if it has been deleted already.
func (tx *Tx) KeepActive(r *Revision) (Flow, error) {
	if err := tx.share(r.MachineARN); err != nil {
		return Flow{}, err
	}
	return tx.activeFlow(r.MachineID)
}

func (s *Store) machine(q querier, query, arg string) (m Machine, err error) {
	if m.MachineSummary, err = scanMachine(q.row(query, arg)); err != nil {
		return m, err
	}
	m.Revision, err = s.revision(q, m.revisionID)
	return m, err
}

// Machines lists the machines of a scope by name.
func (s *Store) Machines(ctx context.Context, scope Scope, page Page) ([]MachineSummary, Position, error) {
	return collectPage(s.read(ctx), page, scanMachine, func(m MachineSummary) Position { return Position{Text: m.Name} },
		`SELECT `+machineColumns+` FROM machines WHERE account = $1 AND region = $2 AND name > $3 ORDER BY name`,
		scope.Account, scope.Region, page.After.Text)
}

// CurrentRevisionIDs returns the current revision of every active machine.
func (s *Store) CurrentRevisionIDs(ctx context.Context) ([]string, error) {
	return collect(s.read(ctx), scanText, `SELECT revision_id FROM machines WHERE status = $1 ORDER BY name`, Active)
}

// changeMachine runs do in a transaction that holds the lock on an active
// machine. Every change to a machine, its versions or its aliases takes that lock.
func (s *Store) changeMachine(ctx context.Context, id string, do func(*Tx, Machine) error) error {
	return s.Write(ctx, func(tx *Tx) error {
		m, err := s.machine(tx.querier, `SELECT `+machineColumns+` FROM machines WHERE id = $1 FOR NO KEY UPDATE`, id)
		if err != nil {
			return err
		}
		if m.Status != Active {
			return ErrMachineDeleting
		}
		return do(tx, m)
	})
}

// A Creation asks for a new machine.
type Creation struct {
	// Revision is its first. The store fills in the ids and the time.
	Revision Revision
	Tags     Tags
	// Publish, if not nil, makes that revision version 1.
	Publish *Publication
}

// Saved is a machine as a creation or an update left it. Its Revision is unsealed.
type Saved struct {
	Machine
	// Version is the zero Version unless the request was to publish.
	Version Version
}

// CreateMachine records a machine. Creating the same machine again returns the same.
func (s *Store) CreateMachine(ctx context.Context, creation Creation) (saved Saved, err error) {
	if len(creation.Tags) > MaxTags {
		return Saved{}, ErrTooManyTags
	}
	r := &creation.Revision
	r.ID, r.MachineID, r.CreatedAt, r.Initial = NewID(), NewID(), s.Now(), true
	err = s.Write(ctx, func(tx *Tx) error {
		inserted, err := s.insertMachine(tx, &creation)
		if err != nil {
			return err
		}
		saved.Machine, err = s.machine(tx.querier, machineByARN+` FOR NO KEY UPDATE`, r.MachineARN)
		if errors.Is(err, ErrNotFound) {
			return ErrRaced // the holder of the name has just been retired
		} else if err != nil {
			return err
		}
		if inserted == nil {
			return s.adoptCreation(tx, &saved, &creation)
		}
		if saved.Revision = inserted; creation.Publish != nil {
			saved.Version, err = s.publish(tx, saved.Revision, creation.Publish.Description)
		}
		return err
	})
	return saved, err
}

// insertMachine returns the first revision, or nil if the name is taken.
func (s *Store) insertMachine(tx *Tx, creation *Creation) (*Revision, error) {
	r := &creation.Revision
	scope := ScopeOf(r.MachineARN)
	count, err := tx.count(`
		INSERT INTO machines (id, arn, account, region, name, type, status, revision_id, created_at, tags, created_published)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING`,
		r.MachineID, r.MachineARN, scope.Account, scope.Region, r.MachineName, r.Type, Active, r.ID, micros(r.CreatedAt),
		s.tagCell(MachineTags(r.MachineARN)).sealJSON(creation.Tags), creation.Publish != nil)
	if err != nil || count == 0 {
		return nil, err
	}
	if err := checkScopeQuota(tx, MaxMachines, ErrTooManyMachines, "machines", scope); err != nil {
		return nil, err
	}
	if fields := creation.Tags[IndexTag]; fields != "" {
		if err := tx.declareFields(r.MachineARN, fields); err != nil {
			return nil, err
		}
	}
	return s.insertRevision(tx, r)
}

// checkScopeQuota returns exceeded if a scope has more rows in a table than the quota.
func checkScopeQuota(tx *Tx, quota int, exceeded error, table string, scope Scope) error {
	if err := tx.lock(table + " " + scope.Account + " " + scope.Region); err != nil {
		return err
	}
	return checkQuota(tx, quota, exceeded, `SELECT COUNT(*) FROM `+table+` WHERE account = $1 AND region = $2`, scope.Account, scope.Region)
}

// checkQuota returns exceeded if a query counts more rows than the quota.
func checkQuota(tx *Tx, quota int, exceeded error, query string, args ...any) error {
	var count int
	if err := tx.row(query, args...).Scan(&count); err != nil {
		return err
	}
	if count > quota {
		return exceeded
	}
	return nil
}

// adoptCreation checks that a creation only repeats the machine that holds its
// name, and adds the version that it asks for. As on AWS, role and tags may differ.
func (s *Store) adoptCreation(tx *Tx, holder *Saved, creation *Creation) (err error) {
	have, want := holder.Revision, &creation.Revision
	switch {
	case holder.Status != Active:
		return ErrMachineDeleting
	case have.Type != want.Type || have.Logging != want.Logging || have.Tracing != want.Tracing || have.Encryption != want.Encryption,
		holder.createdPublished != (creation.Publish != nil):
		return ErrMachineExists
	}
	switch holder.Revision, err = have.unseal(tx.querier, s.keyOf(have)); {
	case err != nil:
		return err
	case holder.Revision.Definition != want.Definition:
		return ErrMachineExists
	case creation.Publish == nil:
		return nil
	}
	holder.Version, err = s.versionOf(tx.querier, have)
	if errors.Is(err, ErrNotFound) || (err == nil && holder.Version.Description != creation.Publish.Description) {
		return ErrMachineExists
	}
	return err
}

// An Update asks for a change to a machine. What it leaves zero stays as it is.
type Update struct {
	MachineID  string
	Definition string
	RoleARN    string
	Logging    *Logging
	Tracing    *bool
	Encryption *Encryption
	Publish    *Publication
}

// UpdateMachine gives a machine a new revision, unless that would be the same as its current one.
func (s *Store) UpdateMachine(ctx context.Context, update Update) (saved Saved, err error) {
	err = s.changeMachine(ctx, update.MachineID, func(tx *Tx, m Machine) (err error) {
		saved.Machine = m
		if saved.Revision, err = s.revise(tx, m.Revision, update); err != nil {
			return err
		}
		if update.Publish != nil {
			saved.Version, err = s.publish(tx, saved.Revision, update.Publish.Description)
		}
		return err
	})
	return saved, err
}

// revise opens the current definition only if it must, so that a machine can be moved off a key that is lost.
func (s *Store) revise(tx *Tx, current *Revision, update Update) (*Revision, error) {
	next := *current
	next.Definition = update.Definition
	next.RoleARN = cmp.Or(update.RoleARN, current.RoleARN)
	next.Logging = *cmp.Or(update.Logging, &current.Logging)
	next.Tracing = *cmp.Or(update.Tracing, &current.Tracing)
	next.Encryption = *cmp.Or(update.Encryption, &current.Encryption)
	sameSettings := next.RoleARN == current.RoleARN && next.Logging == current.Logging && next.Tracing == current.Tracing && next.Encryption == current.Encryption
	if sameSettings || next.Definition == "" {
		// Use the new role, since the old one may have lost access to the key.
		opened, err := current.unseal(tx.querier, s.key(current.Encryption.key(current.MachineARN, next.RoleARN)))
		if err != nil {
			return nil, err
		}
		if next.Definition = cmp.Or(next.Definition, opened.Definition); sameSettings && next.Definition == opened.Definition {
			return opened, nil
		}
	}
	next.ID, next.CreatedAt, next.Initial = NewID(), s.Now(), false
	if err := tx.exec(`UPDATE machines SET revision_id = $2 WHERE id = $1`, next.MachineID, next.ID); err != nil {
		return nil, err
	}
	return s.insertRevision(tx, &next)
}

// DeleteMachine marks a machine, if there is one, for [Store.RetireMachines].
// Its executions end at their next transition.
func (s *Store) DeleteMachine(ctx context.Context, arn string) error {
	return s.Write(ctx, func(tx *Tx) error {
		// This waits for the starts that have seen it active, so none comes after it is retired.
		if err := tx.lock(arn); err != nil {
			return err
		}
		return tx.exec(`UPDATE machines SET status = $2 WHERE arn = $1`, arn, Deleting)
	})
}

// RetireMachines removes the deleted machines that have no running execution,
// with their versions, aliases and tags. Their executions stay until [Store.Sweep].
func (s *Store) RetireMachines(ctx context.Context) error {
	const retirable = `
		FROM machines WHERE status = $1
		AND NOT EXISTS (SELECT 1 FROM executions WHERE executions.machine_id = machines.id AND executions.label = '' AND executions.status = $2)`
	// Nearly always there is none, and a read says so.
	if found, err := s.read(ctx).exists(`SELECT id`+retirable, Deleting, string(interp.Running)); !found {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error { return tx.exec(`DELETE`+retirable, Deleting, string(interp.Running)) })
}
