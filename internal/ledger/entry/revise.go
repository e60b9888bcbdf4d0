package entry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
)

// Affected reports whether an edit changes what entrants rely on. Such an edit needs [Lock], and then [Line.Revise].
func Affected(before, after *coupon.Definition) bool {
	return before.Allocation != after.Allocation || before.Allocation != coupon.FirstCome && (before.PublicValueSource != after.PublicValueSource ||
		Regrouped(before, after) || moved(before.StartsAt, after.StartsAt) || moved(before.End(), after.End()) || moved(before.EndsAt, after.EndsAt) ||
		moved(before.EntriesOpenAt, after.EntriesOpenAt) || moved(before.EntriesCloseAt, after.EntriesCloseAt))
}

// Lock locks a coupon's draw and line for an edit, and refuses a change of the allocation once somebody has entered. Call it before
// locking the coupon. For a first-come coupon it returns an empty Line.
func Lock(ctx context.Context, tx pgx.Tx, id, allocation string) (*Line, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM draws WHERE coupon_id = $1 FOR UPDATE`, id); err != nil {
		return nil, fmt.Errorf("lock the draw of %s: %w", id, err)
	}
	l, err := readLine(ctx, tx, id, "FOR UPDATE")
	if errors.Is(err, ErrNoLine) {
		l = new(Line)
		l.Coupon, err = coupon.Get(ctx, tx, id)
	}
	if err == nil && l.Numbered > 0 && allocation != l.Coupon.Allocation {
		err = problem.New(problem.WrongState, "{allocation} is fixed once a coupon has an entry; create a new coupon")
	}
	return l, err
}

// Revise follows an edit of the line's coupon, or refuses it. A line that nobody has
// entered starts anew if its allocation has changed, or its draw was postponed after the freeze.
func (l *Line) Revise(ctx context.Context, tx pgx.Tx, after *coupon.Coupon) error {
	if l.Numbered > 0 {
		if err := l.checkEdit(&after.Definition); err != nil {
			return err
		}
		return l.retellIfEndless(ctx, tx, after)
	}
	postponed := coupon.HasDraw(after.Allocation) && l.Early != nil && l.Now.Before(*after.StartsAt)
	if postponed || after.Allocation != l.Coupon.Allocation {
		return Prepare(ctx, tx, after.ID, after.Allocation)
	}
	return nil
}

// retellIfEndless makes [Line.TellSoldOut] start over when a draw that mails loses its ends_at. Its losers' mails were waiting for that end.
func (l *Line) retellIfEndless(ctx context.Context, tx pgx.Tx, after *coupon.Coupon) error {
	if !after.Mail || !coupon.HasDraw(after.Allocation) || l.Coupon.EndsAt == nil || after.EndsAt != nil {
		return nil
	}
	if _, err := tx.Exec(ctx, `UPDATE lines SET told = passed WHERE coupon_id = $1`, after.ID); err != nil {
		return fmt.Errorf("have the entries of %s told again: %w", after.ID, err)
	}
	return nil
}

// checkEdit refuses what would let an editor choose who is in the draw, or who is served.
func (l *Line) checkEdit(after *coupon.Definition) error {
	before := &l.Coupon.Definition
	switch {
	case after.PublicValueSource != before.PublicValueSource:
		return problem.New(problem.WrongState, "{public_value_source} is fixed once a raffle has an entry; create a new coupon")
	case coupon.IsRehearsal(l.Coupon.ID): // its users are made up, and it is drawn as soon as all have entered
		return nil
	case sooner(after.End(), before.End()):
		return problem.New(problem.WrongState, "the sale's end, by {ends_at} or {valid_until}, can only move later once a coupon has an entry; archive it to end it now")
	case moved(before.EntriesOpenAt, after.EntriesOpenAt) && after.EntriesOpenAt != nil && after.EntriesOpenAt.After(l.Now):
		return problem.New(problem.WrongState, "{entries_open_at} cannot move into the future once a coupon has an entry, since that would keep others out; leave it as it is")
	case !coupon.HasDraw(before.Allocation):
		return nil
	case sooner(after.StartsAt, before.StartsAt):
		return problem.New(problem.WrongState, "{starts_at} can only move later once a coupon has an entry; for an earlier draw, create a new coupon")
	case moved(before.StartsAt, after.StartsAt) && (l.Drawn != nil || l.Started()):
		return problem.New(problem.WrongState, "{starts_at} is fixed, since the time of the draw has come and there is no second draw; pause the coupon to hold the serving")
	case before.Allocation == coupon.Raffle:
		return l.checkRaffleEdit(after)
	default:
		return nil
	}
}

func (l *Line) checkRaffleEdit(after *coupon.Definition) error {
	before := &l.Coupon.Definition
	closedForGood := (l.Early != nil || l.closed()) && !before.EntriesClose().After(*before.StartsAt)
	switch {
	case sooner(after.EntriesClose(), before.EntriesClose()):
		return problem.New(problem.WrongState, "{entries_close_at}, which is {starts_at} unless it is set, can only move later once a raffle has an entry")
	case moved(before.EntriesClose(), after.EntriesClose()) && closedForGood:
		return problem.New(problem.WrongState, "{entries_close_at} is fixed, since this raffle's entries are frozen; to take more, create a new coupon")
	case moved(before.End(), after.End()) && l.ended():
		return problem.New(problem.WrongState, "this raffle has ended and those who waited have lost, so its end is fixed; create a new coupon")
	default:
		return nil
	}
}

// sooner reports whether a comes before b. A nil time means never, and so comes after every other.
func sooner(a, b *time.Time) bool { return a != nil && (b == nil || a.Before(*b)) }

func moved(a, b *time.Time) bool { return sooner(a, b) || sooner(b, a) }
