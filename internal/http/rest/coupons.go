package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
)

// taggedView is a coupon with the ETag that an edit can be made to depend on.
type taggedView struct {
	ETag string `header:"ETag"`
	Body admin.View
}

func tagged(view admin.View, err error) (*taggedView, error) {
	return &taggedView{ETag: tagOf(view), Body: view}, err
}

func tagOf(view admin.View) string { return `"` + strconv.FormatInt(view.Revision, 10) + `"` }

func (a *api) couponRoutes() {
	create := creatingOnce[admin.View](a, op("create-coupon", "POST /v1/admin/coupons", "Create a coupon"))
	edit := op("edit-coupon", "PATCH /v1/admin/coupons/{id}", "Edit a coupon; null puts a field back to its default")
	create.RequestBody, edit.RequestBody = a.creationBody("id"), a.definitionBody()
	route(a, editor.of(sifted), create, a.createCoupon)
	route(a, editor.of(pathCoupon), edit, a.editCoupon)
	route(a, viewer.of(sifted), op("list-coupons", "GET /v1/admin/coupons", "List coupons"), a.listCoupons)
	route(a, viewer.of(pathCoupon), op("get-coupon", "GET /v1/admin/coupons/{id}", "Read a coupon with its stock"), a.getCoupon)
	route(a, editor.of(pathCoupon), op("archive-coupon", "DELETE /v1/admin/coupons/{id}", "Archive a coupon; its claims stand"), a.archiveCoupon)
	route(a, editor.of(pathCoupon), op("rebuild-coupon", "POST /v1/admin/coupons/{id}/rebuild", "Rebuild live stock from the ledger"), a.rebuildCoupon)
	route(a, editor.of(pathCoupon), op("restock-coupon", "POST /v1/admin/coupons/{id}/restock", "Put the units that were set aside back on sale"), a.restockCoupon)
	route(a, viewer.of(sifted), op("list-groups", "GET /v1/admin/groups", "List the groups of coupons"), a.listGroups)
	a.previewRoutes()
}

// creationBody describes the body that definitionIn reads.
func (a *api) creationBody(required ...string) *huma.RequestBody {
	body := a.definitionBody(required...)
	body.Content["application/json"].Schema.Properties["copy_of"] = &huma.Schema{
		Type: huma.TypeString, Description: "Start from this coupon's definition, without its stock, dates, group and pause. Otherwise name is required.",
	}
	return body
}

// createdView is a taggedView that may answer a repeat.
type createdView struct {
	Status int
	ETag   string `header:"ETag"`
	Body   admin.View
}

func (a *api) createCoupon(ctx context.Context, in *Repeatable) (*createdView, error) {
	fields, err := readFields(exchangeOf(ctx))
	if err != nil {
		return nil, err
	}
	var id string
	if json.Unmarshal(fields["id"], &id) != nil {
		return nil, problem.New(problem.Invalid, `{id} is required, as a string: {"id": "spring", "name": "Spring sale"}`)
	}
	definition, err := a.definitionIn(ctx, fields)
	if err != nil {
		return nil, err
	}
	view, repeat, err := a.Coupons.Create(ctx, exchangeOf(ctx).Actor, in.Key, id, definition)
	if repeat {
		return &createdView{http.StatusOK, tagOf(view), view}, err
	}
	return &createdView{http.StatusCreated, tagOf(view), view}, err
}

// definitionIn returns the definition that the fields of a new coupon make up.
func (a *api) definitionIn(ctx context.Context, f fields) (coupon.Definition, error) {
	definition, err := a.startingPoint(ctx, f["copy_of"])
	if err == nil {
		err = f.without("id").without("copy_of").applyTo(&definition)
	}
	return definition, err
}

