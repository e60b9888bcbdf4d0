package privacy

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// Retention erases the users of coupons that were archived long ago, and prunes the action log.
type Retention struct {
	DB  *pgxpool.Pool
	Age time.Duration
}

// Pass erases one coupon, or else prunes some of the log.
func (r Retention) Pass(ctx context.Context) (more bool, err error) {
	due, err := coupon.DueForErasure(ctx, r.DB, r.Age)
	if err != nil {
		return false, err
	}
	counts, err := ledger.Counts(ctx, r.DB, due)
	if err != nil {
		return false, err
	}
	for _, id := range due {
		s := erasure.OfCoupon(id)
		buried, err := ledger.InDeadLetters(ctx, r.DB, s)
		if err != nil {
			return false, err
		}
		if !buried && counts[id].Held == 0 { // an order that expires must find its user, for the refund
			return true, store.Tx(ctx, r.DB, func(tx pgx.Tx) error { return eraseCoupon(ctx, tx, s) })
		}
	}
	return actionlog.Prune(ctx, r.DB, r.Age)
}

func eraseCoupon(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	if first, err := coupon.MarkErased(ctx, tx, s.Coupon); err != nil || !first {
		return err
	}
	if _, _, err := eraseRecords(ctx, tx, s); err != nil {
		return err
	}
	return eraseCopies(ctx, tx, s)
}
