package admin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
)

var errGuestsEntered = problem.New(problem.WrongState,
	"{points_cost} must stay 0, since guests may be among this coupon's entries, and they have no points; create a new coupon")

// startsCharging reports whether an edit puts a price on what entries win.
func startsCharging(before, after *coupon.Definition) bool {
	return before.Allocation != coupon.FirstCome && before.PointsCost == 0 && after.PointsCost > 0
}

// checkCharging refuses a price if guests may have entered. Their wins would be paid for by the accounts that have their addresses as ids.
func checkCharging(ctx context.Context, tx pgx.Tx, locked *entry.Line) error {
	if locked == nil { // another edit came in between
		return errStale
	}
	admitted, err := guest.EverAdmittedTo(ctx, tx, locked.Coupon.ID)
	if err == nil && admitted && locked.Numbered > 0 {
		return errGuestsEntered
	}
	return err
}
