package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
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
	var i int
	var match CodeMatch
	matches := make([]CodeMatch, len(codes))
	rows, _ := db.Query(ctx, `
		SELECT typed.n, k.coupon_id, coalesce((SELECT id FROM claims WHERE coupon_id = k.coupon_id AND unit = k.unit AND holds AND shown), 0), k.unit < 0
		FROM `+coupon.ExactMatches, coupon.Exactly(codes...))
	_, err := pgx.ForEachRow(rows, []any{&i, &match.Coupon, &match.Claim, &match.Shared}, func() error {
		matches[i] = match
		return nil
	})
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
func CodeUses(ctx context.Context, db store.Querier, id string, span stock.Span) ([]CodeUse, error) {
	// The LATERAL join forces one index look-up for each code, even while a new sale's statistics are misleading.
	rows, _ := db.Query(ctx, `
		SELECT k.lookup || k.variant, k.code, coalesce(c.status, ''), coalesce(c.id, 0), coalesce(c.user_id, ''), k.unit, k.details, k.valid_until
		FROM codes k LEFT JOIN LATERAL (
			SELECT status, id, user_id FROM claims WHERE coupon_id = $1 AND unit = k.unit AND holds LIMIT 1) c ON true
		WHERE k.coupon_id = $1 AND k.unit BETWEEN $2 AND $3 ORDER BY k.unit`, id, span.First, span.Last())
	uses, err := crypt.Collect(rows, func(ring *crypt.Ring, row pgx.CollectableRow) (u CodeUse, err error) {
		stored := coupon.Stored{Coupon: id}
		if err := row.Scan(&stored.Name, &stored.Code, &u.Status, &u.Claim, &u.User, &u.Unit, &stored.Details, &u.ValidUntil); err != nil {
			return u, err
		}
		u.Code, u.Details, err = stored.Open(ring)
		return u, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the codes of %s: %w", id, err)
	}
	return uses, nil
}
