package gate

import (
	"context"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/store"
)

// hintTimeout bounds a rule's query of the ledger. It can be short, because the drain enforces these rules too.
const hintTimeout = 250 * time.Millisecond

// ErrNoPoints is the refusal for a user who cannot pay points_cost.
var ErrNoPoints = problem.New(problem.InsufficientPoints, "you have too few points for this coupon")

var errNoKey = problem.New(problem.Invalid, "Idempotency-Key is required, since this coupon costs points and may be claimed more than once; "+
	"send a new one with each claim, and the same one with its retries")

type balanceFunc func(ctx context.Context, user string) (int64, error)

// pointsRule refuses a user who cannot pay points_cost, and a request without a key whose retry would be charged a second time. If the
// balance cannot be read in time the user passes, because the drain checks it again when it takes the points.
func pointsRule(balanceOf balanceFunc) rule {
	return func(ctx context.Context, a Attempt) error {
		if a.Offer.PointsCost == 0 {
			return nil
		}
		if a.Keyless && a.Offer.Limit > 1 {
			return errNoKey
		}
		balance, err := balanceOf(ctx, a.User)
		if err == nil && balance < a.Offer.PointsCost*int64(1+len(a.Others)) {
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
