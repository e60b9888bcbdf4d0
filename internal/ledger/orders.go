package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// ErrOrderServed means that the order has a use of the shared code already, under whichever user.
var ErrOrderServed = problem.New(problem.Busy, "another request has just used this code for the same order; send this one again for its answer")

type couponOrder struct{ coupon, ref string }

// selectServed takes coupons in $1 and orders in $2, and returns the pairs in which the order has a redeemed or reserved claim of the coupon.
// OFFSET 0 keeps the planner from scanning all claims of a new coupon, which it may take for small.
const selectServed = `SELECT o.coupon, o.ref FROM unnest($1::text[], $2::text[]) AS o (coupon, ref),
	LATERAL (SELECT DISTINCT claim_id FROM claim_events WHERE order_ref = o.ref AND event IN ('redeemed', 'reserved') OFFSET 0) e,
	LATERAL (SELECT coupon_id, redeemed_for, reserved_for FROM claims WHERE id = e.claim_id OFFSET 0) c
	WHERE c.coupon_id = o.coupon AND o.ref IN (c.redeemed_for, c.reserved_for)`

// couponTurn names the advisory lock that a transaction takes before it counts a coupon's claims across all lanes.
func couponTurn(id string) string { return "coupon " + id }

// queueServed notes in served which of the orders have a use of their coupon's shared code. The drain and a transition both ask this
// under the coupon's turn, so the two cannot each give an order a use.
func queueServed(batch *pgx.Batch, wanted []couponOrder, served map[couponOrder]bool) {
	coupons, refs := make([]string, len(wanted)), make([]string, len(wanted))
	for i, o := range wanted {
		coupons[i], refs[i] = o.coupon, o.ref
	}
	var o couponOrder
	queueRows(batch.Queue(selectServed, coupons, refs), []any{&o.coupon, &o.ref}, func() { served[o] = true })
}

// EverUsed returns, for each order, the claims that it has ever redeemed or reserved, in the order in which it last did so.
func EverUsed(ctx context.Context, db store.Querier, refs []string) ([][]Claim, error) {
	var orderIndexes []int
	var ids []int64
	var batch pgx.Batch
	batch.Queue(`SELECT ` + planOnce)
	query := batch.Queue(`SELECT array_agg(n - 1 ORDER BY n, at, claim_id), array_agg(claim_id ORDER BY n, at, claim_id)
		FROM unnest($1::text[]) WITH ORDINALITY AS o (ref, n),
		LATERAL (SELECT claim_id, max(at) AS at FROM claim_events WHERE order_ref = o.ref AND event IN ('redeemed', 'reserved') GROUP BY 1) e`, refs)
	query.QueryRow(func(row pgx.Row) error { return row.Scan(&orderIndexes, &ids) })
	if err := db.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("look for what orders have used: %w", err)
	}
	byOrder := make([][]Claim, len(refs))
	if len(ids) == 0 {
		return byOrder, nil
	}
	claims, err := Find(ctx, db, ids)
	for i, c := range claims {
		if c.ID != 0 {
			byOrder[orderIndexes[i]] = append(byOrder[orderIndexes[i]], c)
		}
	}
	return byOrder, err
}
