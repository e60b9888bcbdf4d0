package rest

import (
	"context"

	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/order"
)

// Orders names the use cases behind holds, redemption and points.
type Orders struct {
	Processor *order.Processor
	Bank      *points.Bank
}

func (a *api) orderRoutes() {
	route(a, service, op("get-claim", "GET /v1/claims/{claim}", "Read a claim"), a.getClaim)
	route(a, service, op("pay-claim", "POST /v1/claims/{claim}/pay", "Confirm a held claim"), a.payClaim)
	route(a, service, op("cancel-claim", "POST /v1/claims/{claim}/cancel", "Cancel a claim and refund its points"), a.cancelClaim)
	route(a, service, op("extend-claim", "POST /v1/claims/{claim}/extend", "Give a held claim more time"), a.extendClaim)
	route(a, service, op("check-code", "POST /v1/codes/check", "Find the claim that has a code"), a.checkCode)
	route(a, service, op("redeem-code", "POST /v1/codes/redeem", "Use a code for an order"), a.redeemCode)
	route(a, service, op("roll-back-code", "POST /v1/codes/rollback", "Undo an order's use of a code"), a.rollBackCode)
	a.userRoutes()
}

func (a *api) getClaim(ctx context.Context, in *claimPath) (*reply[ledger.Claim], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(a.Orders.Processor.Get(ctx, id))
}

// orderInput is the input of a route that takes a claim and, optionally, a body.
type orderInput struct {
	Claim string `path:"claim" doc:"The claim's id."`
	Body  *struct {
		Ref  string `json:"order_ref,omitempty" doc:"The shop's order."`
		User string `json:"user_id,omitempty" doc:"If given, another user's claim is not found."`
	}
}

func (in *orderInput) carryOut(ctx context.Context, change func(context.Context, int64, order.Order) (ledger.Claim, error)) (*reply[ledger.Claim], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	var o order.Order
	if in.Body != nil {
		o = order.Order(*in.Body)
	}
	return answer(change(ctx, id, o))
}

func (a *api) payClaim(ctx context.Context, in *orderInput) (*reply[ledger.Claim], error) {
	return in.carryOut(ctx, a.Orders.Processor.Pay)
}

func (a *api) cancelClaim(ctx context.Context, in *orderInput) (*reply[ledger.Claim], error) {
	return in.carryOut(ctx, a.Orders.Processor.Cancel)
}

type extendInput struct {
	Claim string `path:"claim" doc:"The claim's id."`
	Body  struct {
		Seconds int64  `json:"seconds" doc:"The hold lasts at least this long from now. Up to 3600."`
		User    string `json:"user_id,omitempty" doc:"If given, another user's claim is not found."`
	}
}

func (a *api) extendClaim(ctx context.Context, in *extendInput) (*reply[ledger.Claim], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(a.Orders.Processor.Extend(ctx, id, order.Order{User: in.Body.User}, in.Body.Seconds))
}

// TypedCode is in a body, since URLs end up in logs.
type TypedCode struct {
	Code string `json:"code" doc:"As the shopper typed it."`
	User string `json:"user_id,omitempty" doc:"If given, another user's code is not found."`
}

type checkInput struct{ Body TypedCode }

func (a *api) checkCode(ctx context.Context, in *checkInput) (*reply[order.Voucher], error) {
	return answer(a.Orders.Processor.Check(ctx, in.Body.Code, order.Order{User: in.Body.User}))
}

type checkoutInput struct {
	Body struct {
		TypedCode
		Ref string `json:"order_ref" doc:"The shop's order. A repeat with the same one changes nothing."`
	}
}

func (a *api) redeemCode(ctx context.Context, in *checkoutInput) (*reply[order.Voucher], error) {
	return answer(a.Orders.Processor.Redeem(ctx, in.Body.Code, order.Order{Ref: in.Body.Ref, User: in.Body.User}))
}

func (a *api) rollBackCode(ctx context.Context, in *checkoutInput) (*reply[order.Voucher], error) {
	return answer(a.Orders.Processor.RollBack(ctx, in.Body.Code, order.Order{Ref: in.Body.Ref, User: in.Body.User}))
}
