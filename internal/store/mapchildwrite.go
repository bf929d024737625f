package store

import "github.com/stepstead/stepstead/asl/interp"

// InsertChild adds a pending child. It replaces one that a failed reading of the items left behind.
func (tx *Tx) InsertChild(parent *Execution, r *MapRun, ordinal int64, batch interp.Batch) error {
	return tx.exec(`
		INSERT INTO map_children (map_run, ordinal, items, status, input) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (map_run, ordinal) DO UPDATE SET items = excluded.items, input = excluded.input`,
		r.ID, ordinal, batch.Items, string(interp.Pending), tx.store.keyOfExecution(parent).cell(childInput, r.ID, ordinal).sealText(batch.Input.Text()))
}

// SaveChildStarts writes that children have started, or have been redriven. Consecutive ones that started alike share a statement.
func (tx *Tx) SaveChildStarts(r *MapRun, children ...interp.Child) error {
	for len(children) > 0 {
		first, count := &children[0], 1
		for count < len(children) && children[count].Ordinal == first.Ordinal+int64(count) && startedAlike(first, &children[count]) {
			count++
		}
		err := tx.exec(`
			UPDATE map_children SET status = $4, redrives = $5, started_at = $6, redriven_at = $7, stopped_at = 0, outcome = NULL
			WHERE map_run = $1 AND ordinal BETWEEN $2 AND $3`,
			r.ID, first.Ordinal, children[count-1].Ordinal, string(interp.Running), first.RedriveCount, micros(first.StartedAt), micros(first.RedrivenAt))
		if err != nil {
			return err
		}
		children = children[count:]
	}
	return nil
}

func startedAlike(a, b *interp.Child) bool {
	return a.RedriveCount == b.RedriveCount && a.StartedAt.Equal(b.StartedAt) && a.RedrivenAt.Equal(b.RedrivenAt)
}

// SaveChildEndings writes how children ended, and returns the ordinals of those whose status was still from.
// The execution, whose key seals the outcomes, is the parent or the one child itself.
func (tx *Tx) SaveChildEndings(e *Execution, r *MapRun, from interp.Status, children []interp.Child) (saved map[int64]bool, err error) {
	k, argLists := tx.store.keyOfExecution(e), make([][]any, len(children))
	for i, c := range children {
		outcome := k.cell(childOutcomeData, r.ID, c.Ordinal).sealJSON(&childOutcome{c.Output, c.Failure, c.WhyNotRedrivable})
		argLists[i] = []any{r.ID, c.Ordinal, string(from), string(c.Status), micros(c.StoppedAt), outcome}
	}
	saved = make(map[int64]bool, len(children))
	return saved, tx.eachOf(func(row scanner) error {
		ordinal, err := scanNumber(row)
		saved[ordinal] = true
		return err
	}, `UPDATE map_children SET status = $4, stopped_at = $5, outcome = $6 WHERE map_run = $1 AND ordinal = $2 AND status = $3 RETURNING ordinal`, argLists)
}

// RequeueChildren marks for a redrive the children in a status and a range of ordinals, and returns how many items each has.
func (tx *Tx) RequeueChildren(r *MapRun, status interp.Status, from, to int64) (items []int64, err error) {
	return collect(tx.querier, scanNumber, `
		UPDATE map_children SET status = $3 WHERE map_run = $1 AND status = $2 AND `+exceptional+`
		AND ordinal >= $4 AND ordinal < $5 RETURNING items`, r.ID, string(status), string(interp.PendingRedrive), from, to)
}

// AbortChildren marks a stopped Map Run's running children as aborted, and returns how many items each has.
func (tx *Tx) AbortChildren(r *MapRun) (items []int64, err error) {
	return collect(tx.querier, scanNumber, `
		UPDATE map_children SET status = $2, stopped_at = $3 WHERE map_run = $1 AND status = 'RUNNING' AND `+exceptional+` RETURNING items`,
		r.ID, string(interp.Aborted), micros(r.StoppedAt))
}
