package points

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// AwardCheckIn credits a user for checking in, once per day. It locks the
// balance before it makes the movement, as every other change does.
func AwardCheckIn(ctx context.Context, tx pgx.Tx, user, day string, amount int64) error {
	var award pgx.Batch
	award.Queue(`INSERT INTO point_balances AS b VALUES ($1, 0) ON CONFLICT (user_id) DO UPDATE SET balance = b.balance`, user)
	award.Queue(`WITH made AS (
			INSERT INTO point_entries (user_id, amount, kind, ref) SELECT $1::text, $2, 'check_in', $3::text
			WHERE NOT EXISTS (SELECT FROM `+erasedMovements("$1", "check_in", "$3")+`) ON CONFLICT DO NOTHING RETURNING amount)
		UPDATE point_balances SET balance = balance + amount FROM made WHERE user_id = $1`, user, amount, day)
	if err := tx.SendBatch(ctx, &award).Close(); err != nil {
		return fmt.Errorf("award points: %w", err)
	}
	return nil
}
