package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/store/once"
)

// Why a claim that stood is over.
const (
	ReasonNotPaid = "not_paid" // its hold ran out
	ReasonByShop  = "by_shop"  // the shop cancelled it

	ReasonRolledBack = "rolled_back" // the order that took this use of a shared code was rolled back
)

// Move is what should become of a claim. The zero Move leaves it as it is.
type Move struct {
	To        Status
	OrderRef  string    // the shop's order on whose behalf it moves
	Until     time.Time // the new end of a hold
	Successor int64     // the claim that takes its place
}

// Rule decides what becomes of a claim. It is called while the claim is locked, and now is the database's time.
type Rule func(c Claim, now time.Time) (Move, error)

// NotFound returns the refusal for a claim that does not exist.
func NotFound(id int64) error { return problem.New(problem.NotFound, "there is no claim %d", id) }

// Transition locks a claim, asks rule for a move, and carries the move out. A hold that has run out is expired
// first, so that no rule can revive it, and the expiry is committed even if the rule then refuses. A repeat of
// cause.Request changes nothing, and returns the claim as it is now.
func Transition(ctx context.Context, db store.Beginner, id int64, cause Cause, rule Rule) (claim Claim, effect Effect, err error) {
	var refusal error
	effect, err = transact(ctx, db, cause, func(t *transition) error {
		locked, err := t.lock(ctx, `WHERE c.id = $1 FOR NO KEY UPDATE OF c`, id)
		if err != nil {
			return err
		}
		if len(locked) == 0 {
			return NotFound(id)
		}
		claim = locked[0]
		if _, repeat, err := once.Recall[int64](ctx, t.tx, cause.Request); err != nil || repeat {
			return err
		}
		if claim.Status == Held && !t.now.Before(claim.ExpiresAt) {
			t.move(&claim, Move{To: Expired})
		}
		var move Move
		move, refusal = rule(claim, t.now)
		if refusal != nil {
			return nil //nolint:nilerr // an expiry must still be committed
		}
		if err := once.Note(ctx, t.tx, cause.Request, cmp.Or(move.Successor, id)); err != nil || move.To == "" {
			return err
		}
		return t.carryOut(ctx, &claim, move)
	})
	if err != nil {
		return claim, effect, err
	}
	return claim, effect, refusal
}

func (t *transition) carryOut(ctx context.Context, c *Claim, m Move) (err error) {
	switch {
	case c.Status == Held && m.To == Confirmed:
		err = t.reveal(ctx, c)
	case m.To == Redeemed && !c.Shown: // a use of a shared code that was claimed ahead
		err = t.requireUnserved(ctx, c.Coupon, m.OrderRef)
	case m.Successor != 0:
		err = t.succeed(ctx, c, m.Successor)
	}
	if err != nil {
		return err
	}
	t.move(c, m)
	if t.cause.Seal == nil {
		return nil
	}
	return t.cause.Seal(t.tx, *c)
}

