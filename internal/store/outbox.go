package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
)

// A MessageKind is what a message asks for.
type MessageKind string

// The kinds of message.
const (
	StartWorkflow  MessageKind = "start"
	WakeStrand     MessageKind = "wake"
	CancelJob      MessageKind = "cancel"
	CloseMapRun    MessageKind = "closeMapRun"
	EraseExecution MessageKind = "erase"
)

// A Workflow names the workflow that keeps one generation of an execution going.
type Workflow struct {
	Generation  Generation `json:"run"`
	MachineName string     `json:"machineName"`
	Name        string     `json:"name"`
	ARN         string     `json:"arn"`
	// CallerID is set for a workflow that only awaits an execution, and is its whole id. ARN is then a Nexus endpoint's.
	CallerID string `json:"callerId,omitzero"`

	// These only label it, and may be empty.
	State    string   `json:"state,omitzero"`
	Revision string   `json:"revision,omitzero"`
	Through  string   `json:"through,omitzero"` // the ARN of an alias or a version
	Child    *Lineage `json:"child,omitzero"`
	// Input is an excerpt of the execution's, as JSON. It is users' data, so the outbox does not store it.
	Input string `json:"-"`
}

// A Message is something to be done outside the store. It is committed with the
// change that calls for it, and offered until it is acknowledged, so delivering
// it twice must be harmless.
type Message struct {
	ID string `json:"-"`
	// Attempts counts the times that it has been offered again.
	Attempts int `json:"-"`

	Kind MessageKind `json:"kind"`
	Workflow

	Strand interp.StrandID `json:"strand,omitzero"` // to wake
	MapRun int64           `json:"mapRun,omitzero"` // to close: the event that started it

	// The job to cancel, and who started it.
	Job     *interp.Job `json:"-"`
	RoleARN string      `json:"roleArn,omitzero"`
	Region  string      `json:"region,omitzero"`
	// JobKey seals the Job, which alone holds users' data.
	JobKey JobKey `json:"jobKey,omitzero"`
}

// A JobKey is a machine's own key, less the role, which the message has.
type JobKey struct {
	Encryption
	MachineARN string `json:"machineArn"`
}

func (m *Message) jobKey() codec.Key { return m.JobKey.key(m.JobKey.MachineARN, m.RoleARN) }

// InsertMessage adds a message that [Store.LeaseMessages] will offer after a delay.
func (tx *Tx) InsertMessage(m *Message, delay time.Duration) error {
	s, now := tx.store, tx.store.Now()
	var job *ciphertext
	if m.Job != nil {
		job = new(s.key(m.jobKey()).cell(messageJob, m.ID).sealJSON(m.Job))
	}
	return tx.exec(`INSERT INTO outbox (id, posted_at, due_at, data, job) VALUES ($1, $2, $3, $4, $5)`,
		m.ID, micros(now), micros(now.Add(delay)), s.installationKey().cell(messageData, m.ID).sealJSON(m), job)
}

// A LeasedMessage is a row of the outbox.
type LeasedMessage struct {
	Message
	// Err says why it could not be read.
	Err error

	data, job []byte
}

// LeaseMessages returns the oldest messages that were due at a time, and makes them due again after the lease.
func (s *Store) LeaseMessages(ctx context.Context, dueAt time.Time, lease time.Duration, limit int) (leased []*LeasedMessage, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		leased, err = collect(tx.querier, func(row scanner) (*LeasedMessage, error) {
			m := new(LeasedMessage)
			return m, row.Scan(&m.ID, &m.Attempts, &m.data, &m.job)
		}, `
			WITH due AS MATERIALIZED (SELECT id FROM outbox WHERE due_at <= $1 ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED)
			UPDATE outbox SET due_at = $2, attempts = attempts + 1 WHERE id IN (SELECT id FROM due)
			RETURNING id, attempts, data, job`, micros(dueAt), micros(s.Now().Add(lease)), limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	var opening sync.WaitGroup // so that all wait for their keys at once
	for _, m := range leased {
		opening.Go(func() {
			m.Err = s.options.Keyring.DoWithin(ctx, queueKeyWait, func() error { return s.openMessage(m) })
		})
	}
	opening.Wait()
	return leased, nil
}

func (s *Store) openMessage(m *LeasedMessage) error {
	if err := s.installationKey().cell(messageData, m.ID).openJSON(m.data, &m.Message); err != nil || m.Kind != CancelJob {
		return err
	}
	return s.key(m.jobKey()).cell(messageJob, m.ID).openJSON(m.job, &m.Job)
}

// HasMessage reports whether a message is still to be delivered.
func (q Reader) HasMessage(id string) (bool, error) {
	return q.exists(`SELECT id FROM outbox WHERE id = $1`, id)
}

// An OutboxUpdate says, by id, when messages are next due. The zero time removes one.
type OutboxUpdate map[string]time.Time

// UpdateOutbox applies an update. It passes over messages that are gone.
func (s *Store) UpdateOutbox(ctx context.Context, update OutboxUpdate) error {
	ids := slices.Sorted(maps.Keys(update)) // in one order, so that two cannot deadlock
	return s.Write(ctx, func(tx *Tx) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			if dueAt := update[ids[i]]; dueAt.IsZero() {
				err = tx.exec(`DELETE FROM outbox WHERE id = $1`, ids[i])
			} else {
				err = tx.exec(`UPDATE outbox SET due_at = $2 WHERE id = $1`, ids[i], micros(dueAt))
			}
		}
		return err
	})
}

// Acknowledge removes delivered messages.
func (s *Store) Acknowledge(ctx context.Context, ids []string) error {
	update := make(OutboxUpdate, len(ids))
	for _, id := range ids {
		update[id] = time.Time{}
	}
	return s.UpdateOutbox(ctx, update)
}

// OutboxAge returns how long the oldest undelivered message has waited, or zero if there is none.
// It leaves out jobs whose stopping is being retried: those wait for their own service, perhaps for hours.
func (s *Store) OutboxAge(ctx context.Context) (time.Duration, error) {
	var postedAt time.Time
	err := s.read(ctx).row(`SELECT posted_at FROM outbox WHERE job IS NULL OR attempts = 0 ORDER BY id LIMIT 1`).Scan((*micros)(&postedAt))
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return max(0, s.Now().Sub(postedAt)), nil
}
