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

// A claim waits this long for those ahead of it from its address to win or lose.
const (
	capPatience = time.Second
	capRest     = 10 * time.Millisecond
)

var (
	// ErrCapReached is the refusal by per_ip_limit.
	ErrCapReached = problem.New(problem.CapReached, "this coupon has been claimed as often as it may be from your network")
	errCapBusy    = problem.New(problem.RateLimited, "other claims from your network are under way; try again in a moment")
)

// addressRule turns away early those who are past per_ip_limit, by reserving a place for the attempt. The drain counts too.
func addressRule(reserve func(context.Context, string, stock.Place, int) (stock.Room, error)) rule {
	return func(ctx context.Context, a Attempt) error {
		place := a.place()
		if place == (stock.Place{}) {
			return nil
		}
		deadline := time.Now().Add(capPatience)
		for {
			// A reservation whose caller had left would linger until it ran out.
			room, err := reserve(context.WithoutCancel(ctx), a.Offer.Coupon, place, *a.Offer.PerIPLimit)
			switch {
			case err != nil:
				return err
			case room == stock.Reserved:
				return nil
			case room == stock.NoRoom:
				return ErrCapReached
			case time.Now().After(deadline) || ctx.Err() != nil:
				return errCapBusy
			}
			loop.Sleep(ctx, capRest)
		}
	}
}

// place is zero unless the attempt counts toward a cap. An address's hash differs
// from coupon to coupon, and is never zero.
func (a Attempt) place() stock.Place {
	if a.Offer.PerIPLimit == nil || !a.Address.IsValid() {
		return stock.Place{}
	}
	sum := sha256.Sum256([]byte(a.Offer.Coupon + ":" + ratelimit.AddressKey(a.Address)))
	return stock.Place{Address: int64(binary.BigEndian.Uint64(sum[:])>>1 | 1), Claim: a.Claim}
}
