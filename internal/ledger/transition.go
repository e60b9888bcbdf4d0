package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// Why a claim that stood is over.
const (
	ReasonNotPaid = "not_paid" // its hold ran out
	ReasonByShop  = "by_shop"  // the shop cancelled it

	ReasonRolledBack = "rolled_back" // the order that took this use of a shared code was rolled back
	ReasonLapsed     = "lapsed"      // the reservation that took this use of a shared code ran out
)

// Move is what should become of a claim. The zero Move leaves it as it is.
type Move struct {
	To        Status
	Event     string    // what happens, if the statuses do not tell: EventReserved, EventReleased, EventLapsed or EventExtended
	OrderRef  string    // the shop's order on whose behalf it moves
	Until     time.Time // the new end of a hold, of a reservation or of the validity
	Takings   Takings   // of a payment or a redemption
	By        string    // the key that a reservation or a redemption belongs to
	Successor int64     // the claim that takes its place

	follows bool // another claim of its order has just made the same move
}

// CancelHeld cancels up to limit of a batch's claims that await payment, with the rest of their orders.
func CancelHeld(ctx context.Context, db store.Beginner, b coupon.Batch, cause Cause, limit int) (Effect, error) {
	return transact(ctx, db, func(tx pgx.Tx, t *transition) error {
		held, err := t.lock(ctx, tx, `WHERE c.status = 'held' AND c.holds AND c.coupon_id = $1 AND c.unit BETWEEN $2 AND $3
			ORDER BY c.unit LIMIT $4 FOR NO KEY UPDATE OF c`, b.Coupon, b.FirstUnit, b.Span().Last(), limit)
		if orders := ordersOf(held); err == nil && len(orders) > 0 {
			held, err = t.lock(ctx, tx, `WHERE c.status = 'held' AND (c.id = ANY($1) OR c.order_id = ANY($2)) ORDER BY c.id FOR NO KEY UPDATE OF c`,
				columnOf(held, func(c *Claim) int64 { return c.ID }), orders)
		}
		t.moveAll(held, Move{To: Cancelled}, cause)
		return err
	})
}

// transact stores the moves that decide makes. It waits for claims, then balances, then layouts, as the drain does.
func transact(ctx context.Context, db store.Beginner, decide func(pgx.Tx, *transition) error) (Effect, error) {
	var t *transition
	err := store.Tx(ctx, db, func(tx pgx.Tx) error {
		t = newTransition(time.Time{})
		if err := decide(tx, t); err != nil {
			return err
		}
		return t.store(ctx, tx)
	})
	if err != nil {
		return Effect{}, err
	}
	return t.effect(), nil
}

// lock reads the claims that clauses select and lock, and then sets the transition's clock.
func (t *transition) lock(ctx context.Context, tx pgx.Tx, clauses string, args ...any) (claims []Claim, err error) {
	var batch pgx.Batch
	batch.Queue(selectClaims+clauses, args...).Query(func(rows pgx.Rows) (err error) {
		claims, err = crypt.Collect(rows, scanClaim)
		return err
	})
	queueClock(&batch, &t.clock)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("lock claims: %w", err)
	}
	return claims, nil
}

// queueClock reads the database's clock. Queue it after the claims are locked, because locking may take time.
func queueClock(batch *pgx.Batch, clock *time.Time) {
	batch.Queue(`SELECT clock_timestamp()`).QueryRow(func(row pgx.Row) error { return row.Scan(clock) })
}

// transition is one transaction's moves, and all that follows from them.
type transition struct {
	clock    time.Time
	moved    map[int64]Claim // by id, the claims in their new state
	moves    map[int64]int   // by id, how often each claim has moved
	changes  []ClaimChange
	refunds  []points.Charge
	charges  []points.Charge // for replacements; the old claim's refund pays for each
	events   []Event
	places   map[string][]stock.Place // by coupon, the places under per_ip_limit that replacements take over
	returned map[string][]Claim       // by coupon, the claims that give back their unit and their slot
}

func newTransition(clock time.Time) *transition {
	return &transition{
		clock: clock, moved: make(map[int64]Claim), moves: make(map[int64]int),
		places: make(map[string][]stock.Place), returned: make(map[string][]Claim),
	}
}

func (t *transition) effect() Effect { return Effect{Moved: len(t.changes), Restocked: t.restocked()} }

