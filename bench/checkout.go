package main

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/cli/rehearse"
)

const (
	checkoutConnections = 256
	checkouts           = 10_000 // of each kind, in each round
	checkoutReads       = 20_000
	endingHolds         = 50_000
	hold                = `, "hold_seconds": 3600`
	// walletPause is the rest between the reads of the one shopper whose wait is measured.
	walletPause = 5 * time.Millisecond
)

// purchase is a claim as the shop's backend knows it.
type purchase struct {
	ID         int64
	User, Code string
}

// measureCheckout runs the shop's backend on a sale that has just ended, with no time for PostgreSQL to learn its statistics.
func measureCheckout(s *site) {
	s.sale("plain", "", *rounds*3*checkouts)
	s.sale("held", hold, *rounds*2*checkouts)
	s.rest()
	s.start("worker")
	var reserved, idle, beside []float64
	r := alternate(
		s.winRate(load{to: s.api, coupon: "plain"}, 3*checkouts),
		func() float64 {
			won := s.purchases("plain", "confirmed")
			reserved = append(reserved, s.tellAll("reserve", atCheckout(won, "reserve")))
			return s.tellAll("redeem", atCheckout(won, "redeem"))
		},
		func() float64 {
			owners := s.newShoppers(checkouts)
			holds := s.holds(owners)
			idle = append(idle, s.walletWait(owners, func() { time.Sleep(time.Second / 2) }))
			var paid float64
			beside = append(beside, s.walletWait(owners, func() { paid = s.tellAll("pay", about(holds, "pay")) }))
			return paid
		},
		func() float64 { return s.tellAll("cancel", about(s.holds(s.newShoppers(checkouts)), "cancel")) },
	)
	each := *rounds * checkouts
	require(s.count(`SELECT count(*) FROM claims WHERE status = 'redeemed'`) == each &&
		s.count(`SELECT count(*) FROM claims WHERE coupon_id = 'held' AND status = 'confirmed'`) == each &&
		s.count(`SELECT count(*) FROM claims WHERE status = 'cancelled'`) == each &&
		s.count(`SELECT count(*) FROM claim_events`) == 4*each, "the ledger lacks changes that were acknowledged")
	compare("reservations/s, 256 connections", median(reserved), "committed claims", r[0], atLeast(0.4))
	compare("redeems/s, 256 connections", r[1], "committed claims", r[0], atLeast(0.4))
	compare("payments/s", r[2], "committed claims", r[0], atLeast(0.4))
	compare("cancels/s, each of which puts a unit back on sale", r[3], "committed claims", r[0], atLeast(0.2))
	compare("a wallet's p50 beside those payments, ms", median(beside), "idle", median(idle), atMost(10))
}

// holds has each of the shoppers claim a unit that must be paid for.
func (s *site) holds(shoppers []shopper) []purchase {
	t := s.send(load{to: s.api, coupon: "held", shoppers: shoppers})
	require(t.count(http.StatusCreated) == len(shoppers), "%d of %d shoppers got a hold", t.count(http.StatusCreated), len(shoppers))
	return s.purchases("held", "held")
}

// purchases returns enough of a coupon's claims for one round, in an order that has nothing to do with the ledger's.
func (s *site) purchases(coupon, status string) []purchase {
	rows, _ := s.db.Query(s.ctx, `SELECT id, user_id, (SELECT code FROM codes k WHERE (k.coupon_id, k.unit) = (c.coupon_id, c.unit))
		FROM claims c WHERE coupon_id = $1 AND status = $2 ORDER BY md5(user_id) LIMIT $3`, coupon, status, checkouts)
	return must(pgx.CollectRows(rows, pgx.RowToStructByPos[purchase]))
}

func atCheckout(claims []purchase, verb string) func(int) (path, body string) {
	return func(i int) (path, body string) {
		return "/v1/codes/" + verb, fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": "order-%[2]s"}`, claims[i].Code, claims[i].User)
	}
}

