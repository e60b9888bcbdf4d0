package gate

import (
	"context"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

type barredFunc func(context.Context, ledger.UserCoupon) (bool, error)

// erasedRule refuses an erased user who had claimed the coupon before the erasure. The drain would reject the claim too, but would
// store the user's id again in doing so. A user whom this process does not know to be erased passes without a query, unless the
// attempt is only a try, which no drain will check.
func erasedRule(known func(user string) bool, isBarred barredFunc) rule {
	return func(ctx context.Context, a Attempt) error {
		if !known(a.User) && !a.Tried {
			return nil
		}
		barred, err := isBarred(ctx, ledger.UserCoupon{Coupon: a.Offer.Coupon, User: a.User})
		if err == nil && barred {
			return ledger.ErrBarred
		}
		return nil
	}
}

func barsIn(db store.Querier) barredFunc {
	return gather.New(hintTimeout, func(ctx context.Context, pairs []ledger.UserCoupon) ([]bool, error) {
		return ledger.Barred(ctx, db, pairs)
	}).Get
}

// LearnErasures is the pass of a loop that keeps the gate informed of who was erased.
func (g *Gate) LearnErasures(ctx context.Context) (more bool, err error) {
	return g.erased.Refresh(ctx)
}
