package auth

import "time"

// An expiry is the time from which a key is refused. The zero expiry is never.
type expiry time.Time

func (e *expiry) UnmarshalText(text []byte) error {
	at, err := ParseTime(string(text))
	*e = expiry(at)
	return err
}

func (e expiry) hasPassed() bool { return !time.Time(e).IsZero() && !time.Now().Before(time.Time(e)) }

// ParseTime reads a time with its zone, or a date, which stands for its first moment in UTC.
func ParseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, valueError("must be a date such as 2027-03-01, or a time such as 2027-03-01T12:00:00Z")
}
