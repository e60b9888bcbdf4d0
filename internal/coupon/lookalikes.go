package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// lookAlikes find pairs of a new code and another that it may be taken for.
var lookAlikes = []struct{ code, pairs, warning string }{{
	"look_alike",
	`SELECT min(code), max(code) FROM fresh GROUP BY loose HAVING min(lookup) <> max(lookup) UNION ALL
	SELECT f.code, c.code FROM fresh f JOIN codes c ON c.loose = f.loose AND c.lookup <> f.lookup UNION ALL
	SELECT f.code, c.code FROM fresh f JOIN codes c ON c.lookup = f.loose AND c.lookup <> f.lookup`,
	"Codes that could be confused with another, since they differ only in dashes, spaces or the like: %d (%s). Each works only when it is typed exactly.",
}, {
	"zeros_dropped",
	// The shortest are the likeliest, and are enough to tell.
	`SELECT f.code, c.code FROM (SELECT code FROM fresh WHERE code ~ '^[1-9][0-9]*$' ORDER BY length(code), n LIMIT 2000) f, generate_series(1, 12) zeros,
	LATERAL (SELECT code FROM codes WHERE lookup = repeat('0', zeros) || f.code LIMIT 1) c`,
	"Codes that look like stored ones without their leading zeros: %d or more (%s). A spreadsheet drops those; if it did, these are not new codes.",
}}

func (u *Upload) warnOfLookAlikes(ctx context.Context, tx pgx.Tx, r *Report) error {
	for _, kind := range lookAlikes {
		var count int64
		var examples string
		err := tx.QueryRow(ctx, `
			WITH fresh AS NOT MATERIALIZED (SELECT * FROM staged s WHERE NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n)),
			pairs (one, other) AS (`+kind.pairs+`)
			SELECT count(*), array_to_string(ARRAY(SELECT one || ' and ' || other FROM pairs LIMIT $1), '; ') FROM pairs`, sampleSize).Scan(&count, &examples)
		if err != nil {
			return fmt.Errorf("look for codes that are alike: %w", err)
		}
		if u.Discreet {
			examples = "the owner can see which"
		}
		if count > 0 {
			r.Warn(kind.code, "", kind.warning, count, examples)
		}
	}
	return nil
}
