package rest

import (
	"context"
	"time"

	"doorbuster/internal/admin"
	"doorbuster/internal/ledger"
	"doorbuster/internal/page"
)

func (a *api) ledgerRoutes() {
	route(a, viewer, op("list-claims", "GET /v1/admin/coupons/{id}/claims", "List a coupon's ledger, oldest first"), a.listClaims)
	route(a, editor, op("find-code", "POST /v1/admin/codes/lookup", "Look a code up, with its history"), a.findCode)
	route(a, viewer, op("list-actions", "GET /v1/admin/actions", "Read the action log, newest first"), a.listActions)
}

type listClaimsInput struct {
	ID     string    `path:"id" doc:"The coupon."`
	User   string    `query:"user_id"`
	Status string    `query:"status" enum:"held,confirmed,redeemed,rejected,expired,cancelled"`
	From   time.Time `query:"from" doc:"Claimed at this time or later."`
	To     time.Time `query:"to" doc:"Claimed before this time."`
	page.Request
}

func (a *api) listClaims(ctx context.Context, in *listClaimsInput) (*reply[page.Page[ledger.Claim]], error) {
	filter := ledger.Filter{Coupon: in.ID, User: in.User, Status: ledger.Status(in.Status), From: in.From, To: in.To}
	return answer(a.Operator.Claims(ctx, exchangeOf(ctx).Actor, filter, in.Request))
}

// findCodeInput has the code in the body, since URLs end up in logs.
type findCodeInput struct {
	Body struct {
		Code string `json:"code"`
	}
}

func (a *api) findCode(ctx context.Context, in *findCodeInput) (*reply[admin.History], error) {
	return answer(a.Operator.FindCode(ctx, in.Body.Code))
}

type listActionsInput struct {
	Coupon string `query:"coupon_id" doc:"Only the actions on this coupon."`
	page.Request
}

func (a *api) listActions(ctx context.Context, in *listActionsInput) (*reply[page.Page[admin.Action]], error) {
	return answer(a.Operator.Actions(ctx, in.Coupon, in.Request))
}
