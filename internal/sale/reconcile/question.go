package reconcile

import (
	"context"
	"log/slog"
	"slices"

	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

// question names a live claim that the ledger either lacks or has recorded as no longer holding its unit.
type question struct {
	shard stock.Shard
	user  string
	claim int64
}

// LogValue keeps the user out of the log.
func (q question) LogValue() slog.Value { return slog.StringValue(q.shard.String()) }

// CheckClaim asks for a check of a live claim that keeps its user from claiming. Mostly the claim is still
// queued, or the op that frees it is on its way. If not, its coupon is reconciled.
func (r *Repairer) CheckClaim(shard stock.Shard, user string, claim int64) {
	r.questions.Ask(question{shard, user, claim})
}

// answer rebuilds the coupon if nothing explains a live claim. A claim is first queued, then recorded, then ended, and then freed in
// Redis. answer checks those stages in that order, so that it cannot miss a claim that moves on meanwhile.
func (r *Reconciler) answer(ctx context.Context, q question) error {
	shards := []stock.Shard{q.shard}
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil {
		return err
	}
	claims, err := ledger.Find(ctx, r.db, []int64{q.claim})
	if err != nil {
		return err
	}
	if mayBeQueued := claims[0].ID == 0 && states[0].Queued > 0 && !states[0].QueueEmpty; mayBeQueued || claims[0].HasUnit {
		return nil
	}
	if buried, err := ledger.Buried(ctx, r.db); err != nil || buried[q.claim] {
		return err
	}
	if err := r.Repair(ctx, q.shard.Coupon); err != nil {
		return err
	}
	live, err := r.shards.FindClaims(ctx, shards, []string{q.user})
	if err != nil || !slices.ContainsFunc(live[0], func(lc stock.FoundClaim) bool { return lc.ID == q.claim }) {
		return err
	}
	return r.Rebuild(ctx, q.shard.Coupon)
}
