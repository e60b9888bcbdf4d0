package admin

import (
	"context"
	"fmt"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/ledger"
)

// An issuer may read only the claims that it has been answered with, and the action log is where those are kept.

func issue(who auth.Actor, c *ledger.Claim) actionlog.Action {
	a := actionlog.By(who, "claim.issue", c.Coupon, fmt.Sprintf("claim %d", c.ID))
	a.User = c.User
	return a
}

// NoteClaim records that an issuer is answered with a claim. If it fails, the answer must not be sent.
func (k Keys) NoteClaim(ctx context.Context, issuer auth.Actor, c *ledger.Claim) error {
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	return actionlog.Record(ctx, k.DB, issue(issuer, c))
}

// HasClaimed reports whether an issuer has been answered with a claim, and still has its coupon.
func (k Keys) HasClaimed(ctx context.Context, issuer auth.Actor, c *ledger.Claim) (bool, error) {
	if !issuer.Coupons.Has(c.Coupon) {
		return false, nil
	}
	return actionlog.Has(ctx, k.DB, issue(issuer, c))
}
