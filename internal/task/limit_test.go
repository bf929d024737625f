package task

import (
	"testing"
	"time"
)

func TestRates(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"5/s": 200 * time.Millisecond, "30 / m": 2 * time.Second, "1/h": time.Hour, "1000000/s": time.Microsecond,
		"": 0, "5": 0, "0/s": 0, "-1/s": 0, "0.5/s": 0, "5/ms": 0, "1000001/h": 0,
	} {
		var rate Rate
		if err := rate.UnmarshalText([]byte(text)); rate.Interval != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives the interval %v, %v", text, rate.Interval, err)
		}
	}
}
