package lock

import (
	"net"
	"strings"
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// exercise runs every script.
func exercise(t *testing.T, l *Locker) {
	t.Helper()
	ctx := t.Context()
	contend(t, l)
	h := take(t, ctx, l.Mutex("{odd}:name", WatchedLease(forever)).Lock)
	if renewal := h.extend(ctx, forever, h.Token()); !renewal.won() {
		t.Errorf("renewal gave %+v", renewal)
	}
	if grants := list(t, l); len(grants) != 1 {
		t.Errorf("listed %+v, want one grant", grants)
	}
	check(t, l.ForceUnlock(ctx, "{odd}:name"))
	awaitLoss(t, h)
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

func newReplica(t *testing.T, primary *testbed.RedisServer) *testbed.RedisServer {
	t.Helper()
	check(t, primary.ConfigSet(t.Context(), "repl-diskless-sync-delay", "0").Err())
	replica := testbed.Redis(t, "--replicaof", "127.0.0.1", portOf(primary.Addr))
	testbed.Eventually(t, "the replica confirms a write", func() bool {
		pipe := primary.Client.Pipeline()
		pipe.Do(t.Context(), "incr", "probe")
		wait := pipe.Do(t.Context(), "WAIT", 1, 100)
		_, err := pipe.Exec(t.Context())
		return err == nil && wait.Val() == int64(1)
	})
	return replica
}

func TestLocksWorkWhenRedisIsFull(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--maxmemory", "1")
	if err := r.redis.Client.Set(t.Context(), "key", "", 0).Err(); err == nil {
		t.Fatal("Redis is not full")
	}
	exercise(t, r.Locker)
}

func TestLocksWorkOnCluster(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	var nodes [2]*testbed.RedisServer
	var bus string
	for i := range nodes {
		bus = portOf(testbed.FreeAddr(t))
		nodes[i] = testbed.Redis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		check(t, nodes[i].ClusterAddSlotsRange(ctx, i*8192, i*8192+8191).Err())
	}
	check(t, nodes[0].Client.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", portOf(nodes[1].Addr), bus).Err())
	for _, node := range nodes {
		testbed.Eventually(t, "the cluster forms", func() bool {
			return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}
	client := connect(t, store.RedisConfig{URL: nodes[0].URL, Mode: store.Cluster})
	exercise(t, openLocker(t, testbed.Postgres(t), Config{Redis: client}))
}

func TestHoldIsGivenBackIfReplicasDoNotConfirm(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	replica := newReplica(t, r.redis)
	careful := r.open(Config{Redis: r.redis.Client, Replicas: 1})
	exercise(t, careful)
	h := take(t, ctx, careful.Mutex("b").Lock)

	replica.Freeze()
	defer replica.Thaw()
	refuse(t, ctx, careful.Mutex("a").Lock, errUnreplicated)
	take(t, ctx, r.Mutex("a").Lock)
	check(t, h.Unlock())
}

func TestHoldOutlivesASentinelFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	primary := testbed.Redis(t)
	replica := newReplica(t, primary)
	sentinel := testbed.Redis(t, "--sentinel")
	check(t, sentinel.Client.Do(ctx, "SENTINEL", "MONITOR", "main", "127.0.0.1", portOf(primary.Addr), 1).Err())
	client := connect(t, store.RedisConfig{URL: sentinel.URL + "?master_name=main", Mode: store.Sentinel})
	l := openLocker(t, testbed.Postgres(t), Config{Redis: client})
	exercise(t, l)
	h := take(t, ctx, l.Mutex("a").Lock)
	testbed.Eventually(t, "the replica has the grant", func() bool { return replica.Client.Exists(ctx, lockPrefix+"a").Val() == 1 })

	testbed.Eventually(t, "a failover starts", func() bool { return sentinel.Client.Do(ctx, "SENTINEL", "FAILOVER", "main").Err() == nil })
	testbed.Eventually(t, "the replica is promoted", func() bool {
		addr, _ := sentinel.Client.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main").StringSlice()
		return len(addr) == 2 && net.JoinHostPort(addr[0], addr[1]) == replica.Addr
	})
	primary.Kill()
	refuse(t, ctx, l.Mutex("a").TryLock, ErrBusy)
	check(t, h.Unlock())
	if next := take(t, ctx, l.Mutex("a").Lock); next.Token()/epochSize <= h.Token()/epochSize {
		t.Errorf("token %d is in no later epoch than %d, though the replica may have missed tokens", next.Token(), h.Token())
	}
}
