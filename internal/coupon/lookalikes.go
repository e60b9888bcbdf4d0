package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
)

// lookAlikes find pairs of a new code and another that may be the same one, spelt otherwise. Selling both would sell it twice.
var lookAlikes = []struct{ code, finding, pairs string }{{
	"look_alike", "Codes that could be confused with another, since they differ only in dashes, spaces or the like",
	`SELECT max(line), min(code), max(code) FROM fresh GROUP BY loose HAVING min(lookup) <> max(lookup) UNION ALL
	SELECT f.line, f.code, c.code FROM fresh f JOIN stored c ON c.key = f.loose AND c.lookup <> f.lookup`,
}, {
	"zeros_dropped", "Codes that differ from a stored one only in leading zeros, which a spreadsheet drops",
	// Only as many zeros are tried as some stored code starts with, which is mostly none.
	`SELECT f.line, f.code, c.code FROM fresh f, (SELECT repeat('0', n) AS zeros FROM generate_series(0, 12) n) z, stored c
	WHERE f.loose ~ '^[0-9]+$' AND c.key = z.zeros || ltrim(f.loose, '0') AND c.key <> f.loose
		AND EXISTS (SELECT FROM stored WHERE key >= z.zeros AND key < z.zeros || ':' OFFSET 0)`,
}}

// refuseLookAlikes only warns of those that the caller has accepted.
func (u *Upload) refuseLookAlikes(ctx context.Context, tx pgx.Tx, r *Report) error {
	for _, kind := range lookAlikes {
		found := problem.Values{Finding: kind.finding}
		err := tx.QueryRow(ctx, `
			WITH fresh AS NOT MATERIALIZED (SELECT * FROM staged s WHERE NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n)),
			stored AS NOT MATERIALIZED (SELECT code, lookup, lookup AS key FROM codes UNION ALL SELECT code, lookup, loose FROM codes),
			pairs (line, one, other) AS (`+kind.pairs+`)
			SELECT count(DISTINCT line), (SELECT json_agg(first) FROM (SELECT line, one || ' and ' || other AS text FROM pairs ORDER BY line LIMIT $1) first) FROM pairs`,
			problem.MaxExamples).Scan(&found.Count, &found.Examples)
		if err != nil {
			return fmt.Errorf("look for codes that are alike: %w", err)
		}
		if found.Count == 0 {
			continue
		}
		if u.Discreet {
			found.Finding, found.Examples = found.Finding+" (the owner can see which)", nil
		}
		if err := r.Doubt(kind.code, found, u.accepted); err != nil {
			return err
		}
	}
	return nil
}
