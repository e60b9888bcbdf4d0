package coupon

import "time"

// State is what a shopper would meet now.
type State string

// The states.
const (
	Upcoming State = "upcoming"
	Open     State = "open"
	Paused   State = "paused"
	SoldOut  State = "sold_out"
	Ended    State = "ended"
)

// StateAt returns the coupon's state, by the same order of rules as the claim script.
func (c *Coupon) StateAt(now time.Time, claimable int64) State {
	switch {
	case c.ArchivedAt != nil, !inOrder(&now, c.End()):
		return Ended
	case c.StartsAt != nil && now.Before(*c.StartsAt), c.Schedule != nil && c.Schedule.RoundAt(now.UnixMilli()).Start == 0:
		return Upcoming
	case c.Paused:
		return Paused
	case claimable == 0:
		return SoldOut
	default:
		return Open
	}
}
