package coupon

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// ErrNoCode is the refusal for a code that is not stored.
var ErrNoCode = problem.New(problem.NotFound, "there is no such code")

// Code is a stored code and where it belongs.
type Code struct {
	Code   string `json:"code"`
	Coupon string `json:"coupon_id"`
	Batch  int64  `json:"batch_id,string" doc:"0 for a shared code."`
	Online bool   `json:"online" doc:"Whether its batch is on sale."`
	Unit   int64  `json:"-"`
}

// FindCode looks a code up as somebody typed it. An exact match wins, in any letter
// case unless its coupon is case-sensitive.
func FindCode(ctx context.Context, db store.Querier, typed string) (Code, error) {
	found, err := FindExactly(ctx, db, typed)
	if !errors.Is(err, ErrNoCode) {
		return found, err
	}
	meant, err := Meant(ctx, db, []string{Typed(typed)})
	if err != nil {
		return found, err
	}
	return FindExactly(ctx, db, meant[0])
}

// FindExactly is FindCode without loose matches.
func FindExactly(ctx context.Context, db store.Querier, typed string) (Code, error) {
	typed = Typed(typed)
	rows, _ := db.Query(ctx, `
		SELECT c.code, c.coupon_id, coalesce(b.id, 0), coalesce(b.online, true), c.unit FROM codes c LEFT JOIN
		LATERAL (SELECT id, online FROM batches WHERE coupon_id = c.coupon_id AND first_unit <= c.unit ORDER BY first_unit DESC LIMIT 1) b ON true
		WHERE c.lookup = $1 AND c.variant IN ('', $2)`, code.Fold(typed), typed)
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Code])
	if errors.Is(err, pgx.ErrNoRows) {
		return found, ErrNoCode
	}
	if err != nil {
		return found, fmt.Errorf("look a code up: %w", err)
	}
	return found, nil
}
