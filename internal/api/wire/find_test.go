package wire

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	now, zone := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), time.FixedZone("", 3600)
	for _, test := range []struct {
		text string
		zone *time.Location
		want string // empty for a refusal
	}{
		{"90m", nil, "2027-01-04 10:30:00"},
		{"7d", nil, "2026-12-28 12:00:00"},
		{"2027-01-04T09:30Z", nil, "2027-01-04 09:30:00"},
		{"2027-01-04T09:30:15.5-02:00", zone, "2027-01-04 11:30:15"},
		{"2027-01-04 09:30", zone, "2027-01-04 08:30:00"},
		{"2027-01-04", zone, "2027-01-03 23:00:00"},
		{"2027-01-04 09:30", nil, ""},
		{"-2h", zone, ""},
		{"2", zone, ""},
		{"01/04/2027", zone, ""},
	} {
		got, err := ParseTime(test.text, now, test.zone)
		if (err != nil) != (test.want == "") || (err == nil && got.UTC().Format(time.DateTime) != test.want) {
			t.Errorf("%s gave %v, %v; want %q", test.text, got, err, test.want)
		}
	}
}
