package admin

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/ledger/points"
)

// Points imports balances from files.
type Points struct {
	DB      *pgxpool.Pool
	Uploads UploadTurns
}

// Import credits the users in a file with their balances, once per ref.
func (p Points) Import(ctx context.Context, who auth.Actor, file io.Reader, ref string) (points.Imported, error) {
	release, err := p.Uploads.await(ctx)
	if err != nil {
		return points.Imported{}, err
	}
	defer release()
	return points.Import(ctx, p.DB, file, ref, func(tx pgx.Tx, done points.Imported) error {
		if done.Users == 0 {
			return nil
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "points.import", "", fmt.Sprintf("%d points for %d users, with ref %s", done.Points, done.Users, ref)))
	})
}
