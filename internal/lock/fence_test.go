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
	fenced := r.supplant()
	check(t, fenced.Fence(ctx))
	check(t, r.guard(fenced))
	wantErr(t, r.guard(reader), ErrLost)
	awaitLoss(t, reader)

	slow, latest := r.supplant(), r.supplant()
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

// putBack returns a function that gives the token counter its present value again, on the same server.
func (r *rig) putBack() func() {
	r.nextToken()
	last := r.redis.Client.HGet(r.t.Context(), counterKey, "last").Val()
	return func() { check(r.t, r.redis.Client.HSet(r.t.Context(), counterKey, "last", last).Err()) }
}

func TestWritersTokenRisesAlthoughTheCounterWasPutBack(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	goBack := r.putBack()
	paused := take(t, ctx, r.Mutex("a").Lock)
	check(t, paused.Fence(ctx))
	check(t, r.redis.Client.Del(ctx, lockPrefix+"a").Err())
	goBack()

	writer := take(t, ctx, r.Mutex("a").Lock)
	inner := take(t, writer.Context(), r.Mutex("a").Lock)
	check(t, writer.Fence(ctx))
	if writer.Token() <= paused.Token() || inner.Token() != writer.Token() {
		t.Errorf("token %d, with %d for its re-entry, followed %d", writer.Token(), inner.Token(), paused.Token())
	}
	check(t, r.guard(writer))
	check(t, r.guard(inner))
	wantErr(t, r.guard(paused), ErrLost)
}

func TestReaderRecoversAfterTheCounterWasPutBack(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	goBack := r.putBack()
	writer := take(t, ctx, r.Mutex("a").Lock)
	check(t, writer.Fence(ctx))
	check(t, writer.Unlock())
	goBack()

	first := take(t, ctx, r.RWMutex("a").RLock)
	wantErr(t, r.guard(first), ErrLost)
	wantErr(t, first.Unlock(), ErrLost)
	check(t, r.guard(take(t, ctx, r.RWMutex("a").RLock)))
}

func TestFencesOfOneHolderDoNotShutEachOtherOut(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	slow, proxy := r.proxied("?read_timeout=1m")
	writer := take(t, ctx, slow.Mutex("a").Lock)
	check(t, writer.Fence(ctx)) // loads the script
	deliver, fenced := proxy.Stall(renewScript.Hash()), make(chan error, 1)
	go func() { fenced <- writer.Fence(ctx) }()
	testbed.Eventually(t, "the first fence stalls", func() bool { return proxy.Faults() == 1 })

	check(t, take(t, writer.Context(), slow.Mutex("a").Lock).Fence(ctx))
	deliver()
	check(t, <-fenced)
	check(t, r.guard(writer))
}

func TestLocksWorkWithINFODenied(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	check(t, r.redis.Client.Do(ctx, "acl", "setuser", "default", "-info").Err())
	paused := take(t, ctx, r.Mutex("a").Lock)
	check(t, paused.Fence(ctx))
	refuse(t, ctx, r.Mutex("a").TryLock, ErrBusy)
	check(t, r.supplant().Fence(ctx))
	wantErr(t, r.guard(paused), ErrLost)
}
