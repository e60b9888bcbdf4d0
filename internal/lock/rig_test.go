package lock

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

const (
	// forever is a lease, or a time between polls, that no test outlasts.
	forever = time.Hour
	// brief is a lease that tests outlast, yet one that a loaded machine can keep.
	brief = 1500 * time.Millisecond
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == holderCommand {
		holdUntilKilled(os.Args[2], os.Args[3])
	}
	logging.Disable() // go-redis reports every dial of a server that a test has killed
	testbed.Main(m)
}

// rig is a Redis, a database and a locker on them. Its waiters never poll, so
// one that gets a lock was woken by a message or by an expiry.
type rig struct {
	*Locker
	t     *testing.T
	redis *testbed.RedisServer
	db    *testbed.Database
}

func newRig(t *testing.T, redisArgs ...string) *rig {
	t.Helper()
	r := &rig{t: t, redis: testbed.Redis(t, redisArgs...), db: testbed.Postgres(t)}
	r.Locker = r.open(Config{Redis: r.redis.Client})
	return r
}

func (r *rig) open(config Config) *Locker { return openLocker(r.t, r.db, config) }

func openLocker(t *testing.T, db *testbed.Database, config Config) *Locker {
	t.Helper()
	config.DB, config.Log, config.Lease = db.Pool, testbed.Logger(t), forever
	l, err := New(config)
	check(t, err)
	l.patience = forever
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

// proxied returns a second locker, whose connections can be broken.
func (r *rig) proxied(urlQuery string) (*Locker, *testbed.FaultProxy) {
	proxy := testbed.Proxy(r.t, r.redis.Addr)
	l := r.open(Config{Redis: connect(r.t, store.RedisConfig{URL: "redis://" + proxy.Addr + urlQuery})})
	check(r.t, take(r.t, r.t.Context(), l.Mutex("loads the scripts").Lock).Unlock())
	return l, proxy
}

func connect(t *testing.T, config store.RedisConfig) *store.Redis {
	t.Helper()
	client, err := store.OpenRedis(config)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// entries counts a lock's entries whose kind starts with prefix.
func (r *rig) entries(name, prefix string) int {
	values, err := r.redis.HVals(r.t.Context(), lockPrefix+name).Result()
	check(r.t, err)
	n := 0
	for _, value := range values {
		if strings.HasPrefix(value, prefix) {
			n++
		}
	}
	return n
}

// enqueue starts a call, and returns once it has joined the line of the lock "a".
func (r *rig) enqueue(ctx context.Context, acquire acquirer) pending {
	r.t.Helper()
	before := r.entries("a", "to")
	p := start(ctx, acquire)
	testbed.Eventually(r.t, "the waiter joins the line", func() bool { return r.entries("a", "to") > before })
	return p
}

// outlast returns once a whole lease has passed on the server.
func (r *rig) outlast(lease time.Duration) {
	r.t.Helper()
	check(r.t, r.redis.Client.Set(r.t.Context(), "hourglass", "", lease).Err())
	testbed.Eventually(r.t, "a lease passes", func() bool { return r.redis.Client.Exists(r.t.Context(), "hourglass").Val() == 0 })
}

type acquirer func(context.Context) (*Grant, error)

type acquired struct {
	grant *Grant
	err   error
}

type pending chan acquired

func start(ctx context.Context, acquire acquirer) pending {
	p := make(pending, 1)
	go func() {
		h, err := acquire(ctx)
		p <- acquired{h, err}
	}()
	return p
}

func (p pending) result(t *testing.T) acquired {
	t.Helper()
	testbed.Eventually(t, "the call returns", func() bool { return len(p) > 0 })
	return <-p
}

func (p pending) granted(t *testing.T) *Grant {
	t.Helper()
	result := p.result(t)
	check(t, result.err)
	return result.grant
}

func take(t *testing.T, ctx context.Context, acquire acquirer) *Grant {
	t.Helper()
	return start(ctx, acquire).granted(t)
}

func refuse(t *testing.T, ctx context.Context, acquire acquirer, want error) {
	t.Helper()
	wantErr(t, start(ctx, acquire).result(t).err, want)
}

func awaitLoss(t *testing.T, h *Grant) {
	t.Helper()
	testbed.Eventually(t, "the grant's context ends", func() bool { return h.Context().Err() != nil })
	wantErr(t, context.Cause(h.Context()), ErrLost)
}

func list(t *testing.T, l *Locker) []Info {
	t.Helper()
	grants, err := l.List(t.Context())
	check(t, err)
	return grants
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}
