package store

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stepstead/stepstead/asl/arn"
)

// IndexTag is the tag in which a machine lists the fields to index.
const IndexTag = "stepstead:index"

// A Term stands in the index for an error, or for the value of a field.
type Term int64

// A SearchKey makes terms. It is random and kept sealed, so rotating the installation's key changes no term.
type SearchKey []byte

// Term returns the keyed digest of some texts.
func (k SearchKey) Term(parts ...string) Term {
	mac := hmac.New(sha256.New, k)
	fmt.Fprintf(mac, "%q", parts)
	return Term(binary.BigEndian.Uint64(mac.Sum(nil)))
}

// SearchKey returns ErrNotFound until [Store.MakeSearchKey] has been called.
func (s *Store) SearchKey(ctx context.Context) (SearchKey, error) {
	return WithKeys(ctx, s, func(q Reader) (SearchKey, error) {
		var sealed []byte
		if err := q.row(`SELECT data FROM search_keys WHERE id = 1`).Scan(&sealed); err != nil {
			return nil, err
		}
		return s.installationKey().cell(searchKeyData, 1).open(sealed)
	})
}

// MakeSearchKey makes the key, unless there is one.
func (s *Store) MakeSearchKey(ctx context.Context) error {
	return s.Write(ctx, func(tx *Tx) error {
		return tx.exec(`INSERT INTO search_keys (id, data) VALUES (1, $1) ON CONFLICT DO NOTHING`, s.installationKey().cell(searchKeyData, 1).sealText(rand.Text()))
	})
}