// now returns the clock in whole milliseconds, as claims show it.
func (t *transition) now() time.Time { return t.clock.Truncate(time.Millisecond) }

// tick returns the time of a claim's next event. A history keeps only one event of a kind for each instant, so the events of one claim
// in one transaction lie a microsecond apart.
func (t *transition) tick(id int64) time.Time {
	t.moves[id]++
	return t.clock.Add(time.Duration(t.moves[id]-1) * time.Microsecond)
}

// move changes c, and notes all that follows from that.
func (t *transition) move(c *Claim, m Move, cause Cause) {
	from, event := c.Status, cause.eventOf(c, m, t.tick(c.ID))
	if event.Event != "" {
		t.events = append(t.events, event)
	}
	var part Part
	if c.OrderID != 0 {
		part = Part{OrderID: c.OrderID, Quantity: c.Quantity, Follows: m.follows}
	}
	c.apply(m, t.now())
	t.moved[c.ID] = *c
	t.changes = append(t.changes, ClaimChange{
		ID: c.ID, Coupon: c.Coupon, User: c.User, From: from, Status: c.Status, Reason: c.Reason,
		ClaimedAt: c.ClaimedAt, ExpiresAt: c.ExpiresAt, OrderRef: cmp.Or(m.OrderRef, c.OrderRef),
		Event: m.Event, Until: event.Until, Takings: event.Takings, Part: part,
	})
	if c.refundable() {
		t.refunds = append(t.refunds, points.Charge{Claim: c.ID, User: c.User, Amount: c.Points})
	}
	if !c.HasUnit {
		t.returned[c.Coupon] = append(t.returned[c.Coupon], *c)
	}
}

func (c *Claim) refundable() bool { return c.Status.Over() && c.Points > 0 }

func (c *Claim) apply(m Move, now time.Time) {
	if m.Event == EventExtended {
		c.ValidUntil, c.extendedUntil = m.Until, m.Until
		return
	}
	c.ReservedFor, c.ReservedUntil, c.lapsed, c.CheckoutBy = "", time.Time{}, reservation{}, m.By
	switch {
	case m.To.Over():
		c.end(m, now)
	case m.To == Held:
		c.ExtendedFrom, c.ExpiresAt = cmp.Or(c.ExtendedFrom, c.ExpiresAt), m.Until
	case m.Event == EventReserved:
		c.ReservedFor, c.ReservedUntil = m.OrderRef, m.Until
	case m.To == Redeemed:
		c.RedeemedAt, c.RedeemedFor, c.Redemption = now, m.OrderRef, m.Takings
	case m.To == Confirmed && c.Status == Held:
		c.ConfirmedAt, c.OrderRef, c.Payment = now, m.OrderRef, m.Takings
	}
	c.Status = m.To
	if c.Status != Held {
		c.ExpiresAt = time.Time{}
	}
	if c.Status != Redeemed {
		c.RedeemedAt, c.RedeemedFor, c.Redemption = time.Time{}, "", Takings{}
	}
}

// end applies a move that makes a claim over.
func (c *Claim) end(m Move, now time.Time) {
	c.EndedAt, c.HasUnit, c.Payment = now, c.Shown && m.To == Cancelled, Takings{}
	switch {
	case m.Event == EventLapsed:
		c.Reason = ReasonLapsed
	case m.To == Expired:
		c.Reason = ReasonNotPaid
	case m.Event == EventReleased, c.Status == Redeemed:
		c.Reason, c.OrderRef = ReasonRolledBack, m.OrderRef
	default:
		c.Reason, c.OrderRef = ReasonByShop, cmp.Or(c.OrderRef, m.OrderRef)
	}
	if m.Successor != 0 {
		c.OrderID, c.Quantity = 0, 0
	}
	if !c.HasUnit { // a shared code is shown only while the claim stands
		c.HideCode()
	}
}

func (t *transition) store(ctx context.Context, tx pgx.Tx) error {
	if len(t.changes) == 0 {
		return nil
	}
	if err := update(ctx, tx, t.moved); err != nil {
		return err
	}
	if err := points.Refund(ctx, tx, t.refunds); err != nil {
		return err
	}
	if err := points.Collect(ctx, tx, t.charges); err != nil {
		return err
	}
	if err := storeEvents(ctx, tx, t.events); err != nil {
		return err
	}
	for _, id := range t.restocked() {
		ops, err := oplog.Lock(ctx, tx, id)
		if err != nil {
			return err
		}
		ops.KeepPlaces(t.places[id]) // first, because a replacement may have ended in this same transaction
		if err := giveBack(ctx, tx, ops, t.returned[id]); err != nil {
			return err
		}
		if err := ops.Flush(ctx); err != nil {
			return err
		}
	}
	return announce(ctx, tx, t.changes)
}

