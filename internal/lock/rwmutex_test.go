package lock

import (
	"testing"

	"doorbuster/internal/testbed"
)

func TestWaitingWriterHoldsBackNewReadersButNotReentry(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	rw := r.RWMutex("a")
	first, second := take(t, ctx, rw.RLock), take(t, ctx, rw.TryRLock)
	writer := r.enqueue(ctx, rw.Lock)

	refuse(t, ctx, rw.TryRLock, ErrBusy)
	check(t, take(t, first.Context(), rw.RLock).Unlock())
	check(t, first.Unlock())
	if r.entries("a", "write") != 0 {
		t.Fatal("the writer got in beside a reader")
	}
	check(t, second.Unlock())
	writer.granted(t)
}

func TestWaitingReadersAllEnterTogether(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	writer := take(t, ctx, r.RWMutex("a").Lock)
	var readers []pending
	for range 5 {
		readers = append(readers, r.enqueue(ctx, r.RWMutex("a").RLock))
	}
	check(t, writer.Unlock())
	for _, reader := range readers {
		reader.granted(t)
	}
}

func TestReadUnlockLeavesTheWriter(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	rw := r.RWMutex("a")
	writer := take(t, ctx, rw.Lock)
	reader := take(t, writer.Context(), rw.RLock)
	check(t, take(t, reader.Context(), rw.Lock).Unlock()) // no upgrade: the owner writes already
	check(t, reader.Unlock())
	refuse(t, ctx, rw.TryRLock, ErrBusy)
	check(t, writer.Unlock())
}

func TestUpgradeIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reader := take(t, t.Context(), r.RWMutex("a").RLock)
	refuse(t, reader.Context(), r.RWMutex("a").Lock, ErrUpgrade)
	check(t, reader.Unlock())
}

func TestDowngradedHoldAdmitsReadersAndIsRenewed(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	rw := r.RWMutex("a", WatchedLease(brief))
	writer := take(t, ctx, rw.Lock)
	downgraded := take(t, writer.Context(), rw.RLock)
	other := r.enqueue(ctx, r.RWMutex("a").RLock)
	check(t, writer.Unlock())
	check(t, other.granted(t).Unlock())

	r.outlast(brief)
	check(t, downgraded.Context().Err())
	refuse(t, ctx, rw.TryLock, ErrBusy)
	check(t, downgraded.Unlock())
}

func TestLiveReaderDoesNotKeepADeadOneAlive(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	doomed, proxy := r.proxied("")
	take(t, ctx, doomed.RWMutex("a", WatchedLease(brief)).RLock)
	proxy.Cut()
	live := take(t, ctx, r.RWMutex("a", WatchedLease(brief)).RLock)

	testbed.Eventually(t, "the dead reader expires", func() bool { return len(list(t, r.Locker)) == 1 })
	check(t, live.Unlock())
	take(t, ctx, r.Mutex("a").TryLock)
}

func TestHoldsOfOneLockAreBounded(t *testing.T) {
	t.Parallel()
	const maxHolds = 256
	r := newRig(t)
	var last *Grant
	for range maxHolds {
		var err error
		last, err = r.RWMutex("a").TryRLock(t.Context())
		check(t, err)
	}
	refuse(t, t.Context(), r.RWMutex("a").TryRLock, ErrBusy)
	refuse(t, last.Context(), r.RWMutex("a").TryRLock, ErrBusy)
	waiter := r.enqueue(t.Context(), r.RWMutex("a").RLock)
	check(t, last.Unlock())
	waiter.granted(t)
}
