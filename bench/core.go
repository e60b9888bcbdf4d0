package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
)

const (
	callers       = 512
	coreClaims    = 200_000
	classicClaims = 50_000
)

// ours is the claim path from the gate to the script's answer, which is as far as the classic script goes.
// Its waiters have no PostgreSQL, so every winner hears at once that the claim is pending.
func (s *site) ours() claimFunc {
	ids := must(idgen.NewShuffled(s.ctx, s.db, idgen.Claims, quiet))
	batcher, rules := stock.NewBatcher(s.rdb, math.MaxInt32, quiet), gate.New(s.db, s.rdb, quiet)
	closed := must(pgxpool.New(s.ctx, s.databaseURL))
	closed.Close()
	silent := slog.New(slog.DiscardHandler)
	waiters := claim.NewWaiters(claim.WaitersConfig{DB: closed, Drainer: ledger.NewDrainer(closed, s.rdb, silent), Log: silent, Max: callers})
	s.onClose(func() { waiters.Close(); batcher.Close(); rules.Close(); ids.Close() })
	allocator := claim.NewAllocator(claim.Config{DB: s.db, Redis: s.rdb, Batcher: batcher, IDs: ids, Catalog: catalog.New(s.db, s.rdb), Waiters: waiters})
	claimer := claim.Claimer{Gate: rules, Allocator: allocator}
	return func(ctx context.Context, coupon, user string) (string, error) {
		result, err := claimer.Claim(ctx, claim.Request{Coupon: coupon, Visitor: gate.Visitor{User: user}})
		require(!result.Repeat, "a new user's claim was a repeat")
		return result.Code, err
	}
}

// direct is one side of a comparison without HTTP.
type direct struct {
	site    *site
	claim   claimFunc
	claims  int // in each round
	coupons []string
	micros  []float64 // of Redis CPU per claim, in each round
}

// round makes the claims, all of which must win, and returns their rate.
func (d *direct) round() float64 {
	s := d.site
	users, cpu := s.newUsers(d.claims), s.redisInfo("cpu", "used_cpu_sys", "used_cpu_user")
	var next atomic.Int64
	var crowd sync.WaitGroup
	began := time.Now()
	for range callers {
		crowd.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(users); i = int(next.Add(1)) - 1 {
				must(d.claim(s.ctx, d.coupons[i%len(d.coupons)], users[i]))
			}
		})
	}
	crowd.Wait()
	took := time.Since(began)
	d.micros = append(d.micros, (s.redisInfo("cpu", "used_cpu_sys", "used_cpu_user")-cpu)*1e6/float64(d.claims))
	return rate(d.claims, took)
}

func measureCore(s *site) {
	s.sale("sale", "", *rounds*coreClaims)
	s.stockClassic("sale", *rounds*classicClaims)
	s.rest()
	ours := &direct{site: s, claim: s.ours(), claims: coreClaims, coupons: []string{"sale"}}
	theirs := &direct{site: s, claim: classic(s.redis.URL), claims: classicClaims, coupons: ours.coupons}
	rates := alternate(ours.round, theirs.round)
	s.drain()
	s.checkLedger("sale", *rounds*coreClaims)
	compare("claims/s on one coupon without HTTP, 512 callers", rates[0], "classic", rates[1], atLeast(5))
	compare("Redis CPU per claim, µs", median(ours.micros), "classic", median(theirs.micros), atMost(0.2))
}

func measureSpread(s *site) {
	coupons := make([]string, 1000)
	for i := range coupons {
		coupons[i] = fmt.Sprint("sale-", i)
		s.sale(coupons[i], "", *rounds*classicClaims/len(coupons))
		s.stockClassic(coupons[i], *rounds*classicClaims/len(coupons))
	}
	s.rest()
	ours := &direct{site: s, claim: s.ours(), claims: classicClaims, coupons: coupons}
	theirs := &direct{site: s, claim: classic(s.redis.URL), claims: classicClaims, coupons: coupons}
	rates := alternate(ours.round, theirs.round)
	s.drain()
	s.checkLedger("sale-%", *rounds*classicClaims)
	compare("claims/s over 1,000 coupons without HTTP", rates[0], "classic", rates[1], atLeast(1))
}