func (a *api) startingPoint(ctx context.Context, copyOf json.RawMessage) (coupon.Definition, error) {
	var id *string
	if copyOf != nil && json.Unmarshal(copyOf, &id) != nil {
		return coupon.Definition{}, problem.New(problem.Invalid, "{copy_of} must be the id of a coupon")
	}
	if id == nil {
		return coupon.Defaults(), nil
	}
	if err := exchangeOf(ctx).Actor.Coupons.Require(*id); err != nil {
		return coupon.Definition{}, problem.New(problem.Invalid, "{copy_of}: %v", err)
	}
	original, err := a.Coupons.View(ctx, *id)
	if problem.ReasonOf(err) == problem.NotFound {
		err = problem.New(problem.Invalid, "{copy_of}: %v", err)
	}
	return original.Copy(), err
}

type editInput struct {
	ID      string `path:"id" doc:"The coupon."`
	IfMatch string `header:"If-Match" doc:"The ETag of the coupon as it was read."`
}

func (a *api) editCoupon(ctx context.Context, in *editInput) (*taggedView, error) {
	fields, err := readFields(exchangeOf(ctx))
	if err != nil {
		return nil, err
	}
	if id, named := fields["id"]; named && string(id) != `"`+in.ID+`"` {
		return nil, problem.New(problem.Invalid, "{id} cannot be changed")
	}
	return tagged(a.Coupons.Edit(ctx, exchangeOf(ctx).Actor, in.ID, revisionsIn(strings.Join(exchangeOf(ctx).r.Header.Values("If-Match"), ",")), fields.without("id").applyTo))
}

// revisionsIn returns the revisions that an If-Match allows, or nil for any. Proxies
// that compress weaken a tag, or add to it as in "2-gzip".
func revisionsIn(ifMatch string) (revisions []int64) {
	if ifMatch == "" || ifMatch == "*" {
		return nil
	}
	for tag := range strings.SplitSeq(ifMatch, ",") {
		digits, _, _ := strings.Cut(strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`), "-")
		revision, _ := strconv.ParseInt(digits, 10, 64) // no coupon has the revision 0
		revisions = append(revisions, revision)
	}
	return revisions
}

type listCouponsInput struct {
	page.Request
	Archived bool   `query:"archived" doc:"List the archived coupons instead of the others."`
	Group    string `query:"group" doc:"List only the coupons of this group."`
}

func (a *api) listCoupons(ctx context.Context, in *listCouponsInput) (*reply[page.Page[admin.View]], error) {
	views, err := a.Coupons.List(ctx, coupon.Filter{Archived: in.Archived, Group: in.Group, Scope: exchangeOf(ctx).Actor.Coupons}, in.Request)
	for i := range views.Items {
		views.Items[i] = views.Items[i].For(exchangeOf(ctx).Actor)
	}
	return answer(views, err)
}

func (a *api) listGroups(ctx context.Context, in *page.Request) (*reply[page.Page[coupon.Group]], error) {
	return answer(a.Coupons.Groups(ctx, exchangeOf(ctx).Actor, *in))
}

func (a *api) getCoupon(ctx context.Context, in *couponPath) (*taggedView, error) {
	view, err := a.Coupons.View(ctx, in.ID)
	return tagged(view.For(exchangeOf(ctx).Actor), err)
}

type archiveInput struct {
	ID    string `path:"id" doc:"The coupon."`
	Purge bool   `query:"purge" doc:"Also remove its codes and claims. Only for a rehearsal."`
}

func (a *api) archiveCoupon(ctx context.Context, in *archiveInput) (*taggedView, error) {
	if in.Purge {
		return tagged(a.Coupons.Purge(ctx, exchangeOf(ctx).Actor, in.ID))
	}
	return tagged(a.Coupons.Archive(ctx, exchangeOf(ctx).Actor, in.ID))
}

func (a *api) rebuildCoupon(ctx context.Context, in *couponPath) (*taggedView, error) {
	return tagged(a.Coupons.Rebuild(ctx, exchangeOf(ctx).Actor, in.ID))
}

func (a *api) restockCoupon(ctx context.Context, in *couponPath) (*taggedView, error) {
	return tagged(a.Coupons.Restock(ctx, exchangeOf(ctx).Actor, in.ID))
}
