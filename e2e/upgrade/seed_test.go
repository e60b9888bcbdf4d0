//go:build upgrade

package upgrade

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// storedCoupons has the fields of each coupon that the release leaves behind.
var storedCoupons = map[string]string{
	"instant":   `"description": "Ten per cent off", "metadata": {"percent": 10}, "valid_until": "2099-01-01T00:00:00Z"`,
	"confirmed": `"reveal": "confirmed"`,
	"sharded":   `"shards": 4`,
	"counted":   `"kind": "counted"`,
	"orders":    `"points_cost": 30, "hold_seconds": 1`,
	"capped":    `"per_ip_limit": 1`,
	"members":   `"audience": {"any_of": ["gold"]}`,
}

const (
	storedUnits = 20 // of each coupon
	grant       = 100
	price       = 30 // of "orders"
)

// Users are numbered. All are in the audience and have points.
const (
	latePayer     = 0 // lets an order expire
	follower      = 1 // has an event stream
	firstRecorded = 2 // from here on, claims reach the ledger under the release
	firstQueued   = 6 // from here on, they stay in the queue
	firstNew      = 9 // from here on, they are made after the upgrade
	userCount     = 40
)

func userName(n int) string { return fmt.Sprintf("u%d", n) }

// asUser calls for a user, from an address of their own.
func asUser(api *rig.API, n int) rig.Caller {
	return api.For(userName(n)).With("X-User-IP", addressOf(n))
}

func addressOf(n int) string { return fmt.Sprintf("203.0.113.%d", n+1) }

func readInbox[T any](api *rig.API, user int) T {
	return rig.As[T](asUser(api, user).Get("/v1/me/inbox").Want(http.StatusOK))
}

// seed is what the release has left in Redis and PostgreSQL, and what it told its callers.
type seed struct {
	t        *testing.T
	receiver *receiver

	claims      map[string][]claim // all that were acknowledged, by coupon
	queued      []claim
	generations map[string]int
	issuedKey   string
	pending     []event // in deliveries that the receiver has not accepted
	snapshot    snapshot

	lastEventID    string // of the follower's stream, before the redemption
	rolledBack     claim  // the follower's; only the feed knows of the rollback
	followerQueued claim
}

// writeSeed runs the released programs, and stops them with work left undone.
func writeSeed(t *testing.T, released *rig.Site) *seed {
	worker := released.StartWorker()
	process := released.StartAPI()
	api := process.API
	s := &seed{t: t, claims: make(map[string][]claim), generations: make(map[string]int)}

	s.receiver = startReceiver(t, api)
	s.setUpShop(api)
	s.expireOrder(api)
	s.recordClaims(api)
	s.followAndRedeem(api)
	for coupon := range storedCoupons {
		s.generations[coupon] = readAudit(api, coupon).Generation
	}
	testbed.Eventually(t, "the receiver has refused a delivery", s.receiver.hasRefused)
	stop(t, worker)

	checkOut(api, "rollback", s.rolledBack)
	s.leaveQueuedClaims(api)
	s.wantRollbackOnlyInFeed(api)
	s.wantStatuses(api)
	s.snapshot = takeSnapshot(api)
	stop(t, process)
	return s
}

func (s *seed) setUpShop(api *rig.API) {
	var members strings.Builder
	for n := range userCount {
		fmt.Fprintln(&members, userName(n))
		body := fmt.Sprintf(`{"amount": %d, "ref": "welcome"}`, grant)
		api.Service().Post("/v1/users/"+userName(n)+"/points", body).Want(http.StatusOK)
	}
	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", members.String()).Want(http.StatusCreated)
	for coupon, fields := range storedCoupons {
		api.Sale(coupon, fields, storedUnits)
	}
	issued := api.Admin().Post("/v1/admin/keys", `{"name": "reports", "role": "viewer"}`).Want(http.StatusCreated)
	s.issuedKey = rig.As[struct{ Key string }](issued).Key
}

