package audits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/app"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func examine(t *testing.T, site *rig.Site, adjust ...func(*app.Settings)) doctor.Report {
	t.Helper()
	settings, err := app.ReadSettings()
	if err != nil {
		t.Fatal(err)
	}
	settings.DatabaseURL, settings.RedisURL = site.DB.URL, site.Redis.URL
	for _, change := range adjust {
		change(&settings)
	}
	report, err := app.Examine(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// wantChecks compares the named checks, and returns the last of each name.
func wantChecks(t *testing.T, report doctor.Report, want map[string]doctor.Status) map[string]doctor.Check {
	t.Helper()
	checks, failed := make(map[string]doctor.Check), false
	for _, c := range report.Checks {
		checks[c.Name], failed = c, failed || c.Status == doctor.Fail
		if (c.Status == doctor.Warn || c.Status == doctor.Fail) && c.Advice == "" {
			t.Errorf("no advice in %+v", c)
		}
	}
	for name, status := range want {
		if checks[name].Status != status {
			t.Errorf("%s: want %s, got %+v", name, status, checks[name])
		}
	}
	if report.OK == failed {
		t.Errorf("ok is %t in %+v", report.OK, report)
	}
	return checks
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// staleBarrier is a queue item from 1970.
func staleBarrier() string {
	return (&stock.Item{Kind: stock.Barrier, At: time.UnixMilli(1), Token: "old"}).Encode()
}

func TestDoctorPassesAWellKeptInstallation(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	s := newSale(t, site, api, "kept", `"per_ip_limit": 2, "shards": 2, "listed": true`, 10)
	api.For("ann").With("X-User-IP", "192.0.2.1").Claim(s.id).Want(http.StatusCreated)
	api.Shopper("bob").Get("/v1/coupons/kept").Want(http.StatusOK)
	s.redis("CONFIG", "SET", "appendonly", "yes", "maxmemory", "1gb", "repl-diskless-sync-delay", "0", "slowlog-log-slower-than", "-1")
	s.redis("SLOWLOG", "RESET")
	s.redis("SET", "another-program", "")
	for range 2 {
		testbed.Redis(t, "--replicaof", "127.0.0.1", portOf(site.Redis.Addr))
	}

	var report doctor.Report
	defer func() {
		if t.Failed() {
			t.Logf("%+v", report)
		}
	}()
	testbed.Eventually(t, "every check passes", func() bool {
		report = examine(t, site, func(s *app.Settings) { s.LockReplicas = 1 })
		for _, c := range report.Checks {
			if c.Status != doctor.Pass && c.Name != "postgres" { // the tests' PostgreSQL does not sync
				return false
			}
		}
		return report.OK
	})
}

func TestDoctorSaysWhatToChange(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	s := newSale(t, site, site.Serve(), "ailing", "", 10)
	s.redis("SET", stock.Lane(3).Key("call:gone"), "")
	s.redis("SET", "another-program", strings.Repeat("x", 1<<20))
	s.redis("RPUSH", stock.Lane(5).Queue(), staleBarrier())
	s.redis("EVAL", `local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end
		local began = now() repeat until now() - began > 20000 return 1`, 0, s.code(1))
	s.redis("HSET", "doorbuster:{fleet}:records", "far", `{"id": "far", "role": "api", "host": "far", "clock_skew_ms": -45000}`)
	s.redis("ZADD", "doorbuster:{fleet}:beats", 1e15, "far")
	s.sql(`INSERT INTO shard_ops VALUES ($1, 1, 0, 99, '{}', now() - interval '10 minutes')`)
	s.sql(`INSERT INTO dead_letters (lane, entry, cause) VALUES (0, '', $1)`)
	s.redis("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	checks := wantChecks(t, examine(t, site), map[string]doctor.Status{
		"schema": doctor.Pass, "ops": doctor.Fail, "dead_letters": doctor.Warn,
		"eviction": doctor.Fail, "persistence": doctor.Warn, "replicas": doctor.Warn, "memory": doctor.Warn,
		"slow_log": doctor.Warn, "expiry": doctor.Warn, "workers": doctor.Fail, "queues": doctor.Fail, "clocks": doctor.Fail,
	})
	for name, text := range map[string]string{"expiry": "call:gone", "biggest_keys": `: "another-program"`, "clocks": "api on far is 45s"} {
		if !strings.Contains(checks[name].Detail, text) {
			t.Errorf("%+v does not say %q", checks[name], text)
		}
	}
	if strings.Contains(fmt.Sprint(checks), s.code(1)) {
		t.Errorf("a code is shown in %+v", checks)
	}

	s.redis("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1mb")
	s.sql(`UPDATE schema_version SET version = 1 WHERE $1 <> ''`)
	wantChecks(t, examine(t, site, func(s *app.Settings) { s.LockReplicas = 1 }), map[string]doctor.Status{
		"schema": doctor.Fail, "memory": doctor.Fail, "replicas": doctor.Fail, "workers": doctor.Fail, "expiry": doctor.Warn,
	})

	site.Redis.Kill()
	wantChecks(t, examine(t, site), map[string]doctor.Status{"redis": doctor.Fail, "schema": doctor.Fail})
}

func TestDoctorCopesWithAHostedRedisAndNoPostgres(t *testing.T) {
	t.Parallel()
	site := rig.On(t)
	site.Redis = testbed.Redis(t, "--appendonly", "yes", "--maxmemory", "1gb")
	site.DB = &testbed.Database{URL: "postgres://nobody:secret@" + testbed.FreeAddr(t) + "/none"}
	for _, command := range [][]any{{"SET", "doorbuster:session:a", ""}, {"ACL", "SETUSER", "default", "-config", "-slowlog", "-memory"}} {
		if err := site.Redis.Client.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}
	checks := wantChecks(t, examine(t, site), map[string]doctor.Status{
		"postgres": doctor.Fail, "eviction": doctor.Pass, "persistence": doctor.Pass, "memory": doctor.Pass,
		"slow_log": doctor.Unknown, "biggest_keys": doctor.Unknown, "expiry": doctor.Warn, "queues": doctor.Pass,
	})
	if strings.Contains(fmt.Sprint(checks), "secret") {
		t.Errorf("the password is shown in %+v", checks)
	}
}

// newCluster returns the first of two primaries, which has that many slots.
func newCluster(t *testing.T, slots int) *testbed.RedisServer {
	t.Helper()
	var nodes [2]*testbed.RedisServer
	var bus string
	for i, bounds := range [][2]int{{0, slots - 1}, {slots, 16383}} {
		bus = portOf(testbed.FreeAddr(t))
		nodes[i] = testbed.Redis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		if err := nodes[i].ClusterAddSlotsRange(t.Context(), bounds[0], bounds[1]).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if err := nodes[0].Client.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", portOf(nodes[1].Addr), bus).Err(); err != nil {
		t.Fatal(err)
	}
	for _, node := range nodes {
		testbed.Eventually(t, "the cluster forms", func() bool {
			return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return nodes[0]
}

func TestDoctorAndAuditWorkOnCluster(t *testing.T) {
	t.Parallel()
	cluster := func(s *app.Settings) { s.RedisMode = store.Cluster }
	for slots, balance := range map[int]doctor.Status{8192: doctor.Pass, 2048: doctor.Warn} {
		t.Run(string(balance), func(t *testing.T) {
			t.Parallel()
			site := rig.On(t)
			site.Redis, site.DB = newCluster(t, slots), testbed.Postgres(t)
			api := site.Serve(cluster)
			s := newSale(t, site, api, "spread", `"shards": 8`, 80)
			api.For("ann").Claim(s.id).Want(http.StatusCreated)
			s.want()

			report := examine(t, site, cluster)
			wantChecks(t, report, map[string]doctor.Status{"balance": balance, "redis": doctor.Pass, "expiry": doctor.Pass, "clocks": doctor.Pass})
			servers := make(map[string]bool)
			for _, c := range report.Checks {
				if c.Name == "eviction" {
					servers[c.Server] = true
				}
			}
			if len(servers) != 2 {
				t.Errorf("looked at %v", servers)
			}
			wantChecks(t, examine(t, site), map[string]doctor.Status{"redis": doctor.Fail})
		})
	}
}

func TestTheDoctorNamesAWebhookWhoseEventsWait(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	wantChecks(t, examine(t, site), map[string]doctor.Status{"webhooks": doctor.Pass})
	_, err := site.DB.Pool.Exec(t.Context(), `
		WITH hook AS (INSERT INTO webhooks (url, description, events, batch_size, paused, secret, since) VALUES ('', '', '{}', 1, false, '', 0) RETURNING id)
		INSERT INTO webhook_deliveries (webhook_id, body, events, queued_at) SELECT id, '', 1, now() - interval '1 hour' FROM hook`)
	if err != nil {
		t.Fatal(err)
	}
	if check := wantChecks(t, examine(t, site), map[string]doctor.Status{"webhooks": doctor.Warn})["webhooks"]; !strings.Contains(check.Detail, "webhook 1 ") {
		t.Errorf("the doctor says %+v", check)
	}
}
