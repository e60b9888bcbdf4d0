package report

import (
	"context"
	"fmt"
	"sort"
	"time"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/export"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
)

var claimColumns = []string{
	"id", "coupon_id", "batch_id", "user_id", "code", "status", "reason", "points", "order_ref", "redeemed_for",
	"claimed_at", "expires_at", "confirmed_at", "redeemed_at", "ended_at", "valid_until", "details", "order_id", "reserved_for", "reserved_until",
	"paid_amount", "paid_currency", "paid_store", "redeemed_amount", "redeemed_currency", "redeemed_store", "address_hash",
}

func claimCells(c *ledger.Claim, batch int64, key addressKey) []export.Cell {
	return []export.Cell{
		idCell(c.ID), textCell(c.Coupon), idCell(batch), textCell(c.User), textCell(c.Code), textCell(string(c.Status)),
		textCell(c.Reason), export.Int(c.Points), textCell(c.OrderRef), textCell(c.RedeemedFor),
		timeCell(c.ClaimedAt), timeCell(c.ExpiresAt), timeCell(c.ConfirmedAt), timeCell(c.RedeemedAt), timeCell(c.EndedAt),
		timeCell(c.ValidUntil), export.Object(c.Details), idCell(c.OrderID), textCell(c.ReservedFor), timeCell(c.ReservedUntil),
		amountCell(c.Payment), textCell(c.Payment.Currency), textCell(c.Payment.Store),
		amountCell(c.Redemption), textCell(c.Redemption.Currency), textCell(c.Redemption.Store), key.cell(c.User, c.Address),
	}
}

// amountCell tells an amount of zero from none.
func amountCell(t ledger.Takings) export.Cell {
	if t.Currency == "" {
		return export.Null
	}
	return export.Int(t.Amount)
}

// Claims exports the claims that a filter picks, oldest first, with codes only
// for those who may read them.
func (r *Reporter) Claims(ctx context.Context, who auth.Actor, f ledger.Filter, format export.Format) (*Table, error) {
	if f.User != "" {
		if err := auth.CheckUser(f.User); err != nil {
			return nil, err
		}
	}
	if _, err := coupon.Get(ctx, r.db, f.Coupon); err != nil {
		return nil, err
	}
	detail := fmt.Sprintf("as %s, %s codes%s", format, map[bool]string{true: "with", false: "without"}[who.MayReadCodes()], describe(f))
	if err := actionlog.Record(ctx, r.db, actionlog.By(who, "claims.export", f.Coupon, detail)); err != nil {
		return nil, err
	}
	return &Table{
		Name: fmt.Sprintf("%s-claims.%s", f.Coupon, format), Format: format, columns: claimColumns,
		rows: func(ctx context.Context, out *export.Writer) error { return r.writeClaims(ctx, out, who, f) },
	}, nil
}

func (r *Reporter) writeClaims(ctx context.Context, out *export.Writer, who auth.Actor, f ledger.Filter) error {
	key, err := r.addressKey(ctx)
	if err != nil {
		return err
	}
	for after := (ledger.Position{}); ; {
		claims, err := f.Read(ctx, r.db, after, step)
		if err != nil {
			return err
		}
		// Read after the claims, since a batch may be added during the export.
		batches, err := coupon.AllBatches(ctx, r.db, f.Coupon)
		if err != nil {
			return err
		}
		ledger.HideCodes(claims, who)
		for i := range claims {
			if err := out.Row(claimCells(&claims[i], batchOf(batches, claims[i].Unit), key)...); err != nil {
				return err
			}
		}
		if len(claims) < step {
			return nil
		}
		after = claims[step-1].Position()
	}
}

// batchOf returns the id of the batch that has a unit, or zero. The batches are in order.
func batchOf(batches []coupon.Batch, unit int64) int64 {
	i := sort.Search(len(batches), func(i int) bool { return batches[i].Span().Last() >= unit })
	if i == len(batches) {
		return 0
	}
	return batches[i].ID
}

func describe(f ledger.Filter) (text string) {
	if f.User != "" {
		text += ", of one user"
	}
	if f.Status != "" {
		text += ", status " + string(f.Status)
	}
	if !f.From.IsZero() {
		text += ", from " + f.From.Format(time.RFC3339)
	}
	if !f.To.IsZero() {
		text += ", to " + f.To.Format(time.RFC3339)
	}
	return text
}
