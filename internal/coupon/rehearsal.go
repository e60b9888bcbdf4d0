package coupon

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// RehearsalPrefix starts the id of a throwaway coupon. The shop's webhooks do
// not hear of one, and it alone can be purged.
const RehearsalPrefix = "_rehearsal-"

// IsRehearsal reports whether id names a throwaway coupon.
func IsRehearsal(id string) bool { return strings.HasPrefix(id, RehearsalPrefix) }

// Purge removes an archived rehearsal's batches and codes. Its transaction may run long.
func Purge(ctx context.Context, tx pgx.Tx, id string) error {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `WITH gone AS (DELETE FROM codes WHERE coupon_id = $1) DELETE FROM batches WHERE coupon_id = $1`, id)
	if err != nil {
		return fmt.Errorf("purge the codes of %s: %w", id, err)
	}
	return nil
}
