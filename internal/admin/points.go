package admin

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/ledger/points"
)

// ImportPoints credits the users in a file with their balances, once per ref.
func (o *Operator) ImportPoints(ctx context.Context, who auth.Actor, file io.Reader, ref string) (points.Imported, error) {
	release, err := o.awaitUploadTurn(ctx)
	if err != nil {
		return points.Imported{}, err
	}
	defer release()
	return points.Import(ctx, o.DB, file, ref, func(tx pgx.Tx, done points.Imported) error {
		if done.Users == 0 {
			return nil
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "points.import", "", fmt.Sprintf("%d points for %d users, with ref %s", done.Points, done.Users, ref)))
	})
}
