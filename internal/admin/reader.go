package admin

import (
	"context"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Reader shows staff what is recorded, with codes only for those who may read them.
type Reader struct{ DB store.Querier }

// History is a code with every claim that has had it.
type History struct {
	coupon.Code
	Claims   []ledger.Claim `json:"claims" nullable:"false"`
	SetAside bool           `json:"set_aside" doc:"It may have been shown although no claim has it, and is not on sale."`
	Expired  bool           `json:"expired" doc:"It passed its last day without a claim."`
}

// FindCode looks a code up among the actor's coupons.
func (r Reader) FindCode(ctx context.Context, who auth.Actor, typed string) (History, error) {
	if typed == "" {
		return History{}, problem.New(problem.Invalid, "say which code to look up")
	}
	code, err := coupon.FindCode(ctx, r.DB, typed)
	if err != nil {
		return History{}, err
	}
	if !who.Coupons.Has(code.Coupon) {
		return History{}, coupon.ErrNoCode
	}
	off, err := ledger.ReadOffSale(ctx, r.DB, code.Coupon)
	if err != nil {
		return History{}, err
	}
	claims, err := ledger.OfUnit(ctx, r.DB, code.Coupon, code.Unit)
	for i := range claims {
		if !who.MayReadCodes() { // staff who know a card's number must not learn its PIN from it
			claims[i].Details = nil
		}
	}
	return History{Code: code, Claims: claims, SetAside: stock.Covers(off.Aside, code.Unit), Expired: stock.Covers(off.Expired, code.Unit)}, err
}

// Claims returns a page of a coupon's ledger.
func (r Reader) Claims(ctx context.Context, who auth.Actor, f ledger.Filter, req page.Request) (none page.Page[ledger.Claim], err error) {
	if _, err := coupon.Get(ctx, r.DB, f.Coupon); err != nil {
		return none, err
	}
	if f.User != "" {
		if err := auth.CheckUser(f.User); err != nil {
			return none, err
		}
	}
	claims, err := ledger.List(ctx, r.DB, f, req)
	ledger.HideCodes(claims.Items, who)
	return claims, err
}

// Entries returns a page of a coupon's entries in the order of arrival.
func (r Reader) Entries(ctx context.Context, who auth.Actor, id string, f entry.Filter, req page.Request) (none page.Page[entry.Entry], err error) {
	if _, err := coupon.Get(ctx, r.DB, id); err != nil {
		return none, err
	}
	after, err := page.After(req, int64(0))
	if err != nil {
		return none, err
	}
	entries, err := entry.OfCoupon(ctx, r.DB, id, f, after, req.Fetch())
	for _, e := range entries {
		if e.Claim != nil && !who.MayReadCodes() {
			e.Claim.HideCode()
		}
	}
	return page.Of(req, entries, func(e entry.Entry) int64 { return e.Number }), err
}

// Actions returns a page of the action log, newest first.
func (r Reader) Actions(ctx context.Context, who auth.Actor, f actionlog.Filter, req page.Request) (page.Page[actionlog.Action], error) {
	return actionlog.List(ctx, r.DB, who.Coupons, f, req)
}
