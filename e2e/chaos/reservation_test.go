//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
)

// Carts race for the uses of a shared code and for personal codes. Some are abandoned, and no worker runs.
func TestReservationsHoldAndLapseThroughEveryFault(t *testing.T) {
	t.Parallel()
	bothWays(t, reservationsHoldAndLapse)
}

func reservationsHoldAndLapse(t *testing.T, h *host) {
	const units, carts = 20, 60
	s, server := h.bare()
	steady := s.startAPI()
	steady.Sale("shared", `"kind": "shared", "code": "FRIDAY", "shards": 3`, units)
	steady.Sale("personal", "", units)
	codes := make([]string, units)
	for i := range codes {
		a := s.untilAnswered(func() rig.Answer { return steady.For(fmt.Sprint("owner", i)).Claim("personal") })
		codes[i] = rig.As[ledger.Claim](a).Code
	}
	checkout := func(verb, code, user, order, more string) rig.Answer {
		body := fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": %q%s}`, code, user, order, more)
		return s.untilAnswered(func() rig.Answer { return s.door().Service().Post("/v1/codes/"+verb, body) })
	}
	wipe := func() { must(t, server.FlushAll(t.Context()).Err()) }

	for i, code := range codes {
		checkout("reserve", code, "", "abandoned", `, "seconds": 1`).Want(http.StatusOK)
		checkout("reserve", "FRIDAY", fmt.Sprint("gone", i), fmt.Sprint("abandoned", i), `, "seconds": 1`).Want(http.StatusOK)
	}
	wipe()
	s.await("the abandoned reservations have run out", func() bool { return s.count(`SELECT count(*) FROM claims WHERE reserved_until > now()`) == 0 })

	doomed := s.startAPI(crashAt("checkout.claimed", 1))
	var won sync.Map // from an order and its code to the user
	var shoppers sync.WaitGroup
	for i := range carts {
		order := fmt.Sprint("order", i)
		for code, user := range map[string]string{codes[i%units]: "", "FRIDAY": fmt.Sprint("u", i)} {
			shoppers.Go(func() {
				if checkout("reserve", code, user, order, "").Status == http.StatusOK {
					won.Store([2]string{order, code}, user)
				}
			})
		}
	}
	s.awaitCrash(doomed, "checkout.claimed")
	wipe()
	shoppers.Wait()
	wipe()

	winners := 0
	for key, user := range won.Range {
		cart, _ := key.([2]string)
		checkout("redeem", cart[1], fmt.Sprint(user), cart[0], "").Want(http.StatusOK)
		winners++
	}
	if redeemed := s.count(`SELECT count(*) FROM claims WHERE status = 'redeemed'`); winners != 2*units || redeemed != 2*units {
		t.Errorf("%d carts got a reservation and %d claims are redeemed; want %d", winners, redeemed, 2*units)
	}
	for _, id := range []string{"shared", "personal"} {
		s.audit(&coupon{terms: terms{id: id}})
	}
}

func (s *sale) untilAnswered(send func() rig.Answer) (a rig.Answer) {
	for a = send(); (worthRetrying(a) || a.Status == http.StatusAccepted) && s.t.Context().Err() == nil; a = send() {
		time.Sleep(retryRest)
	}
	return a
}
