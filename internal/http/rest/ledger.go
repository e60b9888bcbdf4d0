package rest

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/export"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
)

func (a *api) ledgerRoutes() {
	claims := op("list-claims", "GET /v1/admin/coupons/{id}/claims", "List or export a coupon's ledger, oldest first")
	route(a, viewer.of(pathCoupon), withFiles(claims, jsonResponse[page.Page[ledger.Claim]](a, "A page, or with format all the claims")), a.listClaims)
	route(a, helper.of(sifted), op("find-code", "POST /v1/admin/codes/lookup", "Look a code up, with its history"), a.findCode)
	actions := op("list-actions", "GET /v1/admin/actions", "Read or export the action log, newest first")
	route(a, viewer.of(sifted), withFiles(actions, jsonResponse[page.Page[actionlog.Action]](a, "A page, or with format all the actions")), a.listActions)
}

type listClaimsInput struct {
	ID     string         `path:"id" doc:"The coupon."`
	User   string         `query:"user_id"`
	Status recordedStatus `query:"status"`
	From   time.Time      `query:"from" doc:"Claimed at this time or later."`
	To     time.Time      `query:"to" doc:"Claimed before this time."`
	Format string         `query:"format" doc:"csv, xlsx or jsonl: export all the claims, whatever limit and cursor say."`
	CodeChoice
	page.Request
}

func (a *api) listClaims(ctx context.Context, in *listClaimsInput) (*huma.StreamResponse, error) {
	filter := ledger.Filter{Coupon: in.ID, User: in.User, Status: ledger.Status(in.Status), From: in.From, To: in.To}
	if in.Format != "" {
		return a.exportClaims(ctx, in.reader(ctx), filter, in.Format)
	}
	claims, err := a.Reader.Claims(ctx, in.reader(ctx), filter, in.Request)
	return asJSON(ctx, a, claims, err)
}

func (a *api) exportClaims(ctx context.Context, who auth.Actor, filter ledger.Filter, formatName string) (*huma.StreamResponse, error) {
	format, err := export.ParseFormat(formatName)
	if err != nil {
		return nil, err
	}
	table, err := a.Reporter.Claims(ctx, who, filter, format)
	return a.download(ctx, table), err
}

// findCodeInput has the code in the body, since URLs end up in logs.
type findCodeInput struct {
	Body struct {
		Code string `json:"code"`
	}
}

func (a *api) findCode(ctx context.Context, in *findCodeInput) (*reply[admin.History], error) {
	return answer(a.Reader.FindCode(ctx, exchangeOf(ctx).Actor, in.Body.Code))
}

type listActionsInput struct {
	actionlog.Filter
	Format string `query:"format" doc:"csv, xlsx or jsonl: export all the actions, whatever limit and cursor say."`
	page.Request
}

func (a *api) listActions(ctx context.Context, in *listActionsInput) (*huma.StreamResponse, error) {
	if in.Format == "" {
		actions, err := a.Reader.Actions(ctx, exchangeOf(ctx).Actor, in.Filter, in.Request)
		return asJSON(ctx, a, actions, err)
	}
	format, err := export.ParseFormat(in.Format)
	if err != nil {
		return nil, err
	}
	table, err := a.Reporter.Actions(ctx, exchangeOf(ctx).Actor, in.Filter, format)
	return a.download(ctx, table), err
}
