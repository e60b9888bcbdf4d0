package admin

import (
	"context"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

// History is a code with every claim that has had it.
type History struct {
	coupon.Code
	Claims   []ledger.Claim `json:"claims" nullable:"false"`
	SetAside bool           `json:"set_aside" doc:"It may have been shown although no claim has it, and is not on sale."`
	Expired  bool           `json:"expired" doc:"It passed its last day without a claim."`
}

// FindCode looks a code up.
func (o *Operator) FindCode(ctx context.Context, who auth.Actor, typed string) (History, error) {
	if typed == "" {
		return History{}, problem.New(problem.Invalid, "say which code to look up")
	}
	code, err := coupon.FindCode(ctx, o.DB, typed)
	if err != nil {
		return History{}, err
	}
	off, err := ledger.ReadOffSale(ctx, o.DB, code.Coupon)
	if err != nil {
		return History{}, err
	}
	claims, err := ledger.OfUnit(ctx, o.DB, code.Coupon, code.Unit)
	for i := range claims {
		if !who.MayReadCodes() { // whoever knows a card's number does not know its PIN
			claims[i].Details = nil
		}
	}
	return History{Code: code, Claims: claims, SetAside: stock.Covers(off.Aside, code.Unit), Expired: stock.Covers(off.Expired, code.Unit)}, err
}
