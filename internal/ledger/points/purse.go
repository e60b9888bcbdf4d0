package points

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const purseTimeout = 5 * time.Second

// Purse is what a page shows of a user's points.
type Purse struct {
	Balance int64 `json:"balance"`
	Used    bool  `json:"used" doc:"Whether the user has ever had points."`
}

// Purse returns a user's points. Those who ask at the same time share a query.
func (b *Bank) Purse(ctx context.Context, user string) (Purse, error) { return b.purses.Get(ctx, user) }

func (b *Bank) readPurses(ctx context.Context, users []string) ([]Purse, error) {
	rows, _ := b.db.Query(ctx, `
		SELECT coalesce((SELECT balance FROM point_balances WHERE user_id = who), 0),
			(SELECT id FROM point_entries WHERE user_id = who ORDER BY id LIMIT 1) IS NOT NULL
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (who, n) ORDER BY n`, users)
	purses, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Purse])
	if err != nil {
		return nil, fmt.Errorf("read purses: %w", err)
	}
	return purses, nil
}
