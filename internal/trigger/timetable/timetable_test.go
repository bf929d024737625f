package timetable

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const layout = "2006-01-02T15:04"

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(layout, text)
	require.NoError(t, err)
	return parsed
}

// firings lists up to three firings from the Spec's start.
func firings(t *testing.T, spec Spec) string {
	t.Helper()
	table, err := Parse(spec)
	require.NoError(t, err, spec.Expression)
	var times []string
	for at, ok := table.Next(time.Time{}); ok && len(times) < 3; at, ok = table.Next(at) {
		times = append(times, at.Format(layout))
	}
	return strings.Join(times, " ")
}

func TestFirings(t *testing.T) {
	start := utc(t, "2027-01-01T00:00") // a Friday
	for expression, want := range map[string]string{
		"at(2026-11-20T13:00:00)":      "2026-11-20T13:00",
		"rate(90 minutes)":             "2027-01-01T00:00 2027-01-01T01:30 2027-01-01T03:00",
		"rate(1 days)":                 "2027-01-01T00:00 2027-01-02T00:00 2027-01-03T00:00",
		"rate(2147483647 days)":        "2027-01-01T00:00",
		"cron(1/10 * * * ? *)":         "2027-01-01T00:01 2027-01-01T00:11 2027-01-01T00:21",
		"cron(0 23-1 ? * sat *)":       "2027-01-02T00:00 2027-01-02T01:00 2027-01-02T23:00",
		"cron(0 18 ? * MON-FRI *)":     "2027-01-01T18:00 2027-01-04T18:00 2027-01-05T18:00",
		"cron(0 0 ? * 1 *)":            "2027-01-03T00:00 2027-01-10T00:00 2027-01-17T00:00",
		"cron(0 0 ? * L *)":            "2027-01-02T00:00 2027-01-09T00:00 2027-01-16T00:00",
		"cron(15 10 ? * 6L 2022-2027)": "2027-01-29T10:15 2027-02-26T10:15 2027-03-26T10:15",
		"cron(0 0 ? * 3#2 *)":          "2027-01-12T00:00 2027-02-09T00:00 2027-03-09T00:00",
		"cron(0 0 ? * FRI#5 *)":        "2027-01-29T00:00 2027-04-30T00:00 2027-07-30T00:00",
		"cron(0 0 L FEB ? *)":          "2027-02-28T00:00 2028-02-29T00:00 2029-02-28T00:00",
		"cron(0 0 L-2 * ? *)":          "2027-01-29T00:00 2027-02-26T00:00 2027-03-29T00:00",
		"cron(0 0 LW * ? *)":           "2027-01-29T00:00 2027-02-26T00:00 2027-03-31T00:00",
		"cron(0 0 1W 5,8,9 ? *)":       "2027-05-03T00:00 2027-08-02T00:00 2027-09-01T00:00",
		"cron(0 0 31W * ? *)":          "2027-01-29T00:00 2027-03-31T00:00 2027-05-31T00:00",
		"cron(0 0 29 2 ? 2096,2100/4)": "2096-02-29T00:00 2104-02-29T00:00 2108-02-29T00:00",
		"cron(0 0 1 */6 ? 2030)":       "2030-01-01T00:00 2030-07-01T00:00",
		"cron(0 0 30 2 ? *)":           "",
	} {
		assert.Equal(t, want, firings(t, Spec{Expression: expression, Start: start}), expression)
	}
	bounded := Spec{Expression: "rate(1 hour)", Start: start, End: start.Add(time.Hour)}
	assert.Equal(t, "2027-01-01T00:00 2027-01-01T01:00", firings(t, bounded))
	bounded.Expression = "at(2028-01-01T00:00:00)"
	assert.Equal(t, "2028-01-01T00:00", firings(t, bounded))
}

func TestDaylightSaving(t *testing.T) {
	for _, c := range []struct{ expression, zone, start, want string }{
		{"cron(30 2 * * ? *)", "America/Los_Angeles", "2027-03-13T00:00", "2027-03-13T10:30 2027-03-15T09:30 2027-03-16T09:30"},
		{"cron(30 1 * * ? *)", "America/Los_Angeles", "2027-11-06T00:00", "2027-11-06T08:30 2027-11-07T08:30 2027-11-08T09:30"},
		{"cron(30 2 * * ? *)", "Europe/Paris", "2027-10-30T00:00", "2027-10-30T00:30 2027-10-31T00:30 2027-11-01T01:30"},
		{"rate(1 day)", "Europe/Paris", "2027-10-30T12:00", "2027-10-30T12:00 2027-10-31T12:00 2027-11-01T12:00"},
		{"at(2027-03-14T02:30:00)", "America/Los_Angeles", "2027-01-01T00:00", "2027-03-14T10:30"},
	} {
		assert.Equal(t, c.want, firings(t, Spec{Expression: c.expression, Zone: c.zone, Start: utc(t, c.start)}), c)
	}
}

