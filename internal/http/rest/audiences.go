package rest

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin/report"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/stock"
)

func (a *api) audienceRoutes() {
	put := creating(op("put-audience", "PUT /v1/admin/audiences/{list}", "Upload a list of users, or replace it"))
	put.RequestBody = fileBody("A file of user ids, raw or multipart, in any form that a code file may have.")
	put.Responses = map[string]*huma.Response{"200": jsonResponse[audience.Report](a, "A dry run, or a replacement")}
	route(a, editor.of(installation), put, a.putAudience)
	route(a, viewer.of(sifted), op("list-audiences", "GET /v1/admin/audiences", "List the lists of users"), a.listAudiences)
	route(a, viewer.of(sifted), op("get-audience", "GET /v1/admin/audiences/{list}", "Read a list's size and its coupons"), a.getAudience)
	route(a, editor.of(installation), op("delete-audience", "DELETE /v1/admin/audiences/{list}", "Delete a list that no coupon names"), a.deleteAudience)
	route(a, viewer.of(sifted), op("measure-audience", "POST /v1/admin/audiences/size", "Count the users that a combination lets in"), a.measureAudience)
	route(a, viewer.of(pathCoupon), op("list-shared-users", "GET /v1/admin/audiences/shared/{id}/{other}", "List the users who hold both of two coupons"), a.listSharedUsers)
}

type putAudienceInput struct {
	List string `path:"list"`
	FileInput
}

type putAudienceOutput struct {
	Status int
	Body   audience.Report
}

func (a *api) putAudience(ctx context.Context, in *putAudienceInput) (*putAudienceOutput, error) {
	x := exchangeOf(ctx)
	file, err := x.upload(in.FileInput)
	if err != nil {
		return nil, err
	}
	stored, err := a.Lists.Put(ctx, x.Actor, in.List, file)
	if !stored.New {
		return &putAudienceOutput{http.StatusOK, stored}, err
	}
	return &putAudienceOutput{http.StatusCreated, stored}, err
}

func (a *api) listAudiences(ctx context.Context, in *page.Request) (*reply[page.Page[audience.List]], error) {
	return answer(a.Lists.Page(ctx, exchangeOf(ctx).Actor.Coupons, *in))
}

type audiencePath struct {
	List string `path:"list"`
}

func (a *api) getAudience(ctx context.Context, in *audiencePath) (*reply[audience.List], error) {
	return answer(a.Lists.Get(ctx, exchangeOf(ctx).Actor.Coupons, in.List))
}

func (a *api) deleteAudience(ctx context.Context, in *audiencePath) (*struct{}, error) {
	return &struct{}{}, a.Lists.Delete(ctx, exchangeOf(ctx).Actor, in.List)
}

func (a *api) measureAudience(ctx context.Context, in *struct{ Body stock.Audience }) (*reply[audience.Reach], error) {
	return answer(a.Lists.Measure(ctx, in.Body))
}

type sharedUsersInput struct {
	ID    string `path:"id" doc:"One coupon."`
	Other string `path:"other" doc:"The other coupon."`
	page.Request
}

func (a *api) listSharedUsers(ctx context.Context, in *sharedUsersInput) (*reply[report.Overlap], error) {
	return answer(a.Reporter.Overlap(ctx, in.ID, in.Other, in.Request))
}
