package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store/crypt"
)

// lookAlikes find pairs of a new code and another that may be the same one, spelt otherwise. Selling both would sell it twice.
var lookAlikes = []struct{ code, finding, pairs string }{{
	"look_alike", "Codes that could be confused with another, since they differ only in dashes, spaces or the like",
	`SELECT b.line, b.name, b.code, $2::text COLLATE "C", a.name, a.code FROM (
		SELECT min(n) AS first, max(n) AS last FROM fresh WHERE NOT earlier GROUP BY loose HAVING min(lookup) <> max(lookup)
	) alike JOIN fresh a ON a.n = first AND NOT a.earlier JOIN fresh b ON b.n = last AND NOT b.earlier UNION ALL
	SELECT f.line, f.name, f.code, c.coupon_id, c.name, c.code FROM fresh f JOIN stored c ON c.key = f.loose AND c.lookup <> f.lookup`,
}, {
	"zeros_dropped", "Codes that differ from a stored one only in leading zeros, which a spreadsheet drops",
	`SELECT f.line, f.name, f.code, c.coupon_id, c.lookup || c.variant, c.code
	FROM fresh f JOIN codes c ON c.unpadded = f.number AND coalesce(c.loose, c.lookup) <> f.loose WHERE f.number IS NOT NULL UNION ALL
	SELECT f.line, f.name, f.code, c.coupon_id, c.name, c.code FROM fresh f JOIN stored c ON c.key = f.number WHERE f.number <> f.loose`,
}}

// refuseLookAlikes only warns of those that the caller has accepted. Nobody can accept that for a coupon outside their scope.
func (u *Upload) refuseLookAlikes(ctx context.Context, tx pgx.Tx, r *Report) (err error) {
	for _, kind := range lookAlikes {
		found := problem.Values{Finding: kind.finding}
		var outside bool
		rows, _ := tx.Query(ctx, `
			WITH fresh AS NOT MATERIALIZED (SELECT *, lookup || variant AS name FROM staged s WHERE NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n)),
			stored AS NOT MATERIALIZED (
				SELECT coupon_id, lookup || variant AS name, code, lookup, lookup AS key FROM codes UNION ALL
				SELECT coupon_id, lookup || variant, code, lookup, loose FROM codes),
			pairs (line, name, code, other_coupon, other_name, other_code) AS (`+kind.pairs+`)
			SELECT (SELECT count(DISTINCT line) FROM pairs), EXISTS (SELECT FROM pairs WHERE NOT other_coupon LIKE ANY($3)),
				line, $2::text, name, code, other_coupon, other_name, other_code
			FROM pairs ORDER BY line LIMIT $1`, problem.MaxExamples, u.coupon.ID, u.Scope.Like())
		found.Examples, err = crypt.Collect(rows, func(ring *crypt.Ring, row pgx.CollectableRow) (e problem.Example, err error) {
			var one, other Stored
			if err := row.Scan(&found.Count, &outside, &e.Line, &one.Coupon, &one.Name, &one.Code, &other.Coupon, &other.Name, &other.Code); err != nil {
				return e, err
			}
			first, second, err := openPair(ring, one, other)
			e.Text = first + " and " + second
			return e, err
		})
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
		if outside {
			return problem.New(problem.Forbidden, "%s: %d. Nothing was stored, and only staff of the whole installation can accept these.",
				found.Finding, found.Count).Coded(kind.code, "").With(found)
		}
	}
	return nil
}

func openPair(ring *crypt.Ring, one, other Stored) (first, second string, err error) {
	if first, err = one.text(ring); err != nil {
		return "", "", err
	}
	second, err = other.text(ring)
	return first, second, err
}
