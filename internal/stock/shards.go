package stock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/kit/wire"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

// ErrUnsound means that a shard serves nothing until its coupon is reconciled.
var ErrUnsound = errors.New("the shard needs reconciling")

const inspectStep = 256

var (
	shardInspect = lua.Script("shard_inspect")
	shardRelease = lua.Script("shard_release")
)

// Shards reads and changes live stock in all ways but claiming.
type Shards struct{ rdb *store.Redis }

// NewShards returns the shards in rdb.
func NewShards(rdb *store.Redis) Shards { return Shards{rdb} }

// State is a shard at one instant.
type State struct {
	Phase       string
	Generation  int64
	Op          int64 // the last op applied
	Available   int64
	Claimed     int64
	Released    int64 // the sequence of the last release
	SoldOut     bool
	Wanting     bool // it was asked for a unit and had none
	Queued      int64
	terms       string
	closedSound bool
}

// Open reports whether the shard serves claims.
func (s State) Open() bool { return s.Phase == "open" }

// TakesOps reports whether the shard is of that generation and open, or on its way there.
func (s State) TakesOps(generation int64) bool {
	return s.Generation == generation && (s.Open() || s.Phase == "filling")
}

// Intact reports whether every claim that the shard gave out in that generation is in
// its queue or in the ledger. Otherwise Redis may have lost some.
func (s State) Intact(generation int64) bool {
	return s.TakesOps(generation) || s.closedSound && s.Generation == generation
}

// Lacks reports whether the shard's terms are without that valid_until, as a program of format 1 writes them.
func (s State) Lacks(validUntil *time.Time) bool {
	if validUntil == nil || !s.Open() {
		return false
	}
	terms, _ := decodeTerms(s.terms) // unreadable ones need replacing too
	return terms.ValidUntil == 0
}

// Inspect returns the state of each shard.
func (s Shards) Inspect(ctx context.Context, shards []Shard) ([]State, error) {
	states := make([]State, 0, len(shards))
	for step := range slices.Chunk(shards, inspectStep) {
		cmds, err := s.runEach(ctx, shardInspect, len(step), func(i int) ([]string, []any) {
			return []string{step[i].Meta(), step[i].Lane().backlog()}, []any{step[i].String()}
		})
		if err != nil {
			return nil, fmt.Errorf("inspect shards: %w", err)
		}
		for _, cmd := range cmds {
			f, err := cmd.StringSlice()
			if err != nil {
				return nil, fmt.Errorf("inspect shards: %w", err)
			}
			states = append(states, State{
				Phase: f[0], Generation: atoi(f[1]), Op: atoi(f[2]), Available: atoi(f[3]), Claimed: atoi(f[4]),
				Released: atoi(f[5]), SoldOut: f[6] != "", Wanting: f[7] != "", terms: f[8], Queued: atoi(f[9]), closedSound: f[10] != "",
			})
		}
	}
	return states, nil
}

// runEach runs a script n times in one pipeline.
func (s Shards) runEach(ctx context.Context, script *redis.Script, n int, call func(i int) (keys []string, args []any)) ([]*redis.Cmd, error) {
	cmds := make([]*redis.Cmd, n)
	for eval := script.EvalSha; ; eval = script.Eval {
		pipe := s.rdb.Pipeline()
		for i := range cmds {
			keys, args := call(i)
			cmds[i] = eval(ctx, pipe, keys, args...)
		}
		if _, err := pipe.Exec(ctx); !isNoScript(err) {
			return cmds, err
		}
	}
}

func isNoScript(err error) bool {
	return errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT")
}

// Exist reports for each coupon whether it has a first shard, sound or not.
func (s Shards) Exist(ctx context.Context, coupons []string) ([]bool, error) {
	pipe, counts := s.rdb.Pipeline(), make([]*redis.IntCmd, len(coupons))
	for i, coupon := range coupons {
		counts[i] = pipe.Exists(ctx, Shard{Coupon: coupon}.Meta())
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
	states, err := s.Inspect(ctx, ShardsOf(coupon, 1))
	if err != nil {
		return nil, err
	}
	if !states[0].Open() {
		return nil, ErrUnsound
	}
	return parseOffer(coupon, states[0].terms, time.Now().UnixMilli())
}

// Release sends up to units from donor to the shard numbered receiver, unless
// the donor has released stock since it was seen. It returns the units sent.
func (s Shards) Release(ctx context.Context, donor Shard, seen State, receiver int, units int64) (int64, error) {
	head := wire.AppendInt(appendOrigin(nil, donor, seen.Generation), 1, int64(receiver))
	keys := []string{donor.Meta(), donor.Stock(), donor.Lane().Queue()}
	sent, err := shardRelease.Run(ctx, s.rdb, keys, seen.Generation, seen.Released, units, head).Int64()
	if err != nil {
		return 0, fmt.Errorf("release stock of %s: %w", donor, err)
	}
	return sent, nil
}
