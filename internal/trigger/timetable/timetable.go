// Package timetable says when an at, rate or cron expression fires. It takes the time as an argument.
package timetable

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for a machine or a container without zoneinfo
)

// A Spec is a schedule expression, with all else that decides when it fires.
type Spec struct {
	Expression string    `json:"expression"`
	Zone       string    `json:"zone,omitzero"`  // an IANA name, or empty for UTC
	Start      time.Time `json:"start,omitzero"` // a rate's first firing
	End        time.Time `json:"end,omitzero"`   // as in AWS, an at expression ignores this and Start
}

// A Timetable is the times of a Spec. It is safe for concurrent use.
type Timetable struct {
	start, end time.Time
	next       func(after time.Time) (time.Time, bool)
	once       bool
}

// Next returns the first firing later than the given time, or false if there is none.
func (t *Timetable) Next(after time.Time) (time.Time, bool) {
	if after.Before(t.start) {
		after = t.start.Add(-time.Nanosecond)
	}
	next, ok := t.next(after)
	if !ok || !t.end.IsZero() && next.After(t.end) {
		return time.Time{}, false
	}
	return next.UTC(), true
}

// IsRate reports whether an expression is a rate, whose firings are counted from its start.
func IsRate(expression string) bool { return strings.HasPrefix(expression, "rate(") }

// Once reports whether the expression is an at expression.
func (t *Timetable) Once() bool { return t.once }

var (
	expressionForm = regexp.MustCompile(`^(at|rate|cron)\((.*)\)$`)
	rateForm       = regexp.MustCompile(`^(\d+) *(minute|hour|day)(s?)$`)
	rateUnits      = map[string]int64{"minute": 60, "hour": 60 * 60, "day": 24 * 60 * 60}
)

// Parse reads a schedule's Spec.
func Parse(spec Spec) (*Timetable, error) {
	zone, err := time.LoadLocation(spec.Zone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is not an IANA time zone, such as Europe/Paris", spec.Zone)
	}
	form := expressionForm.FindStringSubmatch(spec.Expression)
	if form == nil {
		return nil, errors.New("an expression is at(...), rate(...) or cron(...)")
	}
	t := &Timetable{start: spec.Start, end: spec.End}
	switch text := strings.TrimSpace(form[2]); form[1] {
	case "at":
		t = &Timetable{once: true}
		t.next, err = parseAt(text, zone)
	case "rate":
		t.next, err = parseRate(text, spec.Start)
	default:
		t.next, err = parseCron(text, zone)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// CheckForRule checks the ScheduleExpression of an EventBridge rule, which is stricter than a schedule's.
func CheckForRule(expression string) error {
	form := expressionForm.FindStringSubmatch(expression)
	if form == nil || form[1] == "at" {
		return errors.New("a rule's expression is rate(...) or cron(...)")
	}
	if _, err := Parse(Spec{Expression: expression}); err != nil || form[1] == "cron" {
		return err
	}
	if rate := rateForm.FindStringSubmatch(form[2]); rate == nil || !strings.Contains(form[2], " ") || (rate[1] == "1") != (rate[3] == "") {
		return errors.New("a rule's rate is written as rate(1 hour) or rate(5 hours), with a singular unit only after 1")
	}
	return nil
}

func parseAt(text string, zone *time.Location) (func(time.Time) (time.Time, bool), error) {
	wall, err := time.Parse("2006-01-02T15:04:05", text)
	if err != nil {
		return nil, errors.New("a time is written as at(yyyy-mm-ddThh:mm:ss)")
	}
	at, _ := instant(wall, zone)
	return func(after time.Time) (time.Time, bool) { return at, at.After(after) }, nil
}

func parseRate(text string, start time.Time) (func(time.Time) (time.Time, bool), error) {
	form := rateForm.FindStringSubmatch(text)
	if form == nil {
		return nil, errors.New("a rate is a whole number and then minutes, hours or days")
	}
	count, err := strconv.ParseInt(form[1], 10, 32)
	if err != nil || count == 0 {
		return nil, errors.New("a rate's number is from 1 to 2147483647")
	}
	period := count * rateUnits[form[2]] // in seconds, since a Duration ends at 292 years
	return func(after time.Time) (time.Time, bool) {
		next := time.Unix(start.Unix()+(after.Unix()-start.Unix())/period*period, int64(start.Nanosecond()))
		if !next.After(after) {
			next = time.Unix(next.Unix()+period, int64(start.Nanosecond()))
		}
		return next, next.Year() <= years.last
	}, nil
}

// instant returns when a zone's clocks first show the time that wall shows in UTC. If they skip it, it
// returns when they would have shown it, and false.
func instant(wall time.Time, zone *time.Location) (_ time.Time, exists bool) {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(wall.AddDate(0, 0, -1)), offset(wall.AddDate(0, 0, 1))
	for _, candidate := range []time.Duration{before, after} {
		if t := wall.Add(-candidate); offset(t) == candidate {
			return t, true
		}
	}
	return wall.Add(-before), false
}
