package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stepstead/stepstead/codec"
)

// A TriggerKind is a kind of record in the table of triggers. It is also the topic that is notified when one of them changes.
type TriggerKind string

// Rules, schedules, pipes and webhooks fire. The other kinds only serve them.
const (
	Bus            TriggerKind = "bus"
	Rule           TriggerKind = "rule"
	APIDestination TriggerKind = "api-destination"
	ScheduleGroup  TriggerKind = "schedule-group"
	Schedule       TriggerKind = "schedule"
	Pipe           TriggerKind = "pipe"
	Webhook        TriggerKind = "webhook"
)

// ErrTriggerExists reports an ARN that another trigger has.
var ErrTriggerExists = errors.New("the trigger already exists")

// A Trigger is a record of any [TriggerKind].
type Trigger struct {
	ARN  string
	Kind TriggerKind
	// Parent is the name of a rule's bus or of a schedule's group.
	Parent, Name string
	Enabled      bool
	// Spec is JSON, whose shape depends on the kind.
	Spec []byte
	// NextFiringAt is zero unless the trigger is to fire at a known time.
	NextFiringAt time.Time

	// Revision is random, and new with each insert and update. The store sets it, and the rest.
	Revision             int64
	CreatedAt, UpdatedAt time.Time
	LastFiring           Firing
	// Trouble is what [Store.SetTrouble] was last given.
	Trouble string
}

// A Firing says when a trigger fired and what came of it. The result is stored in clear.
type Firing struct {
	At     time.Time
	Result string
}

// TriggerTags names the trigger with the given ARN.
func TriggerTags(arn string) Taggable { return Taggable{"triggers", triggerTags, arn} }

const selectTriggers = `
	SELECT arn, kind, parent, name, enabled, next_firing_at, revision, created_at, updated_at, last_firing_at, last_result, spec, trouble FROM triggers `

func (q Reader) scanTrigger(row scanner) (t Trigger, err error) {
	var sealed, trouble []byte
	err = row.Scan(&t.ARN, &t.Kind, &t.Parent, &t.Name, &t.Enabled, (*micros)(&t.NextFiringAt), &t.Revision,
		(*micros)(&t.CreatedAt), (*micros)(&t.UpdatedAt), (*micros)(&t.LastFiring.At), &t.LastFiring.Result, &sealed, &trouble)
	if err == nil {
		t.Spec, err = q.specCell(t.ARN).open(sealed)
	}
	if err == nil && trouble != nil {
		err = q.store.installationKey().cell(triggerTrouble, t.ARN).openJSON(trouble, &t.Trouble)
	}
	return t, err
}

// scanAnyTrigger gives a damaged trigger no Spec, so that it does not hide the others of a query.
func (q Reader) scanAnyTrigger(row scanner) (Trigger, error) {
	t, err := q.scanTrigger(row)
	if errors.Is(err, codec.ErrCorrupt) {
		return t, nil
	}
	return t, err
}

func (q Reader) specCell(arn string) cell { return q.store.installationKey().cell(triggerSpec, arn) }

// Trigger returns the trigger with the given ARN.
func (q Reader) Trigger(arn string) (Trigger, error) {
	return q.scanTrigger(q.row(selectTriggers+`WHERE arn = $1`, arn))
}

// Trigger is [Reader.Trigger] outside a write.
func (s *Store) Trigger(ctx context.Context, arn string) (Trigger, error) {
	return WithKeys(ctx, s, func(q Reader) (Trigger, error) { return q.Trigger(arn) })
}

// LockTrigger returns a trigger that nobody else can change or delete until tx ends.
func (tx *Tx) LockTrigger(arn string) (Trigger, error) {
	return tx.scanTrigger(tx.row(selectTriggers+`WHERE arn = $1 FOR UPDATE`, arn))
}

// A TriggerFilter picks triggers. Each field that is set narrows it.
type TriggerFilter struct {
	Scope              Scope
	Kind               TriggerKind
	Parent, NamePrefix string
}

func (f TriggerFilter) where() (where string, args []any) {
	where = `WHERE TRUE`
	for _, condition := range [][2]string{
		{`account = `, f.Scope.Account}, {`region = `, f.Scope.Region}, {`kind = `, string(f.Kind)}, {`parent = `, f.Parent}, {`name >= `, f.NamePrefix},
	} {
		if condition[1] != "" {
			args = append(args, condition[1])
			where += ` AND ` + condition[0] + placeholder(len(args))
		}
	}
	if f.NamePrefix != "" {
		args = append(args, f.NamePrefix+"\x7f") // names are printable ASCII
		where += ` AND name < ` + placeholder(len(args))
	}
	return where, args
}

// Triggers lists triggers by ARN.
func (s *Store) Triggers(ctx context.Context, filter TriggerFilter, page Page) (triggers []Trigger, next Position, err error) {
	where, args := filter.where()
	triggers, err = WithKeys(ctx, s, func(q Reader) (triggers []Trigger, err error) {
		triggers, next, err = collectPage(q.querier, page, q.scanTrigger, func(t Trigger) Position { return Position{Text: t.ARN} },
			selectTriggers+where+` AND arn > `+placeholder(len(args)+1)+` ORDER BY arn`, append(args, page.After.Text)...)
		return triggers, err
	})
	return triggers, next, err
}

// CountTriggers returns how many triggers a filter picks.
func (q Reader) CountTriggers(filter TriggerFilter) (int64, error) {
	where, args := filter.where()
	return scanNumber(q.row(`SELECT COUNT(*) FROM triggers `+where, args...))
}

