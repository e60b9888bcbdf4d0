package support

import (
	"context"
	"time"

	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
)

// Release ends the reservation of a claim's code.
func (d *Desk) Release(ctx context.Context, r Request, id int64) (Case, error) {
	return d.move(ctx, r, "claim.release", id, d.Orders.Release)
}

// Extend lets a claim's code work until a later time.
func (d *Desk) Extend(ctx context.Context, r Request, id int64, until time.Time) (Case, error) {
	return d.move(ctx, r, "claim.extend", id, func(ctx context.Context, id int64, o order.Order) (ledger.Claim, error) {
		return d.Orders.ExtendValidity(ctx, id, o, until)
	})
}
