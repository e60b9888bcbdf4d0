package audit

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/stock"
)

// spansStep bounds the spans in one command that counts stock.
const spansStep = 128

func (in *inspection) checkCounters(ctx context.Context) error {
	if err := in.checkClaimed(ctx); err != nil {
		return err
	}
	for _, shard := range in.shards {
		if err := in.checkAvailable(ctx, shard); err != nil {
			return err
		}
	}
	return nil
}

// tally counts a coupon in the ledger.
type tally struct{ units, claimed, ended, aside int64 }

func (in *inspection) readTally(ctx context.Context) (t tally, err error) {
	err = in.db.QueryRow(ctx, `SELECT
		(SELECT coalesce(sum(coalesce(kept, size)), 0)::bigint FROM batches WHERE coupon_id = $1),
		(SELECT count(*) FROM claims WHERE coupon_id = $1 AND holds),
		(SELECT count(*) FROM claims WHERE coupon_id = $1 AND NOT holds),
		(SELECT coalesce(sum(size), 0)::bigint FROM set_aside WHERE coupon_id = $1 AND NOT expired)`, in.id).Scan(&t.units, &t.claimed, &t.ended, &t.aside)
	if err != nil {
		return t, fmt.Errorf("count claims: %w", err)
	}
	return t, nil
}

// checkClaimed allows for the claims that began or ended while it looked, and
// so is exact when there were none.
func (in *inspection) checkClaimed(ctx context.Context) error {
	earlier, err := in.readTally(ctx)
	in.report.Units, in.report.Claimed, in.report.SetAside = earlier.units, earlier.claimed, earlier.aside
	if err != nil || len(in.shards) == 0 {
		return err
	}
	if err := in.catchUp(ctx); err != nil {
		return err
	}
	states, err := stock.NewShards(in.rdb).Inspect(ctx, in.shards)
	if err != nil {
		return err
	}
	var claimed int64
	for _, s := range states {
		claimed += s.Claimed
		in.report.Available += s.Available
	}
	if err := in.settle(ctx); err != nil {
		return err
	}
	later, err := in.readTally(ctx)
	if err != nil {
		return err
	}
	if ended := later.ended - earlier.ended; claimed < earlier.claimed-ended || claimed > later.claimed+ended {
		in.report.addf(WrongCounter, "the shards count %d claimed units, and the ledger has %d", claimed, later.claimed)
	}
	return nil
}

func (in *inspection) checkAvailable(ctx context.Context, shard stock.Shard) error {
	for range maxLooks {
		if err := in.catchUp(ctx); err != nil {
			return err
		}
		count, err := in.countStock(ctx, shard)
		if err != nil {
			return err
		}
		now, err := readLayout(ctx, in.db, in.id)
		if err != nil {
			return err
		}
		if now.generation != in.layout.generation {
			return errRebuilt
		}
		// An op can add or remove stock anywhere, and part of one does so before it is counted.
		noOps := count.firstOp == now.lastOps[shard.Index]
		if count.SoldOut && (count.Available > 0 || noOps && !now.soldOut) {
			in.report.addf(WrongCounter, "shard %d says sold out, and the coupon is not", shard.Index)
			return nil
		}
		if count.units == count.Available {
			return nil
		}
		if count.steps == 1 || noOps && !count.overtaken {
			in.report.addf(WrongCounter, "shard %d counts %d available units, and has %d", shard.Index, count.Available, count.units)
			return nil
		}
	}
	in.report.leaveUnchecked("the count of available units in shard %d", shard.Index)
	return nil
}

// stockCount is a shard's stock added up, beside its head as of the last step.
type stockCount struct {
	stock.Head
	units     int64
	steps     int
	firstOp   int64 // the shard's op at the first step
	overtaken bool  // claims may have reached spans that were counted already
}

// countStock works down from the highest unit. Claims and releases take the
// lowest, so what was counted is still there as long as anything lies below it.
func (in *inspection) countStock(ctx context.Context, shard stock.Shard) (c stockCount, err error) {
	for below := "+inf"; ; {
		r, err := in.readStock(ctx, shard, &redis.ZRangeBy{Min: "-inf", Max: below, Count: spansStep})
		if err != nil {
			return c, err
		}
		c.steps++
		if c.steps == 1 {
			c.firstOp = r.head.Op
		}
		c.Head, c.overtaken = r.head, len(r.members) == 0 && r.head.Sequence != c.Sequence
		for _, member := range r.members {
			if span, ok := readSpan(member); ok {
				c.units += span.Count
			}
		}
		if len(r.members) < spansStep {
			c.units += r.head.Span.Count
			return c, nil
		}
		below = "(" + score(int64(r.members[spansStep-1].Score))
	}
}
