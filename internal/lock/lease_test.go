package lock

import (
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestRenewalGoesOnAfterAnError(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	l, proxy := r.proxied("")
	h := take(t, ctx, l.Mutex("a", WatchedLease(2*brief)).Lock)
	proxy.Stall(renewScript.Hash()) // never delivered, so that renewal times out
	testbed.Eventually(t, "a renewal stalls", func() bool { return proxy.Faults() == 1 })
	r.outlast(2 * brief)
	refuse(t, ctx, r.Mutex("a").TryLock, ErrBusy)
	check(t, h.Unlock())
}

func TestRenewalDoesNotNeedTheSharedPool(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	client := connect(t, store.RedisConfig{URL: r.redis.URL + "?pool_size=1"})
	h := take(t, ctx, r.open(Config{Redis: client}).Mutex("a", WatchedLease(brief)).Lock)
	go testbed.Meddle(client).BLPop(ctx, 0, "nothing")
	testbed.Eventually(t, "the pool is used up", func() bool { return testbed.Meddle(client).PoolStats().IdleConns == 0 })
	r.outlast(brief)
	check(t, h.Unlock())
}

func TestRenewalStopsAtUnlockEvenIfRedisNeverHearsOfIt(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	l, proxy := r.proxied("")
	h := take(t, ctx, l.Mutex("a", WatchedLease(brief)).Lock)
	proxy.Cut()
	wantErr(t, h.Unlock(), ErrUnavailable)
	proxy.Mend()
	take(t, ctx, r.Mutex("a").Lock)
}

func TestHolderIsCancelledBeforeASuccessorEnters(t *testing.T) {
	t.Parallel()
	for name, lease := range map[string]Option{"cut off": WatchedLease(2 * brief), "fixed": FixedLease(2 * brief)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			l, proxy := r.proxied("")
			h := take(t, t.Context(), l.Mutex("a", lease).Lock)
			if name == "cut off" {
				proxy.Cut()
			}
			_, err := r.Mutex("a", MaxWait(time.Minute)).Lock(t.Context())
			wantErr(t, context.Cause(h.Context()), ErrLost)
			check(t, err)
			wantErr(t, h.Unlock(), ErrLost)
		})
	}
}

func TestShorterReentryDoesNotCutALongerLease(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	outer := take(t, ctx, r.Mutex("a", FixedLease(forever)).Lock)
	fixed := take(t, outer.Context(), r.Mutex("a", FixedLease(brief)).Lock)
	watched := take(t, outer.Context(), r.Mutex("a", WatchedLease(brief)).Lock)
	awaitLoss(t, fixed)
	check(t, watched.Unlock())
	if left := r.redis.PTTL(ctx, lockPrefix+"a").Val(); left < forever/2 {
		t.Errorf("the lock has %v left", left)
	}
	check(t, outer.Unlock())
}

func TestHolderLearnsThatRedisRestartedEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	h := take(t, t.Context(), r.Mutex("a").Lock)
	r.redis.Kill()
	refuse(t, t.Context(), r.Mutex("b").Lock, ErrUnavailable)
	r.redis.Start()
	awaitLoss(t, h)
}

const holderCommand = "grant-until-killed"

// holdUntilKilled is the child process of the next test.
func holdUntilKilled(redisURL, databaseURL string) {
	ctx := context.Background()
	client, err := store.OpenRedis(store.RedisConfig{URL: redisURL})
	if err != nil {
		log.Fatal(err)
	}
	db, err := store.OpenPostgres(ctx, databaseURL)
	if err != nil {
		log.Fatal(err)
	}
	l, err := New(Config{Redis: client, DB: db, Lease: brief})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := l.Mutex("a").Lock(ctx); err != nil {
		log.Fatal(err)
	}
	_, err = io.Copy(io.Discard, os.Stdin) // ends if the test dies first
	log.Fatal("not killed: ", err)
}

func TestKilledHolderFreesItsLockWithinOneLease(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	holder := exec.CommandContext(ctx, os.Args[0], holderCommand, r.redis.URL, r.db.URL)
	holder.Stderr = t.Output()
	_, err := holder.StdinPipe()
	check(t, err)
	check(t, holder.Start())
	testbed.Eventually(t, "the child has the lock", func() bool { return len(list(t, r.Locker)) == 1 })
	r.outlast(brief)
	refuse(t, ctx, r.Mutex("a").TryLock, ErrBusy)

	check(t, holder.Process.Kill())
	if holder.Wait() == nil {
		t.Fatal("the child ended by itself")
	}
	r.outlast(brief)
	take(t, ctx, r.Mutex("a").TryLock)
}
