package main

import (
	"fmt"
	"net/http"
	"runtime"
	"time"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/stock"
)

const (
	agedCoupons = 20_000
	agedHolds   = 100_000
	agedClaims  = 20_000 // in each round
	statusReads = 30_000
	walletReads = 20_000
	idleTime    = 20 * time.Second
)

// measureAged runs a shop's second-year installation beside a new one.
func measureAged(aged *site) {
	withSite(aged.ctx, "", func(fresh *site) {
		aged.age()
		var worker *server
		for _, s := range []*site{fresh, aged} {
			s.sale("sale", `, "listed": true`, *rounds*agedClaims+1)
			s.rest()
			worker = s.start("worker")
		}
		const what = "aged installation: "
		both := func(name string, side func(*site) float64) {
			r := alternate(func() float64 { return side(aged) }, func() float64 { return side(fresh) })
			compare(what+name, r[0], "a new one", r[1], atLeast(0.9))
		}
		both("HTTP claims/s until the last is in the ledger", func(s *site) float64 {
			t := s.allWin(load{to: s.api, coupon: "sale"}, agedClaims)
			s.awaitDrain()
			return rate(agedClaims, time.Since(t.Began))
		})
		aged.checkLedger("sale", *rounds*agedClaims)
		both("status reads/s", func(s *site) float64 { return s.readRate("/v1/coupons/sale", statusReads) })
		both("wallet reads/s", func(s *site) float64 { return s.readRate("/v1/me/claims", walletReads) })

		aged.rest()
		time.Sleep(5 * time.Second)
		if runtime.GOOS == "linux" {
			measure(what+"idle Redis, PostgreSQL and worker, % of a core", 100*aged.load(worker), atMost(3))
		}
		measure(what+"selling and listing again after a restart of Redis, s", aged.restartRedis().Seconds(), atMost(3))
	})
}

// age adds ended coupons with unsold stock, a tenth of them sharded, with their copies
// in Redis; a million old claims; and open holds.
func (s *site) age() {
	const ended = `, "kind": "counted", "listed": true, "ends_at": "2020-01-01T00:00:00Z", "shards": %d`
	for shards, copies := range map[int]int{1: agedCoupons * 9 / 10, 4: agedCoupons / 10} {
		id := fmt.Sprint("ended", shards)
		s.sale(id, fmt.Sprintf(ended, shards), 0)
		s.upload(id, []byte(`{"quantity": 100}`))
		for table, column := range map[string]string{"coupons": "id", "layouts": "coupon_id", "shards": "coupon_id", "batches": "coupon_id"} {
			s.exec(fmt.Sprintf(`BEGIN; SET LOCAL session_replication_role = replica;
				INSERT INTO %[1]s OVERRIDING SYSTEM VALUE SELECT copy.* FROM %[1]s t, generate_series(1, %[4]d) n,
					jsonb_populate_record(t, jsonb_build_object('id', 1e6::int * %[5]d + n) || jsonb_build_object('%[2]s', '%[3]s-' || n)) copy
				WHERE t.%[2]s = '%[3]s'; COMMIT`, table, column, id, copies, shards))
		}
		pipe := s.rdb.Pipeline()
		for n := range copies {
			for _, from := range stock.ShardsOf(id, shards) {
				to := stock.Shard{Coupon: fmt.Sprint(id, "-", n+1), Index: from.Index}
				pipe.Do(s.ctx, "copy", from.Head(), to.Head())
				pipe.Do(s.ctx, "copy", from.Stock(), to.Stock())
			}
		}
		must(pipe.Exec(s.ctx))
	}
	s.fillLedger(million)
	s.sale("orders", `, "kind": "counted", "hold_seconds": 86400`, 0)
	s.exec(fmt.Sprintf(`INSERT INTO claims (id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status, expires_at)
		SELECT n, n - 1, now(), 0, 1, true, false, 'orders', 'buyer' || n, 'held', now() + interval '1 day' FROM generate_series(1, %[1]d) n;
		INSERT INTO batches (coupon_id, first_unit, size, online, revision) VALUES ('orders', 0, %[1]d, true, 1)`, agedHolds))
	s.call(http.MethodPost, "/orders/rebuild", "", nil)
}

// readRate has n users read a path.
func (s *site) readRate(path string, n int) float64 {
	t := s.send(load{to: s.api, get: path, shoppers: s.newShoppers(n)})
	require(t.count(http.StatusOK) == n, "%d of %d reads of %s were answered", t.count(http.StatusOK), n, path)
	return rate(n, t.Elapsed)
}

// load returns the cores that the servers and a worker keep busy.
func (s *site) load(worker *server) float64 {
	before := s.cpuSeconds(worker)
	time.Sleep(idleTime)
	return (s.cpuSeconds(worker) - before) / idleTime.Seconds()
}

// restartRedis returns the time from its first answer until a claim wins and the public list answers.
func (s *site) restartRedis() time.Duration {
	check(s.server.Kill())
	check(s.server.Start(s.ctx))
	for s.rdb.Exists(s.ctx, "loaded").Err() != nil {
		time.Sleep(5 * time.Millisecond)
	}
	began, last := time.Now(), load{to: s.api, coupon: "sale", shoppers: s.newShoppers(1)}
	for t := s.send(last); t.count(http.StatusCreated)+t.count(http.StatusOK) == 0; t = s.send(last) {
		require(time.Since(began) < time.Minute, "nothing sells after a restart of Redis")
		time.Sleep(50 * time.Millisecond)
	}
	check(client.New(s.api.url.String(), "").Do(s.ctx, http.MethodGet, "/v1/coupons", nil, nil))
	return time.Since(began)
}
