package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/era"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// EndSuperseded ends the claims whose expiry or cancellation PostgreSQL has lost. live has all the live claims of some users. A
// recorded claim must have ended if it is not in live although its user is, or although a live claim has its unit.
func EndSuperseded(ctx context.Context, db store.Beginner, coupon string, live map[string][]stock.LiveClaim) error {
	var users []string
	var ids, units []int64
	for user, claims := range live {
		users = append(users, user)
		for _, lc := range claims {
			ids, units = append(ids, lc.ID), append(units, lc.Unit)
		}
	}
	_, err := transact(ctx, db, func(tx pgx.Tx, t *transition) error {
		if err := era.PassStop(ctx, tx); err != nil {
			return err
		}
		ended, err := t.lock(ctx, tx, `WHERE NOT c.shown AND c.id <> ALL($2) AND c.id IN (
				SELECT id FROM claims WHERE coupon_id = $1 AND holds AND unit = ANY($3)
				UNION SELECT id FROM claims WHERE coupon_id = $1 AND holds AND user_id = ANY($4))
			FOR NO KEY UPDATE OF c`, coupon, ids, units, users)
		inOrder := make(map[int64]int)
		for i := range ended {
			inOrder[ended[i].OrderID]++
		}
		for i := range ended {
			if c := &ended[i]; inOrder[c.OrderID] < c.Quantity { // it may have been replaced, so its order goes on without it
				c.OrderID, c.Quantity = 0, 0
			}
			if ended[i].Status == Held {
				t.move(&ended[i], Move{To: Expired}, Cause{})
			} else {
				t.move(&ended[i], Move{To: Cancelled}, Cause{})
			}
		}
		return err
	})
	return err
}

// DoubtHolds marks a coupon's unpaid claims as doubtful, because PostgreSQL may have lost their payments, and returns how many it
// marked. Each hold then lasts at least grace, so that the shop can repeat the payment. If one ends unpaid, its unit is set aside.
func DoubtHolds(ctx context.Context, tx pgx.Tx, coupon string, grace time.Duration) (int64, error) {
	doubted, err := tx.Exec(ctx, `UPDATE claims SET doubtful = true, extended_from = coalesce(extended_from, expires_at),
		expires_at = greatest(expires_at, date_trunc('second', now()) + $2) WHERE coupon_id = $1 AND status = 'held'`, coupon, grace)
	if err != nil {
		return 0, fmt.Errorf("mark the unpaid claims of %s as doubtful: %w", coupon, err)
	}
	return doubted.RowsAffected(), nil
}
