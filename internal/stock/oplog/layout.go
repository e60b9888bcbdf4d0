// Package oplog carries changes from PostgreSQL to Redis. Each change to live stock is committed as a numbered op for its shard, in
// the transaction that causes the change. Any process may then apply the ops, and each takes effect once and in order.
package oplog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Layout is how a coupon is laid out in Redis.
type Layout struct {
	Coupon       string
	Generation   int64 // zero before the first reconcile
	Shards       int   // zero when the coupon is not in Redis
	SoldOut      bool  // its shards were told that all are empty
	Suspect      bool  // the shards may disagree with the ledger, so the coupon must be reconciled
	EntrantsWait bool  // somebody waits on the coupon's waiting list; SetTerms copies this into the terms
}

// Live returns the coupon's shards.
func (l Layout) Live() []stock.Shard { return stock.ShardsOf(l.Coupon, l.Shards) }

const selectLayouts = `SELECT coupon_id, generation, shards, sold_out, suspect, entrants_wait FROM layouts `

// Create records that a new coupon is not in Redis yet.
func Create(ctx context.Context, tx pgx.Tx, coupon string) error {
	if _, err := tx.Exec(ctx, `INSERT INTO layouts (coupon_id) VALUES ($1)`, coupon); err != nil {
		return fmt.Errorf("create the layout of %s: %w", coupon, err)
	}
	return nil
}

// Read returns a coupon's layout.
func Read(ctx context.Context, db store.Querier, coupon string) (Layout, error) {
	return readOne(ctx, db, coupon, "")
}

func readOne(ctx context.Context, db store.Querier, coupon, locking string) (Layout, error) {
	rows, _ := db.Query(ctx, selectLayouts+`WHERE coupon_id = $1 `+locking, coupon)
	layout, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Layout])
	if errors.Is(err, pgx.ErrNoRows) {
		return layout, problem.New(problem.NotFound, "there is no coupon %q", coupon)
	}
	if err != nil {
		return layout, fmt.Errorf("read the layout of %s: %w", coupon, err)
	}
	return layout, nil
}

// ReadAll returns the layouts of those coupons that exist, by coupon.
func ReadAll(ctx context.Context, db store.Querier, coupons []string) (map[string]Layout, error) {
	rows, _ := db.Query(ctx, selectLayouts+`WHERE coupon_id = ANY($1)`, coupons)
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Layout])
	if err != nil {
		return nil, fmt.Errorf("read layouts: %w", err)
	}
	layouts := make(map[string]Layout, len(list))
	for _, l := range list {
		layouts[l.Coupon] = l
	}
	return layouts, nil
}

// Suspects returns the coupons that are marked as Suspect, and so must be reconciled.
func Suspects(ctx context.Context, db store.Querier) (coupons []string, err error) {
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT coupon_id FROM layouts WHERE suspect)`).Scan(&coupons); err != nil {
		return nil, fmt.Errorf("look for suspect layouts: %w", err)
	}
	return coupons, nil
}
