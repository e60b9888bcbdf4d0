package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

func queryOne[T Coupon | Batch](ctx context.Context, db store.Querier, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByName[T])
	if err != nil {
		return found, fmt.Errorf("query a %T: %w", found, err)
	}
	return found, nil
}

func queryAll[T Coupon | Batch](ctx context.Context, db store.Querier, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByName[T])
	if err != nil {
		return nil, fmt.Errorf("query %T: %w", found, err)
	}
	return found, nil
}
