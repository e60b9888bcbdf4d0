package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// ErrOrderServed means that the order has a use of the shared code already, under whichever user.
var ErrOrderServed = problem.New(problem.Busy, "another request has just redeemed this code for the same order; send this one again for its answer")

type couponOrder struct{ coupon, ref string }

// selectServed returns those of the coupons $1 and orders $2 for which a claim is redeemed.
// The fence keeps the planner from walking through the coupon, which it may take for small.
const selectServed = `SELECT o.coupon, o.ref FROM unnest($1::text[], $2::text[]) AS o (coupon, ref),
	LATERAL (SELECT claim_id FROM claim_events WHERE order_ref = o.ref AND event = 'redeemed' OFFSET 0) e,
	LATERAL (SELECT coupon_id, redeemed_for FROM claims WHERE id = e.claim_id OFFSET 0) c
	WHERE c.coupon_id = o.coupon AND c.redeemed_for = o.ref`

// couponTurn names the turn that keeps counts across a coupon's lanes true.
func couponTurn(id string) string { return "coupon " + id }

func (f *facts) queueOrders(batch *pgx.Batch, wanted []couponOrder) {
	coupons, refs := make([]string, len(wanted)), make([]string, len(wanted))
	for i, o := range wanted {
		coupons[i], refs[i] = o.coupon, o.ref
	}
	var o couponOrder
	queueRows(batch.Queue(selectServed, coupons, refs), []any{&o.coupon, &o.ref}, func() { f.served[o] = true })
}

// requireUnserved keeps an order to one use of a shared code. It takes turns with the drain, which does the same.
func (t *transition) requireUnserved(ctx context.Context, coupon, ref string) error {
	if _, err := t.tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryTurn, couponTurn(coupon)); err != nil {
		return fmt.Errorf("wait for the turn of %s: %w", coupon, err)
	}
	found, err := t.tx.Exec(ctx, selectServed, []string{coupon}, []string{ref})
	if err != nil {
		return fmt.Errorf("look for an order's use of %s: %w", coupon, err)
	}
	if found.RowsAffected() > 0 {
		return ErrOrderServed
	}
	return nil
}

// EverRedeemed returns, for each order, the claims that it has ever redeemed, by the time of that.
func EverRedeemed(ctx context.Context, db store.Querier, refs []string) ([][]Claim, error) {
	var places []int
	var ids []int64
	var batch pgx.Batch
	batch.Queue(`SELECT ` + planOnce)
	query := batch.Queue(`SELECT array_agg(n - 1 ORDER BY n, at, claim_id), array_agg(claim_id ORDER BY n, at, claim_id)
		FROM unnest($1::text[]) WITH ORDINALITY AS o (ref, n),
		LATERAL (SELECT claim_id, max(at) AS at FROM claim_events WHERE order_ref = o.ref AND event = 'redeemed' GROUP BY 1) e`, refs)
	query.QueryRow(func(row pgx.Row) error { return row.Scan(&places, &ids) })
	if err := db.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("look for what orders have redeemed: %w", err)
	}
	byOrder := make([][]Claim, len(refs))
	if len(ids) == 0 {
		return byOrder, nil
	}
	claims, err := Find(ctx, db, ids)
	for i, c := range claims {
		if c.ID != 0 {
			byOrder[places[i]] = append(byOrder[places[i]], c)
		}
	}
	return byOrder, err
}
