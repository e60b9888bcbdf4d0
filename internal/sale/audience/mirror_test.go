package audience

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var gold = &stock.Audience{AnyOf: []string{"gold"}}

func fixedKey(context.Context) (erasure.Key, error) { return "key", nil }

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
	checker, members, stranger := NewChecker(rdb, fixedKey), users[1:], users[0]

	l := begin(t, rdb, "one")
	for range 2 { // as when a reply is lost
		want(t, "a part", l.step(ctx, "fill", []string{bucketKey("gold", 0)}, 1, 0, 2, members[0]), nil)
	}
	want(t, "a member of half a bucket", checker.Check(ctx, gold, nil, members[0]), errLoading)
	want(t, "finishing early", l.step(ctx, "finish", nil, 1, buckets), errOvertaken)

	l = begin(t, rdb, "two")
	for range 2 {
		want(t, "the whole", l.fill(ctx, 1, 0, members), nil)
	}
	want(t, "the last member", checker.Check(ctx, gold, nil, members[loadStep]), nil)
	want(t, "a stranger", checker.Check(ctx, gold, nil, stranger), errNotEligible)
}

func TestAnOvertakenLoaderChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, rdb, users := t.Context(), testbed.Redis(t).Client, firstBucket(2)

	paused, later := begin(t, rdb, "paused"), begin(t, rdb, "later")
	want(t, "the paused loader", paused.fill(ctx, 1, 0, users[:1]), errOvertaken)
	want(t, "the later loader", later.fill(ctx, 1, 0, users[1:]), nil)
	want(t, "a user of the older list", NewChecker(rdb, fixedKey).Check(ctx, gold, nil, users[0]), errNotEligible)
}

// snapshot returns a function that puts keys back as they are now.
func snapshot(t *testing.T, rdb *store.Redis, keys ...string) (restore func()) {
	t.Helper()
	dumps := make([]string, len(keys))
	for i, key := range keys {
		var err error
		dumps[i], err = rdb.Do(t.Context(), "dump", key).Text()
		want(t, "dumping "+key, err, nil)
	}
	return func() {
		for i, key := range keys {
			want(t, "restoring "+key, rdb.Do(t.Context(), "restore", key, 0, dumps[i], "replace").Err(), nil)
		}
	}
}

func loadWhole(t *testing.T, rdb *store.Redis, version int64, firstBucket []string) {
	t.Helper()
	l := begin(t, rdb, fmt.Sprint("load ", version))
	want(t, "the first bucket", l.fill(t.Context(), version, 0, firstBucket), nil)
	for bucket := 1; bucket < buckets; bucket++ {
		want(t, "an empty bucket", l.fill(t.Context(), version, bucket, nil), nil)
	}
	want(t, "finishing", l.step(t.Context(), "finish", nil, version, buckets), nil)
}

func TestACopyThatHasGoneBackGivesNoVerdict(t *testing.T) {
	t.Parallel()
	const older, newer = 1_800_000_000_000_000, 1_800_000_000_000_001 // they are times in microseconds
	for name, c := range map[string]struct {
		keys  []string
		least int64
	}{
		"the bucket":             {[]string{bucketKey("gold", 0)}, older},
		"the list's versions":    {[]string{metaKey("gold")}, older},
		"both, behind the terms": {[]string{bucketKey("gold", 0), metaKey("gold")}, newer},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, rdb, users := t.Context(), testbed.Redis(t).Client, firstBucket(2)
			checker, versions, dropped, added := NewChecker(rdb, fixedKey), map[string]int64{"gold": c.least}, users[0], users[1]
			loadWhole(t, rdb, older, []string{dropped})
			restore := snapshot(t, rdb, c.keys...)
			loadWhole(t, rdb, newer, []string{added})
			want(t, "a new member", checker.Check(ctx, gold, versions, added), nil)
			want(t, "a former member", checker.Check(ctx, gold, versions, dropped), errNotEligible)

			restore()
			want(t, "the new member afterwards", checker.Check(ctx, gold, versions, added), errLoading)
			want(t, "the former member afterwards", checker.Check(ctx, gold, versions, dropped), errLoading)
			loaded, err := NewMirror(nil, rdb, nil).loadedVersion(ctx, "gold")
			if err != nil || loaded != 0 || len(checker.Missed()) == 0 {
				t.Errorf("the list is not marked for loading: its version reads %d: %v", loaded, err)
			}

			loadWhole(t, rdb, newer+1, []string{added})
			want(t, "once it is loaded again", checker.Check(ctx, gold, versions, added), nil)
		})
	}
}

func TestALostListNeverReadsAsAnEmptyOne(t *testing.T) {
	t.Parallel()
	ctx, rdb, banned := t.Context(), testbed.Redis(t).Client, firstBucket(1)
	checker, others := NewChecker(rdb, fixedKey), &stock.Audience{NoneOf: []string{"gold"}}
	want(t, "before it is loaded", checker.Check(ctx, others, nil, banned[0]), errLoading)
	loadWhole(t, rdb, 1, banned)
	want(t, "once it is", checker.Check(ctx, others, nil, banned[0]), errNotEligible)
	want(t, "losing the bucket", rdb.Del(ctx, bucketKey("gold", 0)).Err(), nil)
	want(t, "without it", checker.Check(ctx, others, nil, banned[0]), errLoading)
}
