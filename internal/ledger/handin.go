package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// ErrHandedIn means that more claims were handed in while a reconcile went on.
var ErrHandedIn = errors.New("claims were handed in meanwhile")

// Unrecorded returns the wins that PostgreSQL has neither in the ledger nor in a
// dead letter. One that was rejected as lost counts as unrecorded.
func Unrecorded(ctx context.Context, db store.Querier, wins []stock.Win) ([]stock.Win, error) {
	ids := make([]int64, len(wins))
	for i := range wins {
		ids[i] = wins[i].ID
	}
	var i int
	var missing []stock.Win
	rows, _ := db.Query(ctx, `SELECT n - 1 FROM unnest($1::bigint[]) WITH ORDINALITY AS w (id, n)
		WHERE (SELECT reason IS DISTINCT FROM $2 FROM claims WHERE id = w.id) IS NOT TRUE`, ids, ReasonLost)
	_, err := pgx.ForEachRow(rows, []any{&i}, func() error {
		missing = append(missing, wins[i])
		return nil
	})
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	buried := make(map[int64]bool)
	err = eachDeadEntry(ctx, db, func(e stock.Entry) {
		for _, c := range e.Claims {
			buried[c.ID] = true
		}
	})
	return slices.DeleteFunc(missing, func(w stock.Win) bool { return buried[w.ID] }), err
}

// HandIn stores wins of one coupon and generation, and calls for the reconcile that
// will record them. It is safe to repeat.
func HandIn(ctx context.Context, db store.Beginner, wins []stock.Win) error {
	coupon, entries := wins[0].Shard.Coupon, make([][]byte, len(wins))
	for i := range wins {
		entries[i] = wins[i].Entry()
	}
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		ops, err := oplog.Lock(ctx, tx, coupon)
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO hand_ins (coupon_id, generation, entries) VALUES ($1, $2, $3)`, coupon, wins[0].Generation, entries)
		if err != nil {
			return fmt.Errorf("hand in claims of %s: %w", coupon, err)
		}
		ops.Suspect = true
		return ops.Flush(ctx)
	})
}

// HandedIn returns the coupons with claims that were handed in and are not recorded yet.
func HandedIn(ctx context.Context, db store.Querier) (coupons []string, err error) {
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT coupon_id FROM hand_ins)`).Scan(&coupons); err != nil {
		return nil, fmt.Errorf("look for claims that were handed in: %w", err)
	}
	return coupons, nil
}

// RecordHandIns records what was handed in for a coupon whose shards are closed and
// settled. Nothing is on sale then, so the claims of earlier generations may come in too.
func (d *Drainer) RecordHandIns(ctx context.Context, closed oplog.Layout) error {
	for {
		var id int64
		var raws [][]byte
		err := d.db.QueryRow(ctx, `SELECT id, entries FROM hand_ins WHERE coupon_id = $1 ORDER BY generation DESC, id LIMIT 1`, closed.Coupon).Scan(&id, &raws)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read claims that were handed in: %w", err)
		}
		entries := make([]stock.Entry, len(raws))
		for i, raw := range raws {
			entries[i], _ = stock.ParseEntry(string(raw)) // an unreadable one is buried
		}
		err = d.commitOrSplit(ctx, source{lane: stock.Shard{Coupon: closed.Coupon}.Lane(), closed: &closed}, entries)
		if errors.Is(err, errLaneBusy) {
			continue
		}
		if err != nil {
			return err
		}
		if _, err := d.db.Exec(ctx, `DELETE FROM hand_ins WHERE id = $1`, id); err != nil {
			return fmt.Errorf("forget claims that were handed in: %w", err)
		}
	}
}

// readmit makes way for handed-in claims whose queue entries came too late.
func (r *recording) readmit(ctx context.Context, ids []int64) error {
	if r.layouts[r.closed.Coupon].Generation != r.closed.Generation {
		return oplog.ErrRaised
	}
	if _, err := r.tx.Exec(ctx, `DELETE FROM claims WHERE id = ANY($1) AND reason = $2`, ids, ReasonLost); err != nil {
		return fmt.Errorf("readmit lost claims: %w", err)
	}
	return nil
}
