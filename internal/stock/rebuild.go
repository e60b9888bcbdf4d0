package stock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"doorbuster/lua"
)

// ErrOvertaken means that another reconciler has closed the shard since, or
// that Redis has restarted or failed over.
var ErrOvertaken = errors.New("the reconcile was overtaken")

const loadStep = 256 // users

var shardReconcile = lua.Script("shard_reconcile")

// Rebuild is the Redis side of one reconcile. Its steps run in the order
// Close, then either Drop, or Reset, Load and Begin.
type Rebuild struct {
	shards  Shards
	token   string
	pending map[Shard][]any // users and their live claims, not yet sent
	loaded  map[Shard]int64
}

// NewRebuild returns a rebuild with a token of its own.
func (s Shards) NewRebuild() *Rebuild {
	return &Rebuild{shards: s, token: rand.Text()[:tokenSize], pending: make(map[Shard][]any), loaded: make(map[Shard]int64)}
}

// Close stops the shards from serving claims, and gives them this rebuild's token. From then on they refuse the
// steps of any earlier rebuild.
func (r *Rebuild) Close(ctx context.Context, shards []Shard) error {
	return r.each(ctx, shards, "close")
}

// Drop removes shards that are no longer wanted.
func (r *Rebuild) Drop(ctx context.Context, shards []Shard) error { return r.each(ctx, shards, "drop") }

// Reset empties the shards.
func (r *Rebuild) Reset(ctx context.Context, shards []Shard) error {
	return r.each(ctx, shards, "reset")
}

// Load gives a user all their live claims.
func (r *Rebuild) Load(ctx context.Context, shard Shard, user string, live []LiveClaim) error {
	r.pending[shard] = append(r.pending[shard], user, packLiveClaims(live))
	r.loaded[shard] += int64(len(live))
	if len(r.pending[shard]) < 2*loadStep {
		return nil
	}
	return r.flush(ctx, shard)
}

// Begin sends the remaining live claims, and then lets the shards accept the ops of the new generation.
func (r *Rebuild) Begin(ctx context.Context, shards []Shard, generation int64) error {
	for _, shard := range shards {
		if err := r.flush(ctx, shard); err != nil {
			return err
		}
		if err := r.step(ctx, shard, "begin", generation, r.loaded[shard]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rebuild) flush(ctx context.Context, shard Shard) error {
	pending := r.pending[shard]
	if len(pending) == 0 {
		return nil
	}
	r.pending[shard] = pending[:0]
	return r.step(ctx, shard, "load", pending...)
}

func (r *Rebuild) each(ctx context.Context, shards []Shard, step string) error {
	for _, shard := range shards {
		if err := r.step(ctx, shard, step); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rebuild) step(ctx context.Context, shard Shard, step string, args ...any) error {
	args = slices.Concat([]any{r.token, step}, args, []any{r.shards.rdb.Installation})
	result, err := shardReconcile.Run(ctx, r.shards.rdb, shard.allKeys(), args...).Text()
	if err != nil {
		return fmt.Errorf("%s shard %s: %w", step, shard, err)
	}
	if result != "done" {
		return ErrOvertaken
	}
	return nil
}
