package rest

import (
	"context"

	"doorbuster/internal/page"
	"doorbuster/internal/points"
)

func (a *api) userRoutes() {
	route(a, service, op("adjust-points", "POST /v1/users/{user}/points", "Credit or debit a user's points"), a.adjustPoints)
	route(a, user, op("get-my-points", "GET /v1/me/points", "Read the user's balance and its history, newest first"), a.getMyPoints)
	route(a, viewer, op("get-user-points", "GET /v1/admin/users/{user}/points", "Read a user's balance and its history, newest first"), a.getUserPoints)
}

type adjustInput struct {
	User string `path:"user"`
	Body struct {
		Amount int64  `json:"amount" doc:"Negative for a debit."`
		Ref    string `json:"ref" doc:"The shop's reference. A repeat with the same one changes nothing."`
	}
}

func (a *api) adjustPoints(ctx context.Context, in *adjustInput) (*reply[points.Account], error) {
	return answer(a.Orders.Bank.Adjust(ctx, in.User, in.Body.Amount, in.Body.Ref))
}

func (a *api) getMyPoints(ctx context.Context, in *page.Request) (*reply[points.Statement], error) {
	return answer(a.Orders.Bank.Statement(ctx, exchangeOf(ctx).User, *in))
}

type userListInput struct {
	User string `path:"user"`
	page.Request
}

func (a *api) getUserPoints(ctx context.Context, in *userListInput) (*reply[points.Statement], error) {
	return answer(a.Orders.Bank.Statement(ctx, in.User, in.Request))
}
