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

// succeed gives a replacement, which was granted for no points, the old claim's price, order, time to pay and
// place under per_ip_limit.
func (t *transition) succeed(ctx context.Context, c *Claim, successor int64) error {
	granted := t.cause.event(successor, t.now, EventGranted, c.OrderRef)
	granted.Other = c.ID
	t.events = append(t.events, granted)
	if c.Points > 0 {
		t.charges = append(t.charges, points.Charge{Claim: successor, User: c.User, Amount: c.Points})
	}
	var address int64
	if !c.Shown && c.Address != 0 { // a claim whose code was shown keeps its own place for good
		address = c.Address
		t.places = append(t.places, stock.Place{Address: address, Claim: successor})
	}
	tag, err := t.tx.Exec(ctx, `UPDATE claims SET points = nullif($2::bigint, 0), order_ref = nullif($3, ''), address = nullif($4::bigint, 0)
		WHERE id = $1 AND `+stands, successor, c.Points, c.OrderRef, address)
	if err != nil {
		return fmt.Errorf("replace claim %d: %w", c.ID, err)
	}
	if tag.RowsAffected() == 0 {
		return problem.New(problem.Busy, "the new claim ended before it could take this one's place; try again")
	}
	updated, err := queryClaims(ctx, t.tx, `WHERE c.id = $1`, successor)
	if err != nil {
		return err
	}
	if next := &updated[0]; next.Status == Held && next.ExpiresAt.Before(c.ExpiresAt) {
		next.ExtendedFrom = cmp.Or(c.ExtendedFrom, c.ExpiresAt)
		t.move(next, Move{To: Held, Until: c.ExpiresAt})
	}
	return nil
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
