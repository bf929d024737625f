package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
)

// These keep each read and write of many children short, so that other executions hardly wait.
const (
	ChildrenPerWrite = 1000
	bytesPerWrite    = 1 << 20
)

// FillsWrite reports whether some children, with so many bytes of data, are enough for one write.
func FillsWrite(children, bytes int) bool {
	return children >= ChildrenPerWrite || bytes >= bytesPerWrite
}

// A Lineage says which child of which Map Run an execution is.
type Lineage struct {
	MapRun    int64  `json:"mapRun"`
	MapRunARN string `json:"mapRunArn"`
	ParentARN string `json:"parentArn,omitzero"` // only for labels; v0.1.0 left it out
	Ordinal   int64  `json:"ordinal"`
	Items     int64  `json:"items"`

	// State is the Map whose ItemProcessor it runs, and Label is that Map's name in ARNs.
	State string `json:"state"`
	Label string `json:"label"`
}

// labelled returns a machine's name or ARN as a child with the label has it. The label may be empty.
func labelled(machine, label string) string {
	if label == "" {
		return machine
	}
	return machine + "/" + label
}

// childOutcome is the stored form of how a child ended.
type childOutcome struct {
	Output  string       `json:"output,omitzero"`
	Failure *asl.Failure `json:"failure,omitzero"`
	// WhyNotRedrivable is set for an unsuccessful child that no redrive would run again.
	WhyNotRedrivable string `json:"whyNotRedrivable,omitzero"`
}

// childKey packs a child's Map Run and ordinal into the form of a UUID.
func childKey(mapRun, ordinal int64) (key uuid.UUID) {
	binary.BigEndian.PutUint64(key[:8], uint64(mapRun))
	binary.BigEndian.PutUint64(key[8:], uint64(ordinal))
	return key
}

// name fills in a child's name and ARN. They follow from its key, so they need no column
// and no index: the ARN of an Express child ends in its key.
func (r *MapRun) name(c *interp.Child) {
	key := childKey(r.ID, c.Ordinal)
	c.Name = uuid.NewMD5(key, nil).String()
	c.ARN = interp.ChildARN(r.MachineARN, r.Express, c.Name, key)
}

// ChildExecutionID is the same whenever a Standard child is admitted. So a store
// that was restored to before that finds the child's workflow, and repeats no call.
func (r *MapRun) ChildExecutionID(ordinal int64) string {
	id := uuid.NewSHA1(childKey(r.ID, ordinal), nil)
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(r.StartedAt.UnixMilli()))[2:]) // to sort by age, as from NewID
	return id.String()
}

const (
	childColumns = `ordinal, items, status, redrives, started_at, redriven_at, stopped_at`

	// Few children meet this condition, and a query that repeats it uses their partial index.
	exceptional = `status <> 'PENDING' AND status <> 'SUCCEEDED'`
)

func columnsOf(c *interp.Child) []any {
	return []any{&c.Ordinal, &c.Items, &c.Status, &c.RedriveCount, (*micros)(&c.StartedAt), (*micros)(&c.RedrivenAt), (*micros)(&c.StoppedAt)}
}

func (r *MapRun) scanChild(row scanner) (c interp.Child, err error) {
	err = row.Scan(columnsOf(&c)...)
	r.name(&c)
	return c, err
}

// childrenWithData returns the first children that meet a condition, whose arguments begin at $3.
// They are at most limit, and no more than hold about bytesPerWrite.
func (r *MapRun) childrenWithData(q querier, k key, limit int, condition string, args ...any) (children []interp.Child, err error) {
	rows := ` FROM map_children WHERE map_run = $1 AND ` + condition + ` ORDER BY ordinal LIMIT $2`
	if limit > 1 { // PostgreSQL sends every row that is asked for, wanted or not
		sizes, err := collect(q, scanNumber, `SELECT length(input) + COALESCE(length(outcome), 0)`+rows, append([]any{r.ID, limit}, args...)...)
		if err != nil {
			return nil, err
		}
		limit = 0
		for stored := int64(0); limit < len(sizes) && stored < bytesPerWrite; limit++ {
			stored += sizes[limit]
		}
	}
	maxBytes := bytesPerWrite // of the data as it is opened, which is larger
	err = q.each(func(row scanner) error {
		var c interp.Child
		var input, outcome []byte
		if err := row.Scan(append(columnsOf(&c), &input, &outcome)...); err != nil {
			return err
		}
		r.name(&c)
		if err := r.openChild(k, &c, input, outcome); err != nil {
			return err
		}
		children = append(children, c)
		if maxBytes -= len(c.Input) + len(c.Output); maxBytes <= 0 {
			return errEnough
		}
		return nil
	}, `SELECT `+childColumns+`, input, outcome`+rows, append([]any{r.ID, limit}, args...)...)
	return children, err
}

