package stock

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// laneKeys is the pattern of the keys that lie in lanes.
const laneKeys = "doorbuster:{*"

var (
	holdersKey = regexp.MustCompile(`^doorbuster:\{\d+[a-z]+\}:([\w-]+:\d+):holders$`)
	// stockKey matches the keys of a lane's shards, its backlog and its saved replies. It does not match the
	// lane's queue, owner or mark.
	stockKey = regexp.MustCompile(`^doorbuster:\{\d+[a-z]+\}:(backlog|call:\w+|[\w-]+:\d+:\w+)$`)
)

// WithHolders returns, by coupon, the shards that have live claims, whether or not the ledger knows those shards.
func (s Shards) WithHolders(ctx context.Context) (map[string][]Shard, error) {
	found := make(map[Shard]bool)
	err := s.rdb.EachKey(ctx, laneKeys, func(keys []string) error {
		for _, key := range keys {
			if match := holdersKey.FindStringSubmatch(key); match != nil {
				shard, _ := parseShard(match[1]) // the pattern has checked it
				found[shard] = true
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for shards: %w", err)
	}
	byCoupon := make(map[string][]Shard)
	for shard := range found {
		byCoupon[shard.Coupon] = append(byCoupon[shard.Coupon], shard)
	}
	return byCoupon, nil
}

// OnSale returns the units that the shards have in stock, in order. The caller must keep the shards from changing meanwhile.
func (s Shards) OnSale(ctx context.Context, shards []Shard) (spans []Span, err error) {
	states, err := s.Inspect(ctx, shards)
	if err != nil {
		return nil, err
	}
	for i, shard := range shards {
		if first := states[i].Span; first.Count > 0 {
			spans = append(spans, first)
		}
		step := redis.ZRangeBy{Min: "-inf", Max: "+inf", Count: scanStep}
		for more := true; more; {
			members, err := s.rdb.ZRangeByScoreWithScores(ctx, shard.Stock(), &step).Result()
			if err != nil {
				return nil, fmt.Errorf("read the stock of %s: %w", shard, err)
			}
			for _, member := range members {
				packed, _ := member.Member.(string)
				if span, ok := ParseSpan(packed); ok {
					spans = append(spans, span)
				}
				step.Min = "(" + strconv.FormatFloat(member.Score, 'f', -1, 64)
			}
			more = len(members) == scanStep
		}
	}
	return Merge(spans), nil
}

// RemoveAll removes every shard. The queues must be empty.
func (s Shards) RemoveAll(ctx context.Context) error {
	err := s.rdb.EachKey(ctx, laneKeys, func(keys []string) error {
		return s.rdb.RemoveEach(ctx, slices.DeleteFunc(keys, func(key string) bool { return !stockKey.MatchString(key) }))
	})
	if err != nil {
		return fmt.Errorf("remove all shards: %w", err)
	}
	return s.breakStamp(ctx)
}
