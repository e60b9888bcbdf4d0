// Package oplog carries changes from PostgreSQL to Redis. Each change to live
// stock is committed as a numbered op for its shard, in the transaction that
// causes it, and applied afterwards: once, in order, and by whoever gets there.
package oplog

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	Suspect      bool  // Redis is not believed, so the generation must end
	EntrantsWait bool  // on its waiting list; a part of its terms
}

// Live returns the coupon's shards.
func (l Layout) Live() []stock.Shard { return stock.ShardsOf(l.Coupon, l.Shards) }

// Intact reports whether the states of the live shards show that Redis has lost none of their claims.
func (l Layout) Intact(states []stock.State) bool {
	return !slices.ContainsFunc(states, func(s stock.State) bool { return !s.Intact(l.Generation) })
}

const selectLayouts = `SELECT coupon_id, generation, shards, sold_out, suspect, entrants_wait FROM layouts `

// Create records that a new coupon is not in Redis yet.
func Create(ctx context.Context, tx pgx.Tx, coupon string) error {
	if _, err := tx.Exec(ctx, `INSERT INTO layouts (coupon_id) VALUES ($1)`, coupon); err != nil {
		return fmt.Errorf("create the layout of %s: %w", coupon, err)
	}
	return nil
}

// Suspect has a coupon reconciled, unless it has left that generation behind.
func Suspect(ctx context.Context, db store.Querier, coupon string, generation int64) error {
	if _, err := db.Exec(ctx, `UPDATE layouts SET suspect = true WHERE coupon_id = $1 AND generation = $2 AND NOT suspect`, coupon, generation); err != nil {
		return fmt.Errorf("call for a reconcile of %s: %w", coupon, err)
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
	return readMany(ctx, db, coupons, "")
}

// Pin is ReadAll, and keeps those generations from being raised until tx ends.
// That is what stops a late drain from undoing a reconcile.
func Pin(ctx context.Context, tx pgx.Tx, coupons []string) (map[string]Layout, error) {
	return readMany(ctx, tx, coupons, "ORDER BY coupon_id FOR KEY SHARE")
}

func readMany(ctx context.Context, db store.Querier, coupons []string, locking string) (map[string]Layout, error) {
	rows, _ := db.Query(ctx, selectLayouts+`WHERE coupon_id = ANY($1) `+locking, coupons)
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

// Suspects returns the coupons whose generation must end.
func Suspects(ctx context.Context, db store.Querier) (coupons []string, err error) {
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT coupon_id FROM layouts WHERE suspect)`).Scan(&coupons); err != nil {
		return nil, fmt.Errorf("look for suspect layouts: %w", err)
	}
	return coupons, nil
}

// Progress is what PostgreSQL has recorded of one shard.
type Progress struct {
	LastOp   int64
	Released int64
}

// ReadProgress returns the progress of a coupon's shards, in their order.
func ReadProgress(ctx context.Context, db store.Querier, coupon string) ([]Progress, error) {
	rows, _ := db.Query(ctx, `SELECT last_op, released FROM shards WHERE coupon_id = $1 ORDER BY shard`, coupon)
	progress, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Progress])
	if err != nil {
		return nil, fmt.Errorf("read the shards of %s: %w", coupon, err)
	}
	return progress, nil
}