// UntilNextExpiry returns the time until the next hold runs out, but no more than most.
func UntilNextExpiry(ctx context.Context, db store.Querier, most time.Duration) (wait time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT least((SELECT expires_at FROM claims WHERE status = 'held' ORDER BY 1 LIMIT 1) - now(), $1)`, most).Scan(&wait)
	if err != nil {
		return 0, fmt.Errorf("look for holds that run out: %w", err)
	}
	return wait, nil
}

// ExpireDue expires up to limit holds that have run out. It passes over those
// that another transaction has locked, so any number may run.
func ExpireDue(ctx context.Context, db store.Beginner, limit int) (Effect, error) {
	return transact(ctx, db, Cause{}, func(t *transition) error {
		due, err := t.lock(ctx, `WHERE c.status = 'held' AND c.expires_at <= now()
			ORDER BY c.expires_at LIMIT $1 FOR NO KEY UPDATE OF c SKIP LOCKED`, limit)
		for i := range due {
			t.move(&due[i], Move{To: Expired})
		}
		return err
	})
}

// CancelHeld cancels up to limit of a batch's claims that await payment.
func CancelHeld(ctx context.Context, db store.Beginner, b coupon.Batch, cause Cause, limit int) (Effect, error) {
	return transact(ctx, db, cause, func(t *transition) error {
		held, err := t.lock(ctx, `WHERE c.status = 'held' AND c.holds AND c.coupon_id = $1 AND c.unit BETWEEN $2 AND $3
			ORDER BY c.unit LIMIT $4 FOR NO KEY UPDATE OF c`, b.Coupon, b.FirstUnit, b.Span().Last(), limit)
		for i := range held {
			t.move(&held[i], Move{To: Cancelled})
		}
		return err
	})
}

// transition is one transaction's moves. It locks claims, then balances, then
// layouts, as the drain does.
type transition struct {
	tx       pgx.Tx
	cause    Cause
	now      time.Time
	moved    map[int64]Claim // by id, the claims in their new state
	changes  []ClaimChange
	refunds  []points.Charge
	charges  []points.Charge // for replacements; the old claim's refund pays for each
	events   []Event
	places   []stock.Place      // the place under per_ip_limit that a replacement takes over from the old claim
	returned map[string][]Claim // by coupon, the claims that give back their unit and their slot
}

func transact(ctx context.Context, db store.Beginner, cause Cause, decide func(*transition) error) (Effect, error) {
	var t *transition
	err := store.Tx(ctx, db, func(tx pgx.Tx) error {
		t = &transition{tx: tx, cause: cause, moved: make(map[int64]Claim), returned: make(map[string][]Claim)}
		if err := decide(t); err != nil || len(t.changes) == 0 {
			return err
		}
		return t.store(ctx)
	})
	if err != nil {
		return Effect{}, err
	}
	return Effect{Moved: len(t.changes), Restocked: t.restocked()}, nil
}

// lock reads the claims that clauses select and lock, and then sets t.now. The clock is read last, because the
// query may have waited for a lock.
func (t *transition) lock(ctx context.Context, clauses string, args ...any) ([]Claim, error) {
	claims, err := queryClaims(ctx, t.tx, clauses, args...)
	if err != nil || len(claims) == 0 {
		return nil, err
	}
	if err := t.tx.QueryRow(ctx, `SELECT date_trunc('milliseconds', clock_timestamp())`).Scan(&t.now); err != nil {
		return nil, fmt.Errorf("read the clock: %w", err)
	}
	return claims, nil
}

// reveal gives a claim its code, unless its coupon is counted.
func (t *transition) reveal(ctx context.Context, c *Claim) error {
	err := t.tx.QueryRow(ctx, `SELECT coalesce(k.code, ''), k.details FROM `+claimsWithCodes+`WHERE c.id = $1`, c.ID).Scan(&c.Code, &c.Details)
	if err != nil {
		return fmt.Errorf("read the code of claim %d: %w", c.ID, err)
	}
	c.Shown = c.Code != ""
	return nil
}

// move changes c, and notes all that follows from that.
func (t *transition) move(c *Claim, m Move) {
	from := c.Status
	t.events = append(t.events, t.cause.eventsOf(c, m, t.now)...)
	c.apply(m, t.now)
	t.moved[c.ID] = *c
	t.changes = append(t.changes, ClaimChange{
		ID: c.ID, Coupon: c.Coupon, User: c.User, From: from, Status: c.Status, Reason: c.Reason,
		ClaimedAt: c.ClaimedAt, ExpiresAt: c.ExpiresAt, OrderRef: cmp.Or(m.OrderRef, c.OrderRef),
	})
	if c.Status.Over() && c.Points > 0 {
		t.refunds = append(t.refunds, points.Charge{Claim: c.ID, User: c.User, Amount: c.Points})
	}
	if !c.HasUnit {
		t.returned[c.Coupon] = append(t.returned[c.Coupon], *c)
	}
}

func (c *Claim) apply(m Move, now time.Time) {
	switch {
	case m.To == Held:
		c.ExtendedFrom = cmp.Or(c.ExtendedFrom, c.ExpiresAt)
	case m.To == Confirmed && c.Status == Redeemed:
		c.RedeemedAt, c.RedeemedFor = time.Time{}, ""
	case m.To == Confirmed:
		c.ConfirmedAt, c.OrderRef = now, m.OrderRef
	case m.To == Redeemed:
		c.RedeemedAt, c.RedeemedFor = now, m.OrderRef
	case m.To == Cancelled && c.Status == Redeemed:
		c.EndedAt, c.Reason, c.HasUnit, c.OrderRef = now, ReasonRolledBack, c.Shown, m.OrderRef
		c.RedeemedAt, c.RedeemedFor = time.Time{}, ""
	case m.To == Cancelled:
		c.EndedAt, c.Reason, c.HasUnit, c.OrderRef = now, ReasonByShop, c.Shown, cmp.Or(c.OrderRef, m.OrderRef)
	case m.To == Expired:
		c.EndedAt, c.Reason, c.HasUnit = now, ReasonNotPaid, false
	}
	c.Status, c.ExpiresAt = m.To, m.Until
	if !c.HasUnit { // a shared code is shown only while the claim stands
		c.HideCode()
	}
}

func (t *transition) store(ctx context.Context) error {
	if err := update(ctx, t.tx, t.moved); err != nil {
		return err
	}
	if err := points.Refund(ctx, t.tx, t.refunds); err != nil {
		return err
	}
	if err := points.Collect(ctx, t.tx, t.charges); err != nil {
		return err
	}
	if err := storeEvents(ctx, t.tx, t.events); err != nil {
		return err
	}
	for _, id := range t.restocked() {
		ops, err := oplog.Lock(ctx, t.tx, id)
		if err != nil {
			return err
		}
		if err := giveBack(ctx, t.tx, ops, t.returned[id]); err != nil {
			return err
		}
		ops.KeepPlaces(t.places)
		if err := ops.Flush(ctx); err != nil {
			return err
		}
	}
	return announce(ctx, t.tx, t.changes)
}

// restocked returns the coupons that get ops, in the order in which to lock them.
func (t *transition) restocked() []string { return slices.Sorted(maps.Keys(t.returned)) }

// update stores the fields that a move can change. It uses one statement for all claims, because every statement fires the triggers
// that maintain claim_counts.
func update(ctx context.Context, tx pgx.Tx, claims map[int64]Claim) error {
	type row struct {
		Claim
		Holds        bool      `json:"holds"`
		Shown        bool      `json:"shown"`
		ExtendedFrom time.Time `json:"extended_from,omitzero"`
	}
	rows := make([]row, 0, len(claims))
	for _, c := range claims {
		c.HideCode()
		rows = append(rows, row{c, c.HasUnit, c.Shown, c.ExtendedFrom})
	}
	_, err := tx.Exec(ctx, `
		UPDATE claims c SET (status, holds, shown, reason, order_ref, redeemed_for, expires_at, extended_from, confirmed_at, redeemed_at, ended_at) =
			(n.status, n.holds, n.shown, n.reason, n.order_ref, n.redeemed_for, n.expires_at, n.extended_from, n.confirmed_at, n.redeemed_at, n.ended_at)
		FROM json_populate_recordset(NULL::claims, $1) n WHERE c.id = n.id AND c.id = ANY($2)`, rows, slices.Collect(maps.Keys(claims)))
	if err != nil {
		return fmt.Errorf("update claims: %w", err)
	}
	return nil
}
