package coupon

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock/oplog"
)

// The values of Allocation.
const (
	FirstCome = "first_come"
	Line      = "line"
	Raffle    = "raffle"
	Waitlist  = "waitlist"
)

// HasDraw reports whether an allocation shuffles its entries, and gives units to entries alone.
func HasDraw(allocation string) bool { return allocation == Line || allocation == Raffle }

func (d *Definition) checkAllocation() error {
	return problem.First(
		check(slices.Contains([]string{FirstCome, Line, Raffle, Waitlist}, d.Allocation), "{allocation} must be first_come, line, raffle or waitlist"),
		check(!HasDraw(d.Allocation) || d.StartsAt != nil, "a %s needs {starts_at}, the time of its draw", d.Allocation),
		check(d.EntriesOpenAt == nil || d.Allocation != FirstCome, "{entries_open_at} needs the allocation line, raffle or waitlist"),
		check(d.EntriesCloseAt == nil || d.Allocation == Raffle, "{entries_close_at} needs the allocation raffle; other entries close at {ends_at}"),
		check(d.PublicValueSource == "" || d.Allocation == Raffle, "{public_value_source} needs the allocation raffle, whose entries close before its draw"),
		checkText("public_value_source", d.PublicValueSource, maxSource),
		check(!strings.ContainsFunc(d.PublicValueSource, unicode.IsControl), "{public_value_source} must be one line"),
		checkTime("entries_open_at", d.EntriesOpenAt),
		checkTime("entries_close_at", d.EntriesCloseAt),
		check(inOrder(d.EntriesOpenAt, d.EntriesClose()), "{entries_open_at} must be earlier than the time when entries close"),
		check(!HasDraw(d.Allocation) || inOrder(d.EntriesOpenAt, d.StartsAt), "{entries_open_at} must be earlier than {starts_at}, or nobody is in the draw"),
	)
}

// EntriesClose returns when the last entry is taken, or nil if there is no such time.
func (d *Definition) EntriesClose() *time.Time {
	if d.Allocation == Raffle {
		return cmp.Or(d.EntriesCloseAt, d.StartsAt)
	}
	return d.End()
}

// AcceptsEntry returns the refusal for a new entry at that time, or nil. frozen says that it would be too late for the draw.
func (c *Coupon) AcceptsEntry(now time.Time, frozen bool) error {
	reached := func(t *time.Time) bool { return t != nil && !now.Before(*t) }
	switch state := c.StateAt(now, 0); {

	case state == Ended:
		return problem.New(problem.Ended, "this sale has ended")
	case reached(c.EntriesClose()), c.Allocation == Raffle && frozen && !c.EntriesClose().After(*c.StartsAt): // no edit reopens it
		return problem.New(problem.Ended, "the entries for this raffle have closed")
	case c.EntriesOpenAt != nil && !reached(c.EntriesOpenAt):
		return problem.New(problem.NotStarted, "entries are not open yet; the coupon's {entries_open_at} says when they are")
	case c.Allocation == Waitlist && state == Upcoming:
		return problem.New(problem.NotStarted, "this sale has not started; its waiting list opens once it is sold out")
	default:
		return nil
	}
}

// SetEntrantsWait keeps a waiting list's stock from direct claims, or gives it back to them.
func SetEntrantsWait(ctx context.Context, tx pgx.Tx, id string, wait bool) error {
	ops, err := oplog.Lock(ctx, tx, id)
	if err != nil {
		return err
	}
	c, err := Get(ctx, tx, id)
	if err != nil {
		return err
	}
	ops.EntrantsWait = wait
	ops.SetTerms(c.Terms())
	return ops.Flush(ctx)
}
