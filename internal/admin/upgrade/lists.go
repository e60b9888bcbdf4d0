package upgrade

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/sale/audience"
	"doorbuster/internal/store"
)

// foldLists puts the e-mail addresses of stored lists in lower case, and drops the copy of the hidden list of erased users.
func (u *upgrade) foldLists(ctx context.Context) error {
	var lists []string
	if err := u.db.QueryRow(ctx, `SELECT ARRAY(SELECT audience_id FROM upgrade_lists)`).Scan(&lists); err != nil {
		return fmt.Errorf("read what is left of the upgrade: %w", err)
	}
	for _, list := range lists {
		if err := store.Tx(ctx, u.db, func(tx pgx.Tx) error { return foldList(ctx, tx, list) }); err != nil {
			return err
		}
	}
	return audience.DropCopy(ctx, u.rdb, ".erased")
}

// foldList also has the list's coupons demand the new version. They get their terms when they are rebuilt.
func foldList(ctx context.Context, tx pgx.Tx, list string) error {
	version, err := audience.Fold(ctx, tx, list)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `WITH done AS (DELETE FROM upgrade_lists WHERE audience_id = $1)
		UPDATE coupons SET list_versions = list_versions || jsonb_build_object($1::text, $2::bigint)
		WHERE id IN (SELECT coupon_id FROM audience_uses WHERE audience_id = $1)`, list, version)
	if err != nil {
		return fmt.Errorf("require the new version of list %s: %w", list, err)
	}
	return nil
}
