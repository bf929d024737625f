package store

import (
	"context"
	"errors"
	"slices"

	"github.com/stepstead/stepstead/asl"
)

// ContentsBytes is the size at which [Store.SealedContents] stops reading.
const ContentsBytes = 2 << 20

// Contents is the users' data that a search looks at.
type Contents struct {
	Input, Output string
	Failure       *asl.Failure
	// FirstFailure is nil unless it has been saved with the execution's terms.
	FirstFailure *FirstFailure
}

// A FirstFailure is the first that an execution caught. It is zero if there was none.
type FirstFailure struct {
	State string `json:"state,omitzero"`
	Error string `json:"error,omitzero"`
}

// SealedContents is opened one execution at a time, so that one bad key or record spoils no other.
type SealedContents struct {
	executionID, revisionID              string
	failure, firstFailure, input, output []byte
}

// SealedContents reads those of the first few executions, in one round trip. One that is gone has nil.
func (s *Store) SealedContents(ctx context.Context, ids []string, withPayloads bool) ([]*SealedContents, error) {
	payloads := `NULL, NULL`
	if withPayloads {
		payloads = `d.input, d.output`
	}
	argLists := make([][]any, len(ids))
	for i, id := range ids {
		argLists[i] = []any{id}
	}
	contents, read, size := make([]*SealedContents, len(ids)), 0, 0
	err := s.read(ctx).eachOf(func(row scanner) error {
		c := new(SealedContents)
		if err := row.Scan(&c.executionID, &c.revisionID, &c.failure, &c.firstFailure, &c.input, &c.output); err != nil {
			return err
		}
		read += slices.Index(ids[read:], c.executionID) + 1
		contents[read-1] = c
		if size += len(c.failure) + len(c.input) + len(c.output); size >= ContentsBytes {
			return errEnough
		}
		return nil
	}, `
		SELECT e.id, e.revision_id, d.failure, CASE WHEN e.indexed_at = e.changed_at THEN e.first_failure END, `+payloads+`
		FROM executions e JOIN execution_data d ON d.execution_id = e.id WHERE e.id = $1`, argLists)
	if errors.Is(err, errEnough) {
		return contents[:read], nil
	}
	return contents, err
}

// OpenContents opens what [Store.SealedContents] has read.
func (s *Store) OpenContents(ctx context.Context, sealed *SealedContents) (Contents, error) {
	return WithKeys(ctx, s, func(q Reader) (c Contents, _ error) {
		revision, err := s.revision(q.querier, sealed.revisionID)
		if err != nil {
			return c, err
		}
		k, id := s.keyOf(revision), sealed.executionID
		if sealed.failure != nil {
			err = k.cell(executionFailure, id).openJSON(sealed.failure, &c.Failure)
		}
		if sealed.firstFailure != nil {
			err = errors.Join(err, k.cell(firstFailureData, id).openJSON(sealed.firstFailure, &c.FirstFailure))
		}
		if sealed.input != nil {
			err = errors.Join(err, k.cell(executionInput, id).openText(sealed.input, &c.Input))
		}
		if sealed.output != nil {
			err = errors.Join(err, k.cell(executionOutput, id).openText(sealed.output, &c.Output))
		}
		return c, err
	})
}
