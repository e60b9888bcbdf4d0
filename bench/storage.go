package main

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"doorbuster/bench/lockbench"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	million     = 1_000_000
	drainClaims = 200_000
)

// drainRate queues claims, and then times one worker's passes over them.
func (s *site) drainRate(queuer *direct) float64 {
	queuer.round()
	s.exec(`CHECKPOINT`)
	drainer, lane := ledger.NewDrainer(s.db, s.rdb, quiet), stock.Shard{Coupon: queuer.coupons[0]}.Lane()
	began := time.Now()
	for more := true; more; {
		more = must(drainer.Pass(s.ctx, lane))
	}
	return rate(queuer.claims, time.Since(began))
}

// ledgerRows returns rows like those of a drain, for a plain COPY.
func (s *site) ledgerRows(coupon string, first, n int) []byte {
	ids := must(idgen.NewShuffled(s.ctx, s.db, idgen.Claims, quiet))
	defer ids.Close()
	var rows []byte
	for i, user := range s.newUsers(n) {
		at := time.Unix(1_700_000_000, 0).Add(time.Duration((first+i)/256) * time.Millisecond).UTC().Format(time.RFC3339Nano)
		rows = fmt.Appendf(rows, "%d\t%d\t%s\t%[3]s\t0\t1\tt\tt\t%s\t%s\tconfirmed\n", must(ids.Next()), first+i, at, coupon, user)
	}
	return rows
}

const copyClaims = `COPY claims (id, unit, claimed_at, confirmed_at, slot, user_limit, holds, shown, coupon_id, user_id, status) FROM STDIN`

func measureDrain(s *site) {
	s.sale("sale", "", *rounds*drainClaims)
	s.rest()
	queuer := &direct{site: s, claim: s.ours(), claims: drainClaims, coupons: []string{"sale"}}
	r := alternate(func() float64 {
		s.exec(`TRUNCATE claims`)
		defer s.checkLedger("sale", drainClaims)
		return s.drainRate(queuer)
	}, func() float64 {
		rows := s.ledgerRows("sale", 0, drainClaims)
		s.exec(`TRUNCATE claims`)
		s.exec(`CHECKPOINT`)
		began := time.Now()
		s.copyText(copyClaims, rows)
		return rate(drainClaims, time.Since(began))
	})
	compare("drain, rows/s", r[0], "plain COPY", r[1], atLeast(0.5))
}

func measureUpload(s *site) {
	codes, round, memory := newCodes(million), 0, 0.0
	var rows []byte
	for unit, code := range bytes.Fields(codes) {
		rows = fmt.Appendf(rows, "%d\tplain\t%s\t%[2]s\t\n", unit, code)
	}
	timed := func(store func()) float64 {
		s.exec(`TRUNCATE codes`)
		s.exec(`CHECKPOINT`)
		began := time.Now()
		store()
		return time.Since(began).Seconds()
	}
	r := alternate(func() float64 {
		round++
		id := fmt.Sprint("sale-", round)
		s.sale(id, "", 0)
		defer s.call(http.MethodDelete, "/"+id, "", nil)
		samples := s.watchMemory(s.api)
		defer func() { memory = max(memory, slices.Max(samples())) }()
		return timed(func() { s.upload(id, codes) })
	}, func() float64 {
		return timed(func() { s.copyText(`COPY codes (unit, coupon_id, code, lookup, variant) FROM STDIN`, rows) })
	})
	compare("upload of a million codes until online, s", r[0], "plain COPY", r[1], atMost(3))
	measure("API memory during that upload, MB", memory, atMost(256))
}

// measureMillion follows one coupon of a million codes from its upload to its archiving.
func measureMillion(s *site) {
	const slowMicros = "5000"
	check(s.rdb.Do(s.ctx, "config", "set", "slowlog-log-slower-than", slowMicros).Err())
	check(s.rdb.Do(s.ctx, "config", "set", "slowlog-max-len", "100000").Err())
	dataset := func() float64 {
		return s.redisInfo("memory", "used_memory") - s.redisInfo("memory", "mem_not_counted_for_evict")
	}
	empty := dataset()
	s.sale("sale", "", million)
	measure("Redis memory for a million unclaimed codes, kB", (dataset()-empty)/1000, atMost(1000))

	worker := s.start("worker")
	seller := &direct{site: s, claim: s.ours(), claims: million, coupons: []string{"sale"}}
	seller.round()
	s.awaitDrain()
	s.checkLedger("sale", million)
	measure("Redis memory per recorded claim, bytes", (dataset()-empty)/million, atMost(128))
	began := time.Now()
	var audit struct{ OK bool }
	s.call(http.MethodGet, "/sale/audit", "", &audit)
	require(audit.OK, "the audit has findings")
	note("audit of a million claims, s", time.Since(began).Seconds())
	s.call(http.MethodPost, "/sale/rebuild", "", nil)
	measure("a million claimed codes back after a wipe, s", s.recovery("sale"), atMost(60))
	s.call(http.MethodDelete, "/sale", "", nil)
	worker.stop()
	s.reportSlowCommands()

	s.start("worker")
	s.sale("small", "", million/10)
	measure("100,000 unclaimed codes back after a wipe, s", s.recovery("small"), atMost(10))
}

// recovery wipes Redis and times the worker's putting a coupon back, unasked.
func (s *site) recovery(coupon string) float64 {
	check(s.rdb.Do(s.ctx, "flushall", "async").Err())
	began, shards := time.Now(), stock.NewShards(s.rdb)
	for !must(shards.Inspect(s.ctx, stock.ShardsOf(coupon, 1)))[0].Open() {
		time.Sleep(50 * time.Millisecond)
	}
	return time.Since(began).Seconds()
}

// reportSlowCommands counts as the whole only commands that no script runs, since
// Redis's statistics mix the two. The true share is higher.
func (s *site) reportSlowCommands() {
	stats := must(store.Info(s.ctx, must(s.rdb.Primary(s.ctx, "")), "commandstats"))
	var sent, slow, longest float64
	for _, name := range []string{"evalsha", "hscan", "zrevrangebyscore"} {
		var calls float64
		must(fmt.Sscanf(stats["cmdstat_"+name], "calls=%f", &calls))
		sent += calls
	}
	for _, entry := range must(s.rdb.SlowLogGet(s.ctx, -1).Result()) {
		longest = max(longest, entry.Duration.Seconds()*1000)
		if !strings.HasSuffix(entry.ClientAddr, ":0") && entry.ClientAddr != "" {
			slow++ // not a command within a script, which is counted with it
		}
	}
	measure("Redis commands under 5 ms in a million-code upload, sale, audit, rebuild and archive, %", 100*(1-slow/sent), atLeast(99.9))
	note("the longest of those above 5 ms, ms", longest)
}

func measureLocks(s *site) {
	r := must(lockbench.Run(s.ctx, s.redis.URL, s.databaseURL))
	compare("uncontended lock and unlock, pairs/s", r.Doorbuster.PairsPerSecond, "redsync", r.Redsync.PairsPerSecond, atLeast(0.8))
	compare("hand-over of a lock to a waiter, ms", r.Doorbuster.Handover.Seconds()*1000, "redsync", r.Redsync.Handover.Seconds()*1000, atMost(0.1))
}
