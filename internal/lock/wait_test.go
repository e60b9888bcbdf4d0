package lock

import (
	"context"
	"testing"
	"time"

	"doorbuster/internal/testbed"
)

func TestWaitersAreWokenInOrderOfArrival(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	h := take(t, ctx, r.Mutex("a").Lock)
	var line []pending
	for range 6 {
		line = append(line, r.enqueue(ctx, r.Mutex("a").Lock))
	}
	for _, next := range line {
		check(t, h.Unlock())
		refuse(t, ctx, r.Mutex("a").TryLock, ErrBusy)
		h = next.granted(t)
	}
}

func TestMissedWakeUpDoesNotCostALease(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	polling, err := New(Config{Redis: r.redis.Client, DB: r.db.Pool, Lease: forever})
	check(t, err)
	defer polling.Close()
	h := take(t, ctx, r.Mutex("a").Lock)
	waiter := r.enqueue(ctx, polling.Mutex("a").Lock)
	r.outlast(100 * time.Millisecond) // for the waiter to fall asleep

	check(t, r.redis.HDel(ctx, lockPrefix+"a", h.id).Err()) // publishes nothing
	waiter.granted(t)
}

func TestWaiterThatGivesUpLeavesTheLine(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	take(t, ctx, r.RWMutex("a").RLock)

	refuse(t, ctx, r.Mutex("a", MaxWait(20*time.Millisecond)).Lock, ErrBusy)
	take(t, ctx, r.RWMutex("a").TryRLock)

	hurried, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	writer := r.enqueue(hurried, r.Mutex("a").Lock)
	reader := start(ctx, r.RWMutex("a").RLock)
	err := writer.result(t).err
	wantErr(t, err, ErrBusy)
	wantErr(t, err, context.DeadlineExceeded)
	reader.granted(t)

	cancellable, cancel := context.WithCancel(ctx)
	writer = r.enqueue(cancellable, r.Mutex("a").Lock)
	cancel()
	wantErr(t, writer.result(t).err, context.Canceled)
	take(t, ctx, r.RWMutex("a").TryRLock)
}

func TestDeadWaiterLosesItsPlace(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	doomed, proxy := r.proxied("")
	doomed.patience = brief
	h := take(t, ctx, r.Mutex("a").Lock)
	r.enqueue(ctx, doomed.Mutex("a").Lock)
	proxy.Cut()
	next := r.enqueue(ctx, r.Mutex("a").Lock)
	check(t, h.Unlock())
	next.granted(t)
}

func TestUnlockWorksAfterTheContextEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	h := take(t, ctx, r.Mutex("a").Lock)
	cancel()
	wantErr(t, h.Context().Err(), context.Canceled)
	refuse(t, t.Context(), r.Mutex("a").TryLock, ErrBusy) // the work may still be winding down
	check(t, h.Unlock())
	take(t, t.Context(), r.Mutex("a").TryLock)
}

func TestAcquireCancelledInFlightIsGivenBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l, proxy := r.proxied("")
	ctx, cancel := context.WithCancel(t.Context())
	deliver := proxy.Stall(acquireScript.Hash())
	call := start(ctx, l.Mutex("a").Lock)
	testbed.Eventually(t, "the request stalls", func() bool { return proxy.Faults() == 1 })
	cancel()
	deliver()
	wantErr(t, call.result(t).err, context.Canceled)
	take(t, t.Context(), r.Mutex("a").Lock) // a grant left behind would last for ever
}

func TestLostRepliesCountOnce(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	l, proxy := r.proxied("")
	proxy.LoseReply(acquireScript.Hash())
	outer := take(t, ctx, l.Mutex("a").TryLock)
	proxy.LoseReply(acquireScript.Hash())
	inner := take(t, outer.Context(), l.Mutex("a").TryLock)
	proxy.LoseReply(releaseScript.Hash())
	check(t, inner.Unlock())
	refuse(t, ctx, r.Mutex("a").TryLock, ErrBusy)
	proxy.LoseReply(releaseScript.Hash())
	check(t, outer.Unlock())
	take(t, ctx, r.Mutex("a").TryLock)
	if proxy.Faults() != 4 {
		t.Errorf("%d replies were lost, want 4", proxy.Faults())
	}
}

func TestStalledAcquireThatArrivesAfterUnlockTakesNothing(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	l, proxy := r.proxied("?read_timeout=1s")
	deliver := proxy.Stall(acquireScript.Hash())
	check(t, take(t, ctx, l.Mutex("a").Lock).Unlock())
	deliver()
	take(t, ctx, r.Mutex("a").TryLock)
}

func TestGrantThatComesAfterItsLeaseIsRefused(t *testing.T) {
	t.Parallel()
	const lease = 50 * time.Millisecond
	r := newRig(t)
	l, proxy := r.proxied("")
	deliver := proxy.Stall(acquireScript.Hash())
	call := start(t.Context(), l.Mutex("a", FixedLease(lease)).Lock)
	testbed.Eventually(t, "the request stalls", func() bool { return proxy.Faults() == 1 })
	r.outlast(lease)
	deliver()
	wantErr(t, call.result(t).err, ErrUnavailable)
}
