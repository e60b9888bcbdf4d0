package admin

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
)

const cancelStep = 500

// Batches adds stock to coupons, and puts it on sale or takes it off.
type Batches struct {
	runner
	uploads UploadTurns
}

// NewBatches returns the operations on batches.
func NewBatches(config Config, uploads UploadTurns) Batches { return Batches{runner{config}, uploads} }

// Batch is a batch as staff see it.
type Batch struct {
	coupon.Batch
	Sample []string `json:"sample" nullable:"false" doc:"Its first codes. Empty for all but the owner."`
	Left   int64    `json:"left" doc:"Units that can still be given out, by the ledger."`
	Held   int64    `json:"held" doc:"Units in orders that await payment."`
}

// List returns a page of a coupon's batches, oldest first.
func (bs Batches) List(ctx context.Context, who auth.Actor, id string, req page.Request) (views page.Page[Batch], err error) {
	if _, err := coupon.Get(ctx, bs.DB, id); err != nil {
		return views, err
	}
	batches, err := coupon.ListBatches(ctx, bs.DB, id, req)
	views = page.Page[Batch]{Items: make([]Batch, len(batches.Items)), Next: batches.Next}
	for i, b := range batches.Items {
		views.Items[i], err = bs.viewBatch(ctx, who, b)
		if err != nil {
			break
		}
	}
	return views, err
}

func (bs Batches) viewBatch(ctx context.Context, who auth.Actor, b coupon.Batch) (view Batch, err error) {
	sample := []string{}
	if who.MayReadCodes() {
		sample, err = coupon.Sample(ctx, bs.DB, b)
	}
	if err != nil {
		return view, err
	}
	use, err := ledger.UseOf(ctx, bs.DB, b)
	return Batch{b, sample, use.Left, use.Held}, err
}

// SetOnline puts a batch on sale or takes it off.
func (bs Batches) SetOnline(ctx context.Context, who auth.Actor, id string, batch int64, online bool) (view Batch, err error) {
	var b coupon.Batch
	action, change := "batch.offline", operation.takeOffline
	if online {
		action, change = "batch.online", operation.putOnline
	}
	err = bs.run(ctx, actionlog.By(who, action, id, ""), lock.Read, func(ctx context.Context, op operation) error {
		b, err = coupon.GetBatch(ctx, bs.DB, id, batch)
		if err != nil {
			return err
		}
		if b.Online != online {
			b, err = change(op, ctx, b)
			if err != nil {
				return err
			}
		}
		return op.enforce(ctx, bs.Reconciler.Sync)
	})
	if err != nil {
		return view, err
	}
	return bs.viewBatch(ctx, who, b)
}

// Deletion says what deleting a batch did.
type Deletion struct {
	ID        int64 `json:"id,string"`
	Deleted   int64 `json:"deleted" doc:"Unclaimed units that are gone."`
	Kept      int64 `json:"kept" doc:"Units that stay, because claims hold them."`
	Held      int64 `json:"held" doc:"Those of them in orders that await payment."`
	Cancelled int   `json:"cancelled" doc:"Such orders that were cancelled."`
	problem.Advice
}

// Delete takes a batch off sale and removes its unclaimed codes; with cancelHeld, also those of unpaid orders.
func (bs Batches) Delete(ctx context.Context, who auth.Actor, id string, batch int64, cancelHeld bool) (d Deletion, err error) {
	d = Deletion{ID: batch, Advice: problem.Advise("")}
	err = bs.run(ctx, actionlog.By(who, "batch.delete", id, ""), lock.Read, func(ctx context.Context, op operation) error {
		b, err := coupon.GetBatch(ctx, bs.DB, id, batch)
		if err == nil && b.Online {
			b, err = op.takeOffline(ctx, b)
		}
		if err != nil {
			return err
		}
		if err := op.settleBatch(ctx, b); err != nil {
			return err
		}
		var cancelled string
		if cancelHeld {
			d.Cancelled, err = op.cancelHeld(ctx, b)
			cancelled = fmt.Sprintf(", %d unpaid orders cancelled", d.Cancelled)
		}
		if err != nil {
			return err
		}
		return op.commit(ctx, func(tx pgx.Tx) (string, error) {
			use, err := ledger.UseOf(ctx, tx, b)
			if err != nil {
				return "", err
			}
			gone, err := coupon.DeleteBatch(ctx, tx, b, ledger.DeletableUnits)
			d.Deleted, d.Kept, d.Held = gone, b.Size-gone, use.Held
			return fmt.Sprintf("batch %d: %d deleted, %d kept", d.ID, d.Deleted, d.Kept) + cancelled, err
		})
	})
	if d.Held > 0 {
		d.Warn("orders_held", "cancel_held", "Unpaid orders that still get a unit of this batch if they are paid: %d. Cancel their claims if they should not.", d.Held)
	}
	return d, err
}

func (op operation) cancelHeld(ctx context.Context, b coupon.Batch) (cancelled int, err error) {
	cause := ledger.Cause{Actor: op.action.Actor, Reason: "its batch was deleted"}
	for {
		effect, err := ledger.CancelHeld(ctx, op.DB, b, cause, cancelStep)
		if err != nil {
			return cancelled, err
		}
		if effect.Moved == 0 {
			return cancelled, op.enforce(ctx, op.Reconciler.Sync)
		}
		cancelled += effect.Moved
	}
}

func (op operation) takeOffline(ctx context.Context, seen coupon.Batch) (b coupon.Batch, err error) {
	err = op.commit(ctx, func(tx pgx.Tx) (string, error) {
		b, err = coupon.TakeOffline(ctx, tx, seen.Coupon, seen.ID)
		return fmt.Sprintf("batch %d is offline", seen.ID), err
	})
	return b, err
}

func (op operation) putOnline(ctx context.Context, seen coupon.Batch) (b coupon.Batch, err error) {
	if err := op.settleBatch(ctx, seen); err != nil {
		return seen, err
	}
	err = op.commit(ctx, func(tx pgx.Tx) (string, error) {
		b, err = coupon.PutOnline(ctx, tx, seen, ledger.FreeUnits)
		return fmt.Sprintf("batch %d is online", seen.ID), err
	})
	return b, err
}

// settleBatch returns once the ledger has every claim of an offline batch. It waits until the batch's units have
// left Redis, and then drains what was queued.
func (op operation) settleBatch(ctx context.Context, b coupon.Batch) error {
	if b.Revision == 0 {
		return nil // it has never been on sale
	}
	if err := op.Reconciler.Sync(ctx, b.Coupon); err != nil {
		return err
	}
	return op.settle(ctx, b.Coupon)
}
