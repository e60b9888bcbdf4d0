package resume

import (
	"context"
	"slices"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/stock"
)

// recordQueues empties the queues into the ledger. Their claims have holders too, but an entry knows more of them.
func (r *recovery) recordQueues(ctx context.Context) error {
	return stock.NewQueues(r.Redis).Empty(ctx, func(lane stock.Lane, run []string) error {
		var entries []stock.Entry
		for _, raw := range run {
			e, _ := stock.ParseEntry(raw) // an unreadable one names no coupon, and its holders speak for it
			if c := r.coupons[e.Shard.Coupon]; c != nil && e.Kind == stock.Claims {
				e.Claims = slices.DeleteFunc(e.Claims, func(q stock.QueuedClaim) bool { return !stock.Covers(c.units, q.Unit) })
				entries = append(entries, e)
			}
		}
		return r.record(ctx, lane, entries)
	})
}

func (r *recovery) record(ctx context.Context, lane stock.Lane, entries []stock.Entry) error {
	entries = slices.DeleteFunc(entries, func(e stock.Entry) bool { return len(e.Claims) == 0 })
	if len(entries) == 0 {
		return nil
	}
	return r.Drainer.RecordLateOrBury(ctx, lane, entries)
}

// recordHolders records those of some users' claims that the ledger lacks.
func (r *recovery) recordHolders(ctx context.Context, c *couponRecovery, shard stock.Shard, byUser map[string][]stock.Holder) error {
	lost, err := r.findLost(ctx, c, shard, byUser)
	if err != nil || len(lost) == 0 {
		return err
	}
	if r.nothingLost {
		return problem.New(problem.WrongState, "something was lost: Redis has claims of %s that PostgreSQL lacks; resume without saying that nothing was", c.Coupon)
	}
	c.Lost += int64(len(lost))
	lost = slices.DeleteFunc(lost, func(e stock.Entry) bool { return !stock.Covers(c.units, e.Claims[0].Unit) })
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

// findLost returns an entry for each holder of which the ledger knows nothing, the oldest first.
// It puts a unit in doubt unless its holder's claim has it.
func (r *recovery) findLost(ctx context.Context, c *couponRecovery, shard stock.Shard, byUser map[string][]stock.Holder) (lost []stock.Entry, err error) {
	var all []stock.Entry
	var ids []int64
	for user, holders := range byUser {
		for _, h := range holders {
			all, ids = append(all, c.entryFor(shard, user, h, len(holders))), append(ids, h.ID)
		}
	}
	claims, err := ledger.Find(ctx, r.DB, ids)
	if err != nil {
		return nil, err
	}
	for i, e := range all {
		if !claims[i].HasUnit {
			c.doubtful = append(c.doubtful, e.Spans...)
		}
		if claims[i].ID == 0 && !r.buried[ids[i]] {
			lost = append(lost, e)
		}
	}
	slices.SortFunc(lost, func(a, b stock.Entry) int { return a.At.Compare(b.At) })
	return lost, nil
}

// entryFor returns the entry that a holder once came from, as far as the ledger's terms can tell. The claim
// has passed the limits before, so the entry names no group, round or cap, and a limit with room for all that the user holds.
func (c *couponRecovery) entryFor(shard stock.Shard, user string, h stock.Holder, held int) stock.Entry {
	e := stock.Entry{
		Kind: stock.Claims, At: h.ClaimedAt, Shard: shard, Spans: []stock.Span{{First: h.Unit, Count: 1}},
		Conditions: stock.Conditions{
			Limit: max(c.terms.Limit, held), PointsCost: c.terms.PointsCost, HoldSeconds: c.terms.HoldSeconds, ValidForSeconds: c.terms.ValidForSeconds,
		},
		Claims: []stock.QueuedClaim{{Ticket: stock.Ticket{Flags: stock.Recovered, ID: h.ID, Key: h.Key, User: user}, Unit: h.Unit}},
	}
	e.Raw = e.Encode()
	return e
}
