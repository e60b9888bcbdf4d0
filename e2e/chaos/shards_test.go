//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
)

func TestShardsChangeDuringTheSale(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).usualSale()
	s.startAPI() // so that one API learns of a change only from the script
	for _, shards := range []int{8, 1, 3} {
		for _, c := range s.coupons {
			s.admin(http.MethodPatch, c.path(), fmt.Sprintf(`{"shards": %d}`, shards))
			s.await(c.id+" is laid out anew", func() bool {
				return s.count(`SELECT shards FROM layouts WHERE coupon_id = $1`, c.id) == shards
			})
		}
		s.flow()
	}
	s.finish()
}

func TestUsersOfOneShardGetAllTheStock(t *testing.T) {
	t.Parallel()
	const users, atOnce = 1000, 20
	h := usualHost(t)
	s := h.install(setup{env: envOf(h.redis()), coupons: []terms{{id: "sharded", shards: 8, lopsided: true}}})
	t.Cleanup(s.crowd.Wait)
	for _, c := range s.coupons {
		s.admin(http.MethodPost, c.path()+"/batches?online=true", c.upload("all", users))
		c.stocked.Store(users)
		for first := range atOnce {
			s.crowd.Go(func() {
				for n := first; n < users; n += atOnce {
					if user := c.user(strconv.Itoa(n)); s.claim(c, user, 0).Code == "" {
						t.Errorf("%s got no code", user)
						return
					}
				}
			})
		}
	}
	s.awaitAll("every user has an answer", &s.crowd)
	s.close()
}
