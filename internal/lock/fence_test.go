package lock

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func (r *rig) guard(g *Grant) error {
	return store.Tx(r.t.Context(), r.db.Pool, func(tx pgx.Tx) error { return g.Guard(r.t.Context(), tx) })
}

// supplant takes the lock "a" from holders who are not told, as if they were paused.
func (r *rig) supplant() *Grant {
	check(r.t, r.redis.FlushAll(r.t.Context()).Err())
	return take(r.t, r.t.Context(), r.Mutex("a").TryLock)
}

func (r *rig) nextToken() int64 {
	h := take(r.t, r.t.Context(), r.Mutex("a").Lock)
	check(r.t, h.Unlock())
	return h.Token()
}

func TestFenceShutsOutEarlierHolders(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	reader := take(t, ctx, r.RWMutex("a").RLock)
	check(t, r.guard(reader))
	if reader.Fence(ctx) == nil {
		t.Error("a reader raised the fence")
	}
	fenced, slow, latest := r.supplant(), r.supplant(), r.supplant()
	check(t, fenced.Fence(ctx))
	check(t, r.guard(fenced))
	wantErr(t, r.guard(reader), ErrLost)
	awaitLoss(t, reader)

	check(t, latest.Fence(ctx))
	wantErr(t, slow.Fence(ctx), ErrLost)
	wantErr(t, r.guard(fenced), ErrLost)
	check(t, r.guard(latest))
	check(t, latest.Unlock())
	wantErr(t, r.guard(latest), ErrLost)
	check(t, r.guard(take(t, ctx, r.RWMutex("a").RLock)))
}

func TestFenceWaitsForAGuardedTransaction(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	h := take(t, ctx, r.RWMutex("a").RLock)
	for range 2 { // before the fence has a row, and after
		successor := r.supplant()
		tx, err := r.db.Pool.Begin(ctx)
		check(t, err)
		t.Cleanup(func() { tx.Rollback(context.Background()) })
		check(t, h.Guard(ctx, tx))

		fenced := make(chan error, 1)
		go func() { fenced <- successor.Fence(ctx) }()
		testbed.Eventually(t, "the fence waits", func() (waits bool) {
			check(t, r.db.Pool.QueryRow(ctx, `
				SELECT count(*) > 0 FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waits))
			return waits
		})
		check(t, tx.Commit(ctx))
		check(t, <-fenced)
		h = successor
	}
}

func TestTokensGrowWhateverRedisLoses(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	last := r.nextToken()
	grows := func(after string) {
		t.Helper()
		token := r.nextToken()
		if token <= last {
			t.Errorf("after %s, token %d followed %d", after, token, last)
		}
		last = token
	}
	check(t, r.redis.FlushAll(ctx).Err())
	grows("a wipe")

	check(t, r.redis.Save(ctx).Err())
	grows("a snapshot")
	r.redis.Kill()
	r.redis.Start()
	grows("a restart from that snapshot")

	check(t, r.redis.Client.HSet(ctx, counterKey, "last", (last/epochSize+1)*epochSize-2).Err())
	for range 3 {
		grows("the end of an epoch")
	}
	check(t, r.redis.FlushAll(ctx).Err())
	grows("a wipe in the next epoch")
}

func TestEpochDrawnBeforeAWipeIsNotUsedAfterIt(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	slow, proxy := r.proxied("?read_timeout=1m")
	check(t, r.redis.FlushAll(ctx).Err())
	deliver := proxy.Stall(epochScript.Hash())
	call := start(ctx, slow.Mutex("a").Lock)
	testbed.Eventually(t, "the epoch stalls", func() bool { return proxy.Faults() == 1 })

	overtaking := r.nextToken()
	check(t, r.redis.FlushAll(ctx).Err())
	deliver()
	if token := call.granted(t).Token(); token <= overtaking {
		t.Errorf("token %d followed %d", token, overtaking)
	}
}

func TestEpochsPassTheFencesOfARestoredDatabase(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	r.supplant()
	check(t, r.supplant().Fence(ctx))
	_, err := r.db.Pool.Exec(ctx, `UPDATE lock_epoch SET epoch = 0`)
	check(t, err)
	check(t, r.supplant().Fence(ctx))
}

func TestAcquireMakesNoQuery(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.nextToken()
	before := r.db.Pool.Stat().AcquireCount()
	contend(t, r.Locker)
	if queries := r.db.Pool.Stat().AcquireCount() - before; queries != 0 {
		t.Errorf("%d queries were made", queries)
	}
}
