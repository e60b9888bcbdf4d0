package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
)

const (
	adminKey   = "admin-key-of-the-benchmark"
	serviceKey = "service-key-of-the-benchmark"
	jwtSecret  = "secret-that-signs-the-tokens-of-the-benchmark"
)

var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

// site is a Redis with appendfsync everysec, a PostgreSQL with its default
// settings (fsync and synchronous_commit on), and an API with its own.
type site struct {
	ctx   context.Context //nolint:containedctx // ends the whole run
	dir   string
	stops []func()

	server      *localstack.Redis
	postgresPID int
	redis       store.RedisConfig
	databaseURL string
	rdb         *store.Redis
	db          *pgxpool.Pool
	api         *server
	admin       *client.Client
	release     string   // the commit whose programs it runs; empty for this checkout
	env         []string // further settings of every server
	users       int      // made up so far; each request is a new one's
}

func withSite(ctx context.Context, release string, run func(*site)) {
	s := &site{ctx: ctx, release: release, dir: must(os.MkdirTemp("", "doorbuster-bench-"))}
	defer s.close()
	check(os.Chmod(s.dir, 0o755)) // PostgreSQL may run as another user
	postgres := must(localstack.StartPostgres(ctx, localstack.Config{Dir: filepath.Join(s.dir, "postgres"), Durable: true}))
	s.onClose(func() { _ = postgres.Kill() })
	s.databaseURL, s.db = postgres.URL, must(pgxpool.New(ctx, postgres.URL))
	s.onClose(s.db.Close)
	s.postgresPID, s.server = postgres.PID(), s.startRedis()
	s.useRedis(store.RedisConfig{URL: s.server.URL, Mode: store.Standalone})
	run(s)
}

func (s *site) startRedis(args ...string) *localstack.Redis {
	server := must(localstack.StartRedis(s.ctx, localstack.Config{Dir: must(os.MkdirTemp(s.dir, "redis")), Durable: true, Args: args}))
	s.onClose(func() { _ = server.Kill() })
	return server
}

// useRedis starts an API on that Redis, in place of the last.
func (s *site) useRedis(config store.RedisConfig) {
	rdb := must(store.OpenRedis(config))
	s.onClose(func() { _ = rdb.Close() })
	s.redis, s.rdb = config, rdb
	s.restartAPI()
}

func (s *site) restartAPI() {
	if s.api != nil {
		s.api.stop()
	}
	s.api = s.start("api")
	s.admin = client.New(s.api.url.String(), adminKey)
}

func (s *site) onClose(stop func()) { s.stops = append(s.stops, stop) }

func (s *site) close() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *site) call(method, path, body string, out any) {
	check(s.admin.Do(s.ctx, method, "/v1/admin/coupons"+path, strings.NewReader(body), out))
}

// sale creates a coupon with further fields and puts that many codes online.
func (s *site) sale(id, fields string, codes int) {
	s.call(http.MethodPost, "", fmt.Sprintf(`{"id": %q, "name": %[1]q%s}`, id, fields), nil)
	if codes > 0 {
		s.upload(id, newCodes(codes))
	}
}

func (s *site) upload(id string, codes []byte) {
	check(s.admin.Do(s.ctx, http.MethodPost, "/v1/admin/coupons/"+id+"/batches?online=true", bytes.NewReader(codes), nil))
}

func (s *site) exec(sql string) { must(s.db.Exec(s.ctx, sql)) }

// rest lets PostgreSQL finish what the set-up left it, so that no side pays for that.
func (s *site) rest() {
	s.exec(`VACUUM ANALYZE`)
	s.exec(`CHECKPOINT`)
}

// awaitDrain returns once every queue is empty.
func (s *site) awaitDrain() { s.awaitEmpty(func(stock.Shard) bool { return true }) }

// awaitEmpty returns once none of the chosen shards has a claim in its queue.
func (s *site) awaitEmpty(chosen func(stock.Shard) bool) {
	for queues := stock.NewQueues(s.rdb); ; time.Sleep(5 * time.Millisecond) {
		if !slices.ContainsFunc(must(queues.Backlog(s.ctx)), chosen) {
			return
		}
	}
}

// drain runs a worker until every queue is empty.
func (s *site) drain() {
	defer s.start("worker").stop()
	s.awaitDrain()
}

// checkLedger ends the run unless a coupon's ledger has exactly that many claims, all confirmed or redeemed.
func (s *site) checkLedger(pattern string, wins int) {
	var confirmed, others int
	check(s.db.QueryRow(s.ctx, `SELECT count(*) FILTER (WHERE won), count(*) FILTER (WHERE NOT won)
		FROM (SELECT status IN ('confirmed', 'redeemed') AS won FROM claims WHERE coupon_id LIKE $1) c`, pattern).Scan(&confirmed, &others))
	require(confirmed == wins && others == 0, "%s: %d wins, but %d confirmed and %d other claims", pattern, wins, confirmed, others)
}

// redisInfo adds up fields of INFO over all primaries.
func (s *site) redisInfo(section string, fields ...string) float64 {
	sums := make(chan float64, 16)
	check(s.rdb.EachPrimary(s.ctx, func(ctx context.Context, primary store.Primary) error {
		info, err := store.Info(ctx, primary, section)
		sum := 0.0
		for i := 0; i < len(fields) && err == nil; i++ {
			sum += must(strconv.ParseFloat(info[fields[i]], 64))
		}
		sums <- sum
		return err
	}))
	total := 0.0
	for range len(sums) {
		total += <-sums
	}
	return total
}
