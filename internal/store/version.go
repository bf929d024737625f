package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"
)

// MaxVersions is how many versions a machine may have at once.
const MaxVersions = 1000

// ErrTooManyVersions reports a machine that has MaxVersions.
var ErrTooManyVersions = errors.New("too many versions")

// InitialRevision is what AWS calls the revision that a machine was created with.
const InitialRevision = "INITIAL"

// A StaleRevisionError refuses to publish a revision that is not the current one.
type StaleRevisionError struct{ Wanted, Current string }

func (e *StaleRevisionError) Error() string {
	return "the current revision is " + e.Current + ", not " + e.Wanted
}

// A VersionInUseError refuses to delete a version that aliases route to.
type VersionInUseError struct{ Aliases []string }

func (e *VersionInUseError) Error() string {
	return "the version is in use by " + strings.Join(e.Aliases, ", ")
}

// A Version is a published revision. Its number is never used again.
type Version struct {
	Number      int64
	RevisionID  string
	Description string
	CreatedAt   time.Time
}

// A Publication asks for a revision to become a version.
type Publication struct{ Description string }

const versionColumns = `number, revision_id, created_at`

func (v *Version) columns() []any { return []any{&v.Number, &v.RevisionID, (*micros)(&v.CreatedAt)} }

// Version returns a version of a machine.
func (s *Store) Version(ctx context.Context, machineID string, number int64) (Version, error) {
	return WithKeys(ctx, s, func(q Reader) (Version, error) { return s.version(q.querier, machineID, `number = $2`, number) })
}

// VersionOf returns the version that a revision is published as.
func (s *Store) VersionOf(ctx context.Context, r *Revision) (Version, error) {
	return WithKeys(ctx, s, func(q Reader) (Version, error) { return s.versionOf(q.querier, r) })
}

func (s *Store) versionOf(q querier, r *Revision) (Version, error) {
	return s.version(q, r.MachineID, `revision_id = $2`, r.ID)
}

func (s *Store) version(q querier, machineID, where string, arg any) (v Version, err error) {
	var sealed []byte
	err = q.row(`SELECT `+versionColumns+`, description FROM versions WHERE machine_id = $1 AND `+where, machineID, arg).
		Scan(append(v.columns(), &sealed)...)
	if err == nil {
		err = s.installationKey().cell(versionDescription, machineID, v.Number).openText(sealed, &v.Description)
	}
	return v, err
}

// Versions lists the versions of a machine without their descriptions, newest first.
func (s *Store) Versions(ctx context.Context, machineID string, page Page) ([]Version, Position, error) {
	scan := func(row scanner) (v Version, err error) {
		err = row.Scan(v.columns()...)
		return v, err
	}
	return collectPage(s.read(ctx), page, scan, func(v Version) Position { return Position{Number: v.Number} },
		`SELECT `+versionColumns+` FROM versions WHERE machine_id = $1 AND number < $2 ORDER BY number DESC`,
		machineID, cmp.Or(page.After.Number, math.MaxInt64))
}

// PublishVersion makes a version of a machine's current revision, or returns the
// one that it has. If ifRevision is not empty, the current revision must be that one.
func (s *Store) PublishVersion(ctx context.Context, machineID, ifRevision string, publication Publication) (version Version, err error) {
	err = s.changeMachine(ctx, machineID, func(tx *Tx, m Machine) (err error) {
		current := m.Revision.ID
		if m.Revision.Initial {
			current = InitialRevision
		}
		if ifRevision != "" && ifRevision != current {
			return &StaleRevisionError{Wanted: ifRevision, Current: current}
		}
		version, err = s.publish(tx, m.Revision, publication.Description)
		return err
	})
	return version, err
}

func (s *Store) publish(tx *Tx, r *Revision, description string) (Version, error) {
	if v, err := s.versionOf(tx.querier, r); !errors.Is(err, ErrNotFound) {
		return v, err
	}
	v := Version{RevisionID: r.ID, Description: description, CreatedAt: s.Now()}
	err := tx.row(`UPDATE machines SET last_version = last_version + 1 WHERE id = $1 RETURNING last_version`, r.MachineID).Scan(&v.Number)
	if err != nil {
		return v, err
	}
	err = tx.exec(`INSERT INTO versions (machine_id, number, revision_id, created_at, description) VALUES ($1, $2, $3, $4, $5)`,
		r.MachineID, v.Number, r.ID, micros(v.CreatedAt), s.installationKey().cell(versionDescription, r.MachineID, v.Number).sealText(description))
	if err != nil {
		return v, err
	}
	return v, checkQuota(tx, MaxVersions, ErrTooManyVersions, `SELECT COUNT(*) FROM versions WHERE machine_id = $1`, r.MachineID)
}

// DeleteVersion deletes a version, if there is one. Its executions go on.
func (s *Store) DeleteVersion(ctx context.Context, machineID string, number int64) error {
	return s.changeMachine(ctx, machineID, func(tx *Tx, _ Machine) error {
		users, err := s.aliasesAfter(tx.querier, machineID, number, Position{})
		if err != nil {
			return err
		}
		if len(users) > 0 {
			inUse := new(VersionInUseError)
			for _, alias := range users {
				inUse.Aliases = append(inUse.Aliases, alias.Name)
			}
			return inUse
		}
		return tx.exec(`DELETE FROM versions WHERE machine_id = $1 AND number = $2`, machineID, number)
	})
}
