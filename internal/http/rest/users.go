package rest

import (
	"context"
	"strings"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
)

func (a *api) userRoutes() {
	route(a, service, op("adjust-points", "POST /v1/users/{user}/points", "Credit or debit a user's points"), a.adjustPoints)
	route(a, user, op("get-my-points", "GET /v1/me/points", "Read the user's balance and its history, newest first"), a.getMyPoints)
	route(a, viewer.of(installation), op("get-user-points", "GET /v1/admin/users/{user}/points", "Read a user's balance and its history, newest first"), a.getUserPoints)
	route(a, viewer.of(sifted), op("list-user-claims", "GET /v1/admin/users/{user}/claims", "List a user's claims, newest first"), a.listUserClaims)
	importing := op("import-points", "POST /v1/admin/points/import", "Credit users with the balances that they have elsewhere")
	importing.RequestBody = fileBody(`A file with the columns user_id and balance, in any form that a code file may have, such as JSON Lines like {"user_id": "u1", "balance": 50}.`)
	route(a, editor.of(installation), importing, a.importPoints)
}

type adjustInput struct {
	User string `path:"user"`
	Body struct {
		Amount int64  `json:"amount" doc:"Negative for a debit."`
		Ref    string `json:"ref" doc:"The shop's reference. A repeat with the same one changes nothing."`
	}
}

func (a *api) adjustPoints(ctx context.Context, in *adjustInput) (*reply[points.Account], error) {
	return answer(a.Bank.Adjust(ctx, in.User, in.Body.Amount, in.Body.Ref))
}

func (a *api) getMyPoints(ctx context.Context, in *page.Request) (*reply[points.Statement], error) {
	return answer(a.Bank.Statement(ctx, exchangeOf(ctx).User, *in))
}

type userListInput struct {
	User string `path:"user"`
	page.Request
}

func (a *api) getUserPoints(ctx context.Context, in *userListInput) (*reply[points.Statement], error) {
	return answer(a.Desk.Statement(ctx, in.User, in.Request))
}

func (a *api) listUserClaims(ctx context.Context, in *userListInput) (*reply[page.Page[ledger.Claim]], error) {
	return answer(a.Desk.ClaimsOf(ctx, exchangeOf(ctx).Actor, in.User, in.Request))
}

type importInput struct {
	Ref string `query:"ref" default:"opening" doc:"Names the import. Each user is credited once under it."`
	FileInput
	BalanceColumn string `query:"balance_column" doc:"The column with the points: its header, or its position from 1."`
}

func (a *api) importPoints(ctx context.Context, in *importInput) (*reply[points.Imported], error) {
	x := exchangeOf(ctx)
	file, err := x.upload(in.FileInput)
	if err != nil {
		return nil, err
	}
	return answer(a.Points.Import(ctx, x.Actor, file, in.Ref, strings.TrimSpace(in.BalanceColumn)))
}
