package admin

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/ledger/points"
)

// Points imports balances from files.
type Points struct {
	DB      *pgxpool.Pool
	Uploads UploadTurns
}

// Import credits the users in a file with their balances, once per ref.
func (p Points) Import(ctx context.Context, who auth.Actor, f File, ref, balanceColumn string) (points.Imported, error) {
	file, done, err := p.Uploads.open(ctx, f, codefile.Balances)
	if err != nil {
		return points.Imported{}, err
	}
	defer done()
	request := points.Request{File: file, Column: balanceColumn, Ref: ref, DryRun: f.DryRun}
	return points.Import(ctx, p.DB, request, func(tx pgx.Tx, r points.Imported) error {
		action := "points.import"
		if r.DryRun {
			action = "points.dry_run"
		} else if r.Users == 0 {
			return nil
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, action, "", fmt.Sprintf("%d points for %d users, with ref %s", r.Points, r.Users, ref)))
	})
}
