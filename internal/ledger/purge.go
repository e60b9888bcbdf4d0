package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
)

// Purge removes an archived rehearsal's claims, with its codes and batches.
// Nothing else ever takes a claim out of the ledger.
func Purge(ctx context.Context, tx pgx.Tx, rehearsal string) error {
	if err := coupon.Purge(ctx, tx, rehearsal); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `WITH aside AS (DELETE FROM set_aside WHERE coupon_id = $1), gone AS (DELETE FROM claims WHERE coupon_id = $1 RETURNING id)
		DELETE FROM claim_events WHERE claim_id IN (SELECT id FROM gone)`, rehearsal); err != nil {
		return fmt.Errorf("purge the claims of %s: %w", rehearsal, err)
	}
	return nil
}
