//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/kit/loop"
)

const (
	longestPause = 120 * time.Millisecond // between one shopper's visits
	retryRest    = 50 * time.Millisecond  // shorter than Retry-After, to meet more of each fault
)

// letCrowdIn starts each coupon's shoppers, and a clerk who keeps the stock
// ahead of them. So uploads meet every fault too, and until the closing sale
// any "sold out" is false.
func (s *sale) letCrowdIn() {
	ctx, cancel := context.WithCancel(s.t.Context())
	s.sendCrowd = cancel
	s.t.Cleanup(s.crowd.Wait)
	for _, c := range s.coupons {
		s.crowd.Go(func() { s.keepStocked(ctx, c) })
		for i := range c.shoppers {
			s.crowd.Go(func() { s.shop(ctx, c, strconv.Itoa(i)) })
		}
	}
}

func (s *sale) keepStocked(ctx context.Context, c *coupon) {
	for n := 0; loop.Sleep(ctx, retryRest); {
		if c.spare() >= 2*c.batch {
			continue
		}
		n++
		body := c.upload(strconv.Itoa(n), c.batch)
		s.insist(request{verb: uploading, coupon: c}, func(api *rig.API) rig.Answer {
			return api.Admin().Post(c.path()+"/batches?online=true&accept=look_alike", body)
		})
		c.stocked.Add(int64(c.batch))
	}
}

// stopUploads injects a fault that uploads cannot pass, and leaves the shoppers
// stock to meet it with. On a busy machine the clerks lag, and they would have none.
func (s *sale) stopUploads(fault func()) {
	s.t.Helper()
	release := s.keepBatchBack()
	fault()
	release()
}

// keepBatchBack returns once every coupon has a whole batch that nobody claims until release.
func (s *sale) keepBatchBack() (release func()) {
	s.t.Helper()
	for _, c := range s.coupons {
		c.kept.Store(int64(c.batch))
	}
	for _, c := range s.coupons {
		s.await(c.id+" has a batch in hand", func() bool { return c.spare() >= 0 })
	}
	return func() {
		for _, c := range s.coupons {
			c.kept.Store(0)
		}
	}
}

// shop makes one visit after another, each as a new user.
func (s *sale) shop(ctx context.Context, c *coupon, name string) {
	random := s.dice(c.id + name)
	for n := 0; ctx.Err() == nil; n++ {
		// The margin is for units that are on their way back from a claim that is over.
		for c.spare() < c.batch/2 {
			if !loop.Sleep(ctx, retryRest) {
				return
			}
		}
		c.wanted.Add(int64(c.limit))
		s.visit(c, c.user(fmt.Sprintf("%s.%d", name, n)), random)
		if !c.rushed {
			loop.Sleep(ctx, time.Duration(random.Int64N(int64(longestPause))))
		}
	}
}

// visit claims as an impatient user does: from several tabs at once, for more
// than the limit and the points allow, and then once more.
func (s *sale) visit(c *coupon, user string, random *rand.Rand) {
	tabs, again, ending := 1+random.IntN(c.limit+1), random.IntN(4) == 0, random.IntN(4)
	if c.cost > 0 {
		s.grant(c, user, c.cost*(1+random.IntN(c.limit)))
	}
	claims := make([]claim, tabs)
	var open sync.WaitGroup
	for tab := range tabs {
		open.Go(func() { claims[tab] = s.claim(c, user, tab) })
	}
	open.Wait()
	if again {
		claims[0] = s.claim(c, user, 0)
	}
	switch {
	case claims[0].Status != "held", ending == 0: // left to expire
	case ending == 1:
		s.end(c, claims[0], cancelling)
	default:
		s.end(c, claims[0], paying)
	}
}

// claim does what a front end does: it repeats the request until it has an answer,
// polls a 202's Location, and starts over if nothing came of that. A refusal yields no claim.
func (s *sale) claim(c *coupon, user string, tab int) claim {
	r := request{verb: claiming, coupon: c, user: user}
	if c.limit > 1 {
		r.key = "tab-" + strconv.Itoa(tab)
	}
	for {
		a := s.ask(r)
		again := a.reason == "paused" || a.reason == "not_found" || a.claim.Status == "rejected"
		if !again || !loop.Sleep(s.t.Context(), retryRest) {
			return a.claim
		}
	}
}

// ask returns the first answer to a claim that is not pending.
func (s *sale) ask(r request) answer {
	c, user := r.coupon, r.user
	a := s.insist(r, func(api *rig.API) rig.Answer {
		if r.key == "" {
			return api.For(user).Claim(c.id)
		}
		return api.For(user).With("Idempotency-Key", r.key).Claim(c.id)
	})
	made := a.status == http.StatusCreated || a.status == http.StatusAccepted
	r.verb = polling
	for location := a.location; location != "" && a.pending() && loop.Sleep(s.t.Context(), 2*retryRest); {
		a = s.insist(r, func(api *rig.API) rig.Answer { return api.For(user).Get(location) })
	}
	if made && a.status/100 == 2 && a.claim.Status != "rejected" {
		c.served.Add(1)
	}
	return a
}

func (s *sale) grant(c *coupon, user string, points int) {
	s.insist(request{verb: granting, coupon: c, user: user, points: points}, func(api *rig.API) rig.Answer {
		return api.Service().Post("/v1/users/"+user+"/points", fmt.Sprintf(`{"amount": %d, "ref": "welcome"}`, points))
	})
}

// end pays for an order or cancels it.
func (s *sale) end(c *coupon, order claim, how verb) {
	s.insist(request{verb: how, coupon: c, user: order.User}, func(api *rig.API) rig.Answer {
		return api.Service().Post("/v1/claims/"+order.ID+"/"+string(how), `{}`)
	})
}

// insist sends a request until its answer is final, and records every answer.
func (s *sale) insist(r request, send func(*rig.API) rig.Answer) answer {
	for {
		if api := s.door(); api != nil {
			sent := time.Now()
			got := send(api)
			if a := s.history.record(r, sent, got); !worthRetrying(got) {
				return a
			}
		}
		if !loop.Sleep(s.t.Context(), retryRest) {
			return answer{}
		}
	}
}

// worthRetrying adds to a front end's rule the one refusal that only admins meet.
func worthRetrying(a rig.Answer) bool {
	return a.Status == 0 || a.Status == http.StatusTooManyRequests || a.Status == http.StatusServiceUnavailable || a.Reason() == "busy"
}