// acknowledge notes the claim in an answer.
func (s *seed) acknowledge(answer rig.Answer) claim {
	s.t.Helper()
	if !isGranted(answer) && answer.Status != http.StatusAccepted {
		s.t.Fatalf("want a claim; %v", answer)
	}
	c := rig.As[claim](answer)
	s.claims[c.Coupon] = append(s.claims[c.Coupon], c)
	return c
}

func (s *seed) expireOrder(api *rig.API) {
	s.acknowledge(asUser(api, latePayer).Claim("orders"))
	testbed.Eventually(s.t, "the expiry is in the inbox", func() bool {
		return readInbox[struct{ Unread int }](api, latePayer).Unread == 1
	})
	// Later orders must outlast the test.
	api.Admin().Patch(couponPath("orders"), `{"hold_seconds": 3600}`).Want(http.StatusOK)
}

func (s *seed) recordClaims(api *rig.API) {
	for coupon := range storedCoupons {
		for n := firstRecorded; n < firstQueued; n++ {
			s.acknowledge(asUser(api, n).Claim(coupon))
		}
		awaitDrained(s.t, api, coupon)
	}
	shown := s.claims["instant"]
	api.Service().Post("/v1/claims/"+shown[0].ID+"/cancel", `{}`).Want(http.StatusOK)
	checkOut(api, "redeem", shown[1])
}

// checkOut redeems a claim's code, or rolls that back.
func checkOut(api *rig.API, verb string, c claim) {
	body := fmt.Sprintf(`{"code": %q, "order_ref": "order-%s"}`, c.Code, c.ID)
	api.Service().Post("/v1/codes/"+verb, body).Want(http.StatusOK)
}

func (s *seed) followAndRedeem(api *rig.API) {
	events := openStream(s.t, api, userName(follower), "")
	defer events.close()
	s.rolledBack = s.acknowledge(asUser(api, follower).Claim("instant"))
	s.lastEventID = events.want(s.rolledBack, "confirmed")
	checkOut(api, "redeem", s.rolledBack)
	testbed.Eventually(s.t, "the redemption is in a pending delivery", func() bool {
		return slices.ContainsFunc(s.receiver.pendingEvents(api), about("claim.redeemed", s.rolledBack))
	})
}

// wantRollbackOnlyInFeed also notes the events that wait in deliveries.
func (s *seed) wantRollbackOnlyInFeed(api *rig.API) {
	s.pending = s.receiver.pendingEvents(api)
	if slices.ContainsFunc(s.pending, about("claim.rolled_back", s.rolledBack)) {
		s.t.Fatal("the rollback is in a delivery already, so no feed row is left to consume")
	}
}

// leaveQueuedClaims claims all at once, since with no worker some answers take two seconds.
func (s *seed) leaveQueuedClaims(api *rig.API) {
	coupons := slices.Sorted(maps.Keys(storedCoupons))
	n := len(coupons) * (firstNew - firstQueued)
	answers := rig.Crowd(n, n, func(i int) rig.Answer {
		return asUser(api, firstQueued+i/len(coupons)).Claim(coupons[i%len(coupons)])
	})
	for _, answer := range answers {
		s.queued = append(s.queued, s.acknowledge(answer))
	}
	s.followerQueued = s.acknowledge(asUser(api, follower).Claim("members"))
	s.queued = append(s.queued, s.followerQueued)

	queued := 0
	for _, coupon := range coupons {
		queued += readStock(api, coupon).Queued
	}
	if queued != len(s.queued) {
		s.t.Fatalf("%d claims are queued, want %d", queued, len(s.queued))
	}
}

func (s *seed) wantStatuses(api *rig.API) {
	found := make(map[string]bool)
	for coupon := range storedCoupons {
		for _, c := range readLedger(api, coupon) {
			found[c.Status] = true
		}
	}
	got := slices.Sorted(maps.Keys(found))
	want := []string{"cancelled", "confirmed", "expired", "held", "redeemed"}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the ledger has the statuses %q, want %q", got, want)
	}
}
