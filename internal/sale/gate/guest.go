package gate

import (
	"context"
	"errors"

	"doorbuster/internal/kit/problem"
)

var (
	// ErrNoGuests is the refusal of a guest by a coupon that does not admit them.
	ErrNoGuests    = problem.New(problem.Forbidden, "this coupon is not for guests; sign in with your account at the shop")
	errGuestPoints = problem.New(problem.Forbidden, "this coupon costs points, which a guest cannot spend; sign in with your account at the shop")
)

// guestRule enforces guests. Points belong to an account, even if its user id is the guest's address.
func guestRule(_ context.Context, a Attempt) error {
	switch {
	case !a.Guest:
		return nil
	case !a.Offer.Guests:
		return ErrNoGuests
	case a.Offer.PointsCost > 0:
		return errGuestPoints
	default:
		return nil
	}
}

// RefusesGuests reports whether a refusal is one that every guest gets, however the sale stands.
func RefusesGuests(err error) bool {
	return errors.Is(err, ErrNoGuests) || errors.Is(err, errGuestPoints)
}
