//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"doorbuster/e2e/rig"
)

// Every other user is a member. Each claims early, and enters for all sizes at once through any API.
func TestEarlyAccessAndOneEntryHoldThroughEveryFault(t *testing.T) {
	t.Parallel()
	bothWays(t, earlyAccessAndOneEntryHold)
}

func earlyAccessAndOneEntryHold(t *testing.T, h *host) {
	const wave, waves, later = 20, 3, `"starts_at": "2999-01-01T00:00:00Z"`
	s, server := h.bare()
	steady, sizes := s.startAPI(), []string{"small", "medium", "large"}
	members := "user_id\n"
	for i := 0; i < wave*waves; i += 2 {
		members += fmt.Sprintln(fmt.Sprint("u", i))
	}
	s.admin(http.MethodPut, "/v1/admin/audiences/gold", members)
	steady.Sale("early", `"shards": 3, "early_access": {"audience": {"any_of": ["gold"]}, "starts_at": "2020-01-01T00:00:00Z"}, `+later, wave*waves)
	for _, size := range sizes {
		steady.Sale(size, `"allocation": "raffle", "group": "shoe", "one_entry_per_group": true, `+later, 1)
	}

	wipe := func() { must(t, server.FlushAll(t.Context()).Err()) }
	doomed := s.startAPI()
	for n, fault := range []func(){wipe, doomed.Kill, wipe} {
		var shoppers sync.WaitGroup
		for i := n * wave; i < (n+1)*wave; i++ {
			user := fmt.Sprint("u", i)
			shoppers.Go(func() {
				a := s.untilAnswered(func() rig.Answer { return s.door().For(user).Claim("early") })
				if member := i%2 == 0; member && a.Status/100 != 2 || !member && a.Reason() != "not_started" {
					t.Errorf("%s got %s", user, a)
				}
			})
			for _, size := range sizes {
				shoppers.Go(func() {
					s.untilAnswered(func() rig.Answer { return s.door().For(user).Post("/v1/coupons/"+size+"/entries", "") })
				})
			}
		}
		s.await("the wave is under way", func() bool { return s.count(`SELECT count(*) FROM entries`) > n*wave })
		fault()
		shoppers.Wait()
	}

	if entries, users := s.count(`SELECT count(*) FROM entries`), s.count(`SELECT count(DISTINCT user_id) FROM entries`); entries != users || users != wave*waves {
		t.Errorf("%d users have %d entries", users, entries)
	}
	if claims := s.count(`SELECT count(*) FROM claims WHERE holds`); claims != wave*waves/2 {
		t.Errorf("the members have %d claims", claims)
	}
	for _, id := range append(sizes, "early") {
		s.audit(&coupon{terms: terms{id: id}})
	}
}
