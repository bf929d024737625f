package trigger

import (
	"cmp"
	"hash/crc32"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
)

// ruleLead is how long after a rule is put its rate begins. Its targets come in a later request.
const ruleLead = 10 * time.Second

// A timing is what decides when a schedule or a rule fires. It has no expression if the trigger has no times.
type timing struct {
	timetable.Spec
	// delay is the schedule's place in its flexible window. It is the same for each firing, so that they stay in order.
	delay time.Duration
	// makeUpWithin is how late a firing may be made.
	makeUpWithin time.Duration
	deleteAfter  bool
}

func timingOf(record store.Trigger) (t timing, err error) {
	var targets []RuleTarget
	switch record.Kind {
	case store.Schedule:
		var s Schedule
		err = json.Unmarshal(record.Spec, &s, lenient)
		t.Spec, t.deleteAfter, targets = s.When, s.DeleteAfter, []RuleTarget{{Target: s.Target}}
		if s.WindowMinutes > 0 {
			t.delay = time.Duration(crc32.ChecksumIEEE([]byte(record.ARN))%uint32(s.WindowMinutes*60)) * time.Second
		}
	case store.Rule:
		var r Rule
		err = json.Unmarshal(record.Spec, &r, lenient)
		t.Expression, targets = r.Schedule, r.Targets
	default:
	}
	for _, target := range targets {
		t.makeUpWithin = max(t.makeUpWithin, cmp.Or(time.Duration(target.MaxAgeSeconds)*time.Second, MaxAge))
	}
	return t, err
}

// SetNextFiring sets the next firing of a record of any kind that is about to be saved. The old record is zero if there is none.
func SetNextFiring(record *store.Trigger, old store.Trigger, now time.Time) error {
	record.NextFiringAt = time.Time{}
	t, err := timingOf(*record)
	if err != nil || !record.Enabled || t.Expression == "" {
		return err
	}
	was, _ := timingOf(old) // a damaged record may be replaced
	if old.Enabled && t.Spec == was.Spec && t.delay == was.delay {
		record.NextFiringAt = old.NextFiringAt
		return nil
	}
	spec, from := t.Spec, now
	if spec.Start.IsZero() {
		spec.Start = now
	}
	if record.Kind == store.Rule && timetable.IsRate(spec.Expression) {
		spec.Start = now.Add(ruleLead)
	}
	table, err := timetable.Parse(spec)
	if err != nil {
		return err
	}
	if table.Once() && (t.Expression != was.Expression || t.Zone != was.Zone) {
		from = time.Time{} // a time that passed while the request was on its way must still fire
	}
	if first, ok := table.Next(from.Add(-time.Nanosecond)); ok {
		record.NextFiringAt = first.Add(t.delay)
	}
	return nil
}