// ChildrenFrom returns the next few children from an ordinal on, with their data.
func (q Reader) ChildrenFrom(parent *Execution, r *MapRun, from int64, limit int) ([]interp.Child, error) {
	return r.childrenWithData(q.querier, q.store.keyOfExecution(parent), limit, `ordinal >= $3 AND ordinal < $4`, from, r.Total.Children)
}

// ChildrenIn is ChildrenFrom for those in a status, which must be neither pending nor succeeded.
func (q Reader) ChildrenIn(parent *Execution, r *MapRun, status interp.Status, from int64, limit int) ([]interp.Child, error) {
	return r.childrenWithData(q.querier, q.store.keyOfExecution(parent), limit, `status = $3 AND `+exceptional+` AND ordinal >= $4`, string(status), from)
}

// RunningChildren returns the ordinals of a Map Run's running children.
func (q Reader) RunningChildren(r *MapRun) ([]int64, error) {
	return collect(q.querier, scanNumber, `SELECT ordinal FROM map_children WHERE map_run = $1 AND status = 'RUNNING' AND `+exceptional, r.ID)
}

func (r *MapRun) openChild(k key, c *interp.Child, sealedInput, sealedOutcome []byte) (err error) {
	var outcome childOutcome
	if sealedOutcome != nil || c.Status == interp.Succeeded {
		err = k.cell(childOutcomeData, r.ID, c.Ordinal).openJSON(sealedOutcome, &outcome)
	}
	c.Output, c.Failure, c.WhyNotRedrivable = outcome.Output, outcome.Failure, outcome.WhyNotRedrivable
	return errors.Join(err, k.cell(childInput, r.ID, c.Ordinal).openText(sealedInput, &c.Input))
}

// A ChildFilter picks among the children that have started. Each field that is set narrows it.
type ChildFilter struct {
	Status   interp.Status
	Redriven *bool
}

// Children lists a Map Run's children without their data, the last item's first.
func (s *Store) Children(ctx context.Context, r *MapRun, filter ChildFilter, page Page) ([]interp.Child, Position, error) {
	before := r.Started
	if page.After != (Position{}) {
		before = page.After.Number - 1
	}
	query, args := `SELECT `+childColumns+` FROM map_children WHERE map_run = $1 AND ordinal < $2`, []any{r.ID, before}
	if filter.Status != "" {
		query, args = query+` AND status = $3`, append(args, string(filter.Status))
		if filter.Status != interp.Succeeded {
			query += ` AND ` + exceptional
		}
	}
	switch {
	case filter.Redriven == nil:
	case !*filter.Redriven:
		query += ` AND redrives = 0`
	case r.Redrives == 0:
		return nil, Position{}, nil
	default:
		query += ` AND redrives > 0`
	}
	position := func(c interp.Child) Position { return Position{Number: c.Ordinal + 1} }
	return collectPage(s.read(ctx), page, r.scanChild, position, query+` ORDER BY ordinal DESC`, args...)
}

// ExpressChild returns the Express execution with the given ARN, if a Map Run started it.
// It has no data until it is given to [Store.ChildWithData].
func (s *Store) ExpressChild(ctx context.Context, executionARN string) (*MapRun, interp.Child, error) {
	key, err := uuid.Parse(arn.Of(executionARN).LastPart())
	if err != nil {
		return nil, interp.Child{}, ErrNotFound
	}
	q := s.Read(ctx)
	r, err := q.MapRunOfExpressChild(executionARN)
	if err != nil {
		return nil, interp.Child{}, err
	}
	child, err := r.scanChild(q.row(`SELECT `+childColumns+` FROM map_children WHERE map_run = $1 AND ordinal = $2 AND ordinal < $3`,
		r.ID, int64(binary.BigEndian.Uint64(key[8:])), r.Started))
	if err == nil && child.ARN != executionARN {
		err = ErrNotFound
	}
	return r, child, err
}

// ChildWithData reads a child again, with its input and outcome.
func (s *Store) ChildWithData(ctx context.Context, r *MapRun, child interp.Child) (interp.Child, error) {
	return WithKeys(ctx, s, func(q Reader) (interp.Child, error) {
		revision, err := s.revisionOf(q.querier, r.ExecutionID)
		if err != nil {
			return interp.Child{}, err
		}
		children, err := r.childrenWithData(q.querier, s.keyOf(revision), 1, `ordinal = $3`, child.Ordinal)
		if len(children) == 0 {
			return interp.Child{}, cmp.Or(err, ErrNotFound)
		}
		return children[0], err
	})
}

// AwaitsRedrive reports whether a Standard child's Map Run is about to redrive it.
func (s *Store) AwaitsRedrive(ctx context.Context, child *Lineage) (bool, error) {
	return s.read(ctx).exists(`SELECT status FROM map_children WHERE map_run = $1 AND ordinal = $2 AND status = $3`,
		child.MapRun, child.Ordinal, string(interp.PendingRedrive))
}
