package rest

import (
	"context"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

// claimPath is the input of a route about one claim.
type claimPath struct {
	Claim string `path:"claim" doc:"The claim's id."`
}

func (a *api) walletRoutes() {
	route(a, userOrGuest, op("get-me", "GET /v1/me", "Read the user's claims and entries at once, with whatever else a page shows"), a.getMe)
	route(a, userOrGuest, op("list-my-claims", "GET /v1/me/claims", "List the user's claims, newest first"), a.listMyClaims)
	route(a, pollingUser, op("get-my-claim", "GET /v1/me/claims/{claim}", "Read one of the user's claims"), a.getMyClaim)
}

func (a *api) listMyClaims(ctx context.Context, in *page.Request) (*reply[page.Page[ledger.Claim]], error) {
	return answer(a.myClaims(ctx, *in))
}

func (a *api) getMyClaim(ctx context.Context, in *claimPath) (*reply[ledger.Claim], error) {
	id, err := parseID("claim", in.Claim)
	if err != nil {
		return nil, err
	}
	v := exchangeOf(ctx).Visitor
	c, err := a.Wallet.Get(ctx, v.User, id)
	if err != nil {
		return nil, err
	}
	refusal := problem.New(problem.NotFound, "you have no claim %d", id)
	if actor := exchangeOf(ctx).Actor; actor.Role == auth.Issuer {
		own, err := a.Keys.HasClaimed(ctx, actor, &c)
		if err == nil && !own {
			return nil, refusal
		}
		return answer(c, err)
	}
	return answer(c, a.requireClaimShown(ctx, v, &c, refusal))
}
