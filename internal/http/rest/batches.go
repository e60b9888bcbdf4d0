package rest

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
)

func (a *api) batchRoutes() {
	upload := creating(op("upload-batch", "POST /v1/admin/coupons/{id}/batches", "Add a batch"))
	upload.RequestBody = fileBody(`A code file, raw or multipart; or {"codes": […]}, {"generate": {"count": 1000, "pattern": "SALE-####-####"}}, ` +
		`or for a counted or shared coupon {"quantity": 500}.`)
	upload.Responses = map[string]*huma.Response{"200": jsonResponse[coupon.Report](a, "A dry run, a repeat, or nothing is new")}
	route(a, editor.of(pathCoupon), upload, a.uploadBatch)
	route(a, viewer.of(pathCoupon), op("list-batches", "GET /v1/admin/coupons/{id}/batches", "List a coupon's batches, oldest first"), a.listBatches)
	route(a, editor.of(pathCoupon), op("edit-batch", "PATCH /v1/admin/coupons/{id}/batches/{batch}", "Put a batch online or take it offline"), a.editBatch)
	route(a, editor.of(pathCoupon), op("delete-batch", "DELETE /v1/admin/coupons/{id}/batches/{batch}", "Remove a batch's unclaimed codes"), a.deleteBatch)
}

type uploadInput struct {
	Repeatable
	ID     string `path:"id" doc:"The coupon."`
	Online bool   `query:"online" doc:"Put the batch on sale at once."`
	FileInput
	Keep      []string `query:"keep" doc:"Columns to store with each code as its details, such as pin,amount. A comma within a header needs no quoting."`
	Expires   string   `query:"expires_column" doc:"The column with each code's last day."`
	TimeZone  string   `query:"time_zone" doc:"In which those days end, like Europe/Berlin; by default UTC."`
	DateOrder string   `query:"date_order" doc:"dmy, mdy or ymd, where the dates leave that open; my for months like 03/29."`
}

func (a *api) uploadBatch(ctx context.Context, in *uploadInput) (*made[coupon.Report], error) {
	x := exchangeOf(ctx)
	file, err := x.upload(in.FileInput)
	if err != nil {
		return nil, err
	}
	besides := coupon.Besides{Keep: x.listed("keep"), Expires: in.Expires, TimeZone: in.TimeZone, DateOrder: in.DateOrder}
	report, repeat, err := a.Batches.Upload(ctx, x.Actor, in.ID, admin.Upload{File: file, Name: x.fileName(file.Body), Besides: besides, Online: in.Online, Key: in.Key})
	return answerOnce(report, repeat || report.ID == nil, err)
}

type listBatchesInput struct {
	ID string `path:"id" doc:"The coupon."`
	CodeChoice
	page.Request
}

func (a *api) listBatches(ctx context.Context, in *listBatchesInput) (*reply[page.Page[admin.Batch]], error) {
	return answer(a.Batches.List(ctx, in.reader(ctx), in.ID, in.Request))
}

// BatchPath is the input of a route about one batch.
type BatchPath struct {
	ID    string `path:"id" doc:"The coupon."`
	Batch string `path:"batch"`
}

type editBatchInput struct {
	BatchPath
	Body struct {
		Online bool `json:"online"`
	}
}

func (a *api) editBatch(ctx context.Context, in *editBatchInput) (*reply[admin.Batch], error) {
	batch, err := parseID("batch", in.Batch)
	if err != nil {
		return nil, err
	}
	return answer(a.Batches.SetOnline(ctx, exchangeOf(ctx).Actor, in.ID, batch, in.Body.Online))
}

type deleteBatchInput struct {
	BatchPath
	CancelHeld bool `query:"cancel_held" doc:"Cancel the unpaid orders that have its units."`
}

func (a *api) deleteBatch(ctx context.Context, in *deleteBatchInput) (*reply[admin.Deletion], error) {
	batch, err := parseID("batch", in.Batch)
	if err != nil {
		return nil, err
	}
	return answer(a.Batches.Delete(ctx, exchangeOf(ctx).Actor, in.ID, batch, in.CancelHeld))
}
