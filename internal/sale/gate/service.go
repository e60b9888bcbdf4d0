package gate

import (
	"context"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

var errServiceOnly = problem.New(problem.Forbidden, "this coupon is claimed through the shop's own site, not directly")

// serviceRule enforces claim_via.
func serviceRule(_ context.Context, a Attempt) error {
	if a.Offer.ClaimVia == stock.ViaService && !a.Service {
		return errServiceOnly
	}
	return nil
}
