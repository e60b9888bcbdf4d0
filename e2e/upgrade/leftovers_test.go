//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"doorbuster/e2e/rig"
	livestock "doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// buriedCoupons each have a shown claim in a dead letter. The second is rebuilt afterwards.
var buriedCoupons = []string{"buried", "rebuilt"}

// leftovers are the claims that the release has not brought into its ledger.
type leftovers struct {
	staleEntries []string // of the coupon "stale", from before its rebuild
	marked       claim    // shown, and then lost with its API
}

func queueOf(coupon string) string { return livestock.Shard{Coupon: coupon}.Lane().Queue() }

// lose takes a coupon's entries out of its queue, as a Redis that loses its last writes would.
func (s *seed) lose(coupon string) (lost []string) {
	entries, err := s.redis.LRange(s.t.Context(), queueOf(coupon), 0, -1).Result()
	s.must(err)
	for _, entry := range entries {
		if strings.Contains(entry, fmt.Sprintf("%c%s", len(coupon), coupon)) {
			s.must(s.redis.LRem(s.t.Context(), queueOf(coupon), 1, entry).Err())
			lost = append(lost, entry)
		}
	}
	if lost == nil {
		s.t.Fatalf("%s has nothing queued", coupon)
	}
	return lost
}

func (s *seed) buryClaims(api *rig.API) {
	s.exec(`ALTER TABLE claims ADD CONSTRAINT unwelcome CHECK (user_id <> 'unwelcome')`)
	for _, coupon := range buriedCoupons {
		api.Sale(coupon, "", storedUnits)
		s.acknowledge(api.For("unwelcome").Claim(coupon))
	}
	s.must(s.redis.RPush(s.t.Context(), queueOf("buried"), "torn before").Err())
	testbed.Eventually(s.t, "there are dead letters", func() bool { return s.count(`SELECT count(*) FROM dead_letters`) == 3 })
	s.exec(`ALTER TABLE claims DROP CONSTRAINT unwelcome`)
	api.Admin().Post(couponPath("rebuilt")+"/rebuild", "").Want(http.StatusOK)
}

// outliveAGeneration keeps two entries back during a rebuild. Format 2 has their claims
// handed in. Format 1 forgets them, and sells the first one's code again.
func (s *seed) outliveAGeneration(api *rig.API) {
	api.Sale("stale", "", storedUnits)
	s.acknowledge(api.For("early").Claim("stale"))
	s.acknowledge(api.For("early too").Claim("stale"))
	s.staleEntries = s.lose("stale")
	api.Admin().Post(couponPath("stale")+"/rebuild", "").Want(http.StatusOK)
	if !s.isFormat2() {
		s.claims["stale"] = s.claims["stale"][1:]
	}
}

// stopWithClaimsOnTheirWay keeps every lane from being drained until no API is left.
func (s *seed) stopWithClaimsOnTheirWay(process *rig.Process) {
	api := process.API
	release := s.hold(`SELECT pg_advisory_xact_lock($1, generate_series(0, $2::int - 1))`, store.AdvisoryLane, livestock.Lanes)
	defer release()

	// All at once, since some answers take two seconds.
	n := len(s.kinds) * (firstNew - firstQueued)
	for _, answer := range rig.Crowd(n, n, func(i int) rig.Answer {
		return claimOnce(api, firstQueued+i/len(s.kinds), s.kinds[i%len(s.kinds)]+busy)
	}) {
		s.queued = append(s.queued, s.acknowledge(answer))
	}
	s.followerQueued = s.acknowledge(claimOnce(api, follower, "members"+busy))
	s.queued = append(s.queued, s.followerQueued, s.acknowledge(api.For("late").Claim("stale")), s.acknowledge(api.For("late").Claim("ended"+busy)))
	end(api, "ended"+busy)
	if s.isFormat2() {
		s.loseShownClaims(api)
	}
	stop(s.t, process)

	for _, entry := range slices.Backward(s.staleEntries) {
		s.must(s.redis.LPush(s.t.Context(), queueOf("stale"), entry).Err())
	}
	s.must(s.redis.RPush(s.t.Context(), queueOf("buried"), "torn after").Err())
	s.wantLeftovers()
}

