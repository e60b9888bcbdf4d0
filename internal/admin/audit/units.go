package audit

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/stock"
)

const (
	maxUnit = 1<<48 - 1 // the most that the stored format holds
	nowhere = math.MaxInt64
)

// checkUnits accounts for every unit, a window at a time.
func (in *inspection) checkUnits(ctx context.Context) error {
	for first := int64(0); first != nowhere && !in.report.Truncated; {
		before := len(in.report.Findings)
		b, err := in.checkWindow(ctx, first)
		if err != nil {
			return err
		}
		first += windowUnits
		// Units without codes can be many, and are mostly all alike.
		if last := &b.units[windowUnits-1]; !last.coded && last.claim == 0 && len(in.report.Findings) == before {
			first, err = in.nextChange(ctx, first-1)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkWindow returns the ledger as it last read it.
//
// A unit is judged by what Redis holds after the ops of the earlier reading and
// before the barriers of the later one. If those two agree on it, no claim, op
// or release of it was under way in between, and Redis has no excuse.
func (in *inspection) checkWindow(ctx context.Context, first int64) (*ledgerWindow, error) {
	earlier, err := in.readLedger(ctx, first)
	if err != nil {
		return nil, err
	}
	suspects := make([]int, windowUnits)
	for i := range suspects {
		suspects[i] = i
	}
	for look := range maxLooks {
		if err := in.catchUp(ctx); err != nil {
			return nil, err
		}
		s, err := in.readRedis(ctx, earlier)
		if err != nil {
			return nil, err
		}
		if look == 0 {
			in.report.add(s.unreadable...)
		}
		suspects = slices.DeleteFunc(suspects, func(i int) bool { return in.judge(earlier, s, i) == nil })
		if len(suspects) == 0 {
			return earlier, nil
		}
		if err := in.settle(ctx); err != nil {
			return nil, err
		}
		later, err := in.readLedger(ctx, first)
		if err != nil {
			return nil, err
		}
		suspects, earlier = in.confirm(suspects, earlier, s, later), later
		if len(suspects) == 0 {
			return later, nil
		}
	}
	in.report.leaveUnchecked("%d units between %d and %d", len(suspects), first+int64(suspects[0]), first+int64(suspects[len(suspects)-1]))
	return earlier, nil
}

// confirm reports the suspects that did not move, and returns the others.
func (in *inspection) confirm(suspects []int, earlier *ledgerWindow, s *redisWindow, later *ledgerWindow) (moved []int) {
	for _, i := range suspects {
		if earlier.rested(i, later) {
			in.report.add(in.judge(earlier, s, i)...)
		} else {
			moved = append(moved, i)
		}
	}
	return moved
}

// judge returns what is wrong with the unit at index i, if it was at rest.
func (in *inspection) judge(b *ledgerWindow, s *redisWindow, i int) (findings []Finding) {
	r, seen, unit := &b.units[i], &s.units[i], b.first+int64(i)
	note := func(kind Kind, format string, args ...any) {
		findings = append(findings, Finding{Kind: kind, Unit: new(unit), User: r.user, Claim: r.claim, Detail: fmt.Sprintf(format, args...)})
	}
	if r.rivals > 0 {
		note(Doubled, "%d claims in the ledger hold it", r.rivals+1)
	}
	if r.claim != 0 && r.batch.id == 0 {
		note(ClaimWithoutUnit, "no batch has the claim's unit")
	}
	if len(in.shards) == 0 {
		return findings
	}
	switch {
	case r.claim != 0 && seen.copies > 0:
		note(Doubled, "it is claimed, and also in the stock of shard %d", seen.shard)
	case r.aside && seen.copies > 0:
		note(Doubled, "it is set aside, and also in the stock of shard %d", seen.shard)
	case r.claim == 0 && seen.copies == 0 && r.batch.online && !r.aside:
		note(Missing, "batch %d is online, but the unit is neither in stock nor claimed", r.batch.id)
	case seen.copies > 0 && r.batch.id == 0:
		note(Stranded, "it is in the stock of shard %d, but in no batch", seen.shard)
	case seen.copies > 0 && !r.batch.online:
		note(Stranded, "it is in the stock of shard %d, but batch %d is not online", seen.shard, r.batch.id)
	case seen.copies > 1:
		note(Doubled, "it is in stock %d times, once in shard %d", seen.copies, seen.shard)
	case in.layout.hasCodes && (seen.copies > 0 || r.claim != 0) && !r.coded:
		note(WrongCode, "it is on sale or claimed, and no code is stored for it")
	case r.damaged:
		note(WrongCode, "its sealed code or details do not open; they were changed, or copied from another row")
	}
	if r.claim != 0 && !seen.held {
		note(ClaimWithoutHolder, "Redis does not know that the user has this claim")
	}
	return findings
}

// nextChange returns the first unit after this one at which a claim lies, or a batch, a span
// or what is set aside starts or is over, or nowhere.
func (in *inspection) nextChange(ctx context.Context, unit int64) (next int64, err error) {
	err = in.db.QueryRow(ctx, `SELECT least($3::bigint,
		(SELECT min(unit) FROM claims WHERE coupon_id = $1 AND holds AND unit > $2),
		(SELECT min(CASE WHEN first_unit > $2 THEN first_unit ELSE first_unit + size END)
			FROM (SELECT coupon_id, first_unit, size FROM batches UNION ALL SELECT coupon_id, first_unit, size FROM set_aside) spans
			WHERE coupon_id = $1 AND first_unit + size > $2))`, in.id, unit, int64(nowhere)).Scan(&next)
	if err != nil {
		return 0, fmt.Errorf("look past unit %d: %w", unit, err)
	}
	for _, shard := range in.shards {
		below, err := in.readStock(ctx, shard, &redis.ZRangeBy{Min: "-inf", Max: score(unit), Count: 1})
		if err != nil {
			return 0, err
		}
		above, err := in.rdb.ZRangeByScoreWithScores(ctx, shard.Stock(), &redis.ZRangeBy{Min: score(unit + 1), Max: score(maxUnit), Count: 1}).Result()
		if err != nil {
			return 0, fmt.Errorf("look past unit %d: %w", unit, err)
		}
		next = min(next, edgeAfter(unit, below.head.Span))
		for _, member := range append(below.members, above...) {
			span, ok := readSpan(member)
			if !ok {
				span = stock.Span{First: int64(member.Score), Count: 1}
			}
			next = min(next, edgeAfter(unit, span))
		}
	}
	return next, nil
}

// edgeAfter returns the first unit after this one at which a span starts or is over, or nowhere.
func edgeAfter(unit int64, span stock.Span) int64 {
	switch {
	case span.Count == 0 || span.Last() < unit:
		return nowhere
	case span.First > unit:
		return span.First
	default:
		return span.Last() + 1
	}
}
