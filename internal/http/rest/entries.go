package rest

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"

	"doorbuster/internal/admin/export"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger/entry"
)

const listType = "text/plain; charset=utf-8"

func (a *api) entryRoutes() {
	coupon := []*huma.Param{textParam("path", "id", "The coupon.", true)}
	enter := op("enter", "POST /v1/coupons/{id}/entries", "Enter a line, a raffle or a waiting list")
	enter.Parameters, enter.Responses = slices.Clone(coupon), map[string]*huma.Response{
		"201": jsonResponse[entry.Entry](a, "A new entry"),
		"200": jsonResponse[entry.Entry](a, "The same entry again"),
	}
	enter.RequestBody = entryBody()
	a.plainRoute(userOrGuest, enter, a.enter)
	route(a, userOrGuest, op("list-my-entries", "GET /v1/me/entries", "List the user's entries"), a.listMyEntries)
	route(a, userOrGuest, op("get-my-entry", "GET /v1/me/entries/{id}", "Read the user's entry for a coupon"), a.getMyEntry)
	route(a, userOrGuest, op("withdraw-entry", "DELETE /v1/me/entries/{id}", "Withdraw the user's entry for a coupon"), a.withdrawEntry)

	route(a, anybody, op("get-draw", "GET /v1/coupons/{id}/draw", "Read what is needed to check a draw"), a.getDraw)
	list := op("get-draw-entries", "GET /v1/coupons/{id}/draw/entries", "Download the ids of the entries in a draw")
	list.Parameters, list.Responses = coupon, map[string]*huma.Response{"200": {
		Description: "The ids, sorted, each followed by a line feed",
		Content:     map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString}}},
	}}
	a.plainRoute(anybody, list, a.getDrawEntries)
	route(a, editor.of(pathCoupon), op("set-public-value", "PUT /v1/admin/coupons/{id}/draw", "Mix a public value into a raffle's draw"), a.setPublicValue)
	entries := op("list-entries", "GET /v1/admin/coupons/{id}/entries", "List or export a coupon's entries, in the order of arrival")
	route(a, viewer.of(pathCoupon), withFiles(entries, jsonResponse[page.Page[entry.Entry]](a, "A page, or with format all the entries")), a.listEntries)
}

// enter is a plain handler, since a crowd calls it.
func (a *api) enter(w http.ResponseWriter, r *http.Request) {
	who, err := a.admit(w, r, userOrGuest)
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	defer a.Guard.leave(userOrGuest)
	price, err := priceOfEntry(r)
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	id := chi.URLParam(r, "id")
	if err := a.requireEntrant(r.Context(), who.Visitor, id); err != nil {
		a.refuse(w, r, err)
		return
	}
	e, isNew, err := a.Entries.Enter(r.Context(), who.Visitor, id, price)
	a.Discovery.Counter.Attempt(id, err)
	if err == nil {
		err = a.Eras.Note(r.Context())
	}
	if err != nil {
		a.explain(w, err).Write(w)
		return
	}
	status := http.StatusOK
	if isNew {
		status = http.StatusCreated
	}
	writeJSON(a, w, status, &e)
}

func (a *api) listMyEntries(ctx context.Context, in *page.Request) (*reply[page.Page[entry.Entry]], error) {
	return answer(a.myEntries(ctx, *in))
}

func (a *api) getMyEntry(ctx context.Context, in *couponPath) (*reply[entry.Entry], error) {
	if err := a.requireShown(ctx, exchangeOf(ctx).Visitor, in.ID, entry.NotFound(in.ID)); err != nil {
		return nil, err
	}
	return answer(a.Entries.Get(ctx, exchangeOf(ctx).User, in.ID))
}

func (a *api) withdrawEntry(ctx context.Context, in *couponPath) (*reply[entry.Entry], error) {
	if err := a.requireShown(ctx, exchangeOf(ctx).Visitor, in.ID, entry.NotFound(in.ID)); err != nil {
		return nil, err
	}
	return answer(a.Entries.Withdraw(ctx, exchangeOf(ctx).User, in.ID))
}

func (a *api) getDraw(ctx context.Context, in *couponPath) (*cached[entry.Draw], error) {
	draw, err := a.Entries.Draw(ctx, in.ID)
	return cacheable(ctx, draw, draw, false), err
}

// getDrawEntries is a plain handler, since a download may take longer than a request. Its length shows one that is cut off.
func (a *api) getDrawEntries(w http.ResponseWriter, r *http.Request) {
	if _, err := a.admit(w, r, anybody); err != nil {
		a.refuse(w, r, err)
		return
	}
	defer a.Guard.leave(anybody)
	begun := false
	err := a.Entries.WriteList(r.Context(), chi.URLParam(r, "id"), func(size int64) io.Writer {
		begun = true
		w.Header().Set("Content-Type", listType)
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		w.Header().Set("Cache-Control", "public, max-age=60")
		return moving{w}
	})
	if err != nil && !begun {
		a.explain(w, err).Write(w)
	}
}

type publicValueInput struct {
	ID   string `path:"id" doc:"The coupon."`
	Body struct {
		PublicValue string `json:"public_value" doc:"From a source that was announced ahead, such as a lottery's numbers."`
	}
}

func (a *api) setPublicValue(ctx context.Context, in *publicValueInput) (*reply[entry.Draw], error) {
	if err := a.Coupons.SetPublicValue(ctx, exchangeOf(ctx).Actor, in.ID, in.Body.PublicValue); err != nil {
		return nil, err
	}
	return answer(a.Entries.Draw(ctx, in.ID))
}

type listEntriesInput struct {
	ID     string `path:"id" doc:"The coupon."`
	Format string `query:"format" doc:"csv, xlsx or jsonl: export all the entries, whatever limit and cursor say."`
	entry.Filter
	CodeChoice
	page.Request
}

func (a *api) listEntries(ctx context.Context, in *listEntriesInput) (*huma.StreamResponse, error) {
	if in.Format == "" {
		entries, err := a.Reader.Entries(ctx, in.reader(ctx), in.ID, in.Filter, in.Request)
		return asJSON(ctx, a, entries, err)
	}
	format, err := export.ParseFormat(in.Format)
	if err != nil {
		return nil, err
	}
	table, err := a.Reporter.Entries(ctx, exchangeOf(ctx).Actor, in.ID, in.Filter, format)
	return a.download(ctx, table), err
}
