// Package neighbours shows that a sale pays only for itself. Its tests count
// blocks, calls and answers, never time.
package neighbours

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type site struct {
	*rig.Site
	t *testing.T
}

func newSite(t *testing.T) site { return site{rig.New(t), t} }

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.DB.Pool.Exec(s.t.Context(), sql, args...)
	s.must(err)
}

func (s site) count(sql string, args ...any) (n int) {
	s.t.Helper()
	s.must(s.DB.Pool.QueryRow(s.t.Context(), sql, args...).Scan(&n))
	return n
}

// lock runs a statement in a transaction that stays open until release is called.
func (s site) lock(sql string) (release func()) {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), strings.Split(s.DB.URL, "&pool")[0])
	s.must(err)
	_, err = conn.Exec(s.t.Context(), "BEGIN; "+sql)
	s.must(err)
	release = func() { conn.Close(context.Background()) }
	s.t.Cleanup(release)
	return release
}

// clone makes n copies of a coupon, as if they had been in Redis before it was wiped.
func (s site) clone(id string, n int, changes string) {
	s.t.Helper()
	s.exec(fmt.Sprintf(`
		CREATE TEMP TABLE copies ON COMMIT DROP AS SELECT c.*, n FROM coupons c, generate_series(1, %d) n WHERE id = '%s';
		UPDATE copies SET id = id || '-' || n, %s;
		ALTER TABLE copies DROP n;
		INSERT INTO coupons SELECT * FROM copies;
		INSERT INTO layouts (coupon_id, generation, shards) SELECT id, 1, shards FROM copies;
		INSERT INTO shards (coupon_id, shard) SELECT id, generate_series(0, shards - 1) FROM copies;
		INSERT INTO batches (coupon_id, first_unit, size, online, revision) SELECT id, 0, 100, true, 1 FROM copies`, n, id, changes))
}

const ended = `ends_at = now() - interval '1 day', kind = 'counted'`

// scripts returns how many scripts Redis has run.
func (s site) scripts() (n int) {
	info := s.Redis.Client.Info(s.t.Context(), "commandstats").Val()
	for _, match := range regexp.MustCompile(`cmdstat_eval(?:sha)?:calls=(\d+)`).FindAllStringSubmatch(info, -1) {
		calls, _ := strconv.Atoi(match[1])
		n += calls
	}
	return n
}

func win(t *testing.T, who rig.Caller, coupon string) (a rig.Answer) {
	t.Helper()
	testbed.Eventually(t, "a claim of "+coupon+" is confirmed", func() bool {
		a = who.Claim(coupon)
		return a.Status == http.StatusCreated || a.Status == http.StatusOK
	})
	return a
}
