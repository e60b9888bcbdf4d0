package gate

import (
	"context"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/store"
)

// hintTimeout bounds a look at the ledger by a rule that the drain enforces anyway.
const hintTimeout = 250 * time.Millisecond

// ErrNoPoints is the refusal for a user who cannot pay points_cost.
var ErrNoPoints = problem.New(problem.InsufficientPoints, "you have too few points for this coupon")

type balanceFunc func(ctx context.Context, user string) (int64, error)

// pointsRule turns away early those who cannot pay points_cost. The drain makes
// the real deduction, so an unknown balance may pass.
func pointsRule(balanceOf balanceFunc) rule {
	return func(ctx context.Context, a Attempt) error {
		if a.Offer.PointsCost == 0 {
			return nil
		}
		balance, err := balanceOf(ctx, a.User)
		if err == nil && balance < a.Offer.PointsCost {
			return ErrNoPoints
		}
		return nil
	}
}

func balancesIn(db store.Querier) balanceFunc {
	return gather.New(hintTimeout, func(ctx context.Context, users []string) ([]int64, error) {
		return points.Balances(ctx, db, users)
	}).Get
}
