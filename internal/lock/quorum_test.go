package lock

import (
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// newQuorum's clients never time out, so waiting for a frozen server fails the test.
func newQuorum(t *testing.T, size int) (*Locker, []*testbed.RedisServer) {
	t.Helper()
	var (
		servers []*testbed.RedisServer
		config  Config
	)
	for range size {
		server := testbed.Redis(t)
		servers = append(servers, server)
		config.Quorum = append(config.Quorum, connect(t, store.RedisConfig{URL: server.URL + "?read_timeout=1h"}))
	}
	l := openLocker(t, testbed.Postgres(t), config)
	l.patience = brief
	return l, servers
}

func awaitHolds(t *testing.T, servers []*testbed.RedisServer, want int64) {
	t.Helper()
	for _, s := range servers {
		testbed.Eventually(t, "every server agrees", func() bool { return s.HLen(t.Context(), lockPrefix+"a").Val() == want })
	}
}

func TestQuorumWorksWithTwoOfFiveDownAndRefusesWithThree(t *testing.T) {
	t.Parallel()
	l, servers := newQuorum(t, 5)
	ctx := t.Context()
	contend(t, l)
	h := take(t, ctx, l.Mutex("a").Lock)
	awaitHolds(t, servers, 1)
	check(t, h.Unlock())
	awaitHolds(t, servers, 0)

	servers[0].Kill()
	servers[3].Kill()
	contend(t, l)
	h = take(t, ctx, l.Mutex("b", WatchedLease(brief)).Lock)
	(&rig{t: t, redis: servers[1]}).outlast(brief)
	check(t, take(t, h.Context(), l.Mutex("b").Lock).Unlock())
	refuse(t, ctx, l.Mutex("b").TryLock, ErrBusy)

	servers[4].Kill()
	refuse(t, ctx, l.Mutex("a").Lock, ErrUnavailable)
	awaitHolds(t, servers[1:3], 0)
	awaitLoss(t, h)
	_, err := l.List(ctx)
	wantErr(t, err, ErrUnavailable)
}

func TestQuorumDoesNotWaitForItsSlowestServer(t *testing.T) {
	t.Parallel()
	l, servers := newQuorum(t, 3)
	ctx := t.Context()
	servers[0].Freeze()
	h := take(t, ctx, l.Mutex("a").Lock)
	refuse(t, ctx, l.Mutex("a").TryLock, ErrBusy)
	if grants := list(t, l); len(grants) != 1 || grants[0].Count != 1 {
		t.Errorf("listed %+v, want one grant", grants)
	}

	check(t, servers[1].Client.Del(ctx, lockPrefix+"a").Err())
	refuse(t, ctx, l.Mutex("a").TryLock, ErrBusy) // one for, one against, one silent
	check(t, l.ForceUnlock(ctx, "a"))
	awaitLoss(t, h)
	wantErr(t, h.Unlock(), ErrLost)
	check(t, take(t, ctx, l.Mutex("a").Lock).Unlock())

	servers[0].Thaw()
	awaitHolds(t, servers, 0)
}

func TestQuorumTokensGrowWhicheverMajorityGrants(t *testing.T) {
	t.Parallel()
	l, servers := newQuorum(t, 3)
	var last int64
	for round := range 2 * len(servers) {
		absent := servers[round%len(servers)]
		if round == 1 { // the server with the newest epoch is the next one to be left out
			check(t, servers[2].FlushAll(t.Context()).Err())
		}
		check(t, absent.Client.HSet(t.Context(), lockPrefix+"a", "stray", "write 9999999999999 1 stranger ").Err())
		h := take(t, t.Context(), l.Mutex("a").Lock)
		if h.Token() <= last {
			t.Errorf("round %d: token %d followed %d", round, h.Token(), last)
		}
		last = h.Token()
		check(t, h.Unlock())
		check(t, absent.HDel(t.Context(), lockPrefix+"a", "stray").Err())
		awaitHolds(t, servers, 0)
	}
}
