package report

import (
	"context"
	"fmt"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/export"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/entry"
)

var entryColumns = []string{"id", "coupon_id", "user_id", "status", "position", "claim_id", "reason", "entered_at", "address_hash"}

// Entries exports a coupon's entries in the order of arrival.
func (r *Reporter) Entries(ctx context.Context, who auth.Actor, id string, f entry.Filter, format export.Format) (*Table, error) {
	if _, err := coupon.Get(ctx, r.db, id); err != nil {
		return nil, err
	}
	if err := f.Check(); err != nil {
		return nil, err
	}
	if err := actionlog.Record(ctx, r.db, actionlog.By(who, "entries.export", id, "as "+string(format))); err != nil {
		return nil, err
	}
	return &Table{
		Name: fmt.Sprintf("%s-entries.%s", id, format), Format: format, columns: entryColumns,
		rows: func(ctx context.Context, out *export.Writer) error { return r.writeEntries(ctx, out, id, f) },
	}, nil
}

func (r *Reporter) writeEntries(ctx context.Context, out *export.Writer, id string, f entry.Filter) error {
	key, err := r.addressKey(ctx)
	if err != nil {
		return err
	}
	for after := int64(0); ; {
		entries, err := entry.OfCoupon(ctx, r.db, id, f, after, step)
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, e := range entries {
			position, claim := export.Null, export.Null
			if e.Position > 0 {
				position = export.Int(e.Position)
			}
			if e.Claim != nil {
				claim = idCell(e.Claim.ID)
			}
			err := out.Row(textCell(e.ID), textCell(e.Coupon), textCell(e.User), textCell(string(e.Status)), position, claim, textCell(e.Reason),
				timeCell(e.EnteredAt), key.cell(e.User, e.Address))
			if err != nil {
				return err
			}
			after = e.Number
		}
	}
}
