package rest

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin/export"
	"doorbuster/internal/admin/report"
)

func (a *api) recordRoutes() {
	codes := op("export-codes", "GET /v1/admin/coupons/{id}/batches/{batch}/codes", "Export a batch's codes")
	route(a, owner.of(pathCoupon), withFiles(codes, &huma.Response{Description: "The codes", Content: map[string]*huma.MediaType{}}), a.exportCodes)
	route(a, viewer.of(pathCoupon), op("get-report", "GET /v1/admin/coupons/{id}/report", "Read a coupon's totals, takings and timeline"), a.getReport)
	route(a, viewer.of(pathCoupon), op("get-timeline", "GET /v1/admin/coupons/{id}/timeline", "Read a coupon's claims over time, and its sell-outs"), a.getTimeline)
	a.audienceRoutes()
}

type reportInput struct {
	ID       string `path:"id" doc:"The coupon."`
	TimeZone string `query:"tz" default:"UTC" doc:"The time zone of the days, such as Europe/Berlin."`
}

func (a *api) getReport(ctx context.Context, in *reportInput) (*reply[report.Totals], error) {
	return answer(a.Reporter.Totals(ctx, exchangeOf(ctx).Actor.Coupons, in.ID, in.TimeZone))
}

type timelineInput struct {
	ID string `path:"id" doc:"The coupon."`
}

func (a *api) getTimeline(ctx context.Context, in *timelineInput) (*reply[report.Timeline], error) {
	return answer(a.Reporter.Timeline(ctx, in.ID))
}

type exportCodesInput struct {
	BatchPath
	Format    string `query:"format" default:"csv" doc:"csv, xlsx or jsonl."`
	Unclaimed bool   `query:"unclaimed" doc:"Only the codes that no claim holds."`
}

func (a *api) exportCodes(ctx context.Context, in *exportCodesInput) (*huma.StreamResponse, error) {
	format, err := export.ParseFormat(in.Format)
	if err != nil {
		return nil, err
	}
	batch, err := parseID("batch", in.Batch)
	if err != nil {
		return nil, err
	}
	table, err := a.Reporter.Codes(ctx, exchangeOf(ctx).Actor, report.Codes{Coupon: in.ID, Batch: batch, Unclaimed: in.Unclaimed}, format)
	return a.download(ctx, table), err
}
