package rest

import (
	"context"
	"slices"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
)

func (a *api) orderRoutes() {
	route(a, service, op("get-claim", "GET /v1/claims/{claim}", "Read a claim"), a.getClaim)
	route(a, service, op("pay-claim", "POST /v1/claims/{claim}/pay", "Confirm a held claim"), a.payClaim)
	route(a, service, op("cancel-claim", "POST /v1/claims/{claim}/cancel", "Cancel a claim and refund its points"), a.cancelClaim)
	route(a, service, op("extend-claim", "POST /v1/claims/{claim}/extend", "Give a held claim more time"), a.extendClaim)
	route(a, serviceOrTill, op("check-code", "POST /v1/codes/check", "Find the claim that has a code"), a.checkCode)
	route(a, serviceOrTill, op("reserve-code", "POST /v1/codes/reserve", "Keep a code for an order while it is paid"), a.reserveCode)
	route(a, serviceOrTill, op("redeem-code", "POST /v1/codes/redeem", "Use a code for an order"), a.redeemCode)
	route(a, serviceOrTill, op("roll-back-code", "POST /v1/codes/rollback", "Undo an order's redemption or reservation of a code"), a.rollBackCode)
	a.userRoutes()

	// A shared code can be checked for a user who has no claim of it.
	voucher := a.huma.OpenAPI().Components.Schemas.SchemaFromRef(schemaOf[order.Voucher](a).Ref)
	voucher.Required = slices.DeleteFunc(voucher.Required, func(name string) bool {
		return slices.Contains([]string{"id", "status", "claimed_at"}, name)
	})
}

func (a *api) getClaim(ctx context.Context, in *claimPath) (*reply[ledger.Claim], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(a.Orders.GetWhole(ctx, id))
}

// Taken is what the shop may report with a payment or a redemption.
type Taken struct {
	Amount   *int64 `json:"amount,omitempty" doc:"For pay and redeem: what the shop took for the order, in minor units such as cents. It needs currency."`
	Currency string `json:"currency,omitempty" doc:"Three letters, such as EUR."`
	Store    string `json:"store,omitempty" doc:"Where, in at most 64 characters of the shop's own choice."`
}

func (t Taken) takings() (ledger.Takings, error) {
	return ledger.NewTakings(t.Amount, t.Currency, t.Store)
}

// refuseTakings is for a route that undoes a payment or a redemption, and so takes back the takings that the ledger has.
func (t Taken) refuseTakings() error {
	if t == (Taken{}) {
		return nil
	}
	return problem.New(problem.Invalid, "{amount}, {currency} and {store} are only for pay and redeem; this route takes back all that was reported there")
}

// orderInput is the input of a route that takes a claim and, optionally, a body.
type orderInput struct {
	Claim string `path:"claim" doc:"The claim's id."`
	Body  *struct {
		Ref  string `json:"order_ref,omitempty" doc:"The shop's order."`
		User string `json:"user_id,omitempty" doc:"If given, another user's claim is not found."`
		Taken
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
		if o.Takings, err = in.Body.takings(); err != nil {
			return nil, err
		}
	}
	return answer(change(ctx, id, o))
}

func (a *api) payClaim(ctx context.Context, in *orderInput) (*reply[ledger.Claim], error) {
	return in.carryOut(ctx, a.Orders.Pay)
}

func (a *api) cancelClaim(ctx context.Context, in *orderInput) (*reply[ledger.Claim], error) {
	if in.Body != nil {
		if err := in.Body.refuseTakings(); err != nil {
			return nil, err
		}
	}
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
func (t TypedCode) atCheckout(ctx context.Context, o order.Order, do func(context.Context, order.Code, order.Order) (order.Voucher, error)) (*reply[order.Voucher], error) {
	address, err := usersAddress(exchangeOf(ctx).r)
	if err != nil {
		return nil, err
	}
	actor := exchangeOf(ctx).Actor
	o.User, o.Address, o.Cause.Actor, o.Till = t.User, address, actor.Name, actor.Role == auth.Till
	return answer(do(ctx, order.Code{Typed: t.Code, Among: actor.Coupons}, o))
}

type checkInput struct{ Body checkedCode }

type checkedCode struct {
	TypedCode
	Ref string `json:"order_ref,omitempty" doc:"If given, the answer says whether this order could use the code."`
}

func (a *api) checkCode(ctx context.Context, in *checkInput) (*reply[order.Voucher], error) {
	return in.Body.atCheckout(ctx, order.Order{Ref: in.Body.Ref}, a.Orders.Check)
}

type reserveInput struct {
	Body struct {
		TypedCode
		Ref     string `json:"order_ref" doc:"The shop's order. A repeat with the same one extends the reservation."`
		Seconds *int64 `json:"seconds,omitempty" doc:"The reservation lasts at least this long from now: 900 by default, and at most a week."`
	}
}

func (a *api) reserveCode(ctx context.Context, in *reserveInput) (*reply[order.Voucher], error) {
	seconds := int64(order.DefaultReservation)
	if in.Body.Seconds != nil {
		seconds = *in.Body.Seconds
	}
	return in.Body.atCheckout(ctx, order.Order{Ref: in.Body.Ref}, func(ctx context.Context, code order.Code, o order.Order) (order.Voucher, error) {
		return a.Orders.Reserve(ctx, code, o, seconds)
	})
}

type checkoutInput struct {
	Repeatable
	Body struct {
		TypedCode
		Ref string `json:"order_ref" doc:"The shop's order. A repeat with the same one changes nothing."`
		Taken
	}
}

func (a *api) redeemCode(ctx context.Context, in *checkoutInput) (*reply[order.Voucher], error) {
	takings, err := in.Body.takings()
	if err != nil {
		return nil, err
	}
	return in.Body.atCheckout(ctx, order.Order{Ref: in.Body.Ref, Key: in.Key, Takings: takings}, a.Orders.Redeem)
}

func (a *api) rollBackCode(ctx context.Context, in *checkoutInput) (*reply[order.Voucher], error) {
	if err := in.Body.refuseTakings(); err != nil {
		return nil, err
	}
	return in.Body.atCheckout(ctx, order.Order{Ref: in.Body.Ref, Key: in.Key}, a.Orders.RollBack)
}
