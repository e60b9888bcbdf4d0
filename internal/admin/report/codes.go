package report

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/export"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
)

var codeColumns = []string{"code", "status", "claim_id", "user_id"}

// Codes picks the codes of one batch.
type Codes struct {
	Coupon    string
	Batch     int64
	Unclaimed bool // only those that no claim holds
}

// codeRow is a code, with the claim that holds it if there is one.
type codeRow struct {
	Code, Status string
	Claim        int64
	User         string
}

// Codes exports a batch's codes in the order of their upload.
func (r *Reporter) Codes(ctx context.Context, who auth.Actor, which Codes, format export.Format) (*Table, error) {
	if !who.MayReadCodes() {
		return nil, problem.New(problem.Forbidden, "only the role %s may read codes", auth.Owner)
	}
	c, err := r.settle(ctx, which.Coupon)
	if err != nil {
		return nil, err
	}
	batch, err := coupon.GetBatch(ctx, r.db, c.ID, which.Batch)
	if err != nil {
		return nil, err
	}
	if c.Kind == coupon.Counted {
		return nil, problem.New(problem.WrongState, "coupon %q is counted and has no codes; export its claims", c.ID)
	}
	detail := fmt.Sprintf("batch %d as %s, unclaimed only %t", batch.ID, format, which.Unclaimed)
	if err := actionlog.Record(ctx, r.db, actionlog.By(who, "codes.export", c.ID, detail)); err != nil {
		return nil, err
	}
	return &Table{
		Name: fmt.Sprintf("%s-batch-%d-codes.%s", c.ID, batch.ID, format), Format: format, columns: codeColumns,
		rows: func(ctx context.Context, out *export.Writer) error {
			return r.writeCodes(ctx, out, batch, which.Unclaimed)
		},
	}, nil
}

func (r *Reporter) writeCodes(ctx context.Context, out *export.Writer, b coupon.Batch, unclaimed bool) error {
	for first, last := b.FirstUnit, b.Span().Last(); first <= last; first += step {
		// One look-up per code, whatever the statistics of a fresh sale say.
		rows, _ := r.db.Query(ctx, `
			SELECT k.code, coalesce(c.status, 'unclaimed'), coalesce(c.id, 0), coalesce(c.user_id, '')
			FROM codes k LEFT JOIN LATERAL (
				SELECT status, id, user_id FROM claims WHERE coupon_id = $1 AND unit = k.unit AND holds LIMIT 1) c ON true
			WHERE k.coupon_id = $1 AND k.unit BETWEEN $2 AND $3 AND (c.id IS NULL OR NOT $4) ORDER BY k.unit`,
			b.Coupon, first, min(first+step-1, last), unclaimed)
		codes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[codeRow])
		if err != nil {
			return fmt.Errorf("read the codes of batch %d: %w", b.ID, err)
		}
		for _, c := range codes {
			if err := out.Row(textCell(c.Code), textCell(c.Status), idCell(c.Claim), textCell(c.User)); err != nil {
				return err
			}
		}
	}
	// If the batch was deleted meanwhile, codes are missing.
	_, err := coupon.GetBatch(ctx, r.db, b.Coupon, b.ID)
	return err
}
