package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// A reservation keeps a confirmed claim for one order. It ends by the database's clock alone: no reader sees it once its time has
// passed. The next transition of the claim then records the lapse, and gives back a use of a shared code that the reservation took.
type reservation struct {
	order string
	until time.Time
}

// Reserved reports whether an order has a reservation of the claim that has not run out.
func (c *Claim) Reserved() bool { return c.ReservedFor != "" }

// Lapsed reports whether the claim has a reservation that has run out, and that no transition has recorded yet.
func (c *Claim) Lapsed() bool { return c.lapsed.order != "" }

func (c *Claim) noteLapse() {
	c.lapsed = reservation{c.ReservedFor, c.ReservedUntil}
	c.ReservedFor, c.ReservedUntil, c.CheckoutBy = "", time.Time{}, ""
}

// overdue returns the move that the clock has made due, or the zero Move.
func (c *Claim) overdue(now time.Time) Move {
	if c.Reserved() && !now.Before(c.ReservedUntil) {
		c.noteLapse()
	}
	switch {
	case c.Status == Held && !now.Before(c.ExpiresAt):
		return Move{To: Expired}
	case c.Lapsed() && c.ByCheckout:
		return Move{To: Expired, Event: EventLapsed, OrderRef: c.lapsed.order}
	case c.Lapsed():
		return Move{To: Confirmed, Event: EventLapsed, OrderRef: c.lapsed.order}
	}
	return Move{}
}

// Stay is the rule that asks for nothing. A transition still records what the clock has made due.
func Stay(Claim, time.Time) (Move, error) { return Move{}, nil }

// LapsedUses returns up to limit of a shared code's uses whose reservations have run out, and which have not come back yet.
func LapsedUses(ctx context.Context, db store.Querier, coupon string, limit int) (ids []int64, err error) {
	// Appending '' hides the index by coupon from the planner.
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM claims WHERE reserved_until <= now() AND coupon_id || '' = $1 AND by_checkout
		ORDER BY reserved_until LIMIT $2)`, coupon, limit).Scan(&ids)
	if err != nil {
		return nil, fmt.Errorf("look for reservations that have run out: %w", err)
	}
	return ids, nil
}

// KeepReservations makes a coupon's reservations last at least grace, because PostgreSQL may have lost their redemptions. The shop
// can then repeat those before another order gets the code.
func KeepReservations(ctx context.Context, tx pgx.Tx, coupon string, grace time.Duration) error {
	_, err := tx.Exec(ctx, `UPDATE claims SET reserved_until = greatest(reserved_until, date_trunc('second', now()) + $2)
		WHERE coupon_id = $1 AND reserved_until IS NOT NULL`, coupon, grace)
	if err != nil {
		return fmt.Errorf("keep the reservations of %s: %w", coupon, err)
	}
	return nil
}
