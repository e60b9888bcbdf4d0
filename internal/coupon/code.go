package coupon

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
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
	rows, _ := db.Query(ctx, `
		SELECT k.lookup || k.variant, k.code, k.coupon_id, coalesce(b.id, 0), coalesce(b.online, true), k.unit FROM `+ExactMatches+` LEFT JOIN
		LATERAL (SELECT id, online FROM batches WHERE coupon_id = k.coupon_id AND first_unit <= k.unit ORDER BY first_unit DESC LIMIT 1) b ON true`,
		Exactly(Typed(typed)))
	found, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (c Code, err error) {
		var s Stored
		if err := row.Scan(&s.Name, &s.Code, &s.Coupon, &c.Batch, &c.Online, &c.Unit); err != nil {
			return c, err
		}
		c.Coupon = s.Coupon
		c.Code, err = s.text(crypt.Of(rows))
		return c, err
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return found, ErrNoCode
	}
	if err != nil {
		return found, fmt.Errorf("look a code up: %w", err)
	}
	return found, nil
}

// OwnersOf returns the coupons that have a code which one of the texts from [Typed] matches exactly.
func OwnersOf(ctx context.Context, db store.Querier, typed []string) ([]string, error) {
	rows, _ := db.Query(ctx, `SELECT DISTINCT k.coupon_id FROM `+ExactMatches+` ORDER BY 1`, Exactly(typed...))
	owners, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("look for the coupons of codes: %w", err)
	}
	return owners, nil
}
