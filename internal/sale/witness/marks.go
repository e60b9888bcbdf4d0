package witness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// Sweep takes dead witnesses off the roll once their claims are safe in the ledger,
// so that a later loss of Redis sets nothing aside for them.
func (r *Roll) Sweep(ctx context.Context) (more bool, err error) {
	members, err := r.read(ctx)
	if err != nil {
		return false, err
	}
	dead, err := r.dead(ctx, members, lease+time.Second)
	for _, m := range dead {
		err = cmp.Or(err, r.dismiss(ctx, m))
	}
	return false, err
}

func (r *Roll) dismiss(ctx context.Context, m member) error {
	marked, err := r.markedLayouts(ctx, m.ID)
	if err != nil {
		return err
	}
	if err := r.drainer.Settle(ctx, shardsOf(marked)); err != nil {
		return err
	}
	damaged, err := r.damaged(ctx, marked)
	if err != nil || len(damaged) > 0 {
		return cmp.Or(err, r.suspect(ctx, damaged)) // their reconciles take the marks
	}
	if _, err := r.db.Exec(ctx, `DELETE FROM witnesses WHERE id = $1 AND version = $2`, m.ID, m.Version); err != nil {
		return fmt.Errorf("dismiss a witness: %w", err)
	}
	return nil
}

// RecallHandIns calls again for a reconcile that was made by a build of format 1, which records no hand-ins.
func (r *Roll) RecallHandIns(ctx context.Context) error {
	coupons, err := ledger.HandedIn(ctx, r.db)
	return cmp.Or(err, r.suspect(ctx, coupons))
}

func (r *Roll) suspect(ctx context.Context, coupons []string) error {
	if len(coupons) == 0 {
		return nil
	}
	layouts, err := oplog.ReadAll(ctx, r.db, coupons)
	for _, layout := range layouts {
		err = cmp.Or(err, oplog.Suspect(ctx, r.db, layout.Coupon, layout.Generation))
	}
	return err
}

// Incomplete returns the coupons that may have acknowledged claims which are in neither
// Redis nor the ledger. Ask after reading Redis, and before reading the ledger.
func (r *Roll) Incomplete(ctx context.Context) ([]string, error) {
	marked, err := r.markedLayouts(ctx, "")
	if err != nil {
		return nil, err
	}
	damaged, err := r.damaged(ctx, marked)
	if err != nil {
		return nil, err
	}
	handedIn, err := ledger.HandedIn(ctx, r.db)
	return append(damaged, handedIn...), err
}

// markedLayouts returns the layouts of the coupons that one witness has marks for, or any if it is empty.
func (r *Roll) markedLayouts(ctx context.Context, witness string) ([]oplog.Layout, error) {
	var coupons []string
	if err := r.db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT coupon_id FROM marks WHERE $1 IN ('', witness))`, witness).Scan(&coupons); err != nil {
		return nil, fmt.Errorf("read marks: %w", err)
	}
	if len(coupons) == 0 {
		return nil, nil
	}
	layouts, err := oplog.ReadAll(ctx, r.db, coupons)
	return slices.Collect(maps.Values(layouts)), err
}

// damaged returns the coupons that have a shard which is not intact.
func (r *Roll) damaged(ctx context.Context, layouts []oplog.Layout) (coupons []string, err error) {
	states, err := stock.NewShards(r.rdb).Inspect(ctx, shardsOf(layouts))
	if err != nil {
		return nil, err
	}
	for _, layout := range layouts {
		if !layout.Intact(states[:layout.Shards]) {
			coupons = append(coupons, layout.Coupon)
		}
		states = states[layout.Shards:]
	}
	return coupons, nil
}

func shardsOf(layouts []oplog.Layout) (shards []stock.Shard) {
	for _, layout := range layouts {
		shards = append(shards, layout.Live()...)
	}
	return shards
}
