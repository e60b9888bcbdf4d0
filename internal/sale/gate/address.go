package gate

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// When undecided claims from the same address fill the cap, a claim waits up to capPatience for them to win or
// lose, and asks again every capRest.
const (
	capPatience = time.Second
	capRest     = 10 * time.Millisecond
)

var (
	// ErrCapReached is the refusal by per_ip_limit.
	ErrCapReached   = problem.New(problem.CapReached, "this coupon has been claimed as often as it may be from your network")
	errOrderOverCap = problem.New(problem.CapReached, "so many units of this coupon may not be claimed from your network; ask for fewer")
	errCapBusy      = problem.New(problem.RateLimited, "other claims from your network are under way; try again in a moment")
	errNoAddress    = problem.New(problem.Invalid, "this coupon has a per_ip_limit; pass the user's address in the header X-User-IP")
	errProxied      = problem.New(problem.Unavailable, "this coupon has a per_ip_limit, and a proxy hides your address; "+
		"the shop must list its proxies in DOORBUSTER_TRUSTED_PROXIES, and have them send X-Forwarded-For")
)

// addressRule enforces per_ip_limit before the script takes a unit, by reserving one of the address's places for each unit. The
// drain checks the limit again.
func addressRule(reserve func(context.Context, string, stock.Place, []int64, int) (stock.Room, error)) rule {
	return func(ctx context.Context, a Attempt) error {
		if err := a.requireAddress(); err != nil {
			return err
		}
		place := a.place()
		if place == (stock.Place{}) {
			return nil
		}
		deadline := time.Now().Add(capPatience)
		for {
			// The call ignores cancellation. If it were abandoned, nobody would give back the place that it had reserved.
			room, err := reserve(context.WithoutCancel(ctx), a.Offer.Coupon, place, a.Others, *a.Offer.PerIPLimit)
			switch {
			case err != nil:
				return err
			case room == stock.Reserved:
				return nil
			case room == stock.NoRoom && len(a.Others) > 0:
				return errOrderOverCap
			case room == stock.NoRoom:
				return ErrCapReached
			case time.Now().After(deadline) || ctx.Err() != nil:
				return errCapBusy
			}
			loop.Sleep(ctx, capRest)
		}
	}
}

// requireAddress refuses an attempt on a coupon with per_ip_limit if the user's address is unknown, or is that of
// a proxy which all users share.
func (a Attempt) requireAddress() error {
	switch {
	case a.Offer.PerIPLimit == nil:
		return nil
	case a.Proxied:
		return errProxied
	case !a.Address.IsValid():
		return errNoAddress
	default:
		return nil
	}
}

// place returns the attempt's place under per_ip_limit, or the zero Place if there is no limit or no address. An address's hash
// differs from coupon to coupon, and is never zero.
func (a Attempt) place() stock.Place {
	if a.Offer.PerIPLimit == nil || !a.Address.IsValid() {
		return stock.Place{}
	}
	sum := sha256.Sum256([]byte(a.Offer.Coupon + ":" + ratelimit.AddressKey(a.Address)))
	return stock.Place{Address: int64(binary.BigEndian.Uint64(sum[:])>>1 | 1), Claim: a.Claim}
}
