package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// resealStep bounds the codes that one transaction moves to another key.
const resealStep = 1000

// AllCodes is the part of a database that consists of the codes, their details and their hashes.
type AllCodes struct{}

// String implements [crypt.Part].
func (AllCodes) String() string { return "codes" }

// Count implements [crypt.Part].
func (AllCodes) Count(ctx context.Context, db store.Querier, to crypt.Key) (int64, error) {
	return codeColumn.Count(ctx, db, to)
}

// Move implements [crypt.Part].
func (AllCodes) Move(ctx context.Context, tx pgx.Tx, state crypt.State, after crypt.Cursor) (moved int, last crypt.Cursor, err error) {
	key := state.Current()
	var old Stored
	var caseSensitive bool
	var units []int64
	var coupons, codes, lookups, variants, looses []string
	var numbers []*string
	var details [][]byte
	rows, _ := tx.Query(ctx, `SELECT coupon_id, unit, lookup || variant, code, details, variant <> '' FROM codes
		WHERE (coupon_id, unit) > ($1, $2) AND NOT starts_with(code, $3) ORDER BY coupon_id, unit LIMIT $4`, after.Text, after.Number, key.Mark(), resealStep)
	_, err = pgx.ForEachRow(rows, []any{&old.Coupon, &last.Number, &old.Name, &old.Code, &old.Details, &caseSensitive}, func() error {
		text, kept, err := old.OpenStrictly(state.Ring)
		if err != nil {
			return fmt.Errorf("unit %d: %w", last.Number, err)
		}
		h := hashCode(key, text, caseSensitive)
		s := sealCode(key, old.Coupon, h, text, kept)
		coupons, units, codes, details = append(coupons, s.Coupon), append(units, last.Number), append(codes, s.Code), append(details, s.Details)
		lookups, variants, looses, numbers = append(lookups, h.lookup), append(variants, h.variant), append(looses, h.loose), append(numbers, h.number)
		return nil
	})
	if err != nil {
		return 0, last, err
	}
	last.Text = old.Coupon
	// A row that is under the key by now is a shared code which has been replaced meanwhile.
	_, err = tx.Exec(ctx, `
		UPDATE codes c SET (code, details, lookup, variant, loose, unpadded) =
			(s.code, s.details, s.lookup, s.variant, nullif(s.loose, s.lookup), nullif(s.number, s.loose))
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::jsonb[], $5::text[], $6::text[], $7::text[], $8::text[])
			AS s (coupon_id, unit, code, details, lookup, variant, loose, number)
		WHERE (c.coupon_id, c.unit) = (s.coupon_id, s.unit) AND (c.coupon_id, c.unit) > ($9, $10) AND (c.coupon_id, c.unit) <= ($11, $12)
			AND NOT starts_with(c.code, $13)`,
		coupons, units, codes, details, lookups, variants, looses, numbers, after.Text, after.Number, last.Text, last.Number, key.Mark())
	return len(units), last, err
}

// HasCodes reports whether any code is stored.
func HasCodes(ctx context.Context, db store.Querier) (has bool, err error) {
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM codes)`).Scan(&has); err != nil {
		return false, fmt.Errorf("look for codes: %w", err)
	}
	return has, nil
}
