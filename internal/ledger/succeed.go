package ledger

import (
	"cmp"
	"context"
	"fmt"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

var errSuccessorEnded = problem.New(problem.Busy, "the new claim ended before it could take this one's place; try again")

// succeed gives a replacement, which was granted for no points, the old claim's price, order, payment, time to pay,
// place under per_ip_limit, and place among the claims of an order of several units.
func (t *transition) succeed(c, next *Claim, cause Cause) {
	granted := cause.event(next.ID, t.tick(next.ID), EventGranted, c.OrderRef)
	granted.Other = c.ID
	t.events = append(t.events, granted)
	if c.Points > 0 {
		t.charges = append(t.charges, points.Charge{Claim: next.ID, User: c.User, Amount: c.Points})
	}
	next.Points, next.OrderRef, next.Payment, next.Address = c.Points, c.OrderRef, c.Payment, 0
	next.OrderID, next.Quantity = c.OrderID, c.Quantity
	if !c.Shown && c.Address != 0 { // a claim whose code was shown keeps its own place for good
		next.Address = c.Address
		t.places[c.Coupon] = append(t.places[c.Coupon], stock.Place{Address: c.Address, Claim: next.ID})
	}
	t.moved[next.ID] = *next
	if next.Status == Held && (next.ExpiresAt.Before(c.ExpiresAt) || c.OrderID != 0) { // an order has only one time to pay
		next.ExtendedFrom = cmp.Or(c.ExtendedFrom, c.ExpiresAt)
		t.move(next, Move{To: Held, Until: c.ExpiresAt}, cause)
	}
}

// Heir follows a claim's chain of replacements, and returns the replacement that still stands, or the zero Claim.
func Heir(ctx context.Context, db store.Querier, id int64) (Claim, error) {
	claims, err := queryClaims(ctx, db, `WHERE c.id = ANY (ARRAY(
		WITH RECURSIVE heirs (id) AS (
			SELECT $1::bigint UNION SELECT other_claim FROM heirs JOIN claim_events ON claim_id = heirs.id AND event = $2)
		SELECT id FROM heirs WHERE id <> $1)) AND `+stands, id, EventReplaced)
	return append(claims, Claim{})[0], err
}

// AskedByStaff returns those of the claims that staff asked for, and not their users.
func AskedByStaff(ctx context.Context, db store.Querier, ids []int64) (granted []int64, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM claims WHERE id = ANY($1) AND user_limit = $2)`, ids, grantLimit).Scan(&granted); err != nil {
		return nil, fmt.Errorf("look for grants: %w", err)
	}
	return granted, nil
}