// restocked returns the coupons that get ops, in the order in which to lock them.
func (t *transition) restocked() []string { return slices.Sorted(maps.Keys(t.returned)) }

// update stores the fields that a move can change. It uses one statement for all claims, because every statement fires the triggers
// that maintain claim_counts.
func update(ctx context.Context, tx pgx.Tx, claims map[int64]Claim) error {
	rows := slices.Collect(maps.Values(claims))
	_, err := tx.Exec(ctx, `
		UPDATE claims c SET status = n.status, holds = n.holds, shown = n.shown, points = nullif(n.points, 0), address = nullif(n.address, 0),
			reason = nullif(n.reason, ''), order_ref = nullif(n.order_ref, ''), redeemed_for = nullif(n.redeemed_for, ''),
			expires_at = n.expires_at, extended_from = n.extended_from, confirmed_at = n.confirmed_at, redeemed_at = n.redeemed_at, ended_at = n.ended_at,
			reserved_for = nullif(n.reserved_for, ''), reserved_until = n.reserved_until, checkout_by = nullif(n.checkout_by, ''),
			payment = n.payment, redemption = n.redemption, extended_until = coalesce(n.extended_until, c.extended_until),
			order_id = nullif(n.order_id, 0), quantity = nullif(n.quantity, 0)
		FROM unnest($1::bigint[], $2::text[], $3::boolean[], $4::boolean[], $5::bigint[], $6::bigint[], $7::text[], $8::text[], $9::text[],
			$10::timestamptz[], $11::timestamptz[], $12::timestamptz[], $13::timestamptz[], $14::timestamptz[],
			$15::text[], $16::timestamptz[], $17::text[], $18::jsonb[], $19::jsonb[], $20::timestamptz[], $21::bigint[], $22::smallint[])
			AS n (id, status, holds, shown, points, address, reason, order_ref, redeemed_for, expires_at, extended_from, confirmed_at, redeemed_at, ended_at,
				reserved_for, reserved_until, checkout_by, payment, redemption, extended_until, order_id, quantity)
		WHERE c.id = n.id`,
		columnOf(rows, func(c *Claim) int64 { return c.ID }),
		columnOf(rows, func(c *Claim) string { return string(c.Status) }),
		columnOf(rows, func(c *Claim) bool { return c.HasUnit }),
		columnOf(rows, func(c *Claim) bool { return c.Shown }),
		columnOf(rows, func(c *Claim) int64 { return c.Points }),
		columnOf(rows, func(c *Claim) int64 { return c.Address }),
		columnOf(rows, func(c *Claim) string { return c.Reason }),
		columnOf(rows, func(c *Claim) string { return c.OrderRef }),
		columnOf(rows, func(c *Claim) string { return c.RedeemedFor }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.ExpiresAt) }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.ExtendedFrom) }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.ConfirmedAt) }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.RedeemedAt) }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.EndedAt) }),
		columnOf(rows, func(c *Claim) string { return c.ReservedFor }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.ReservedUntil) }),
		columnOf(rows, func(c *Claim) string { return c.CheckoutBy }),
		columnOf(rows, func(c *Claim) []byte { return c.Payment.column() }),
		columnOf(rows, func(c *Claim) []byte { return c.Redemption.column() }),
		columnOf(rows, func(c *Claim) *zeronull.Timestamptz { return orZero(&c.extendedUntil) }),
		columnOf(rows, func(c *Claim) int64 { return c.OrderID }),
		columnOf(rows, func(c *Claim) int { return c.Quantity }))
	if err != nil {
		return fmt.Errorf("update claims: %w", err)
	}
	return nil
}

// columnOf returns one field of each row, as an array for unnest.
func columnOf[Row, Field any](rows []Row, field func(*Row) Field) []Field {
	column := make([]Field, len(rows))
	for i := range rows {
		column[i] = field(&rows[i])
	}
	return column
}
