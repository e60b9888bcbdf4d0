//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const (
	steadyShoppers  = 3  // for each coupon
	closingShoppers = 24 // join them to sell the rest
	visitPause      = 15 * time.Millisecond
)

// crowd claims one coupon without a break, each time as a new user.
type crowd struct {
	t      *testing.T
	front  *frontEnd
	coupon string

	users    atomic.Int64
	shoppers atomic.Int64
	closing  atomic.Bool
	running  sync.WaitGroup

	mu     sync.Mutex
	claims []claim
	byAPI  map[*rig.API][]claim
}

func startCrowd(t *testing.T, front *frontEnd, coupon string) *crowd {
	c := &crowd{t: t, front: front, coupon: coupon, byAPI: make(map[*rig.API][]claim)}
	t.Cleanup(c.running.Wait)
	c.addShoppers(steadyShoppers)
	return c
}

func (c *crowd) addShoppers(n int) {
	for range n {
		c.shoppers.Add(1)
		c.running.Go(c.shop)
	}
}

func (c *crowd) shop() {
	defer c.shoppers.Add(-1)
	ctx := c.t.Context()
	for pause(ctx, visitPause) {
		closing := c.closing.Load()
		user := fmt.Sprintf("%s-%d", c.coupon, c.users.Add(1))
		answer, api := c.front.claim(ctx, func(api *rig.API) rig.Answer {
			return api.For(user).Claim(c.coupon)
		})
		switch {
		case ctx.Err() != nil:
			return
		case isGranted(answer):
			c.record(api, rig.As[claim](answer))
		case answer.Reason() != "sold_out":
			c.t.Errorf("%s got %v", user, answer)
			return
		case closing:
			return
		}
	}
}

func (c *crowd) record(api *rig.API, granted claim) {
	if granted.Code == "" {
		c.t.Errorf("a claim was granted without its code: %+v", granted)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claims = append(c.claims, granted)
	c.byAPI[api] = append(c.byAPI[api], granted)
}

func (c *crowd) grantedBy(api *rig.API) []claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.byAPI[api])
}

// sellOut returns all the acknowledged claims, once every shopper has been told "sold out".
func (c *crowd) sellOut() []claim {
	c.t.Helper()
	c.closing.Store(true)
	c.addShoppers(closingShoppers)
	testbed.Eventually(c.t, c.coupon+" is sold out", func() bool { return c.shoppers.Load() == 0 })
	return c.claims
}
