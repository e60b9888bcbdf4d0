package audit

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/stock"
)

// usersStep bounds the users in one command that reads holders.
const usersStep = 256

// redisWindow is a window of units as Redis has them.
type redisWindow struct {
	first      int64
	units      [windowUnits]sighting
	unreadable []Finding
}

// sighting is one unit in Redis.
type sighting struct {
	copies int  // how often it is in stock
	shard  int  // where it was last seen
	held   bool // Redis has the claim that the ledger names
}

func (in *inspection) readRedis(ctx context.Context, b *ledgerWindow) (*redisWindow, error) {
	s := &redisWindow{first: b.first}
	for _, shard := range in.shards {
		// No two spans overlap, so at most one reaches into the window from below.
		r, err := in.readStock(ctx, shard, &redis.ZRangeBy{Min: "-inf", Max: score(s.first + windowUnits - 1), Count: 2 * windowUnits})
		if err != nil {
			return nil, err
		}
		s.place(shard.Index, r.head.Span)
		for _, member := range r.members {
			if span, ok := readSpan(member); ok {
				s.place(shard.Index, span)
			} else if unit := int64(member.Score); unit >= s.first {
				s.unreadable = append(s.unreadable, Finding{Kind: Unreadable, Unit: &unit, Detail: fmt.Sprintf("shard %d has a damaged span", shard.Index)})
			}
		}
	}
	return s, in.readHolders(ctx, b, s)
}

// stockReading is a shard's head and some of its stock, highest first.
type stockReading struct {
	head    stock.Head
	members []redis.Z
}

// readStock reads at one instant, so that a span which moves into the head is seen exactly once.
func (in *inspection) readStock(ctx context.Context, shard stock.Shard, within *redis.ZRangeBy) (stockReading, error) {
	pipe := in.rdb.TxPipeline()
	head, members := pipe.Get(ctx, shard.Head()), pipe.ZRevRangeByScoreWithScores(ctx, shard.Stock(), within)
	if _, err := pipe.Exec(ctx); err != nil {
		return stockReading{}, fmt.Errorf("read the stock of %s: %w", shard, err)
	}
	return stockReading{stock.ParseHead(head.Val()), members.Val()}, nil
}

func score(unit int64) string { return strconv.FormatInt(unit, 10) }

func readSpan(member redis.Z) (span stock.Span, ok bool) {
	text, _ := member.Member.(string)
	span, ok = stock.ParseSpan(text)
	return span, ok && float64(span.First) == member.Score
}

func (s *redisWindow) place(shard int, span stock.Span) {
	for unit := max(span.First, s.first); unit <= span.Last() && unit < s.first+windowUnits; unit++ {
		seen := &s.units[unit-s.first]
		seen.copies, seen.shard = seen.copies+1, shard
	}
}

// readHolders looks for each claim of the ledger where the claim script would.
func (in *inspection) readHolders(ctx context.Context, b *ledgerWindow, s *redisWindow) error {
	byShard := make([][]int, len(in.shards))
	for i := range b.units {
		if r := &b.units[i]; r.claim != 0 && len(in.shards) > 0 {
			shard := stock.ShardOf(in.id, r.user, len(in.shards)).Index
			byShard[shard] = append(byShard[shard], i)
		}
	}
	for shard, indexes := range byShard {
		for step := range slices.Chunk(indexes, usersStep) {
			users := make([]string, len(step))
			for n, i := range step {
				users[n] = b.units[i].user
			}
			held, err := in.holdersOf(ctx, in.shards[shard], users)
			if err != nil {
				return err
			}
			for n, i := range step {
				s.units[i].held = has(held[n], b.units[i].claim)
			}
		}
	}
	return nil
}

// holdersOf counts a damaged value as none; the scan of holders reports it.
func (in *inspection) holdersOf(ctx context.Context, shard stock.Shard, users []string) ([][]stock.LiveClaim, error) {
	values, err := in.rdb.HMGet(ctx, shard.Holders(), users...).Result()
	if err != nil {
		return nil, fmt.Errorf("read holders of %s: %w", shard, err)
	}
	held := make([][]stock.LiveClaim, len(users))
	for i, value := range values {
		text, _ := value.(string)
		held[i], _ = stock.ParseLiveClaims(text)
	}
	return held, nil
}

func has(live []stock.LiveClaim, claim int64) bool {
	return slices.ContainsFunc(live, func(lc stock.LiveClaim) bool { return lc.ID == claim })
}
