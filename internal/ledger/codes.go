package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/coupon/code"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// CodeMatch says whose a code is.
type CodeMatch struct {
	Coupon string // empty if there is no such code
	Claim  int64  // the claim that was shown the code, and so has it for good; or zero
	Shared bool   // it is the one code of all the coupon's claims
}

// LookUpCodes returns a match for each text from [coupon.Typed], in their order. A loose match is tried only for a
// text that has no exact one.
func LookUpCodes(ctx context.Context, db store.Querier, typed []string) ([]CodeMatch, error) {
	matches, err := lookUpExactly(ctx, db, typed)
	var missed []int
	var texts []string
	for i, m := range matches {
		if m.Coupon == "" {
			missed, texts = append(missed, i), append(texts, typed[i])
		}
	}
	if missed == nil {
		return matches, err
	}
	meant, err := coupon.Meant(ctx, db, texts)
	if err != nil || !slices.ContainsFunc(meant, func(code string) bool { return code != "" }) {
		return matches, err
	}
	loose, err := lookUpExactly(ctx, db, meant)
	for i, m := range loose {
		matches[missed[i]] = m
	}
	return matches, err
}

func lookUpExactly(ctx context.Context, db store.Querier, codes []string) ([]CodeMatch, error) {
	lookups := make([]string, len(codes))
	for i, text := range codes {
		lookups[i] = code.Fold(text)
	}
	rows, _ := db.Query(ctx, `
		SELECT coalesce(k.coupon_id, ''), coalesce((SELECT id FROM claims WHERE coupon_id = k.coupon_id AND unit = k.unit AND holds AND shown), 0),
			coalesce(k.unit < 0, false)
		FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS typed (code, lookup, n)
		LEFT JOIN LATERAL (SELECT coupon_id, unit FROM codes WHERE lookup = typed.lookup AND variant IN ('', typed.code) LIMIT 1) k ON true
		ORDER BY n`, codes, lookups)
	matches, err := pgx.CollectRows(rows, pgx.RowToStructByPos[CodeMatch])
	if err != nil {
		return nil, fmt.Errorf("look codes up: %w", err)
	}
	return matches, nil
}

// CodeUse is a code, with the claim that has its unit if there is one.
type CodeUse struct {
	Code       string
	Status     Status
	Claim      int64
	User       string
	Unit       int64
	Details    map[string]string
	ValidUntil *time.Time
}

// CodeUses returns the codes of a span of a coupon's units, in order.
func CodeUses(ctx context.Context, db store.Querier, coupon string, span stock.Span) ([]CodeUse, error) {
	// The LATERAL join forces one index look-up for each code, even while a new sale's statistics are misleading.
	rows, _ := db.Query(ctx, `
		SELECT k.code, coalesce(c.status, ''), coalesce(c.id, 0), coalesce(c.user_id, ''), k.unit, k.details, k.valid_until
		FROM codes k LEFT JOIN LATERAL (
			SELECT status, id, user_id FROM claims WHERE coupon_id = $1 AND unit = k.unit AND holds LIMIT 1) c ON true
		WHERE k.coupon_id = $1 AND k.unit BETWEEN $2 AND $3 ORDER BY k.unit`, coupon, span.First, span.Last())
	uses, err := pgx.CollectRows(rows, pgx.RowToStructByPos[CodeUse])
	if err != nil {
		return nil, fmt.Errorf("read the codes of %s: %w", coupon, err)
	}
	return uses, nil
}
