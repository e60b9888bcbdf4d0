package coupon

import (
	"cmp"
	"reflect"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

func (d *Definition) checkRounds() error {
	r := d.Rounds
	if r == nil {
		return nil
	}
	r.TimeZone = cmp.Or(r.TimeZone, "UTC")
	if len(r.At) > maxRounds {
		return check(false, "{rounds.at} may list %d times at most", maxRounds)
	}
	return problem.First(
		r.Check(),
		checkRange("rounds.units", &r.Units, 1, maxNumber),
		checkRange("rounds.per_user_limit", &r.PerUserLimit, 0, maxUserLimit),
		check(r.PerUserLimit <= d.PerUserLimit, "{per_user_limit} covers all rounds, so it must be at least the %d of one round", r.PerUserLimit),
		check(d.Allocation == FirstCome, "{rounds} cannot be combined with the allocation %s", d.Allocation),
	)
}

// CountRounds says where the count of a coupon's rounds starts, after a change from before.
// claimed is the number of its units that were in claims at [Coupon.RoundsFrom].
func (c *Coupon) CountRounds(before *Coupon, now time.Time, claimed int64) {
	if c.Rounds == nil {
		c.Schedule = nil
		return
	}
	c.Rounds.TimeZone = cmp.Or(c.Rounds.TimeZone, "UTC")
	starts := millis(c.StartsAt)
	next := &stock.Schedule{Rounds: *c.Rounds, Since: max(starts, now.UnixMilli()+1)}
	switch sameStart := starts == millis(before.StartsAt); {
	case sameStart && reflect.DeepEqual(c.Rounds, before.Rounds):
		return
	case before.Schedule != nil && (sameStart || starts == 0): // the present round goes on
		next.Earlier = before.Schedule.RoundAt(now.UnixMilli())
	case starts > 0 && starts < next.Since:
		next.Since, next.Earlier.Allowance = starts, claimed
	default:
		next.Earlier.Allowance = claimed
	}
	c.Schedule = next
}

// RoundsFrom returns when rounds that are set now start to count, or now if that is later.
func (c *Coupon) RoundsFrom(now time.Time) time.Time {
	if c.StartsAt != nil && c.StartsAt.Before(now) {
		return *c.StartsAt
	}
	return now
}

// Claimable returns how many of the available units the rounds allow to be claimed.
func (c *Coupon) Claimable(now time.Time, available, claimed int64) int64 {
	if c.Schedule == nil {
		return available
	}
	return max(0, min(available, c.Schedule.RoundAt(now.UnixMilli()).Allowance-claimed))
}

// NextRound returns when the next round opens. It returns nil if the sale ends first, or if that round would give nobody anything new.
// The first round is announced whatever the stock, as any other opening is.
func (c *Coupon) NextRound(now time.Time, available, claimed int64) *time.Time {
	if c.Schedule == nil || c.ArchivedAt != nil {
		return nil
	}
	round := c.Schedule.RoundAt(now.UnixMilli())
	releases, renewsLimit := available > c.Claimable(now, available, claimed), available > 0 && round.Limit > 0
	if round.Start != 0 && !releases && !renewsLimit {
		return nil
	}
	next := new(time.UnixMilli(round.Next).UTC())
	if !inOrder(next, c.End()) || next.Year() > lastYear {
		return nil
	}
	return next
}

// NeverOpens reports whether the coupon waits for a first round that would come after its end.
func (c *Coupon) NeverOpens(now time.Time) bool {
	return c.Schedule != nil && c.StateAt(now, 0) == Upcoming && c.NextRound(now, 0, 0) == nil
}
