package report

import (
	"context"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/export"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
)

var actionColumns = []string{"id", "at", "actor", "action", "coupon_id", "user_id", "detail"}

// Actions exports the actions that a filter picks, newest first.
func (r *Reporter) Actions(ctx context.Context, who auth.Actor, f actionlog.Filter, format export.Format) (*Table, error) {
	if _, err := actionlog.List(ctx, r.db, who.Coupons, f, page.Request{Limit: 1}); err != nil { // a bad filter is refused before it is logged
		return nil, err
	}
	if err := actionlog.Record(ctx, r.db, actionlog.By(who, "actions.export", f.Coupon, "as "+string(format))); err != nil {
		return nil, err
	}
	return &Table{
		Name: "actions." + string(format), Format: format, columns: actionColumns,
		rows: func(ctx context.Context, out *export.Writer) error { return r.writeActions(ctx, out, who.Coupons, f) },
	}, nil
}

func (r *Reporter) writeActions(ctx context.Context, out *export.Writer, scope auth.Scope, f actionlog.Filter) error {
	for req := (page.Request{Limit: step}); ; {
		actions, err := actionlog.List(ctx, r.db, scope, f, req)
		if err != nil {
			return err
		}
		for _, a := range actions.Items {
			err := out.Row(idCell(a.ID), timeCell(a.At), textCell(a.Actor), textCell(a.Action), textCell(a.Coupon), textCell(a.User), textCell(a.Detail))
			if err != nil {
				return err
			}
		}
		if actions.Next == nil {
			return nil
		}
		req.Cursor = *actions.Next
	}
}
