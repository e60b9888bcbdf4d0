package audience

import (
	"errors"
	"fmt"
	"net"
	"testing"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var gold = &stock.Audience{AnyOf: []string{"gold"}}

func want(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func begin(t *testing.T, rdb *store.Redis, token string) loader {
	t.Helper()
	l := loader{rdb: rdb, list: "gold", token: token}
	want(t, "begin", l.step(t.Context(), "begin", nil), nil)
	return l
}

// firstBucket returns n users of the bucket that is loaded first.
func firstBucket(n int) (users []string) {
	for i := 0; len(users) < n; i++ {
		if user := fmt.Sprint("u", i); bucketOf(user) == 0 {
			users = append(users, user)
		}
	}
	return users
}

func TestABucketCountsOnlyOnceItIsWhole(t *testing.T) {
	t.Parallel()
	ctx, rdb, users := t.Context(), testbed.Redis(t).Client, firstBucket(loadStep+2)
	checker, members, stranger := NewChecker(rdb), users[1:], users[0]

	l := begin(t, rdb, "one")
	for range 2 { // as when a reply is lost
		want(t, "a part", l.step(ctx, "fill", []string{bucketKey("gold", 0)}, 0, 2, members[0]), nil)
	}
	want(t, "a member of half a bucket", checker.Check(ctx, gold, members[0]), errLoading)
	want(t, "finishing early", l.step(ctx, "finish", nil, "v1", buckets), errOvertaken)

	l = begin(t, rdb, "two")
	for range 2 {
		want(t, "the whole", l.fill(ctx, 0, members), nil)
	}
	want(t, "the last member", checker.Check(ctx, gold, members[loadStep]), nil)
	want(t, "a stranger", checker.Check(ctx, gold, stranger), errNotEligible)
}

func TestAnOvertakenLoaderChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, rdb, users := t.Context(), testbed.Redis(t).Client, firstBucket(2)

	paused, later := begin(t, rdb, "paused"), begin(t, rdb, "later")
	want(t, "the paused loader", paused.fill(ctx, 0, users[:1]), errOvertaken)
	want(t, "the later loader", later.fill(ctx, 0, users[1:]), nil)
	want(t, "a user of the older list", NewChecker(rdb).Check(ctx, gold, users[0]), errNotEligible)
}

func TestAPromotedReplicaGivesNoVerdict(t *testing.T) {
	t.Parallel()
	ctx, primary, replica, user := t.Context(), testbed.Redis(t, "--repl-diskless-sync-delay", "0"), testbed.Redis(t), firstBucket(1)[0]
	host, port, _ := net.SplitHostPort(primary.Addr)
	want(t, "attaching", replica.Client.Do(ctx, "REPLICAOF", host, port).Err(), nil)
	replicated := func(key string) func() bool {
		return func() bool { return replica.Client.Exists(ctx, key).Val() == 1 }
	}
	want(t, "a first write", primary.Client.Set(ctx, "mark", 1, 0).Err(), nil)
	testbed.Eventually(t, "the replica follows", replicated("mark"))

	l := begin(t, primary.Client, "one")
	want(t, "loading", l.fill(ctx, 0, []string{user}), nil)
	want(t, "on the primary", NewChecker(primary.Client).Check(ctx, gold, user), nil)
	testbed.Eventually(t, "the replica has the bucket", replicated(bucketKey("gold", 0)))

	want(t, "promoting", replica.Client.Do(ctx, "REPLICAOF", "NO", "ONE").Err(), nil)
	checker := NewChecker(replica.Client)
	want(t, "after the failover", checker.Check(ctx, gold, user), errLoading)
	if len(checker.Missed()) == 0 {
		t.Error("nobody was told to load the list")
	}
	l.rdb = replica.Client
	want(t, "the load that was under way", l.fill(ctx, 1, nil), errOvertaken)
}
