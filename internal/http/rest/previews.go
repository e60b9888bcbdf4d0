package rest

import (
	"context"
	"encoding/json"

	"doorbuster/internal/admin"
)

// previewingEditor posts, but only reads.
var previewingEditor = access{role: editor.role, unmarked: true}

func (a *api) previewRoutes() {
	draft := op("preview-draft", "POST /v1/admin/previews", "Show what a new coupon would be, and store nothing")
	edit := op("preview-edit", "POST /v1/admin/coupons/{id}/preview", "Show what an edit would do, and store nothing")
	draft.RequestBody, edit.RequestBody = a.creationBody(), a.definitionBody()
	route(a, previewingEditor.of(sifted), draft, a.previewDraft)
	route(a, previewingEditor.of(pathCoupon), edit, a.previewEdit)
}

type draftInput struct {
	Units int64 `query:"units" minimum:"0" maximum:"1000000000" doc:"Show it as if it had this many units online."`
}

func (a *api) previewDraft(ctx context.Context, in *draftInput) (*reply[admin.Preview], error) {
	fields, err := readFields(exchangeOf(ctx))
	if err != nil {
		return nil, err
	}
	var id string
	_ = json.Unmarshal(fields["id"], &id) // a draft needs no id yet
	definition, err := a.definitionIn(ctx, fields)
	if err != nil {
		return nil, err
	}
	return answer(a.Coupons.PreviewDraft(ctx, id, definition, in.Units))
}

func (a *api) previewEdit(ctx context.Context, in *couponPath) (*reply[admin.Preview], error) {
	fields, err := readFields(exchangeOf(ctx))
	if err != nil {
		return nil, err
	}
	return answer(a.Coupons.PreviewEdit(ctx, in.ID, fields.without("id").applyTo))
}
