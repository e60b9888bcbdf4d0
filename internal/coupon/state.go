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
func (c *Coupon) StateAt(now time.Time, available int64) State {
	switch {
	case c.ArchivedAt != nil, c.EndsAt != nil && !now.Before(*c.EndsAt):
		return Ended
	case c.StartsAt != nil && now.Before(*c.StartsAt):
		return Upcoming
	case c.Paused:
		return Paused
	case available == 0:
		return SoldOut
	default:
		return Open
	}
}
