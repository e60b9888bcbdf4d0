package rest

import (
	"context"
	"time"

	"doorbuster/internal/admin/support"
	"doorbuster/internal/ledger/points"
)

func (a *api) supportRoutes() {
	const one = "/v1/admin/claims/{claim}"
	route(a, findingViewer.of(sifted), op("find", "POST /v1/admin/find", "Find a user, a claim or an order; from the role support on, also a code"), a.find)
	route(a, viewer.of(pathClaim), op("get-case", "GET "+one, "Read a claim with its history"), a.getCase)
	route(a, helper.of(pathClaim), creatingOnce[support.Case](a, op("replace-claim", "POST "+one+"/replace", "Cancel a claim and give its user another unit")), a.replaceClaim)
	route(a, helper.of(pathClaim), op("cancel-case", "POST "+one+"/cancel", "Cancel a claim and refund its points"), a.cancelCase)
	route(a, helper.of(pathClaim), op("roll-back-case", "POST "+one+"/rollback", "Undo the use of a claim's code"), a.rollBackCase)
	route(a, helper.of(pathClaim), op("release-case", "POST "+one+"/release", "End the reservation of a claim's code"), a.releaseCase)
	route(a, helper.of(pathClaim), op("extend-case", "POST "+one+"/extend", "Let a claim's code work for longer"), a.extendCase)
	route(a, helper.of(installation), op("give-points", "POST /v1/admin/users/{user}/points", "Credit or debit a user's points"), a.givePoints)
}

// Why is in the body of each change that support makes.
type Why struct {
	Reason string `json:"reason" doc:"For the action log and the claim's history."`
}

func (w Why) request(ctx context.Context, r Repeatable) support.Request {
	return support.Request{Actor: exchangeOf(ctx).Actor, Reason: w.Reason, Key: r.Key}
}

type findInput struct {
	Body struct {
		Text string `json:"text"`
	}
}

func (a *api) find(ctx context.Context, in *findInput) (*reply[support.Found], error) {
	return answer(a.Privacy.Find(ctx, exchangeOf(ctx).Actor, in.Body.Text))
}

func (a *api) getCase(ctx context.Context, in *claimPath) (*reply[support.Case], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(a.Desk.Case(ctx, exchangeOf(ctx).Actor, id))
}

type caseInput struct {
	Repeatable
	Claim string `path:"claim" doc:"The claim's id."`
	Body  caseBody
}

type caseBody struct {
	Why
	Ref string `json:"order_ref,omitempty" doc:"If given, a claim that another order has paid for, redeemed (for a rollback) or reserved (for a release) is left alone."`
}

func (in *caseInput) request(ctx context.Context) support.Request {
	r := in.Body.request(ctx, in.Repeatable)
	r.Order = in.Body.Ref
	return r
}

func (a *api) replaceClaim(ctx context.Context, in *caseInput) (*made[support.Case], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answerOnce(a.Desk.Replace(ctx, in.request(ctx), id))
}

func (in *caseInput) carryOut(ctx context.Context, change func(context.Context, support.Request, int64) (support.Case, error)) (*reply[support.Case], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(change(ctx, in.request(ctx), id))
}

func (a *api) cancelCase(ctx context.Context, in *caseInput) (*reply[support.Case], error) {
	return in.carryOut(ctx, a.Desk.Cancel)
}

func (a *api) rollBackCase(ctx context.Context, in *caseInput) (*reply[support.Case], error) {
	return in.carryOut(ctx, a.Desk.RollBack)
}

func (a *api) releaseCase(ctx context.Context, in *caseInput) (*reply[support.Case], error) {
	return in.carryOut(ctx, a.Desk.Release)
}

type extendCaseInput struct {
	Repeatable
	Claim string `path:"claim" doc:"The claim's id."`
	Body  struct {
		Why
		ValidUntil time.Time `json:"valid_until" doc:"Later than the code works now, and no later than its own last day."`
	}
}

func (a *api) extendCase(ctx context.Context, in *extendCaseInput) (*reply[support.Case], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	return answer(a.Desk.Extend(ctx, in.Body.request(ctx, in.Repeatable), id, in.Body.ValidUntil))
}

type givePointsInput struct {
	Repeatable
	User string `path:"user"`
	Body struct {
		Why
		Amount int64 `json:"amount" doc:"Negative for a debit."`
	}
}

func (a *api) givePoints(ctx context.Context, in *givePointsInput) (*reply[points.Account], error) {
	return answer(a.Desk.AdjustPoints(ctx, in.Body.request(ctx, in.Repeatable), in.User, in.Body.Amount))
}
