package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/store"
)

// CodeMatch says whose a code is.
type CodeMatch struct {
	Coupon string // empty if there is no such code
	Claim  int64  // the claim that was shown the code, and so has it for good; or zero
}

// LookUpCodes returns the match for each code, in their order. The codes must be
// cleaned, and be UTF-8 without NUL.
func LookUpCodes(ctx context.Context, db store.Querier, codes []string) ([]CodeMatch, error) {
	lookups := make([]string, len(codes))
	for i, text := range codes {
		lookups[i] = code.Fold(text)
	}
	rows, _ := db.Query(ctx, `
		SELECT coalesce(k.coupon_id, ''), coalesce((SELECT id FROM claims WHERE coupon_id = k.coupon_id AND unit = k.unit AND holds AND shown), 0)
		FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS typed (code, lookup, n)
		LEFT JOIN LATERAL (SELECT coupon_id, unit FROM codes WHERE lookup = typed.lookup AND variant IN ('', typed.code) LIMIT 1) k ON true
		ORDER BY n`, codes, lookups)
	matches, err := pgx.CollectRows(rows, pgx.RowToStructByPos[CodeMatch])
	if err != nil {
		return nil, fmt.Errorf("look codes up: %w", err)
	}
	return matches, nil
}
