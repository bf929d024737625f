package store

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/stepstead/stepstead/asl/interp"
)

// pageBytes is the size at which a page of history is full, however few events it has.
const pageBytes = 4 << 20

// firstEventRows is how many rows a page asks for first.
const firstEventRows = 16

func (tx *Tx) saveEvents(e *Execution, events []interp.Event) error {
	var row eventRow
	for i, event := range events {
		if err := row.add(event, &e.recentTexts); err != nil {
			return err
		}
		if !row.full() && i < len(events)-1 {
			continue
		}
		err := tx.exec(`INSERT INTO events (execution_id, last_id, data) VALUES ($1, $2, $3)`,
			e.ExecutionID, event.ID, tx.store.keyOfExecution(e).cell(eventData, e.ExecutionID, event.ID).seal(row.encode()))
		if err != nil {
			return err
		}
		row = eventRow{}
	}
	return nil
}

// A HistoryQuery asks for a page of an execution's history.
type HistoryQuery struct {
	ARN string
	// From is the id of the first event to return. Zero is the oldest, or with Reverse the newest.
	From    int64
	Reverse bool
	Limit   int
}

// These select $3 rows of events from the one that holds event $2.
const (
	eventsFrom = `SELECT last_id, data FROM events WHERE execution_id = $1 AND last_id >= $2 ORDER BY last_id LIMIT $3`

	eventsBackFrom = `
		SELECT last_id, data FROM events WHERE execution_id = $1
		AND last_id <= COALESCE((SELECT MIN(last_id) FROM events WHERE execution_id = $1 AND last_id >= $2), $2)
		ORDER BY last_id DESC LIMIT $3`
)

// History returns a page of events, and the From of the next page, or zero after the last.
func (s *Store) History(ctx context.Context, query HistoryQuery) (events []interp.Event, next int64, err error) {
	events, err = WithKeys(ctx, s, func(q Reader) (events []interp.Event, err error) {
		events, next, err = s.history(q.querier, query)
		return events, err
	})
	return events, next, err
}

func (s *Store) history(q querier, query HistoryQuery) (events []interp.Event, next int64, err error) {
	var executionID, revisionID string
	if err := q.row(`SELECT e.id, e.revision_id FROM executions e WHERE `+newestByARN, query.ARN).Scan(&executionID, &revisionID); err != nil {
		return nil, 0, err
	}
	revision, err := s.revision(q, revisionID)
	if err != nil {
		return nil, 0, err
	}
	from, statement := query.From, eventsFrom
	if query.Reverse {
		from, statement = cmp.Or(from, math.MaxInt64), eventsBackFrom
	}

	events = make([]interp.Event, 0, min(query.Limit, eventRowEvents))
	var size, rowsLeft int
	earlier := earlierTexts{}
	var unopened []error // all of one query's, so that their keys are fetched together
	visit := func(scanned scanner) error {
		var lastID int64
		var sealed []byte
		if err := scanned.Scan(&lastID, &sealed); err != nil {
			return err
		}
		data, err := s.keyOf(revision).cell(eventData, executionID, lastID).open(sealed)
		if err != nil || unopened != nil {
			unopened = append(unopened, err)
			return nil
		}
		row := decodeEventRow(data)
		firstID := lastID - int64(len(row.lines)) + 1
		id, direction := max(from, firstID), int64(1)
		if query.Reverse {
			id, direction = min(from, lastID), -1
		}
		for ; id >= firstID && id <= lastID; id += direction {
			if len(events) == query.Limit || size >= pageBytes {
				next = id
				return errEnough
			}
			event, eventSize, err := row.event(int(id-firstID), len(events), earlier)
			if err != nil {
				return err
			}
			events, size = append(events, event), size+eventSize
		}
		from, rowsLeft = id, rowsLeft-1
		return nil
	}
	// How many rows fill a page is not known beforehand, and asking for all would fetch all.
	for rows := firstEventRows; err == nil && next == 0 && rowsLeft == 0 && (from > 0 || !query.Reverse); rows *= 2 {
		rowsLeft = rows
		if err = q.each(visit, statement, executionID, from, rows); err == nil {
			err = errors.Join(unopened...)
		}
	}
	if err == nil {
		err = earlier.readInto(events, q, s.keyOf(revision), executionID)
	}
	return events, next, err
}
