package store

import (
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// An ExpressStart is an asynchronous Express execution that has not ended. The
// store keeps only how it began, so it can be run again but not resumed.
type ExpressStart struct {
	ID string
	Start
	// Reruns counts the times that it has been adopted after a crash.
	Reruns         int
	MachineDeleted bool
	// Paused says that it was accepted for later, since its machine is paused.
	Paused bool
}

// expressData is the stored form of a Start.
type expressData struct {
	ARN        string        `json:"arn"`
	Name       string        `json:"name"`
	VersionARN string        `json:"versionArn,omitzero"`
	AliasARN   string        `json:"aliasArn,omitzero"`
	Input      string        `json:"input"`
	TestCase   string        `json:"testCase,omitzero"`
	Limits     interp.Limits `json:"limits,omitzero"`

	TraceHeader string `json:"traceHeader,omitzero"`
	Cause       Cause  `json:"cause,omitzero"`
	StartedBy   string `json:"startedBy,omitzero"`
}

// AcceptExpress records that a worker is about to run an Express execution. That of a paused machine
// is left as an orphan, which is due once the machine is resumed. ErrNotFound means that the machine is gone.
func (s *Store) AcceptExpress(ctx context.Context, workerID string, start Start) (ExpressStart, error) {
	accepted := ExpressStart{ID: NewID(), Start: start}
	data := expressData{start.ARN, start.Name, start.VersionARN, start.AliasARN, start.Input, start.TestCase, start.Limits, start.TraceHeader, start.Cause, start.StartedBy}
	err := s.Write(ctx, func(tx *Tx) error {
		flow, err := tx.KeepActive(start.Revision)
		if err != nil {
			return err
		}
		owner, reruns := workerID, 0
		if accepted.Paused = !flow.PausedAt.IsZero(); accepted.Paused {
			owner, reruns = "", -1 // its first run is no rerun
		}
		return tx.exec(`INSERT INTO express_starts (id, worker_id, revision_id, reruns, data) VALUES ($1, $2, $3, $4, $5)`,
			accepted.ID, owner, start.Revision.ID, reruns, s.keyOf(start.Revision).cell(expressStartData, accepted.ID).sealJSON(&data))
	})
	return accepted, err
}

// FinishExpress forgets an Express execution that has ended.
func (s *Store) FinishExpress(ctx context.Context, id string) error {
	return s.Write(ctx, func(tx *Tx) error {
		tx.RememberStep(StepSubject{ExecutionID: id, Express: true}, 1)
		return tx.exec(`DELETE FROM express_starts WHERE id = $1`, id)
	})
}

// HasExpressStart reports whether an Express execution has been accepted and not finished.
func (q Reader) HasExpressStart(id string) (bool, error) {
	return q.exists(`SELECT id FROM express_starts WHERE id = $1`, id)
}

// An Orphan is an asynchronous Express execution whose worker has lost its lease.
type Orphan struct {
	ID, RevisionID string
	Reruns         int

	machineDeleted bool
	workerID       string
	sealed         []byte
}

// ofDeletedMachine is true of an express_starts row whose machine is deleted or gone. $1 is [Active].
const ofDeletedMachine = `NOT EXISTS (
	SELECT 1 FROM revisions JOIN machines ON machines.id = revisions.machine_id
	WHERE revisions.id = express_starts.revision_id AND machines.status = $1)`

// ExpressOfDeletedMachines returns the IDs of a worker's Express executions whose machines have been deleted.
func (q Reader) ExpressOfDeletedMachines(workerID string) ([]string, error) {
	return collect(q.querier, scanText, `SELECT id FROM express_starts WHERE worker_id = $2 AND `+ofDeletedMachine, Active, workerID)
}

// UncountReruns lets a worker's Express executions be adopted without a pause, and without that counting as a rerun.
func (s *Store) UncountReruns(ctx context.Context, workerID string) error {
	return s.Write(ctx, func(tx *Tx) error {
		return tx.exec(`UPDATE express_starts SET reruns = reruns - 1, next_rerun_at = 0 WHERE worker_id = $1`, workerID)
	})
}

// NextOrphan returns the oldest orphan of another worker that is due, and comes after an ID, which may be empty.
func (q Reader) NextOrphan(workerID, after string) (o Orphan, err error) {
	err = q.row(`
		SELECT id, worker_id, revision_id, data, reruns, `+ofDeletedMachine+` FROM express_starts
		WHERE id > $3 AND worker_id <> $2 AND worker_id NOT IN (SELECT id FROM workers) AND next_rerun_at <= $4 AND NOT `+isHeld(`express_starts.id`)+`
		AND revision_id NOT IN (SELECT id FROM revisions WHERE machine_id IN (SELECT id FROM machines WHERE `+isPaused+`))
		ORDER BY id LIMIT 1`, Active, workerID, after, micros(q.store.Now())).
		Scan(&o.ID, &o.workerID, &o.RevisionID, &o.sealed, &o.Reruns, &o.machineDeleted)
	return o, err
}

// AdoptOrphan gives an orphan to a worker, and returns it with its revision unsealed. It counts the rerun,
// and no other is due until the pause has passed. It soon gives up on a key that is slow to fetch.
// ErrNotFound means that another worker was first.
func (s *Store) AdoptOrphan(ctx context.Context, o Orphan, workerID string, pause time.Duration) (ExpressStart, error) {
	adopted := ExpressStart{ID: o.ID, Reruns: o.Reruns + 1, MachineDeleted: o.machineDeleted}
	err := s.options.Keyring.DoWithin(ctx, queueKeyWait, func() error { return s.openExpress(s.read(ctx), &adopted, o.RevisionID, o.sealed) })
	if err != nil {
		return adopted, err
	}
	return adopted, s.Write(ctx, func(tx *Tx) error {
		return tx.row(`UPDATE express_starts SET worker_id = $3, reruns = $4, next_rerun_at = $5 WHERE id = $1 AND worker_id = $2 RETURNING id`,
			o.ID, o.workerID, workerID, adopted.Reruns, micros(s.Now().Add(pause))).Scan(new(string))
	})
}

// DeleteHeldExpressStarts forgets the Express executions that are held for a restart, and returns how many there were.
func (tx *Tx) DeleteHeldExpressStarts(restartID string) (int64, error) {
	return tx.count(`DELETE FROM express_starts WHERE id IN (SELECT execution_id FROM holds WHERE restart_id = $1)`, restartID)
}

func (s *Store) openExpress(q querier, into *ExpressStart, revisionID string, sealed []byte) error {
	revision, err := s.revision(q, revisionID)
	if err != nil {
		return err
	}
	var data expressData
	k := s.keyOf(revision)
	revision, err = revision.unseal(q, k)
	err = errors.Join(err, k.cell(expressStartData, into.ID).openJSON(sealed, &data))
	into.Start = Start{
		Revision: revision, ARN: data.ARN, Name: data.Name, VersionARN: data.VersionARN, AliasARN: data.AliasARN,
		Input: data.Input, TestCase: data.TestCase, Limits: data.Limits, TraceHeader: data.TraceHeader, Cause: data.Cause, StartedBy: data.StartedBy,
	}
	return err
}
