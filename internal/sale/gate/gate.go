// Package gate has the rules that run ahead of the claim script, one to a file.
// It promises that a refusal costs nothing: what it reserves for a claim is given
// back unless that claim wins.
package gate

import (
	"context"
	"log/slog"
	"net/netip"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// Visitor is whoever asks for a unit.
type Visitor struct {
	User    string
	Address netip.Addr // invalid if the shop's backend did not pass one
	Service bool       // the shop's backend is asking for the user
	Guest   bool       // the user has proved only their e-mail address
	Proxied bool       // Address is a proxy's, and the user's own is unknown
}

// Attempt is one try for a unit. A request may need several.
type Attempt struct {
	Visitor
	Offer   *stock.Offer
	Claim   int64   // the id that the claim gets if the attempt wins
	Others  []int64 // the ids of the further claims, in an order of several units
	Keyless bool    // the request has no idempotency key and no order, so a retry looks like a new request
	Tried   bool    // the caller only asks whether a claim would win, so no drain will check the attempt
}

// rule returns the refusal for an attempt, or nil. It must cost nothing for a
// coupon that does not use it.
type rule func(context.Context, Attempt) error

// Gate applies a coupon's rules.
type Gate struct {
	db     store.Querier
	rules  []rule
	rates  *ratelimit.Limiter
	caps   *stock.Caps
	lists  *audience.Checker
	erased *erasure.Register
}

// New returns a gate, which the caller closes.
func New(db store.Querier, rdb *store.Redis, log *slog.Logger) *Gate {
	erased := erasure.NewRegister(db)
	g := &Gate{
		db:     db,
		rates:  ratelimit.New(ratelimit.Config{Redis: rdb, Name: "coupon", Log: log}),
		caps:   stock.NewCaps(rdb),
		lists:  audience.NewChecker(rdb, erased.Key),
		erased: erased,
	}
	g.rules = []rule{
		guestRule,
		entryRule,
		serviceRule,
		audienceRule(g.lists.Check, g.lists.CheckGuest),
		erasedRule(erased.Knows, barsIn(db)),
		groupRule(groupsIn(db)),
		pointsRule(balancesIn(db)),
		addressRule(g.caps.Reserve), // last, since it reserves a place
	}
	return g
}

// Close stops the gate's background work.
func (g *Gate) Close() { g.rates.Close() }

// Pass is the gate's verdict on one attempt. The zero Pass lets it through.
type Pass struct {
	Refusal error // if set, the attempt may only look for a claim that it repeats
	Early   bool  // the sale starts for this user when its early access does

	coupon string
	place  stock.Place // reserved, unless it is zero
	others []int64     // the claims for which further places are reserved
	caps   *stock.Caps
}

// Admit judges an attempt by each rule in turn. Call Finish on the result.
func (g *Gate) Admit(ctx context.Context, a Attempt) Pass {
	early, err := g.early(ctx, a)
	if err != nil {
		return Pass{Refusal: err, Early: early}
	}
	for _, judge := range g.rules {
		if err := judge(ctx, a); err != nil {
			return Pass{Refusal: err, Early: early}
		}
	}
	return Pass{Early: early, coupon: a.Offer.Coupon, place: a.place(), others: a.Others, caps: g.caps}
}

// Address returns the hash under which a place is reserved, or zero.
func (p Pass) Address() int64 { return p.place.Address }

// Finish keeps the place that Admit reserved if the attempt won, and otherwise gives it back. Do not call it if the outcome is
// unknown. The drain then keeps the place of a claim that won, and any other reservation runs out.
func (p Pass) Finish(ctx context.Context, won bool) {
	if p.place != (stock.Place{}) {
		p.caps.EndReservation(ctx, p.coupon, p.place, p.others, won)
	}
}
