package ratelimit

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Bounds of a written rate.
const (
	maxCount = 10_000_000
	minPer   = time.Second // several exchanges must fit into a period
	maxPer   = 24 * time.Hour
)

// Rate is Count requests in each period of Per. The zero Rate allows everything.
type Rate struct {
	Count int
	Per   time.Duration
}

// IsOff reports whether r allows everything.
func (r Rate) IsOff() bool { return r.Count <= 0 || r.Per <= 0 }

// String returns the form that UnmarshalText reads.
func (r Rate) String() string {
	switch {
	case r.IsOff():
		return "off"
	case r.Per == time.Second:
		return fmt.Sprintf("%d/s", r.Count)
	case r.Per == time.Minute:
		return fmt.Sprintf("%d/m", r.Count)
	case r.Per == time.Hour:
		return fmt.Sprintf("%d/h", r.Count)
	default:
		return fmt.Sprintf("%d/%s", r.Count, r.Per)
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads "20/s", "100/m", "5/h", "10/15m" or "off". Empty text is
// an error, so that a blank setting cannot switch a limit off.
func (r *Rate) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	if written == "off" {
		*r = Rate{}
		return nil
	}
	number, period, _ := strings.Cut(written, "/")
	if period == "s" || period == "m" || period == "h" {
		period = "1" + period
	}
	count, countErr := strconv.Atoi(number)
	per, perErr := time.ParseDuration(period)
	switch {
	case countErr != nil || perErr != nil:
		return fmt.Errorf("%q is not a rate; write it like 20/s, 100/m, 10/15m or off", written)
	case count < 1 || count > maxCount:
		return fmt.Errorf("the count of rate %q must be from 1 to %d; for no limit write off", written, maxCount)
	case per < minPer || per > maxPer:
		return fmt.Errorf("the period of rate %q must be from 1s to 24h", written)
	}
	*r = Rate{Count: count, Per: per}
	return nil
}

// cost returns the time in which the allowance regains one request.
func (r Rate) cost() time.Duration { return max(r.Per/time.Duration(r.Count), 1) }

// busyAt returns how many requests make a key worth a word to Redis.
func (r Rate) busyAt() int { return min(max(r.Count/8, 2), r.Count) }
