package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

func deleteCodes(ctx context.Context, tx pgx.Tx, coupon string, spans []stock.Span) error {
	firsts, lasts := stock.Bounds(spans)
	_, err := tx.Exec(ctx, `
		DELETE FROM codes WHERE coupon_id = $1 AND unit = ANY (ARRAY(
			SELECT generate_series(first, last) FROM unnest($2::bigint[], $3::bigint[]) AS s (first, last)))`,
		coupon, firsts, lasts)
	if err != nil {
		return fmt.Errorf("delete codes of %s: %w", coupon, err)
	}
	return nil
}

// Restock puts units that have come loose back on sale, as far as their batches are online.
func Restock(ctx context.Context, tx pgx.Tx, ops *oplog.Writer, spans []stock.Span) error {
	online, err := Loosen(ctx, tx, ops, spans)
	ops.Add(online)
	return err
}

// Loosen returns those of some loose units whose batches are online. The others return
// when their batch next goes online, or go the way of the rest if it is deleted.
// Spans that follow each other in one batch are joined, since Redis sells one long span faster than many short ones.
func Loosen(ctx context.Context, tx pgx.Tx, ops *oplog.Writer, spans []stock.Span) (online []stock.Span, err error) {
	firsts, _ := stock.Bounds(spans)
	var deleted []stock.Span
	var n int
	var batchStart int64
	var isOnline, isDeleted bool
	rows, _ := tx.Query(ctx, `
		SELECT s.n - 1, b.first_unit, b.online, b.deleted_at IS NOT NULL
		FROM unnest($2::bigint[]) WITH ORDINALITY AS s (first, n),
		LATERAL (SELECT * FROM batches WHERE coupon_id = $1 AND first_unit <= s.first ORDER BY first_unit DESC LIMIT 1) b`,
		ops.Coupon, firsts)
	_, err = pgx.ForEachRow(rows, []any{&n, &batchStart, &isOnline, &isDeleted}, func() error {
		switch span, last := spans[n], len(online)-1; {
		case isOnline && last >= 0 && online[last].Last()+1 == span.First && span.First != batchStart:
			online[last].Count += span.Count
		case isOnline:
			online = append(online, span)
		case isDeleted:
			deleted = append(deleted, span)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("find the batches of units: %w", err)
	}
	return online, discard(ctx, tx, ops.Coupon, deleted)
}

// discard drops units that a deleted batch had kept for their claims.
func discard(ctx context.Context, tx pgx.Tx, coupon string, spans []stock.Span) error {
	if len(spans) == 0 {
		return nil
	}
	firsts, lasts := stock.Bounds(spans)
	_, err := tx.Exec(ctx, `
		UPDATE batches b SET kept = kept - (
			SELECT coalesce(sum(last - first + 1), 0) FROM unnest($2::bigint[], $3::bigint[]) AS s (first, last)
			WHERE first >= b.first_unit AND first < b.first_unit + b.size)
		WHERE coupon_id = $1 AND kept > 0`, coupon, firsts, lasts)
	if err != nil {
		return fmt.Errorf("discard units of %s: %w", coupon, err)
	}
	return deleteCodes(ctx, tx, coupon, spans)
}

// Supply is what a coupon's batches add up to.
type Supply struct {
	Coupon    string
	Total     int64 // units, claimed or not
	Online    int64 // those in batches that are online
	Offline   int   // batches
	Withdrawn int   // batches that have been on sale and are not, deleted ones too
	Revision  int64 // rises whenever a batch goes online or offline
}

// Supplies returns the supply of each coupon that has a batch.
func Supplies(ctx context.Context, db store.Querier, coupons []string) (map[string]Supply, error) {
	rows, _ := db.Query(ctx, `
		SELECT coupon_id, sum(coalesce(kept, size))::bigint, coalesce(sum(size) FILTER (WHERE online), 0)::bigint,
			count(*) FILTER (WHERE NOT online AND deleted_at IS NULL), count(*) FILTER (WHERE NOT online AND revision > 0), sum(revision)::bigint
		FROM batches WHERE coupon_id = ANY($1) GROUP BY coupon_id`, coupons)
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Supply])
	if err != nil {
		return nil, fmt.Errorf("add up batches: %w", err)
	}
	supplies := make(map[string]Supply, len(list))
	for _, s := range list {
		supplies[s.Coupon] = s
	}
	return supplies, nil
}
