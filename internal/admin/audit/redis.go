package audit

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/stock"
)

const (
	// runCodes is the most codes in a run, and so how far before a window one that reaches into it can start.
	runCodes = 64
	// usersStep bounds the users in one command that reads holders.
	usersStep = 256
)

// redisWindow is a window of units as Redis has them.
type redisWindow struct {
	first      int64
	units      [windowUnits]sighting
	unreadable []Finding
}

// sighting is one unit in Redis.
type sighting struct {
	copies int           // how often it is in stock
	shard  int           // where it was last seen
	code   string        // with which code
	holder *stock.Holder // of the claim that the ledger names
}

func (in *inspection) readRedis(ctx context.Context, b *ledgerWindow) (*redisWindow, error) {
	s := &redisWindow{first: b.first}
	if err := in.readStock(ctx, s); err != nil {
		return nil, err
	}
	return s, in.readHolders(ctx, b, s)
}

// readStock sends each shard one command, so that a run which claims are eating
// into is seen exactly once.
func (in *inspection) readStock(ctx context.Context, s *redisWindow) error {
	within := &redis.ZRangeBy{Min: score(s.first - runCodes), Max: score(s.first + windowUnits - 1), Count: windowUnits + 2*runCodes}
	if in.layout.counted {
		within.Min = "-inf" // its runs have any length
	}
	pipe, replies := in.rdb.Pipeline(), make([]*redis.ZSliceCmd, len(in.shards))
	for i, shard := range in.shards {
		replies[i] = pipe.ZRevRangeByScoreWithScores(ctx, shard.Stock(), within)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("read stock from unit %d: %w", s.first, err)
	}
	for shard, reply := range replies {
		for _, member := range reply.Val() {
			if run, ok := readRun(member); ok {
				s.place(shard, run)
			} else if unit := int64(member.Score); unit >= s.first {
				s.unreadable = append(s.unreadable, Finding{Kind: Unreadable, Unit: &unit, Detail: fmt.Sprintf("shard %d has a damaged run", shard)})
			}
		}
	}
	return nil
}

func score(unit int64) string { return strconv.FormatInt(unit, 10) }

func readRun(member redis.Z) (run stock.Run, ok bool) {
	text, _ := member.Member.(string)
	run, err := stock.ParseRun(text)
	whole := len(run.Codes) == 0 || int64(len(run.Codes)) == run.Count
	return run, err == nil && whole && run.Count > 0 && float64(run.First) == member.Score
}

func (s *redisWindow) place(shard int, run stock.Run) {
	for unit := max(run.First, s.first); unit <= run.Last() && unit < s.first+windowUnits; unit++ {
		seen := &s.units[unit-s.first]
		seen.copies, seen.shard, seen.code = seen.copies+1, shard, ""
		if run.Codes != nil {
			seen.code = run.Codes[unit-run.First]
		}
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
				s.units[i].holder = find(held[n], b.units[i].claim)
			}
		}
	}
	return nil
}

// holdersOf counts a damaged value as none; the scan of holders reports it.
func (in *inspection) holdersOf(ctx context.Context, shard stock.Shard, users []string) ([][]stock.Holder, error) {
	values, err := in.rdb.HMGet(ctx, shard.Holders(), users...).Result()
	if err != nil {
		return nil, fmt.Errorf("read holders of %s: %w", shard, err)
	}
	held := make([][]stock.Holder, len(users))
	for i, value := range values {
		text, _ := value.(string)
		held[i], _ = stock.ParseHolders(text)
	}
	return held, nil
}

func find(holders []stock.Holder, claim int64) *stock.Holder {
	if i := slices.IndexFunc(holders, func(h stock.Holder) bool { return h.ID == claim }); i >= 0 {
		return &holders[i]
	}
	return nil
}
