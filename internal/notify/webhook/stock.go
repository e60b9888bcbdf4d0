package webhook

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/store"
)

const (
	// watchFor is how long a coupon is watched after a change of one of its claims.
	// What the change does to live stock may reach Redis a little later.
	watchFor   = 5 * time.Second
	maxWatched = 1000
)

// mark is what the last look at a coupon's stock found.
type mark struct {
	Coupon     string
	Claimed    int64
	LastClaim  int64 // the newest claim when it was last found sold out
	Looks      int64
	WatchUntil time.Time
	Lapsed     bool // WatchUntil had passed before this look
}

// look is a coupon's stock as it is now.
type look struct {
	catalog.Stock
	Low       int64
	LastClaim int64 // zero unless it is sold out with every claim in the ledger
}

// crossings returns the types of event that lie between a mark and a look. Neither
// rule needs to have seen the stock in between, so a refill that is gone again
// before the next look still counts.
func (m mark) crossings(now look) (kinds []string) {
	if without := now.Available + now.Claimed - m.Claimed; without > now.Low && now.Available <= now.Low {
		kinds = append(kinds, stockLow) // the claims since the mark have made the difference
	}
	if now.LastClaim != 0 && now.LastClaim != m.LastClaim {
		kinds = append(kinds, stockSoldOut)
	}
	return kinds
}

// watchStockOf has coupons watched for a while.
func watchStockOf(ctx context.Context, tx pgx.Tx, coupons map[string]bool) error {
	_, err := tx.Exec(ctx, `INSERT INTO stock_marks (coupon_id, watch_until) SELECT unnest($1::text[]), now() + $2::interval
		ON CONFLICT (coupon_id) DO UPDATE SET watch_until = excluded.watch_until`, slices.Sorted(maps.Keys(coupons)), watchFor)
	if err != nil {
		return fmt.Errorf("mark coupons for watching: %w", err)
	}
	return nil
}

// WatchStock looks at the coupons whose claims have changed lately.
func (r *Recorder) WatchStock(ctx context.Context) (more bool, err error) {
	rows, _ := r.db.Query(ctx, `SELECT coupon_id, claimed, last_claim, looks, watch_until, watch_until < now()
		FROM stock_marks WHERE watch_until IS NOT NULL ORDER BY watch_until LIMIT $1`, maxWatched)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[mark])
	if err != nil || len(found) == 0 {
		return false, err
	}
	marks := make(map[string]mark, len(found))
	for _, m := range found {
		marks[m.Coupon] = m
	}
	coupons, err := coupon.GetAll(ctx, r.db, slices.Collect(maps.Keys(marks)))
	if err != nil {
		return false, err
	}
	stocks, err := r.catalog.Stocks(ctx, coupons)
	if err != nil {
		return false, err
	}
	for i := range coupons {
		now, err := r.look(ctx, &coupons[i], stocks[i])
		if err != nil {
			return false, err
		}
		if err := r.advance(ctx, marks[coupons[i].ID], now); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (r *Recorder) look(ctx context.Context, c *coupon.Coupon, s catalog.Stock) (look, error) {
	now := look{Stock: s, Low: s.Total / 10}
	set(&now.Low, c.LowStock)
	if c.ArchivedAt != nil {
		now.Low = -1 // its stock was withdrawn, not sold
		return now, nil
	}
	if s.Available > 0 || s.Queued > 0 {
		return now, nil
	}
	last, err := ledger.LastWin(ctx, r.db, c.ID)
	now.LastClaim = last
	return now, err
}

// advance moves a mark and records its crossings together. If another worker has
// moved the mark meanwhile, this look may be the older one, and counts for nothing.
func (r *Recorder) advance(ctx context.Context, m mark, now look) error {
	kinds := m.crossings(now)
	if len(kinds) == 0 && now.Claimed == m.Claimed && !m.Lapsed {
		return nil
	}
	err := store.Tx(ctx, r.db, func(tx pgx.Tx) error {
		moved, err := tx.Exec(ctx, `UPDATE stock_marks SET looks = looks + 1, claimed = $3, last_claim = coalesce(nullif($4::bigint, 0), last_claim),
			watch_until = CASE WHEN $5 AND watch_until = $6 THEN NULL ELSE watch_until END WHERE coupon_id = $1 AND looks = $2`,
			m.Coupon, m.Looks, now.Claimed, now.LastClaim, m.Lapsed, m.WatchUntil)
		if err != nil || moved.RowsAffected() == 0 || len(kinds) == 0 {
			return err
		}
		return recordStock(ctx, tx, kinds, stockData{Coupon: m.Coupon, Available: now.Available, Total: now.Total, LowStock: now.Low})
	})
	if err != nil {
		return fmt.Errorf("record a look at stock: %w", err)
	}
	if len(kinds) > 0 {
		r.recorded.Raise()
	}
	return nil
}

func recordStock(ctx context.Context, tx pgx.Tx, kinds []string, data stockData) error {
	out, err := openOutbox(ctx, tx)
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		e := event[stockData]{ID: "evt_" + rand.Text(), Type: kind, Timestamp: time.Now().UTC().Truncate(time.Microsecond), Data: data}
		if err := add(ctx, out, anyPosition, e); err != nil {
			return err
		}
	}
	return out.flush(ctx)
}
