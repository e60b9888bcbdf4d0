package stock

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
	"doorbuster/lua"
)

// ErrUnsound means that a shard serves nothing until its coupon is reconciled.
var ErrUnsound = errors.New("the shard needs reconciling")

// shardsStep bounds the shards that one call reads.
const shardsStep = 128

var (
	shardInspect = lua.Script("shard_inspect")
	shardRelease = lua.Script("shard_release")
)

// Shards reads and changes live stock in all ways but claiming.
type Shards struct{ rdb *store.Redis }

// NewShards returns the shards in rdb.
func NewShards(rdb *store.Redis) Shards { return Shards{rdb} }

// State is a shard at one instant. Head is zero if the shard was built on another Redis server, or lacks its terms.
type State struct {
	Head
	Queued     int64 // its claims that wait for the ledger
	QueueEmpty bool  // the queue of the shard's lane has no items of any shard

	now int64 // by the server's clock
}

// Inspect returns the state of each shard.
func (s Shards) Inspect(ctx context.Context, shards []Shard) ([]State, error) {
	calls := byLane(shards)
	replies, err := s.runEach(ctx, shardInspect, len(calls), func(i int) (keys []string, args []any) {
		lane := calls[i][0].Lane()
		keys = []string{lane.Queue(), lane.backlog()}
		for _, shard := range calls[i] {
			keys, args = append(keys, shard.Head(), shard.terms()), append(args, shard.String())
		}
		return keys, args
	})
	if err != nil {
		return nil, fmt.Errorf("inspect shards: %w", err)
	}
	found := make(map[Shard]State, len(shards))
	for i, reply := range replies {
		now, length, perShard := atoi(reply[0]), atoi(reply[1]), reply[2:]
		for n, shard := range calls[i] {
			found[shard] = State{Head: ParseHead(perShard[2*n]), Queued: atoi(perShard[2*n+1]), QueueEmpty: length == 0, now: now}
		}
	}
	states := make([]State, len(shards))
	for i, shard := range shards {
		states[i] = found[shard]
	}
	return states, nil
}

// byLane splits shards into groups that one script call can read: each has at most shardsStep shards, all of one lane.
func byLane(shards []Shard) (calls [][]Shard) {
	var lanes [Lanes][]Shard
	for _, shard := range shards {
		lanes[shard.Lane()] = append(lanes[shard.Lane()], shard)
	}
	for _, inLane := range lanes {
		calls = slices.AppendSeq(calls, slices.Chunk(inLane, shardsStep))
	}
	return calls
}

// runEach runs a script that returns strings n times, in one pipeline.
func (s Shards) runEach(ctx context.Context, script *redis.Script, n int, call func(i int) (keys []string, args []any)) ([][]string, error) {
	cmds := make([]*redis.Cmd, n)
	run := func(eval func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) error {
		pipe := s.rdb.Pipeline()
		for i := range cmds {
			keys, args := call(i)
			cmds[i] = eval(ctx, pipe, keys, args...)
		}
		_, err := pipe.Exec(ctx)
		return err
	}
	err := run(script.EvalSha)
	if isNoScript(err) {
		err = run(script.Eval)
	}
	replies := make([][]string, n)
	for i := 0; i < n && err == nil; i++ {
		replies[i], err = cmds[i].StringSlice()
	}
	return replies, err
}

func isNoScript(err error) bool {
	return errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT")
}

// Exist reports for each coupon whether it has a first shard, sound or not.
func (s Shards) Exist(ctx context.Context, coupons []string) ([]bool, error) {
	pipe, counts := s.rdb.Pipeline(), make([]*redis.IntCmd, len(coupons))
	for i, coupon := range coupons {
		counts[i] = pipe.Exists(ctx, Shard{Coupon: coupon}.Head())
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("look for coupons in Redis: %w", err)
	}
	exist := make([]bool, len(coupons))
	for i, count := range counts {
		exist[i] = count.Val() > 0
	}
	return exist, nil
}

// Offer returns a coupon's terms as its first shard has them, or ErrUnsound.
func (s Shards) Offer(ctx context.Context, coupon string) (*Offer, error) {
	first := Shard{Coupon: coupon}
	states, err := s.Inspect(ctx, []Shard{first})
	if err != nil {
		return nil, err
	}
	terms, err := s.rdb.Get(ctx, first.terms()).Result()
	switch {
	case !states[0].Open(), errors.Is(err, redis.Nil):
		return nil, ErrUnsound
	case err != nil:
		return nil, fmt.Errorf("read the terms of %s: %w", coupon, err)
	}
	return parseOffer(coupon, terms, states[0].now)
}

// Release sends up to units from donor to the shard numbered receiver, unless
// the donor has released stock since it was seen. It returns the units sent.
func (s Shards) Release(ctx context.Context, donor Shard, seen State, receiver int, units int64) (int64, error) {
	item := Item{Kind: Release, Shard: donor, Generation: seen.Generation, Receiver: receiver, Number: seen.Released + 1}
	keys := []string{donor.Head(), donor.Stock(), donor.Lane().Queue()}
	sent, err := shardRelease.Run(ctx, s.rdb, keys, seen.Generation, seen.Released, units, item.appendConstant(nil)).Int64()
	if err != nil {
		return 0, fmt.Errorf("release stock of %s: %w", donor, err)
	}
	return sent, nil
}

// Empty reports whether there was an instant at which a coupon's shards had no
// stock, and none was on its way from one to another. It needs no PostgreSQL.
func (s Shards) Empty(ctx context.Context, shards []Shard) (bool, error) {
	_, proved, err := s.Fewer(ctx, shards, 1)
	return proved, err
}

// Fewer tries to prove that a coupon has fewer than n units on sale. If it can, there was an instant at which the shards had exactly
// left, and none was on its way from one to another. It needs no PostgreSQL.
func (s Shards) Fewer(ctx context.Context, shards []Shard, n int64) (left int64, proved bool, err error) {
	first, err := s.Inspect(ctx, shards)
	if err != nil {
		return 0, false, err
	}
	for _, state := range first {
		if left += state.Available; !state.Open() || left >= n {
			return 0, false, nil
		}
	}
	if UnderWay(first) {
		return 0, false, nil
	}
	// The shards were read one after another, so a second reading must find them unchanged.
	second, err := s.Inspect(ctx, shards)
	return left, slices.EqualFunc(first, second, func(a, b State) bool { return a.Head == b.Head }), err
}

// UnderWay reports whether stock seems to be on its way between a coupon's shards.
func UnderWay(states []State) bool {
	var releases int64
	for _, state := range states {
		releases += state.Released - state.Arrived
	}
	return releases != 0
}
