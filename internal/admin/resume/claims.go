package resume

import (
	"context"
	"slices"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/stock"
)

// recordQueues empties the queues into the ledger. Their claims are in the shards too, but an item knows more of them.
func (r *recovery) recordQueues(ctx context.Context) error {
	return stock.NewQueues(r.Redis).Empty(ctx, func(lane stock.Lane, run []string) error {
		var items []stock.Item
		for _, raw := range run {
			it, _ := stock.ParseItem(raw) // an unreadable one names no coupon, and its claims are found in the shards
			if c := r.coupons[it.Shard.Coupon]; c != nil && it.Kind == stock.Claims {
				it.Claims = slices.DeleteFunc(it.Claims, func(q stock.QueuedClaim) bool { return !stock.Covers(c.units, q.Unit) })
				items = append(items, it)
			}
		}
		return r.record(ctx, lane, items)
	})
}

func (r *recovery) record(ctx context.Context, lane stock.Lane, items []stock.Item) error {
	items = slices.DeleteFunc(items, func(it stock.Item) bool { return len(it.Claims) == 0 })
	if len(items) == 0 {
		return nil
	}
	return r.Drainer.RecordLateOrBury(ctx, lane, items)
}

// recordHolders records those of some users' claims that the ledger lacks.
func (r *recovery) recordHolders(ctx context.Context, c *couponRecovery, shard stock.Shard, byUser map[string][]stock.LiveClaim) error {
	lost, err := r.findLost(ctx, c, shard, byUser)
	if err != nil || len(lost) == 0 {
		return err
	}
	if r.nothingLost {
		return problem.New(problem.WrongState, "something was lost: Redis has claims of %s that PostgreSQL lacks; resume without saying that nothing was", c.Coupon)
	}
	c.Lost += int64(len(lost))
	lost = slices.DeleteFunc(lost, func(it stock.Item) bool { return !stock.Covers(c.units, it.Claims[0].Unit) })
	if c.whole {
		if err := ledger.EndSuperseded(ctx, r.DB, c.Coupon, byUser); err != nil {
			return err
		}
	}
	if err := r.record(ctx, shard.Lane(), lost); err != nil {
		return err
	}
	ids := make([]int64, len(lost))
	for i := range lost {
		ids[i] = lost[i].Claims[0].ID
	}
	recorded, err := ledger.Find(ctx, r.DB, ids)
	if err != nil {
		return err
	}
	recorded = slices.DeleteFunc(recorded, func(claim ledger.Claim) bool { return !claim.HasUnit })
	c.Recovered, c.Lost = c.Recovered+int64(len(recorded)), c.Lost-int64(len(recorded))
	return entry.NoteWon(ctx, r.DB, c.Coupon, recorded)
}

// findLost returns an item for each live claim of which the ledger knows nothing, the oldest first.
// It puts a unit in doubt unless the ledger has the claim with that unit.
func (r *recovery) findLost(ctx context.Context, c *couponRecovery, shard stock.Shard, byUser map[string][]stock.LiveClaim) (lost []stock.Item, err error) {
	var all []stock.Item
	var ids []int64
	for user, live := range byUser {
		for _, lc := range live {
			all, ids = append(all, c.itemFor(shard, user, lc, live)), append(ids, lc.ID)
		}
	}
	claims, err := ledger.Find(ctx, r.DB, ids)
	if err != nil {
		return nil, err
	}
	for i, it := range all {
		if !claims[i].HasUnit {
			c.doubtful = append(c.doubtful, it.Spans...)
		}
		if claims[i].ID == 0 && !r.buried[ids[i]] {
			lost = append(lost, it)
		}
	}
	slices.SortFunc(lost, func(a, b stock.Item) int { return a.At.Compare(b.At) })
	return lost, nil
}

// itemFor returns the item that a live claim once came from, as far as the ledger's terms can tell. The claim
// has passed the limits before, so the item names no group, round or cap, and a limit with room for all that the user holds.
func (c *couponRecovery) itemFor(shard stock.Shard, user string, lc stock.LiveClaim, held []stock.LiveClaim) stock.Item {
	it := stock.Item{
		Kind: stock.Claims, At: lc.ClaimedAt, Shard: shard, Spans: []stock.Span{{First: lc.Unit, Count: 1}},
		Conditions: stock.Conditions{
			Limit: max(c.terms.Limit, len(held)), PointsCost: c.terms.PointsCost, HoldSeconds: c.terms.HoldSeconds, ValidForSeconds: c.terms.ValidForSeconds,
		},
		Claims: []stock.QueuedClaim{{Ticket: stock.Ticket{Flags: stock.Recovered, ID: lc.ID, Key: lc.Key, User: user}, Unit: lc.Unit, OrderID: orderOf(lc, held)}},
	}
	it.Raw = it.Encode()
	return it
}

// orderOf returns the id of the first of a user's live claims that one request made together with lc. It returns zero for a lone claim.
func orderOf(lc stock.LiveClaim, held []stock.LiveClaim) int64 {
	if _, quantity := stock.PartOf(lc.Key); quantity == 1 {
		return 0
	}
	first := lc
	for _, other := range held {
		if other.Key < first.Key && stock.RequestKey(other.Key) == stock.RequestKey(lc.Key) && other.ClaimedAt.Equal(lc.ClaimedAt) {
			first = other
		}
	}
	return first.ID
}
