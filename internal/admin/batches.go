package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// Batches returns a page of a coupon's batches, oldest first.
func (o *Operator) Batches(ctx context.Context, id string, req page.Request) (page.Page[coupon.Batch], error) {
	if _, err := coupon.Get(ctx, o.DB, id); err != nil {
		return page.Page[coupon.Batch]{}, err
	}
	return coupon.ListBatches(ctx, o.DB, id, req)
}

// SetOnline puts a batch on sale or takes it off.
func (o *Operator) SetOnline(ctx context.Context, who auth.Actor, id string, batch int64, online bool) (b coupon.Batch, err error) {
	action, change := "batch.offline", operation.takeOffline
	if online {
		action, change = "batch.online", operation.putOnline
	}
	err = o.run(ctx, actionlog.By(who, action, id, ""), lock.Read, func(ctx context.Context, op operation) error {
		b, err = coupon.GetBatch(ctx, o.DB, id, batch)
		if err != nil {
			return err
		}
		if b.Online != online {
			b, err = change(op, ctx, b)
			if err != nil {
				return err
			}
		}
		return op.enforce(ctx, o.Reconciler.Sync)
	})
	return b, err
}

// Deletion says what deleting a batch did.
type Deletion struct {
	ID      int64 `json:"id,string"`
	Deleted int64 `json:"deleted" doc:"Unclaimed units that are gone."`
	Kept    int64 `json:"kept" doc:"Units that stay, because claims hold them."`
}

// DeleteBatch takes a batch off sale and removes its unclaimed codes.
func (o *Operator) DeleteBatch(ctx context.Context, who auth.Actor, id string, batch int64) (d Deletion, err error) {
	err = o.run(ctx, actionlog.By(who, "batch.delete", id, ""), lock.Read, func(ctx context.Context, op operation) error {
		b, err := coupon.GetBatch(ctx, o.DB, id, batch)
		if err == nil && b.Online {
			b, err = op.takeOffline(ctx, b)
		}
		if err != nil {
			return err
		}
		if err := op.quiet(ctx, b); err != nil {
			return err
		}
		return op.commit(ctx, func(tx pgx.Tx) (string, error) {
			gone, err := coupon.DeleteBatch(ctx, tx, b, ledger.DeletableUnits)
			d = Deletion{ID: b.ID, Deleted: gone, Kept: b.Size - gone}
			return fmt.Sprintf("batch %d: %d deleted, %d kept", d.ID, d.Deleted, d.Kept), err
		})
	})
	return d, err
}

func (op operation) takeOffline(ctx context.Context, seen coupon.Batch) (b coupon.Batch, err error) {
	err = op.commit(ctx, func(tx pgx.Tx) (string, error) {
		b, err = coupon.TakeOffline(ctx, tx, seen.Coupon, seen.ID)
		return fmt.Sprintf("batch %d is offline", seen.ID), err
	})
	return b, err
}

func (op operation) putOnline(ctx context.Context, seen coupon.Batch) (b coupon.Batch, err error) {
	if err := op.quiet(ctx, seen); err != nil {
		return seen, err
	}
	err = op.commit(ctx, func(tx pgx.Tx) (string, error) {
		b, err = coupon.PutOnline(ctx, tx, seen, ledger.FreeUnits)
		return fmt.Sprintf("batch %d is online", seen.ID), err
	})
	return b, err
}

// quiet returns once the ledger has every claim of an offline batch: its units
// have left Redis, and what was queued until then is drained.
func (op operation) quiet(ctx context.Context, b coupon.Batch) error {
	if b.Revision == 0 {
		return nil // it has never been on sale
	}
	if err := op.Reconciler.Sync(ctx, b.Coupon); err != nil {
		return err
	}
	return op.settle(ctx, b.Coupon)
}

// settle returns once the ledger has the claims that a coupon has acknowledged, also those that Redis has lost.
func (o *Operator) settle(ctx context.Context, id string) error {
	layout, err := oplog.Read(ctx, o.DB, id)
	if err != nil {
		return err
	}
	if err := o.Drainer.Settle(ctx, layout.Live()); err != nil {
		return err
	}
	if err := o.Reconciler.Repair(ctx, id); !errors.Is(err, stock.ErrFull) {
		return err
	}
	return nil
}

// History is a code with every claim that has had it.
type History struct {
	coupon.Code
	Claims   []ledger.Claim `json:"claims" nullable:"false"`
	SetAside bool           `json:"set_aside" doc:"It may have been shown although no claim has it, and is not on sale."`
	Expired  bool           `json:"expired" doc:"It passed its last day without a claim."`
}

// FindCode looks a code up, with the claims that are still queued too.
func (o *Operator) FindCode(ctx context.Context, who auth.Actor, typed string) (History, error) {
	if typed == "" {
		return History{}, problem.New(problem.Invalid, "say which code to look up")
	}
	code, err := coupon.FindCode(ctx, o.DB, typed)
	if err != nil {
		return History{}, err
	}
	if err := o.settle(ctx, code.Coupon); err != nil {
		return History{}, err
	}
	off, err := ledger.ReadOffSale(ctx, o.DB, code.Coupon)
	if err != nil {
		return History{}, err
	}
	claims, err := ledger.OfUnit(ctx, o.DB, code.Coupon, code.Unit)
	for i := range claims {
		if !who.MayReadCodes() { // whoever knows a card's number does not know its PIN
			claims[i].Details = nil
		}
	}
	return History{Code: code, Claims: claims, SetAside: stock.Covers(off.Aside, code.Unit), Expired: stock.Covers(off.Expired, code.Unit)}, err
}
