package lock

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestReentryIsCountedAndKeepsItsToken(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	m := r.Mutex("a", Label("archive spring"))
	outer := take(t, ctx, m.Lock)
	inner := take(t, outer.Context(), m.TryLock)
	if inner.Token() != outer.Token() {
		t.Errorf("the token changed from %d to %d", outer.Token(), inner.Token())
	}
	if got := list(t, r.Locker); len(got) != 1 || got[0].Count != 2 || got[0].Mode != Write || got[0].Label != "archive spring" {
		t.Errorf("listed %+v, want one writer with two grants", got)
	}

	check(t, inner.Unlock())
	check(t, inner.Unlock()) // must not count against the outer grant
	refuse(t, ctx, m.TryLock, ErrBusy)
	check(t, outer.Unlock())
	wantErr(t, outer.Context().Err(), context.Canceled)
	take(t, ctx, m.TryLock)
}

func TestHoldOfOneLockDoesNotShareAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx := take(t, t.Context(), r.Mutex("a").Lock).Context()
	take(t, ctx, r.Mutex("b").Lock)
	refuse(t, ctx, r.Mutex("b").TryLock, ErrBusy)
}

func TestCallersOfTheSameInstantAreDifferentOwners(t *testing.T) {
	t.Parallel()
	const callers = 50
	r := newRig(t)
	var calls []pending
	for range callers {
		calls = append(calls, start(t.Context(), r.RWMutex("a").RLock))
	}
	for _, call := range calls {
		call.granted(t)
	}
	if owners := len(list(t, r.Locker)); owners != callers {
		t.Errorf("%d callers made %d owners", callers, owners)
	}
}

func TestLateUnlockSparesTheSuccessor(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	late := take(t, ctx, r.Mutex("a").Lock)
	check(t, r.redis.Client.Del(ctx, lockPrefix+"a").Err())
	successor := take(t, ctx, r.Mutex("a").Lock)

	refuse(t, late.Context(), r.Mutex("a").Lock, ErrLost)
	wantErr(t, late.Unlock(), ErrLost)
	refuse(t, ctx, r.Mutex("a").TryLock, ErrBusy)
	check(t, successor.Unlock())
}

func TestOddNamesAreDistinctAndLeaveNoKey(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	names := []string{" ", "*", "a", "a:", "a:b", "a:b:c", "tokens", "{a}", "}{", "优惠券"}
	for _, name := range names {
		take(t, ctx, r.Mutex(name, Label("a b\n"+name)).TryLock)
	}
	grants := list(t, r.Locker)
	if len(grants) != len(names) {
		t.Fatalf("listed %+v", grants)
	}
	for i, name := range names {
		if grants[i].Name != name || grants[i].Label != "a b\n"+name {
			t.Errorf("%q is listed as %+v", name, grants[i])
		}
	}
	check(t, r.Close())
	if keys := r.redis.Keys(ctx, "*").Val(); len(keys) != 1 || keys[0] != counterKey {
		t.Errorf("keys left: %q, want only the counter", keys)
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"", "a\x00", "\xff", strings.Repeat("a", maxNameBytes+1)} {
		_, err := r.Mutex(name).Lock(t.Context())
		if problem.ReasonOf(err) != problem.Invalid || problem.ReasonOf(r.ForceUnlock(t.Context(), name)) != problem.Invalid {
			t.Errorf("the name %q gave %v", name, err)
		}
	}
	if _, err := r.Mutex("a", FixedLease(0)).Lock(t.Context()); err == nil || !strings.Contains(err.Error(), "lease must be") {
		t.Errorf("a lease of zero gave %v", err)
	}
	client, db := r.redis.Client, r.db.Pool
	for field, config := range map[string]Config{
		"Redis":    {DB: db},
		"Quorum":   {DB: db, Quorum: []*store.Redis{client, client}},
		"DB":       {Redis: client},
		"Lease":    {Redis: client, DB: db, Lease: time.Millisecond},
		"Replicas": {Redis: client, DB: db, Replicas: -1},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("a bad %s gave %v", field, err)
		}
	}
}

func TestForcedUnlockTellsTheHolderAndWakesTheWaiter(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	operator, proxy := r.proxied("")
	watched := take(t, ctx, r.RWMutex("a").RLock)
	fixed := take(t, ctx, r.RWMutex("a", FixedLease(forever)).RLock)
	bystander := take(t, ctx, r.Mutex("b").Lock)
	waiter := r.enqueue(ctx, r.Mutex("a").Lock)

	proxy.LoseReply(releaseScript.Hash())
	check(t, operator.ForceUnlock(ctx, "a"))
	awaitLoss(t, watched)
	awaitLoss(t, fixed)
	wantErr(t, watched.Unlock(), ErrLost)
	check(t, waiter.granted(t).Unlock())
	check(t, bystander.Unlock())
	if err := operator.ForceUnlock(ctx, "a"); problem.ReasonOf(err) != problem.NotFound {
		t.Errorf("forcing a free lock gave %v", err)
	}
}

func TestCloseEndsHoldsAndWaits(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	other := r.open(Config{Redis: r.redis.Client})
	take(t, ctx, other.Mutex("a").Lock)
	held := take(t, ctx, r.Mutex("b").Lock)
	waiter := r.enqueue(ctx, r.Mutex("a").Lock)

	check(t, r.Close())
	awaitLoss(t, held)
	wantErr(t, waiter.result(t).err, ErrClosed)
	refuse(t, ctx, r.Mutex("c").Lock, ErrClosed)
	take(t, ctx, other.Mutex("b").TryLock)
	if n := r.entries("a", "to"); n != 0 {
		t.Errorf("%d waiters are still in line", n)
	}
}

func TestWaitsAreReported(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	waits := make(chan time.Duration, 3)
	m := r.open(Config{Redis: r.redis.Client, OnWait: func(d time.Duration) { waits <- d }}).Mutex("a", MaxWait(0))
	take(t, t.Context(), m.Lock)
	refuse(t, t.Context(), m.Lock, ErrBusy)
	refuse(t, t.Context(), m.TryLock, ErrBusy)
	if len(waits) != 2 {
		t.Errorf("%d waits were reported, want the two calls of Lock", len(waits))
	}
}

// contend has several callers pass one lock around, and fails if two have it at
// once or a token does not grow.
func contend(t *testing.T, l *Locker) {
	t.Helper()
	var (
		inside  sync.Mutex
		last    int64
		callers sync.WaitGroup
	)
	for range 4 {
		callers.Go(func() {
			for range 10 {
				h, err := l.Mutex("contended", MaxWait(time.Minute)).Lock(t.Context())
				if err != nil || !inside.TryLock() {
					t.Errorf("got error %v, or a lock that another has", err)
					return
				}
				if h.Token() <= last {
					t.Errorf("token %d came after %d", h.Token(), last)
				}
				last = h.Token()
				time.Sleep(time.Millisecond) // gives a rival the chance to overlap
				inside.Unlock()
				if err := h.Unlock(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
}

func TestContendersTakeTurnsOnOneSubscription(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	contend(t, r.Locker)
	take(t, t.Context(), r.Mutex("a").Lock)
	for range 5 {
		r.enqueue(t.Context(), r.Mutex("a").Lock)
	}
	testbed.Eventually(t, "there is one subscriber", func() bool {
		return r.redis.PubSubNumSub(t.Context(), wakeChannel).Val()[wakeChannel] == 1
	})
}
