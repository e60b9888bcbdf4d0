package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// Receipts add up the takings that the histories of a coupon's claims have for one currency and store. Either may be empty.
type Receipts struct {
	Currency, Store string
	Orders          int64 // payments and redemptions, less those that were undone
	Paid, Redeemed  int64
	Undone          int64 // by rollbacks, and by cancelling paid claims
}

// EachReceipts goes through a coupon's receipts by currency, and within a currency from the store that took most.
func EachReceipts(ctx context.Context, db store.Querier, coupon string, fn func(Receipts)) error {
	rows, _ := db.Query(ctx, `
		SELECT coalesce(e.currency, ''), coalesce(e.store, ''), sum(CASE WHEN e.event IN ($2, $3) THEN 1 ELSE -1 END),
			coalesce(sum(e.amount) FILTER (WHERE e.event = $2), 0), coalesce(sum(e.amount) FILTER (WHERE e.event = $3), 0),
			coalesce(-sum(e.amount) FILTER (WHERE e.event IN ($4, $5)), 0)
		FROM claims c JOIN claim_events e ON e.claim_id = c.id
		WHERE c.coupon_id = $1 AND e.event IN ($2, $3, $4, $5) AND (e.currency IS NOT NULL OR e.store IS NOT NULL)
		GROUP BY 1, 2 ORDER BY 1, sum(e.amount) DESC, 3 DESC, 2`, coupon, EventPaid, Redeemed, EventRolledBack, Cancelled)
	var r Receipts
	_, err := pgx.ForEachRow(rows, []any{&r.Currency, &r.Store, &r.Orders, &r.Paid, &r.Redeemed, &r.Undone}, func() error {
		fn(r)
		return nil
	})
	if err != nil {
		return fmt.Errorf("add up takings: %w", err)
	}
	return nil
}
