package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

func queryOne[T Coupon | Batch](ctx context.Context, db store.Querier, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	found, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (T, error) { return scan[T](crypt.Of(rows), row) })
	if err != nil {
		return found, fmt.Errorf("query a %T: %w", found, err)
	}
	return found, nil
}

func queryAll[T Coupon | Batch](ctx context.Context, db store.Querier, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	found, err := crypt.Collect(rows, scan[T])
	if err != nil {
		return nil, fmt.Errorf("query %T: %w", found, err)
	}
	return found, nil
}

func scan[T Coupon | Batch](ring *crypt.Ring, row pgx.CollectableRow) (T, error) {
	found, err := pgx.RowToStructByName[T](row)
	if c, isCoupon := any(&found).(*Coupon); isCoupon && err == nil {
		c.Code, err = ring.OpenOrSkip(SharedColumn, c.ID, c.Code)
	}
	return found, err
}