// EnabledTriggers returns the revision of each enabled trigger that a filter picks, by ARN.
func (q Reader) EnabledTriggers(filter TriggerFilter) (map[string]int64, error) {
	where, args := filter.where()
	revisions := map[string]int64{}
	return revisions, q.each(func(row scanner) error {
		var arn string
		var revision int64
		err := row.Scan(&arn, &revision)
		revisions[arn] = revision
		return err
	}, `SELECT arn, revision FROM triggers `+where+` AND enabled`, args...)
}

// TriggersWithARNs returns those of some triggers that exist, in one round trip. One that is damaged has no Spec.
func (q Reader) TriggersWithARNs(arns []string) (triggers []Trigger, err error) {
	argLists := make([][]any, len(arns))
	for i, arn := range arns {
		argLists[i] = []any{arn}
	}
	err = q.eachOf(func(row scanner) error {
		t, err := q.scanAnyTrigger(row)
		triggers = append(triggers, t)
		return err
	}, selectTriggers+`WHERE arn = $1`, argLists)
	return triggers, err
}

// InsertTrigger adds a trigger, or returns ErrTriggerExists.
func (tx *Tx) InsertTrigger(t *Trigger, tags Tags) error {
	if len(tags) > MaxTags {
		return ErrTooManyTags
	}
	t.Revision, t.CreatedAt = newRevision(), tx.store.Now()
	t.UpdatedAt = t.CreatedAt
	scope := ScopeOf(t.ARN)
	count, err := tx.count(`
		INSERT INTO triggers (arn, kind, account, region, parent, name, enabled, next_firing_at, revision, created_at, updated_at, spec, tags)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10, $11, $12) ON CONFLICT DO NOTHING`,
		t.ARN, string(t.Kind), scope.Account, scope.Region, t.Parent, t.Name, t.Enabled, micros(t.NextFiringAt), t.Revision, micros(t.CreatedAt),
		tx.specCell(t.ARN).seal(t.Spec), tx.store.tagCell(TriggerTags(t.ARN)).sealJSON(tags))
	if err != nil || count == 0 {
		return cmp.Or(err, ErrTriggerExists)
	}
	return tx.noteChange(t.Kind)
}

// UpdateTrigger writes Enabled, Spec and NextFiringAt. It returns ErrRaced unless the stored trigger has t's revision.
func (tx *Tx) UpdateTrigger(t *Trigger) error {
	revision, now := newRevision(), tx.store.Now()
	count, err := tx.count(`UPDATE triggers SET enabled = $3, next_firing_at = $4, revision = $5, updated_at = $6, spec = $7 WHERE arn = $1 AND revision = $2`,
		t.ARN, t.Revision, t.Enabled, micros(t.NextFiringAt), revision, micros(now), tx.specCell(t.ARN).seal(t.Spec))
	if err != nil || count == 0 {
		return cmp.Or(err, ErrRaced)
	}
	t.Revision, t.UpdatedAt = revision, now
	return tx.noteChange(t.Kind)
}

// MoveNextFiring changes only the next firing. It reports false if that or the revision is no longer t's.
func (tx *Tx) MoveNextFiring(t Trigger, next time.Time) (moved bool, err error) {
	count, err := tx.count(`UPDATE triggers SET next_firing_at = $4 WHERE arn = $1 AND revision = $2 AND next_firing_at = $3`,
		t.ARN, t.Revision, micros(t.NextFiringAt), micros(next))
	return count > 0, err
}

// DeleteTrigger deletes a trigger, if it is there.
func (tx *Tx) DeleteTrigger(t Trigger) error {
	return cmp.Or(tx.exec(`DELETE FROM triggers WHERE arn = $1`, t.ARN), tx.noteChange(t.Kind))
}

// DeleteTriggers deletes all that a filter picks. The filter must have a kind.
func (tx *Tx) DeleteTriggers(filter TriggerFilter) error {
	where, args := filter.where()
	return cmp.Or(tx.exec(`DELETE FROM triggers `+where, args...), tx.noteChange(filter.Kind))
}

func newRevision() int64 { return 1 + rand.Int64N(math.MaxInt64) }

func (tx *Tx) noteChange(kind TriggerKind) error {
	if tx.Notify(string(kind)); kind != Rule {
		return nil
	}
	return tx.exec(`UPDATE installation SET rules_revision = $1`, newRevision())
}

// rulesRevision is SQL for [Tx.RulesRevision].
const rulesRevision = `(SELECT rules_revision FROM installation)`

// RulesRevision returns a number that each change to any rule replaces. Locking
// or inserting an execution reads it too, and it then costs no round trip.
func (tx *Tx) RulesRevision() (revision int64, err error) {
	if tx.rulesRevision == nil {
		return scanNumber(tx.row(`SELECT ` + rulesRevision))
	}
	return *tx.rulesRevision, nil
}

// SaveFirings writes the last firings of some triggers, by ARN, unless later ones are there.
func (s *Store) SaveFirings(ctx context.Context, firings map[string]Firing) error {
	arns := slices.Sorted(maps.Keys(firings)) // in one order, so that two cannot deadlock
	return s.Write(ctx, func(tx *Tx) (err error) {
		for i := 0; i < len(arns) && err == nil; i++ {
			firing := firings[arns[i]]
			err = tx.exec(`UPDATE triggers SET last_firing_at = $2, last_result = $3 WHERE arn = $1 AND last_firing_at <= $2`,
				arns[i], micros(firing.At), firing.Result)
		}
		return err
	})
}
