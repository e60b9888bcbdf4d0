package discover

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop is a Redis, a database, and a clock that the test sets.
type shop struct {
	t        *testing.T
	db       *pgxpool.Pool
	redis    *testbed.RedisServer
	rdb      *store.Redis
	calendar Calendar
	now      time.Time
}

func newShop(t *testing.T, zone, now string) *shop {
	t.Parallel()
	s := &shop{t: t, db: testbed.Postgres(t).Pool, redis: testbed.Redis(t), now: instant(now)}
	s.rdb, s.calendar = s.redis.Client, Calendar{Zone: must(time.LoadLocation(zone)), Now: func() time.Time { return s.now }}
	return s
}

func (s *shop) create(id string, change ...func(*coupon.Definition)) {
	d := coupon.Defaults()
	d.Name = id
	for _, apply := range change {
		apply(&d)
	}
	s.check(store.Tx(s.t.Context(), s.db, func(tx pgx.Tx) error {
		_, err := coupon.Create(s.t.Context(), tx, id, d)
		return err
	}))
}

// throughProxy returns a second client, whose connections the test can break.
func (s *shop) throughProxy() (*store.Redis, *testbed.FaultProxy) {
	proxy := testbed.Proxy(s.t, s.redis.Addr)
	rdb := must(store.OpenRedis(store.RedisConfig{URL: strings.Replace(s.redis.URL, s.redis.Addr, proxy.Addr, 1)}))
	s.t.Cleanup(func() { s.check(rdb.Close()) })
	return rdb, proxy
}

func (s *shop) exec(sql string, args ...any) { must(s.db.Exec(s.t.Context(), sql, args...)) }

func (s *shop) count(sql string) (n int64) {
	s.t.Helper()
	s.check(s.db.QueryRow(s.t.Context(), sql).Scan(&n))
	return n
}

func (s *shop) wipe() { s.check(testbed.Meddle(s.rdb).FlushAll(s.t.Context()).Err()) }

func (s *shop) keys() []string {
	return must(testbed.Meddle(s.rdb).Keys(s.t.Context(), keyPrefix+"*").Result())
}

func (s *shop) wantEveryKeyToExpire() {
	s.t.Helper()
	if len(s.keys()) == 0 {
		s.t.Error("there are no keys")
	}
	for _, key := range s.keys() {
		if key != positionKey && must(s.rdb.TTL(s.t.Context(), key).Result()) <= 0 {
			s.t.Errorf("%s never expires", key)
		}
	}
}

func (s *shop) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func instant(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
