package admin

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger/entry"
)

// Entries returns a page of a coupon's entries in the order of arrival, with codes only for those who may read them.
func (o *Operator) Entries(ctx context.Context, who auth.Actor, id string, req page.Request) (none page.Page[entry.Entry], err error) {
	if _, err := coupon.Get(ctx, o.DB, id); err != nil {
		return none, err
	}
	after, err := page.After(req, int64(0))
	if err != nil {
		return none, err
	}
	entries, err := entry.OfCoupon(ctx, o.DB, id, after, req.Fetch())
	for _, e := range entries {
		if e.Claim != nil && !who.MayReadCodes() {
			e.Claim.HideCode()
		}
	}
	return page.Of(req, entries, func(e entry.Entry) int64 { return e.Number }), err
}

// SetPublicValue mixes a value that nobody could foresee into a raffle's draw.
func (o *Operator) SetPublicValue(ctx context.Context, who auth.Actor, id, value string) error {
	if _, err := coupon.Get(ctx, o.DB, id); err != nil {
		return err
	}
	return entry.SetPublicValue(ctx, o.DB, id, value, func(tx pgx.Tx) error {
		return actionlog.Record(ctx, tx, actionlog.By(who, "draw.public_value", id, strconv.Quote(value)))
	})
}
