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
	// The stored codes that start with a zero are one range of an index. Those without any are looked up.
	`SELECT max(line), min(code) FILTER (WHERE line IS NOT NULL), min(code) FILTER (WHERE line IS NULL) FROM (
		SELECT line, code, loose AS key FROM fresh WHERE loose ~ '^[0-9]+$' UNION ALL
		SELECT NULL, code, key FROM stored WHERE key >= '0' AND key < '1' AND EXISTS (SELECT FROM fresh WHERE loose ~ '^[0-9]+$')
	) numbers GROUP BY ltrim(key, '0') HAVING count(line) BETWEEN 1 AND count(*) - 1 AND min(key) <> max(key) UNION ALL
	SELECT f.line, f.code, c.code FROM fresh f JOIN stored c ON c.key = ltrim(f.loose, '0') WHERE f.loose ~ '^0[0-9]+$'`,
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