func about(claims []purchase, verb string) func(int) (path, body string) {
	return func(i int) (path, body string) {
		return fmt.Sprintf("/v1/claims/%d/%s", claims[i].ID, verb), fmt.Sprintf(`{"user_id": %q, "order_ref": "order-%[1]s"}`, claims[i].User)
	}
}

// tellAll sends a round of the backend's requests, each with an idempotency key, and returns how many were carried out in a second.
func (s *site) tellAll(name string, request func(i int) (path, body string)) float64 {
	t := new(tally)
	s.profile(s.api, name)
	t.Timing = must((&rehearse.Crowd{
		URL: s.api.url, Connections: checkoutConnections, Requests: checkouts,
		Write: func(b []byte, i int) []byte {
			path, body := request(i)
			return fmt.Appendf(b, "POST %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %d\r\nContent-Length: %d\r\n\r\n%s",
				path, serviceKey, i, len(body), body)
		},
		Hear: func(_, status int, _ []byte) { t.statuses[status].Add(1) },
	}).Run(s.ctx))
	require(t.count(http.StatusOK) == checkouts, "%d of %d requests to %s succeeded", t.count(http.StatusOK), checkouts, name)
	return rate(checkouts, t.Elapsed)
}

// walletWait reads one wallet after another while work runs, and returns the median wait in milliseconds.
func (s *site) walletWait(owners []shopper, work func()) float64 {
	var waits []float64
	var reader sync.WaitGroup
	done := make(chan struct{})
	reader.Go(func() {
		for i := 0; ; i++ {
			began := time.Now()
			check(client.New(s.api.url.String(), owners[i%len(owners)].token).Do(s.ctx, http.MethodGet, "/v1/me/claims", nil, nil))
			waits = append(waits, time.Since(began).Seconds()*1000)
			select {
			case <-done:
				return
			case <-time.After(walletPause):
			}
		}
	})
	work()
	close(done)
	reader.Wait()
	return median(waits)
}

// measureWallets has winners read their wallets, each of which holds a claim.
func measureWallets(s *site) {
	s.sale("sale", "", checkoutReads)
	s.start("worker")
	winners := s.newShoppers(checkoutReads)
	s.send(load{to: s.api, coupon: "sale", shoppers: winners})
	s.checkLedger("sale", checkoutReads)
	reads := func(name, path string) func() float64 {
		return func() float64 {
			s.profile(s.api, name)
			t := s.send(load{to: s.api, get: path, shoppers: winners})
			require(t.count(http.StatusOK) == len(winners), "%d of %d reads of %s were answered", t.count(http.StatusOK), len(winners), path)
			return rate(len(winners), t.Elapsed)
		}
	}
	r := alternate(reads("wallet", "/v1/me/claims"), reads("status", "/v1/coupons/sale"))
	compare("wallet reads/s", r[0], "status reads", r[1], atLeast(0.5))
}

// measureExpiry lets all the holds of a sale end in the same instant, and waits until Redis has every unit on sale again.
func measureExpiry(s *site) {
	s.sale("held", hold, endingHolds)
	s.rest()
	worker := s.start("worker")
	r := alternate(s.winRate(load{to: s.api, coupon: "held"}, endingHolds), func() float64 {
		var end time.Time
		check(s.db.QueryRow(s.ctx, `WITH moved AS (UPDATE claims SET expires_at = now() + interval '3 s' WHERE status = 'held')
			SELECT now() + interval '3 s'`).Scan(&end))
		require(time.Now().Before(end), "the holds ended before they were all moved")
		time.Sleep(time.Until(end))
		s.profile(worker, "expiry")
		for s.count(`SELECT (SELECT sum(claimed) FROM claim_counts) + (SELECT count(*) FROM shard_ops)`) > 0 {
			time.Sleep(20 * time.Millisecond)
		}
		return time.Since(end).Seconds()
	})
	require(s.count(`SELECT count(*) FROM claims WHERE status = 'expired'`) == *rounds*endingHolds, "not all holds have expired")
	compare("50,000 holds that end together, until all are on sale again, s", r[1], "claiming them", endingHolds/r[0], atMost(1))
}