// declareFields follows a change of a machine's [IndexTag].
func (tx *Tx) declareFields(machineARN, fields string) error {
	m, err := scanMachine(tx.row(machineByARN, machineARN))
	if err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM indexed_fields WHERE machine_id = $1`, m.ID); err != nil || fields == "" || m.Type != Standard {
		return err
	}
	return tx.exec(`INSERT INTO indexed_fields (machine_id, marked_to, fields) VALUES ($1, $2, $3)`,
		m.ID, executionPrefix(machineARN), tx.store.installationKey().cell(indexedFields, m.ID).sealText(fields))
}

// executionPrefix begins the ARNs of the Standard executions of the machine that an ARN belongs to.
func executionPrefix(text string) string { return arn.Of(text).With(arn.Execution, "").String() + ":" }

// A Declaration is what a machine's [IndexTag] says.
type Declaration struct {
	Fields string
	// InForce says that each of the machine's executions either has the terms of these fields or counts as unindexed.
	InForce bool
}

// Declaration returns the zero Declaration for a machine that has none.
func (q Reader) Declaration(machineID string) (d Declaration, err error) {
	var sealed []byte
	err = q.row(`SELECT fields, marked_to = '' FROM indexed_fields WHERE machine_id = $1`, machineID).Scan(&sealed, &d.InForce)
	if err == nil {
		err = q.store.installationKey().cell(indexedFields, machineID).openText(sealed, &d.Fields)
	} else if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return d, err
}

// MachinesToIndex returns the ids of those that have unindexed executions, or a declaration that is not in force.
func (s *Store) MachinesToIndex(ctx context.Context) ([]string, error) {
	return collect(s.read(ctx), scanText, `
		SELECT machine_id FROM (SELECT e.machine_id FROM executions e WHERE `+unindexedBy(false)+` LIMIT 1000) AS failed
		UNION SELECT machine_id FROM indexed_fields f
		WHERE marked_to <> '' OR (SELECT e.id FROM executions e WHERE e.machine_id = f.machine_id AND `+unindexedBy(true)+` ORDER BY e.changed_at LIMIT 1) IS NOT NULL`)
}

// IndexBatch keeps each write of the index short.
const IndexBatch = 100

// MarkUnindexed takes one step toward putting a machine's declaration in force.
// It goes by ARN, since any other order of executions changes as they run.
func (s *Store) MarkUnindexed(ctx context.Context, machineID string) error {
	return s.Write(ctx, func(tx *Tx) error {
		from, err := scanText(tx.row(`SELECT marked_to FROM indexed_fields WHERE machine_id = $1 AND marked_to <> '' FOR NO KEY UPDATE`, machineID))
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		var to string
		err = tx.row(`SELECT COALESCE(MAX(arn), '') FROM (SELECT arn FROM executions WHERE arn > $1 AND arn < $2 ORDER BY arn LIMIT $3) AS batch`,
			from, endOfPrefix(executionPrefix(from)), IndexBatch).Scan(&to)
		if err != nil {
			return err
		}
		if err := tx.exec(`UPDATE executions SET has_fields = TRUE, indexed_at = 0 WHERE arn > $1 AND arn <= $2`, from, to); err != nil {
			return err
		}
		return tx.exec(`UPDATE indexed_fields SET marked_to = $2 WHERE machine_id = $1`, machineID, to)
	})
}

// Unindexed returns the newest of a machine's executions that lack the terms of their errors, or else of their fields.
func (s *Store) Unindexed(ctx context.Context, machineID string, ofFields bool) ([]ExecutionSummary, error) {
	return collect(s.read(ctx), scanSummary, `
		SELECT `+summaryColumns+` FROM executions e WHERE e.machine_id = $1 AND `+unindexedBy(ofFields)+`
		ORDER BY e.changed_at DESC, e.id DESC LIMIT $2`, machineID, IndexBatch)
}

// An IndexEntry is what the index keeps of an execution.
type IndexEntry struct {
	ExecutionSummary
	Terms []Term
	// FirstFailure may be nil, and must be if the execution has a key of its own.
	FirstFailure *FirstFailure
}

// SaveTerms indexes some executions of one machine, and returns how many. It leaves out
// those that have changed or are locked, and all if the machine no longer declares those fields.
func (s *Store) SaveTerms(ctx context.Context, machineID, fields string, entries []IndexEntry) (saved int, err error) {
	byID, argLists := map[string]IndexEntry{}, [][]any{}
	for _, e := range entries {
		byID[e.ExecutionID], argLists = e, append(argLists, []any{e.ExecutionID, micros(e.ChangedAt), string(e.Status), e.Redrives})
	}
	err = s.Write(ctx, func(tx *Tx) error {
		saved = 0
		if err := tx.share(arn.Of(entries[0].ARN).Machine().String()); err != nil {
			return err
		}
		if declared, err := tx.Declaration(machineID); err != nil || declared.Fields != fields {
			return err
		}
		var locked []IndexEntry
		err := tx.eachOf(func(row scanner) error {
			id, err := scanText(row)
			locked = append(locked, byID[id])
			return err
		}, `
			SELECT id FROM executions WHERE id = $1 AND changed_at = $2 AND status = $3 AND generation = $4 AND indexed_at <> $2
			FOR NO KEY UPDATE SKIP LOCKED`, argLists)
		for ; saved < len(locked) && err == nil; saved++ {
			err = tx.saveTerms(locked[saved])
		}
		return err
	})
	return saved, err
}

func (tx *Tx) saveTerms(e IndexEntry) error {
	var firstFailure any
	if e.FirstFailure != nil {
		firstFailure = tx.store.installationKey().cell(firstFailureData, e.ExecutionID).sealJSON(e.FirstFailure)
	}
	err := tx.exec(`UPDATE executions SET indexed_at = changed_at, first_failure = $2 WHERE id = $1`, e.ExecutionID, firstFailure)
	if err == nil {
		err = tx.exec(`DELETE FROM search_terms WHERE execution_id = $1`, e.ExecutionID)
	}
	for i := 0; i < len(e.Terms) && err == nil; i++ {
		err = tx.exec(`INSERT INTO search_terms (execution_id, term, changed_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			e.ExecutionID, int64(e.Terms[i]), micros(e.ChangedAt))
	}
	return err
}
