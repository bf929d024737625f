package task

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// A Limit bounds the calls that all processes together make to one function, connection or queue. The zero Limit allows any.
type Limit struct {
	// MaxConcurrency is how many may be in flight.
	MaxConcurrency uint32 `koanf:"max-concurrency"`
	Rate           Rate   `koanf:"rate"`
}

// ErrorAtLimit names the failure of a call that was not sent, because its turn under a limit has not come yet.
const ErrorAtLimit = "Stepstead.AtLimit"

// A Rate is how often something may begin. The zero Rate has no bound.
type Rate struct {
	// Interval is the least time from one beginning to the next.
	Interval time.Duration
}

var ratePeriods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// UnmarshalText reads a count for each second, minute or hour, such as "5/s".
func (r *Rate) UnmarshalText(text []byte) error {
	countText, unit, _ := strings.Cut(string(text), "/")
	count, err := strconv.ParseUint(strings.TrimSpace(countText), 10, 32)
	period := ratePeriods[strings.TrimSpace(unit)]
	if err != nil || period == 0 || count == 0 || count > 1_000_000 {
		return errors.New("must be a whole number from 1 to 1000000 for each second, minute or hour, such as 5/s, 30/m or 100/h")
	}
	r.Interval = period / time.Duration(count)
	return nil
}
