package coupon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

func (d *Definition) checkEarlyAccess() error {
	early := d.EarlyAccess
	if early == nil {
		return nil
	}
	early.StartsAt = early.StartsAt.UTC().Truncate(time.Millisecond)
	return problem.First(
		check(!HasDraw(d.Allocation), "{early_access} cannot be combined with the allocation %s, whose one draw gives every entry the same chance", d.Allocation),
		check(d.Rounds == nil, "{early_access} cannot be combined with {rounds}, which put stock on sale for everybody at once"),
		check(len(early.Audience.Lists()) > 0, "{early_access.audience} must name a list, to say who may claim early"),
		checkAudience("early_access.audience", &early.Audience),
		check(early.StartsAt.UnixMilli() > 0, "{early_access.starts_at} is required, and must be after 1970"),
		check(d.StartsAt != nil, "{starts_at} is required with {early_access}; to open the sale to everybody now, remove both"),
		check(inOrder(&early.StartsAt, d.StartsAt), "{early_access.starts_at} must be earlier than {starts_at}; to open the sale to everybody sooner, remove {early_access} too"),
	)
}

func checkAudience(field string, a *stock.Audience) error {
	if a == nil {
		return nil
	}
	return problem.First(
		check(len(a.Lists()) <= maxLists, "%s may name at most %d lists", problem.Field(field), maxLists),
		check(!slices.ContainsFunc(a.Lists(), func(id string) bool { return !ValidID(id) }),
			"%s: a list's id is 1 to %d of the characters A-Z a-z 0-9 - _", problem.Field(field), maxID),
	)
}

// EarlyStart returns when the sale opens for the audience of its early access. It returns nil if there is none, and once the sale has
// started for everybody.
func (c *Coupon) EarlyStart(now time.Time) *time.Time {
	if c.EarlyAccess == nil || c.StateAt(now, 0) != Upcoming {
		return nil
	}
	return &c.EarlyAccess.StartsAt
}

// OpenEarly reports whether the sale is open to the audience of its early access, and to nobody else yet.
func (c *Coupon) OpenEarly(now time.Time) bool {
	start := c.EarlyStart(now)
	return start != nil && !now.Before(*start) && !c.Paused
}

// WithEarlyAccess returns the ids of up to limit coupons that have early access and have not started for everybody, the soonest first.
func WithEarlyAccess(ctx context.Context, db store.Querier, onlyListed bool, limit int) (ids []string, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM coupons WHERE early_access IS NOT NULL AND archived_at IS NULL AND starts_at > now()
		AND (listed OR NOT $1) ORDER BY (early_access ->> 'starts_at')::timestamptz, id LIMIT $2)`, onlyListed, limit).Scan(&ids)
	if err != nil {
		return nil, fmt.Errorf("list the coupons with early access: %w", err)
	}
	return ids, nil
}
