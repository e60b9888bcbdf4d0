// Package gate holds the rules that run ahead of the claim script. It promises
// that a refusal costs nothing: what it sets aside for a claim is given back
// unless that claim wins.
package gate

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"log/slog"
	"net/netip"
	"time"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	balanceTimeout = 250 * time.Millisecond
	// A claim waits this long for those ahead of it from its address to win or lose.
	capPatience = time.Second
	capRest     = 10 * time.Millisecond
)

var (
	errServiceOnly = problem.New(problem.Forbidden, "this coupon is claimed through the shop's own site, not directly")
	errNoPoints    = problem.New(problem.InsufficientPoints, "you have too few points for this coupon")
	errCapReached  = problem.New(problem.CapReached, "this coupon has been claimed as often as it may be from your network")
	errCapBusy     = problem.New(problem.RateLimited, "other claims from your network are under way; try again in a moment")
	errTooPopular  = problem.New(problem.RateLimited, "many people are claiming this coupon right now; try again in a moment")
)

// Visitor is whoever asks for a unit.
type Visitor struct {
	User    string
	Address netip.Addr // invalid if the shop's backend did not pass one
	Service bool       // the shop's backend is asking for the user
}

// Gate applies a coupon's rules.
type Gate struct {
	rates    *ratelimit.Limiter
	caps     *stock.Caps
	lists    *audience.Checker
	balances *gather.Loader[string, int64]
}

// New returns a gate, which the caller closes.
func New(db store.Querier, rdb *store.Redis, log *slog.Logger) *Gate {
	return &Gate{
		rates: ratelimit.New(ratelimit.Config{Redis: rdb, Name: "coupon", Log: log}),
		caps:  stock.NewCaps(rdb),
		lists: audience.NewChecker(rdb),
		balances: gather.New(balanceTimeout, func(ctx context.Context, users []string) ([]int64, error) {
			return points.Balances(ctx, db, users)
		}),
	}
}

// Close stops the gate's background work.
func (g *Gate) Close() { g.rates.Close() }

// ListMissed is signalled when a claim finds that a list of users needs loading.
func (g *Gate) ListMissed() <-chan struct{} { return g.lists.Missed() }

// Pace refuses a request that exceeds the coupon's max_rate.
func (g *Gate) Pace(offer *stock.Offer) error {
	if offer.MaxRate == 0 {
		return nil
	}
	if d := g.rates.Allow(offer.Coupon, ratelimit.Rate{Count: offer.MaxRate, Per: time.Second}); !d.Allowed {
		return errTooPopular.After(d.RetryAfter)
	}
	return nil
}

// Pass is the gate's verdict on one attempt.
type Pass struct {
	Refusal error // if set, the attempt may only look for a claim that it repeats
	Address int64 // the hash under which a place is reserved, or zero
}

// Admit judges an attempt that will use the claim id. Call Finish with its result.
func (g *Gate) Admit(ctx context.Context, offer *stock.Offer, v Visitor, id int64) Pass {
	if offer.ServiceOnly && !v.Service {
		return Pass{Refusal: errServiceOnly}
	}
	if offer.Audience != nil {
		if err := g.lists.Check(ctx, offer.Audience, v.User); err != nil {
			return Pass{Refusal: err}
		}
	}
	if offer.PointsCost > 0 {
		// The drain makes the real deduction, so an unknown balance may pass.
		if balance, err := g.balances.Get(ctx, v.User); err == nil && balance < offer.PointsCost {
			return Pass{Refusal: errNoPoints}
		}
	}
	if offer.PerIPLimit > 0 && v.Address.IsValid() {
		return g.reserve(ctx, offer, stock.Place{Address: hashAddress(offer.Coupon, v.Address), Claim: id})
	}
	return Pass{}
}

// Finish keeps or gives back what Admit set aside. Leave it out if the attempt's
// outcome is unknown: the drain or the clock then decides.
func (g *Gate) Finish(ctx context.Context, offer *stock.Offer, pass Pass, id int64, won bool) {
	if pass.Address != 0 {
		g.caps.EndReservation(ctx, offer.Coupon, stock.Place{Address: pass.Address, Claim: id}, won)
	}
}

func (g *Gate) reserve(ctx context.Context, offer *stock.Offer, place stock.Place) Pass {
	for deadline := time.Now().Add(capPatience); ; {
		// A reservation whose caller had left would linger until it ran out.
		room, err := g.caps.Reserve(context.WithoutCancel(ctx), offer.Coupon, place, offer.PerIPLimit)
		switch {
		case err != nil:
			return Pass{Refusal: err}
		case room == stock.Reserved:
			return Pass{Address: place.Address}
		case room == stock.NoRoom:
			return Pass{Refusal: errCapReached}
		case time.Now().After(deadline) || !loop.Sleep(ctx, capRest):
			return Pass{Refusal: errCapBusy}
		}
	}
}

// hashAddress differs from coupon to coupon, and is never zero.
func hashAddress(coupon string, addr netip.Addr) int64 {
	sum := sha256.Sum256([]byte(coupon + ":" + ratelimit.AddressKey(addr)))
	return int64(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}
