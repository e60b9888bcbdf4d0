package report

import (
	"context"
	"fmt"
	"slices"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/export"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

var codeColumns = []string{"code", "status", "claim_id", "user_id"}

// Codes picks the codes of one batch.
type Codes struct {
	Coupon    string
	Batch     int64
	Unclaimed bool // only those that nobody can have seen
}

// Codes exports a batch's codes in the order of their upload.
func (r *Reporter) Codes(ctx context.Context, who auth.Actor, which Codes, format export.Format) (*Table, error) {
	if !who.MayReadCodes() {
		return nil, problem.New(problem.Forbidden, "only the role %s may read codes", auth.Owner)
	}
	c, err := coupon.Get(ctx, r.db, which.Coupon)
	if err != nil {
		return nil, err
	}
	batch, err := coupon.GetBatch(ctx, r.db, c.ID, which.Batch)
	if err != nil {
		return nil, err
	}
	if c.Counted() {
		return nil, problem.New(problem.WrongState, "coupon %q is %s and has no codes in its batches; export its claims", c.ID, c.Kind)
	}
	detail := fmt.Sprintf("batch %d as %s, unclaimed only %t", batch.ID, format, which.Unclaimed)
	if err := actionlog.Record(ctx, r.db, actionlog.By(who, "codes.export", c.ID, detail)); err != nil {
		return nil, err
	}
	columns := codeColumns
	if c.Detailed {
		columns = slices.Concat(columns, []string{"valid_until", "details"})
	}
	return &Table{
		Name: fmt.Sprintf("%s-batch-%d-codes.%s", c.ID, batch.ID, format), Format: format, columns: columns,
		rows: func(ctx context.Context, out *export.Writer) error {
			return r.writeCodes(ctx, out, batch, which.Unclaimed)
		},
	}, nil
}

func (r *Reporter) writeCodes(ctx context.Context, out *export.Writer, b coupon.Batch, unclaimed bool) error {
	off, err := ledger.ReadOffSale(ctx, r.db, b.Coupon)
	if err != nil {
		return err
	}
	for first, last := b.FirstUnit, b.Span().Last(); first <= last; first += step {
		uses, err := ledger.CodeUses(ctx, r.db, b.Coupon, stock.Span{First: first, Count: min(step, last-first+1)})
		if err != nil {
			return err
		}
		for _, c := range uses {
			status := statusOf(c, off)
			if unclaimed && status != "unclaimed" {
				continue
			}
			cells := []export.Cell{textCell(c.Code), textCell(status), idCell(c.Claim), textCell(c.User), export.Time(c.ValidUntil), export.Object(c.Details)}
			if err := out.Row(cells[:out.Width()]...); err != nil {
				return err
			}
		}
	}
	// If the batch was deleted meanwhile, codes are missing.
	_, err = coupon.GetBatch(ctx, r.db, b.Coupon, b.ID)
	return err
}

func statusOf(c ledger.CodeUse, off ledger.OffSale) string {
	switch {
	case c.Claim != 0:
		return string(c.Status)
	case stock.Covers(off.Aside, c.Unit):
		return "set_aside"
	case stock.Covers(off.Expired, c.Unit):
		return "expired"
	default:
		return "unclaimed"
	}
}