// loseShownClaims loses one claim that its API will hand in, and one whose API is killed.
func (s *seed) loseShownClaims(api *rig.API) {
	api.Sale("handed", `"per_user_limit": 2`, storedUnits)
	s.queued = append(s.queued, s.acknowledge(api.For("ann").Claim("handed")), s.acknowledge(api.For("ann").Claim("handed")))
	s.lose("handed")

	doomed := s.released.StartAPI()
	api.Sale("marked", "", storedUnits)
	s.marked = rig.As[claim](doomed.For("ann").Claim("marked").Want(http.StatusCreated))
	s.lose("marked")

	var unanswered sync.WaitGroup
	unanswered.Go(func() { grantOnce(doomed.API, "granted"+busy) })
	unanswered.Go(func() { useShared(doomed.API, "redeem", "bob") })
	testbed.Eventually(s.t, "the grant and the checkout are queued", func() bool {
		return readStock(api, "granted"+busy).Queued == 1 && readStock(api, "shared"+busy).Queued == 1
	})
	doomed.Kill()
	unanswered.Wait()
}

func (s *seed) wantLeftovers() {
	for _, c := range s.queued {
		if s.count(`SELECT count(*) FROM claims WHERE id = `+c.ID) != 0 {
			s.t.Fatalf("the release has recorded %+v", c)
		}
	}
	if !s.isFormat2() {
		return
	}
	for _, from := range []string{`hand_ins WHERE coupon_id = 'handed'`, `marks WHERE coupon_id = 'marked'`} {
		if s.count(`SELECT count(*) FROM `+from) == 0 {
			s.t.Fatalf("the release has left no %s", from)
		}
	}
	for coupon, start := range map[string]string{"instant": "\x01c", "rounds": "\x01C", "grouped": "\x01C", "fleeting": "\x01C"} {
		if !slices.ContainsFunc(s.redis.LRange(s.t.Context(), queueOf(coupon+busy), 0, -1).Val(), func(entry string) bool {
			return strings.HasPrefix(entry, start) && strings.Contains(entry, coupon+busy)
		}) {
			s.t.Fatalf("%s has no entry that starts with %q", coupon+busy, start)
		}
	}
}

// wantDeadLettersKept sells their coupons out first: the codes that they have shown must not go with the others.
func (s *seed) wantDeadLettersKept(api *rig.API) {
	for _, coupon := range buriedCoupons {
		s.sellOut(api, coupon)
	}
	replayed := 0
	letters := readList[struct {
		ID    string
		Entry []byte
	}](api, "/v1/admin/dead-letters")
	for _, letter := range letters {
		path := "/v1/admin/dead-letters/" + letter.ID
		if answer := api.Admin().Post(path+"/replay", ""); strings.HasPrefix(string(letter.Entry), "torn") {
			answer.Refused(http.StatusConflict, "wrong_state")
			api.Admin().Delete(path).Want(http.StatusNoContent)
		} else {
			answer.Want(http.StatusNoContent)
			replayed++
		}
	}
	if len(letters) != 4 || replayed != 2 {
		s.t.Errorf("%d of %d dead letters were replayed, want 2 of 4", replayed, len(letters))
	}
	for _, coupon := range buriedCoupons {
		testbed.Eventually(s.t, "the reconcile after the replay has given "+coupon+" its last claim", func() bool {
			return readStock(api, coupon).Claimed == storedUnits && api.Admin().Get(couponPath(coupon)+"/audit").Status == http.StatusOK
		})
	}
}

func (s *seed) wantMarkedCodeOffSale(api *rig.API) {
	s.sellOut(api, "marked")
	if slices.ContainsFunc(s.claims["marked"], func(c claim) bool { return c.Code == s.marked.Code }) {
		s.t.Errorf("%s was sold again", s.marked.Code)
	}
	api.WantSound("marked")
}
