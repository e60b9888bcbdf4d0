package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// SharedUnit is the unit under which a shared code is stored. No batch has it.
const SharedUnit = -1

func (d *Definition) checkShared() error {
	if d.Kind != Shared {
		return check(d.Code == "", "{code} is for the kind shared; other coupons get their codes from batches")
	}
	return problem.First(
		check(d.Code != "", "a shared coupon needs its {code}, such as BLACKFRIDAY"),
		check(code.Printable(d.Code),
			"{code} must be at most %d visible characters", code.MaxLength),
		check(d.HoldSeconds == 0, "{hold_seconds} cannot be combined with the kind shared, whose code is redeemed in one step"),
	)
}

// SharesCodeWith reports whether a coupon and a shared one have the same code, which they can only have one after the other.
func (d *Definition) SharesCodeWith(other *Definition) bool {
	if d.CaseSensitive && other.CaseSensitive {
		return d.Code == other.Code
	}
	return code.Fold(d.Code) == code.Fold(other.Code)
}

// storeShared gives a coupon's shared code, if it has one, its place among all codes.
func storeShared(ctx context.Context, tx pgx.Tx, c *Coupon) error {
	if err := DropShared(ctx, tx, c.ID); err != nil || c.Kind != Shared {
		return err
	}
	if _, err := tx.Exec(ctx, caseLock(c.CaseSensitive), store.AdvisoryCase); err != nil {
		return fmt.Errorf("wait for uploads: %w", err)
	}
	state, err := crypt.Pin(ctx, tx)
	if err != nil {
		return err
	}
	var lookups, variants []string
	for _, key := range state.InUse {
		h := hashCode(key, c.Code, c.CaseSensitive)
		lookups, variants = append(lookups, h.lookup), append(variants, h.variant)
	}
	h := hashCode(state.Current(), c.Code, c.CaseSensitive)
	stored, err := tx.Exec(ctx, `
		INSERT INTO codes (coupon_id, unit, code, lookup, variant, loose, unpadded) SELECT $1, $2, $3, $4, $5, nullif($6, $4), nullif($7, $6)
		WHERE NOT EXISTS (SELECT FROM codes c JOIN unnest($8::text[], $9::text[]) AS s (lookup, variant) ON `+clash+`) ON CONFLICT DO NOTHING`,
		c.ID, SharedUnit, sealCode(state.Current(), c.ID, h, c.Code, nil).Code, h.lookup, h.variant, h.loose, h.number, lookups, variants)
	if err != nil || stored.RowsAffected() > 0 {
		return err
	}
	var owner string
	if err := tx.QueryRow(ctx, `SELECT min(coupon_id) FROM codes WHERE lookup = ANY($1)`, lookups).Scan(&owner); err != nil {
		return fmt.Errorf("find the owner of a code: %w", err)
	}
	return problem.New(problem.AlreadyExists, "{code} belongs to coupon %q already; choose another. "+
		"To free a shared code, archive its coupon, and then set that coupon's valid_until to now if some of its claims are still to be redeemed", owner)
}

// DropShared lets another coupon have this one's shared code.
func DropShared(ctx context.Context, tx pgx.Tx, id string) error {
	if _, err := tx.Exec(ctx, `DELETE FROM codes WHERE coupon_id = $1 AND unit = $2`, id, SharedUnit); err != nil {
		return fmt.Errorf("drop the shared code of %s: %w", id, err)
	}
	return nil
}