func TestRefusals(t *testing.T) {
	for expression, reason := range map[string]string{
		"0 12 * * ? *":               "an expression is",
		"at(2027-01-01T00:00:00Z)":   "yyyy-mm-dd",
		"at(2027-02-30T00:00:00)":    "yyyy-mm-dd",
		"rate(0 minutes)":            "from 1",
		"rate(30 seconds)":           "minutes, hours or days",
		"cron(0 12 * * ?)":           "six fields",
		"cron(0 12 * * * *)":         "must be ?",
		"cron(0 12 ? * ? *)":         "must be ?",
		"cron(60 12 * * ? *)":        "minutes is from 0 to 59",
		"cron(1, 12 * * ? *)":        "minutes is from 0 to 59",
		"cron(0/0 12 * * ? *)":       "a step of minutes",
		"cron(0 12 ? * 0 *)":         "day-of-week is from 1 to 7",
		"cron(0 12 ? * 3#1,6#3 *)":   "after #",
		"cron(0 12 1,2W * ? *)":      "day-of-month",
		"cron(0 12 * * ? 2200)":      "year is from",
		"cron(0 12 * * ? 2030-2029)": "backwards",
	} {
		_, err := Parse(Spec{Expression: expression})
		assert.ErrorContains(t, err, reason, expression)
	}
	for _, zone := range []string{"Mars/Olympus", "Local"} {
		_, err := Parse(Spec{Expression: "rate(1 day)", Zone: zone})
		assert.ErrorContains(t, err, "not an IANA time zone")
	}
	for expression, valid := range map[string]bool{
		"rate(1 hour)": true, "rate(5 hours)": true, "cron(0 12 * * ? *)": true,
		"rate(1 hours)": false, "rate(5 hour)": false, "rate(5hours)": false, "rate( 5 hours )": false,
		"at(2027-01-01T00:00:00)": false, "cron(0 12 * * * *)": false,
	} {
		assert.Equal(t, valid, CheckForRule(expression) == nil, expression)
	}
}

// The other side watches the zone's clocks minute by minute, across a change of their offset.
func TestCronAgreesWithWatchingTheClock(t *testing.T) {
	zones := []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "Pacific/Chatham"}
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		zone, err := time.LoadLocation(zones[r.IntN(len(zones))])
		require.NoError(t, err)
		_, change := time.Date(2027+r.IntN(5), time.Month(1+r.IntN(7)), 1, 0, 0, 0, 0, zone).ZoneBounds()
		minute, step, hourList, skipped := r.IntN(60), 1+r.IntN(59), []int{r.IntN(4), r.IntN(4), 23}, r.IntN(7)
		expression := fmt.Sprintf("cron(%d/%d %d,%d,23 ? * %d-%d *)", minute, step, hourList[0], hourList[1], (skipped+1)%7+1, (skipped+6)%7+1)
		table, err := Parse(Spec{Expression: expression, Zone: zone.String()})
		require.NoError(t, err)

		seen := map[string]bool{}
		since := change.Add(-48 * time.Hour)
		for now := since.Add(time.Minute); now.Before(change.Add(48 * time.Hour)); now = now.Add(time.Minute) {
			clock := now.In(zone)
			if clock.Minute() < minute || (clock.Minute()-minute)%step != 0 || !slices.Contains(hourList, clock.Hour()) ||
				int(clock.Weekday()) == skipped || seen[clock.Format(layout)] {
				continue
			}
			seen[clock.Format(layout)] = true
			for _, after := range []time.Time{since, since.Add(time.Duration(r.Int64N(int64(now.Sub(since)))))} {
				next, _ := table.Next(after)
				require.Equal(t, now.UTC(), next, "%s in %s after %s", expression, zone, after)
			}
			since = now
		}
		require.NotEmpty(t, seen)
	}
}

func TestARateKeepsItsPhase(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		start, count := time.UnixMilli(r.Int64N(2e12)), 1+r.IntN(5000)
		period := time.Duration(count) * time.Minute
		table, err := Parse(Spec{Expression: fmt.Sprintf("rate(%d minutes)", count), Start: start})
		require.NoError(t, err)
		firing := start.Add(time.Duration(r.IntN(1000)) * period)
		for _, early := range []time.Duration{time.Nanosecond, 1 + time.Duration(r.Int64N(int64(period))), period} {
			next, _ := table.Next(firing.Add(-early))
			require.Equal(t, firing.UTC(), next)
		}
	}
}
