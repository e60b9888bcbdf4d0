package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// AsideTopic marks the feed's rows that tell of units being set aside.
const AsideTopic = "set_aside"

// Aside tells that units of a coupon were set aside. It is the JSON of a row of the feed.
type Aside struct {
	Coupon string `json:"coupon_id"`
	Units  int64  `json:"units"`     // the units that were just set aside
	Total  int64  `json:"set_aside"` // all of the coupon's units that are set aside now
}

// OffSale are the units of a coupon that no claim has and that are kept off sale, in order.
type OffSale struct {
	Aside   []stock.Span // their codes may have been shown
	Expired []stock.Span
}

// ReadOffSale returns a coupon's units that are set aside or have expired.
func ReadOffSale(ctx context.Context, db store.Querier, coupon string) (off OffSale, err error) {
	var span stock.Span
	var expired bool
	rows, _ := db.Query(ctx, `SELECT first_unit, size, expired FROM set_aside WHERE coupon_id = $1 ORDER BY first_unit`, coupon)
	_, err = pgx.ForEachRow(rows, []any{&span.First, &span.Count, &expired}, func() error {
		if expired {
			off.Expired = append(off.Expired, span)
		} else {
			off.Aside = append(off.Aside, span)
		}
		return nil
	})
	if err != nil {
		return off, fmt.Errorf("read the units that are set aside: %w", err)
	}
	return off, nil
}

// All returns the units of both kinds.
func (off OffSale) All() []stock.Span { return stock.Merge(slices.Concat(off.Aside, off.Expired)) }

// OffSaleCount counts the units of an OffSale.
type OffSaleCount struct{ Aside, Expired int64 }

// CountOffSale returns a count for each of the coupons that has such units.
func CountOffSale(ctx context.Context, db store.Querier, coupons []string) (counts map[string]OffSaleCount, err error) {
	err = db.QueryRow(ctx, `SELECT json_object_agg(coupon_id, counts) FROM (
		SELECT coupon_id, sum(size) FILTER (WHERE NOT expired) AS aside, sum(size) FILTER (WHERE expired) AS expired
		FROM set_aside WHERE coupon_id = ANY($1) GROUP BY 1) counts`, coupons).Scan(&counts)
	if err != nil {
		return nil, fmt.Errorf("count the units that are set aside: %w", err)
	}
	return counts, nil
}

// CountAllAside returns how many units are set aside in the coupons that are not archived.
func CountAllAside(ctx context.Context, db store.Querier) (n int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(sum(size), 0)::bigint FROM set_aside JOIN coupons c ON c.id = coupon_id WHERE archived_at IS NULL AND NOT expired`).Scan(&n)
	if err != nil {
		return 0, fmt.Errorf("count the units that are set aside: %w", err)
	}
	return n, nil
}

// SetAside sets aside the doubtful units that no claim holds, and returns how many of them were not set aside
// before. It also forgets earlier units that a claim has taken since. It takes nothing out of Redis, so if the
// units may be on sale there, a reconcile must follow.
func SetAside(ctx context.Context, tx pgx.Tx, ops *oplog.Writer, doubtful []stock.Span) (int64, error) {
	earlier, err := takeAside(ctx, tx, ops.Coupon)
	if err != nil || len(earlier)+len(doubtful) == 0 {
		return 0, err
	}
	batches, err := coupon.AllBatches(ctx, tx, ops.Coupon)
	if err != nil {
		return 0, err
	}
	batches = slices.DeleteFunc(batches, func(b coupon.Batch) bool { return b.Revision == 0 || b.DeletedAt != nil })
	off, err := ReadOffSale(ctx, tx, ops.Coupon)
	if err != nil {
		return 0, err
	}
	doubtful = stock.Subtract(stock.Intersect(spansOf(batches), stock.Merge(doubtful)), off.Expired)
	fresh, err := unclaimed(ctx, tx, ops.Coupon, stock.Subtract(doubtful, earlier))
	if err != nil {
		return 0, err
	}
	err = storeAside(ctx, tx, ops.Coupon, slices.Concat(earlier, fresh), false)
	if err != nil || len(fresh) == 0 {
		return 0, err
	}
	news := Aside{Coupon: ops.Coupon, Units: stock.Units(fresh), Total: stock.Units(earlier) + stock.Units(fresh)}
	payload, _ := json.Marshal(news) //nolint:errchkjson // a string and numbers
	return news.Units, feed.Append(ctx, tx, AsideTopic, payload)
}

// Restock releases a coupon's units that are set aside, and returns how many there were. They go on sale if their batch is online.
func Restock(ctx context.Context, tx pgx.Tx, id string) (int64, error) {
	ops, err := oplog.Lock(ctx, tx, id)
	if err != nil {
		return 0, err
	}
	spans, err := takeAside(ctx, tx, id)
	if err != nil {
		return 0, err
	}
	if err := coupon.Restock(ctx, tx, ops, spans); err != nil {
		return 0, err
	}
	return stock.Units(spans), ops.Flush(ctx)
}

func storeAside(ctx context.Context, tx pgx.Tx, coupon string, spans []stock.Span, expired bool) error {
	firsts, lasts := stock.Bounds(spans)
	_, err := tx.Exec(ctx, `INSERT INTO set_aside SELECT $1, first, last - first + 1, $4 FROM unnest($2::bigint[], $3::bigint[]) AS s (first, last)`,
		coupon, firsts, lasts, expired)
	if err != nil {
		return fmt.Errorf("set units of %s aside: %w", coupon, err)
	}
	return nil
}

// takeAside deletes the record of a coupon's units that are set aside, and returns those of the units that no claim holds.
func takeAside(ctx context.Context, tx pgx.Tx, coupon string) ([]stock.Span, error) {
	rows, _ := tx.Query(ctx, `DELETE FROM set_aside WHERE coupon_id = $1 AND NOT expired RETURNING first_unit, size`, coupon)
	spans, err := pgx.CollectRows(rows, pgx.RowToStructByPos[stock.Span])
	if err != nil || len(spans) == 0 {
		return nil, err
	}
	return unclaimed(ctx, tx, coupon, spans)
}
