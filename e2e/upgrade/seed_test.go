//go:build upgrade

package upgrade

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"doorbuster/e2e/release"
	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const (
	storedUnits = 12 // of each coupon
	grant       = 100
	price       = 30 // of "orders"

	// busy ends the id of a coupon's twin, which is left with claims in the queue.
	busy = "-busy"
)

// Users are numbered. All are in the audience and have points.
const (
	latePayer     = 0 // lets an order expire
	follower      = 1 // has an event stream
	firstRecorded = 2 // from here on, claims reach the ledger under the release
	firstQueued   = 6 // from here on, they stay in the queue
	firstNew      = 9 // from here on, they are made after the upgrade
	userCount     = 24
)

func userName(n int) string { return fmt.Sprintf("u%d", n) }

// asUser calls for a user, from an address of their own.
func asUser(api *rig.API, n int) rig.Caller {
	return api.For(userName(n)).With("X-User-IP", addressOf(n))
}

func addressOf(n int) string { return fmt.Sprintf("203.0.113.%d", n+1) }

// claimOnce always sends the same idempotency key.
func claimOnce(api *rig.API, n int, coupon string) rig.Answer {
	return asUser(api, n).With("Idempotency-Key", "first").Claim(coupon)
}

func readInbox[T any](api *rig.API, user int) T {
	return rig.As[T](asUser(api, user).Get("/v1/me/inbox").Want(http.StatusOK))
}

// seed is what the release has left in Redis and PostgreSQL, and what it told its callers.
type seed struct {
	*installation
	receiver *receiver

	kinds     []string           // of coupons, each with a busy twin
	claims    map[string][]claim // all that were acknowledged, by coupon
	queued    []claim
	issuedKey string
	pending   []event // in deliveries that the receiver has not accepted
	snapshot  snapshot

	lastEventID    string // of the follower's stream, before the redemption
	rolledBack     claim  // the follower's; only the feed knows of the rollback
	followerQueued claim

	leftovers
	campaigns
}

func (s *seed) isFormat2() bool { return s.commit == release.Format2 }

// fields returns those of each kind of coupon. ID stands for the coupon's id.
func (s *seed) fields() map[string]string {
	fields := map[string]string{
		"instant":   `"description": "Ten per cent off", "metadata": {"percent": 10}, "valid_until": "2099-01-01T00:00:00Z"`,
		"confirmed": `"reveal": "confirmed"`,
		"sharded":   `"shards": 4`,
		"counted":   `"kind": "counted"`,
		"orders":    `"points_cost": 30, "hold_seconds": 3600`,
		"capped":    `"per_ip_limit": 1`,
		"members":   `"audience": {"any_of": ["gold"]}`,
		"several":   `"per_user_limit": 3`,
	}
	if s.isFormat2() {
		now := time.Now().UTC()
		fields["grouped"], fields["fleeting"] = `"group": "ID"`, `"valid_for_seconds": 86400`
		fields["rounds"] = fmt.Sprintf(`"per_user_limit": 2, "starts_at": %q, "rounds": {"at": [%q], "units": %d, "per_user_limit": 1}`,
			now.Add(-time.Hour).Format(time.RFC3339), now.Add(-time.Minute).Format(time.TimeOnly), storedUnits)
	}
	return fields
}

// writeSeed runs the released programs, and stops them with work left undone.
func writeSeed(in *installation) *seed {
	worker := in.released.StartWorker()
	process := in.released.StartAPI()
	api := process.API
	s := &seed{installation: in, claims: make(map[string][]claim)}

	s.receiver = startReceiver(in.t, api)
	s.setUpShop(api)
	s.expireOrder(api)
	s.recordClaims(api)
	s.followAndRedeem(api)
	s.buryClaims(api)
	if s.isFormat2() {
		s.runCampaigns(api)
	}
	testbed.Eventually(in.t, "the receiver has refused a delivery", s.receiver.hasRefused)
	stop(in.t, worker)

	s.outliveAGeneration(api)
	checkOut(api, "rollback", s.rolledBack)
	s.wantRollbackOnlyInFeed(api)
	s.wantStatuses(api)
	s.snapshot = s.takeSnapshot(api)
	s.stopWithClaimsOnTheirWay(process)
	if len(s.codesInRedis()) == 0 {
		in.t.Fatal("no code is found in the release's Redis")
	}
	return s
}

