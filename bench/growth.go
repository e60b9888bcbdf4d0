package main

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
)

// besideSmall compares the claim rate of the coupon "large" with that of an ordinary one.
func (s *site) besideSmall(what string) {
	s.sale("small", "", *rounds*coreClaims/2)
	s.rest()
	claim := s.ours()
	large := &direct{site: s, claim: claim, claims: coreClaims / 2, coupons: []string{"large"}}
	small := &direct{site: s, claim: claim, claims: coreClaims / 2, coupons: []string{"small"}}
	r := alternate(large.round, small.round)
	s.drain()
	s.checkLedger("%", *rounds*coreClaims)
	compare(what, r[0], "one small batch", r[1], atLeast(0.7))
}

func measureManyBatches(s *site) {
	const batches = 1000
	s.sale("large", "", 0)
	for range batches {
		s.upload("large", newCodes(*rounds*coreClaims/2/batches))
	}
	s.besideSmall("claims/s without HTTP with 1,000 batches")
}

func measureManyCodes(s *site) {
	s.sale("large", "", 0)
	codes, samples, began := newCodes(10*million), s.watchMemory(s.api), time.Now()
	s.upload("large", codes)
	note("upload of ten million codes until online, s", time.Since(began).Seconds())
	measure("API memory during that upload, MB", slices.Max(samples()), atMost(256))
	s.besideSmall("claims/s without HTTP with ten million codes")
}

// measureLargeLedger keeps two ledgers, which take turns under the table's name.
func measureLargeLedger(s *site) {
	s.sale("sale", "", 2**rounds*drainClaims)
	s.exec(`CREATE TABLE other (LIKE claims INCLUDING ALL)`)
	s.fillLedger(10 * million)
	s.rest()
	queuer, turns := &direct{site: s, claim: s.ours(), claims: drainClaims, coupons: []string{"sale"}}, 0
	turn := func() float64 {
		defer s.exec(`ALTER TABLE claims RENAME TO aside; ALTER TABLE other RENAME TO claims; ALTER TABLE aside RENAME TO other`)
		defer s.checkLedger("sale", (turns/2+1)*drainClaims)
		turns++
		return s.drainRate(queuer)
	}
	r := alternate(turn, turn)
	compare("drain with ten million rows in the ledger, rows/s", r[0], "a new ledger", r[1], atLeast(0.75))
}

// fillLedger adds the claims of ten earlier sales. Building the indexes afterwards is only quicker.
func (s *site) fillLedger(rows int) {
	var drop, create string
	check(s.db.QueryRow(s.ctx, `SELECT string_agg('DROP INDEX ' || indexname, ';'), string_agg(indexdef, ';')
		FROM pg_indexes WHERE tablename = 'claims' AND indexname <> 'claims_pkey'`).Scan(&drop, &create))
	s.exec(drop)
	for sale := range 10 {
		s.copyText(copyClaims, s.ledgerRows(fmt.Sprint("past-", sale), 0, rows/10))
	}
	s.exec(`SET maintenance_work_mem = '1GB';` + create)
}

func measurePrimaries(s *site) {
	for _, primaries := range []int{1, 2, 4} {
		s.useRedis(s.startCluster(primaries))
		id := fmt.Sprint("sale-", primaries)
		s.sale(id, fmt.Sprintf(`, "shards": %d`, primaries), *rounds*coreClaims/2*11/10) // with a margin, so that no shard runs dry
		s.rest()
		ours := &direct{site: s, claim: s.ours(), claims: coreClaims / 2, coupons: []string{id}}
		alternate(ours.round)
		s.drain()
		s.checkLedger(id, *rounds*coreClaims/2)
		note(fmt.Sprintf("Redis CPU per claim, one shard on each of %d Cluster primaries, µs", primaries), median(ours.micros))
		s.call(http.MethodDelete, "/"+id, "", nil)
	}
}

func (s *site) startCluster(primaries int) store.RedisConfig {
	const slots = 16384
	var nodes []*store.Redis
	var meet []any
	var url string
	for i := range primaries {
		_, bus, _ := net.SplitHostPort(must(localstack.FreeAddr(s.ctx)))
		server := s.startRedis("--cluster-enabled", "yes", "--cluster-port", bus)
		node := must(store.OpenRedis(store.RedisConfig{URL: server.URL}))
		defer node.Close()
		check(node.Do(s.ctx, "cluster", "addslotsrange", i*slots/primaries, (i+1)*slots/primaries-1).Err())
		if host, port, _ := net.SplitHostPort(server.Addr); i == 0 {
			meet, url = []any{"cluster", "meet", host, port, bus}, server.URL
		} else {
			check(node.Do(s.ctx, meet...).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		for !strings.Contains(must(node.Do(s.ctx, "cluster", "info").Text()), "cluster_state:ok") {
			time.Sleep(100 * time.Millisecond)
		}
	}
	return store.RedisConfig{URL: strings.TrimSuffix(url, "/0"), Mode: store.Cluster}
}
