package store

import (
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// A Commit names the state that a save left an execution in.
type Commit struct {
	// ID is random, and new with every save.
	ID int64
	// Logged counts the saves so far that added a [LogEntry].
	Logged int64
}

// A Standing is what others have decided about an execution.
type Standing struct {
	MachineDeleted bool
	// Held says that it is held for a [Restart].
	Held bool
	// Paused says that its machine is, or was when it was deleted.
	Paused bool
	// Capped says that it counts toward its machine's cap, and Queued that it has yet to be admitted.
	Capped, Queued bool
}

// LockExecution locks an execution's row until tx ends. Whoever changes anything of an execution holds that lock.
// The commit is the one that [Tx.SaveStep] was last given.
func (tx *Tx) LockExecution(id string) (commit Commit, standing Standing, err error) {
	err = tx.row(`
		SELECT stamp, logged_commits, NOT EXISTS (SELECT 1 FROM machines WHERE machines.id = executions.machine_id AND machines.status = $2),
		`+isHeld(`executions.id`)+`, EXISTS (SELECT 1 FROM machines WHERE machines.id = executions.machine_id AND paused_at > 0),
		queued_at IS NOT NULL, COALESCE(queued_at, 0) > 0, `+rulesRevision+` FROM executions WHERE id = $1 FOR NO KEY UPDATE`,
		id, Active).Scan(&commit.ID, &commit.Logged, &standing.MachineDeleted, &standing.Held, &standing.Paused, &standing.Capped, &standing.Queued, &tx.rulesRevision)
	return commit, standing, err
}

// InsertExecution inserts nothing if the execution's name is taken.
func (tx *Tx) InsertExecution(e *Execution) (inserted bool, err error) {
	s, id := tx.store, e.ExecutionID
	err = tx.row(`
		INSERT INTO executions (id, arn, name, machine_id, revision_id, version_arn, alias_arn, label, status, started_at, changed_at, epoch, has_fields)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10, $11, EXISTS (SELECT 1 FROM indexed_fields WHERE machine_id = $4))
		ON CONFLICT DO NOTHING RETURNING `+rulesRevision,
		id, e.ARN, e.Name, e.Revision.MachineID, e.Revision.ID, e.VersionARN, e.AliasARN, e.Label, string(e.Status), micros(e.StartedAt), e.Epoch).
		Scan(&tx.rulesRevision)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, tx.exec(`INSERT INTO execution_data (execution_id, origin, input) VALUES ($1, $2, $3)`,
		id, s.installationKey().cell(executionOrigin, id).sealJSON(&e.Origin), s.keyOfExecution(e).cell(executionInput, id).sealText(e.Input))
}

// SaveStep writes the header, checkpoints and events that a step has changed.
func (tx *Tx) SaveStep(e *Execution, commit Commit, lastEventID int64, changes *interp.Changes) error {
	err := tx.exec(`UPDATE executions SET stamp = $2, logged_commits = $3, last_event = $4, header = $5 WHERE id = $1`,
		e.ExecutionID, commit.ID, commit.Logged, lastEventID, changes.Header)
	if err != nil {
		return err
	}
	if err := tx.saveCheckpoints(e, changes); err != nil {
		return err
	}
	return tx.saveEvents(e, changes.Events)
}

// CloseExecution writes how an execution ended.
func (tx *Tx) CloseExecution(e *Execution, end *interp.Ending) error {
	k, id := tx.store.keyOfExecution(e), e.ExecutionID
	err := tx.exec(`UPDATE executions SET status = $2, failed_state = $3, changed_at = $4, indexed_at = 0 WHERE id = $1`, id, string(end.Status), end.State, micros(end.At))
	if err != nil {
		return err
	}
	if end.Status == interp.Succeeded {
		return tx.exec(`UPDATE execution_data SET output = $2 WHERE execution_id = $1`, id, k.cell(executionOutput, id).sealText(end.Output.Text()))
	}
	return tx.exec(`UPDATE execution_data SET failure = $2 WHERE execution_id = $1`, id, k.cell(executionFailure, id).sealJSON(end.Failure))
}

// ReopenExecution writes the generation, revision and time of a redrive, and its client token unless that is empty.
func (tx *Tx) ReopenExecution(e *Execution, clientToken string) error {
	id, at := e.ExecutionID, micros(e.RedrivenAt)
	err := tx.exec(`
		UPDATE executions SET status = $2, failed_state = '', generation = $3, revision_id = $4, redriven_at = $5, changed_at = $5, epoch = $6,
		queued_at = NULL, indexed_at = 0
		WHERE id = $1`, id, string(e.Status), e.Redrives, e.Revision.ID, at, e.Epoch)
	if err != nil {
		return err
	}
	if err := tx.exec(`UPDATE execution_data SET failure = NULL WHERE execution_id = $1`, id); err != nil || clientToken == "" {
		return err
	}
	return tx.exec(`
		INSERT INTO redrives (execution_id, client_token, redriven_at) VALUES ($1, $2, $3)
		ON CONFLICT (execution_id, client_token) DO UPDATE SET redriven_at = excluded.redriven_at`, id, e.Origin.digest(clientToken), at)
}

// RedrivenWith returns when an execution was redriven with a client token, or ErrNotFound if it has not been since a time.
func (q Reader) RedrivenWith(e *Execution, clientToken string, since time.Time) (at time.Time, err error) {
	err = q.row(`SELECT redriven_at FROM redrives WHERE execution_id = $1 AND client_token = $2 AND redriven_at > $3`,
		e.ExecutionID, e.Origin.digest(clientToken), micros(since)).Scan((*micros)(&at))
	return at, err
}
