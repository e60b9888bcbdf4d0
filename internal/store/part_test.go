package store_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestAPartLeavesTheRestOfThePoolFree(t *testing.T) {
	ctx, pool := t.Context(), testbed.EmptyPostgres(t).Pool
	part := store.PartOf(pool, int(pool.Config().MaxConns))
	err := store.Tx(ctx, part, func(pgx.Tx) error {
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		rows, _ := part.Query(brief, `SELECT 1`)
		if _, err := pgx.CollectRows(rows, pgx.RowTo[int]); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a query beyond the part gave %v", err)
		}
		return pool.Ping(ctx)
	})
	if err != nil {
		t.Fatal(err)
	}

	// The part has one connection, so each of these would wait for ever if the one before had kept its place.
	for _, sql := range []string{`SELECT 1`, `SELECT 1/0`, `nonsense`, `SELECT 1`} {
		var batch pgx.Batch
		batch.Queue(sql)
		rows, _ := part.Query(ctx, sql)
		_, collected := pgx.CollectRows(rows, pgx.RowTo[int])
		_, executed := part.Exec(ctx, sql)
		for i, err := range []error{collected, executed, part.QueryRow(ctx, sql).Scan(nil), part.SendBatch(ctx, &batch).Close()} {
			if (err == nil) != (sql == `SELECT 1`) {
				t.Errorf("%s, sent in way %d: %v", sql, i, err)
			}
		}
	}
}
