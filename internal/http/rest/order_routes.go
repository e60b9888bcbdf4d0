package rest

import (
	"context"
	"slices"

	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
)

func (a *api) orderRoutes() {
	route(a, service, op("get-claim", "GET /v1/claims/{claim}", "Read a claim"), a.getClaim)
	route(a, service, op("pay-claim", "POST /v1/claims/{claim}/pay", "Confirm a held claim"), a.payClaim)
	route(a, service, op("cancel-claim", "POST /v1/claims/{claim}/cancel", "Cancel a claim and refund its points"), a.cancelClaim)
	route(a, service, op("extend-claim", "POST /v1/claims/{claim}/extend", "Give a held claim more time"), a.extendClaim)
	route(a, service, op("check-code", "POST /v1/codes/check", "Find the claim that has a code"), a.checkCode)
	route(a, service, op("redeem-code", "POST /v1/codes/redeem", "Use a code for an order"), a.redeemCode)
	route(a, service, op("roll-back-code", "POST /v1/codes/rollback", "Undo an order's use of a code"), a.rollBackCode)
	a.userRoutes()

	// A shared code can be checked for a user who has no claim of it.
	voucher := a.huma.OpenAPI().Components.Schemas.SchemaFromRef(schemaOf[order.Voucher](a).Ref)
	voucher.Required = slices.DeleteFunc(voucher.Required, func(name string) bool { return name == "id" || name == "status" || name == "claimed_at" })
}

func (a *api) getClaim(ctx context.Context, in *claimPath) (*reply[ledger.Claim], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(a.Orders.Get(ctx, id))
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
		o = order.Order{Ref: in.Body.Ref, User: in.Body.User}
	}
	return answer(change(ctx, id, o))
}

func (a *api) payClaim(ctx context.Context, in *orderInput) (*reply[ledger.Claim], error) {
	return in.carryOut(ctx, a.Orders.Pay)
}

func (a *api) cancelClaim(ctx context.Context, in *orderInput) (*reply[ledger.Claim], error) {
	return in.carryOut(ctx, a.Orders.Cancel)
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
	return answer(a.Orders.Extend(ctx, id, order.Order{User: in.Body.User}, in.Body.Seconds))
}

// TypedCode is in a body, since URLs end up in logs.
type TypedCode struct {
	Code string `json:"code" doc:"As the shopper typed it."`
	User string `json:"user_id,omitempty" doc:"If given, another user's code is not found. Required for a shared code."`
}

// atCheckout reads the shopper's address too, which counts toward a shared code's per_ip_limit.
func (t TypedCode) atCheckout(ctx context.Context, o order.Order, do func(context.Context, string, order.Order) (order.Voucher, error)) (*reply[order.Voucher], error) {
	address, err := usersAddress(exchangeOf(ctx).r)
	if err != nil {
		return nil, err
	}
	o.User, o.Address = t.User, address
	return answer(do(ctx, t.Code, o))
}

type checkInput struct{ Body TypedCode }

func (a *api) checkCode(ctx context.Context, in *checkInput) (*reply[order.Voucher], error) {
	return in.Body.atCheckout(ctx, order.Order{}, a.Orders.Check)
}

type checkoutInput struct {
	Repeatable
	Body struct {
		TypedCode
		Ref string `json:"order_ref" doc:"The shop's order. A repeat with the same one changes nothing."`
	}
}

func (in *checkoutInput) order() order.Order { return order.Order{Ref: in.Body.Ref, Key: in.Key} }

func (a *api) redeemCode(ctx context.Context, in *checkoutInput) (*reply[order.Voucher], error) {
	return in.Body.atCheckout(ctx, in.order(), a.Orders.Redeem)
}

func (a *api) rollBackCode(ctx context.Context, in *checkoutInput) (*reply[order.Voucher], error) {
	return in.Body.atCheckout(ctx, in.order(), a.Orders.RollBack)
}
