package timetable

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// netresearch/go-cron is not used: it counts days from Sunday = 0, and fires at a time that daylight saving skips.

// A field is one of the six parts of a cron expression.
type field struct {
	name        string
	first, last int
	names       []string
}

var (
	minutes   = field{"minutes", 0, 59, nil}
	hours     = field{"hours", 0, 23, nil}
	monthDays = field{"day-of-month", 1, 31, nil}
	months    = field{"month", 1, 12, strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")}
	weekdays  = field{"day-of-week", 1, 7, strings.Fields("SUN MON TUE WED THU FRI SAT")}
	years     = field{"year", 1970, 2199, nil}
	weeks     = field{"the number after #", 1, 5, nil}
	daysLeft  = field{"the number after L-", 0, 30, nil}
)

func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.first + i, nil
	}
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || int(n) < f.first || int(n) > f.last {
		return 0, fmt.Errorf("%s is from %d to %d, and cannot be %q", f.name, f.first, f.last, text)
	}
	return int(n), nil
}

// list reads values, ranges and steps, and returns the values in order. A range such as 20-2 wraps around.
func (f field) list(text string) (values []int, err error) {
	for item := range strings.SplitSeq(text, ",") {
		span, stepText, stepped := strings.Cut(item, "/")
		fromText, toText, ranged := strings.Cut(span, "-")
		from, to, step := f.first, f.last, 1
		var fromErr, toErr, stepErr error
		if span != "*" && (span != "" || !stepped) {
			if from, fromErr = f.value(fromText); ranged {
				to, toErr = f.value(toText)
			} else if !stepped {
				to = from
			}
		}
		if stepped {
			step, stepErr = field{"a step of " + f.name, 1, f.last, nil}.value(stepText)
		}
		if err := cmp.Or(fromErr, toErr, stepErr); err != nil {
			return nil, err
		}
		size := f.last - f.first + 1
		if to < from {
			if f.name == years.name {
				return nil, fmt.Errorf("the years %s run backwards", span)
			}
			to += size
		}
		for n := from; n <= to; n += step {
			values = append(values, f.first+(n-f.first)%size)
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

type cron struct {
	minutes, hours, months, years []int
	firesOn                       func(day time.Time) bool
	zone                          *time.Location
}

func parseCron(text string, zone *time.Location) (func(time.Time) (time.Time, bool), error) {
	parts := strings.Fields(strings.ToUpper(text))
	if len(parts) != 6 {
		return nil, errors.New("cron has six fields: minutes, hours, day-of-month, month, day-of-week and year")
	}
	c := cron{zone: zone}
	var errs [5]error
	c.minutes, errs[0] = minutes.list(parts[0])
	c.hours, errs[1] = hours.list(parts[1])
	c.months, errs[2] = months.list(parts[3])
	c.years, errs[3] = years.list(parts[5])
	switch monthDay, weekday := parts[2], parts[4]; {
	case (monthDay == "?") == (weekday == "?"):
		errs[4] = errors.New("exactly one of day-of-month and day-of-week must be ?")
	case weekday == "?":
		c.firesOn, errs[4] = parseMonthDays(monthDay)
	default:
		c.firesOn, errs[4] = parseWeekdays(weekday)
	}
	return c.next, cmp.Or(errs[:]...)
}

// parseMonthDays reads a list, or one day: 3W, L, LW, L-2 or L-2W.
func parseMonthDays(text string) (_ func(time.Time) bool, err error) {
	text, workday := strings.CutSuffix(text, "W")
	var number int // counted back from the last day if it is not positive
	switch back, fromEnd := strings.CutPrefix(text, "L-"); {
	case text == "L":
	case fromEnd:
		number, err = daysLeft.value(back)
		number = -number
	case workday:
		number, err = monthDays.value(text)
	default:
		list, err := monthDays.list(text)
		return func(day time.Time) bool { return slices.Contains(list, day.Day()) }, err
	}
	return func(day time.Time) bool {
		n, last := number, lastDay(day)
		if n <= 0 {
			n += last
		}
		if workday && n >= 1 && n <= last {
			n = nearestWorkday(day.AddDate(0, 0, n-day.Day()))
		}
		return day.Day() == n
	}, err
}

func lastDay(inMonth time.Time) int {
	return time.Date(inMonth.Year(), inMonth.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// nearestWorkday returns the nearest day from Monday to Friday in the same month.
func nearestWorkday(day time.Time) int {
	switch n, weekday := day.Day(), day.Weekday(); {
	case weekday == time.Saturday && n == 1:
		return 3
	case weekday == time.Saturday:
		return n - 1
	case weekday == time.Sunday && n == lastDay(day):
		return n - 2
	case weekday == time.Sunday:
		return n + 1
	default:
		return n
	}
}

// parseWeekdays reads a list, or one day: 3#2, 6L or L.
func parseWeekdays(text string) (func(time.Time) bool, error) {
	weekday := func(day time.Time) int { return int(day.Weekday()) + 1 }
	if text == "L" {
		text = "SAT"
	}
	if name, weekText, found := strings.Cut(text, "#"); found {
		n, err := weekdays.value(name)
		week, weekErr := weeks.value(weekText)
		return func(day time.Time) bool { return weekday(day) == n && (day.Day()+6)/7 == week }, cmp.Or(err, weekErr)
	}
	if name, found := strings.CutSuffix(text, "L"); found {
		n, err := weekdays.value(name)
		return func(day time.Time) bool { return weekday(day) == n && day.Day()+7 > lastDay(day) }, err
	}
	list, err := weekdays.list(text)
	return func(day time.Time) bool { return slices.Contains(list, weekday(day)) }, err
}

// next goes through the times that the zone's clocks show. As in AWS, a time that they skip does not fire,
// and one that they repeat fires only the first time.
func (c cron) next(after time.Time) (time.Time, bool) {
	_, offset := after.In(c.zone).Zone()
	shown := after.UTC().Add(time.Duration(offset) * time.Second)
	for day := shown.Truncate(24 * time.Hour); day.Year() <= c.years[len(c.years)-1]; day = day.AddDate(0, 0, 1) {
		if !slices.Contains(c.months, int(day.Month())) || !c.firesOn(day) || !slices.Contains(c.years, day.Year()) {
			continue
		}
		for _, hour := range c.hours {
			for _, minute := range c.minutes {
				wall := day.Add(time.Duration(hour*60+minute) * time.Minute)
				if !wall.After(shown) {
					continue
				}
				if t, exists := instant(wall, c.zone); exists && t.After(after) {
					return t, true
				}
			}
		}
	}
	return time.Time{}, false
}