func (s *seed) setUpShop(api *rig.API) {
	var members strings.Builder
	for n := range userCount {
		fmt.Fprintln(&members, userName(n))
		welcome(api, userName(n))
	}
	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", members.String()).Want(http.StatusCreated)
	for kind, fields := range s.fields() {
		s.kinds = append(s.kinds, kind)
		for _, coupon := range []string{kind, kind + busy} {
			api.Sale(coupon, strings.ReplaceAll(fields, "ID", coupon), storedUnits)
		}
	}
	for _, coupon := range []string{"ended", "ended" + busy, "archived"} {
		api.Sale(coupon, "", storedUnits)
		s.acknowledge(asUser(api, firstRecorded).Claim(coupon))
		awaitDrained(s.t, api, coupon)
	}
	end(api, "ended")
	api.Admin().Delete(couponPath("archived")).Want(http.StatusOK)
	issued := api.Admin().Post("/v1/admin/keys", `{"name": "reports", "role": "viewer"}`).Want(http.StatusCreated)
	s.issuedKey = rig.As[struct{ Key string }](issued).Key
}

func welcome(api *rig.API, user string) {
	api.Service().Post("/v1/users/"+user+"/points", fmt.Sprintf(`{"amount": %d, "ref": "welcome"}`, grant)).Want(http.StatusOK)
}

func end(api *rig.API, coupon string) {
	api.Admin().Patch(couponPath(coupon), `{"starts_at": "2000-01-01T00:00:00Z", "ends_at": "2001-01-01T00:00:00Z"}`).Want(http.StatusOK)
}

// acknowledge notes the claim in an answer.
func (s *seed) acknowledge(answer rig.Answer) claim {
	s.t.Helper()
	if answer.Status != http.StatusAccepted && answer.Status != http.StatusOK {
		answer.Want(http.StatusCreated)
	}
	c := rig.As[claim](answer)
	s.claims[c.Coupon] = append(s.claims[c.Coupon], c)
	return c
}

func (s *seed) expireOrder(api *rig.API) {
	api.Admin().Patch(couponPath("orders"), `{"hold_seconds": 1}`).Want(http.StatusOK)
	s.acknowledge(asUser(api, latePayer).Claim("orders"))
	testbed.Eventually(s.t, "the expiry is in the inbox", func() bool {
		return readInbox[struct{ Unread int }](api, latePayer).Unread == 1
	})
	api.Admin().Patch(couponPath("orders"), `{"hold_seconds": 3600}`).Want(http.StatusOK)
}

func (s *seed) recordClaims(api *rig.API) {
	for _, kind := range s.kinds {
		for n := firstRecorded; n < firstQueued; n++ {
			s.acknowledge(claimOnce(api, n, kind))
		}
		s.acknowledge(claimOnce(api, firstQueued-1, kind+busy))
		awaitDrained(s.t, api, kind)
		awaitDrained(s.t, api, kind+busy)
	}
	shown := s.claims["instant"]
	move(api, "cancel", shown[0])
	checkOut(api, "redeem", shown[1])
	move(api, "pay", s.claims["orders"][1])
}

func orderOf(c claim) string { return "order-" + c.ID }

// move pays for a claim or cancels it.
func move(api *rig.API, verb string, c claim) rig.Answer {
	return api.Service().Post("/v1/claims/"+c.ID+"/"+verb, fmt.Sprintf(`{"order_ref": %q}`, orderOf(c))).Want(http.StatusOK)
}

// checkOut redeems a claim's code, or rolls that back.
func checkOut(api *rig.API, verb string, c claim) {
	api.Service().Post("/v1/codes/"+verb, fmt.Sprintf(`{"code": %q, "order_ref": %q}`, c.Code, orderOf(c))).Want(http.StatusOK)
}

func (s *seed) followAndRedeem(api *rig.API) {
	events := openStream(s.t, api, userName(follower), "")
	defer events.close()
	s.rolledBack = s.acknowledge(claimOnce(api, follower, "instant"))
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

func (s *seed) wantStatuses(api *rig.API) {
	found := make(map[string]bool)
	for _, coupon := range s.kinds {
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
