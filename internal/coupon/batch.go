package coupon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// Batch is stock added in one go. It owns a range of the coupon's units.
type Batch struct {
	ID        int64      `json:"id,string"`
	Coupon    string     `json:"coupon_id" db:"coupon_id"`
	FirstUnit int64      `json:"-"`
	Size      int64      `json:"size"`
	Online    bool       `json:"online"`
	Revision  int64      `json:"-"` // how often it went online or offline
	CreatedAt time.Time  `json:"created_at"`
	OnlineAt  *time.Time `json:"-"` // when it first went online
	OfflineAt *time.Time `json:"-"` // when it last went offline; nil while it is online
	DeletedAt *time.Time `json:"-"`
	Name      string     `json:"name" doc:"Of the file that it came from, if that was told."`
}

// Span returns the batch's units.
func (b Batch) Span() stock.Span { return stock.Span{First: b.FirstUnit, Count: b.Size} }

const batchColumns = `id, coupon_id, first_unit, size, online, revision, created_at, online_at, offline_at, deleted_at, name`

// GetBatch returns one of a coupon's batches, unless it is deleted.
func GetBatch(ctx context.Context, db store.Querier, coupon string, id int64) (Batch, error) {
	b, err := queryOne[Batch](ctx, db, `SELECT `+batchColumns+` FROM batches WHERE coupon_id = $1 AND id = $2 AND deleted_at IS NULL`, coupon, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return b, problem.New(problem.NotFound, "coupon %q has no batch %d", coupon, id)
	}
	return b, err
}

// ListBatches returns a coupon's batches, oldest first.
func ListBatches(ctx context.Context, db store.Querier, coupon string, req page.Request) (page.Page[Batch], error) {
	after, err := page.After(req, int64(-1))
	if err != nil {
		return page.Page[Batch]{}, err
	}
	batches, err := queryAll[Batch](ctx, db, `SELECT `+batchColumns+` FROM batches
		WHERE coupon_id = $1 AND first_unit > $2 AND deleted_at IS NULL ORDER BY first_unit LIMIT $3`, coupon, after, req.Fetch())
	return page.Of(req, batches, func(b Batch) int64 { return b.FirstUnit }), err
}

// AllBatches returns a coupon's batches, deleted ones too, oldest first.
func AllBatches(ctx context.Context, db store.Querier, coupon string) ([]Batch, error) {
	return queryAll[Batch](ctx, db, `SELECT `+batchColumns+` FROM batches WHERE coupon_id = $1 ORDER BY first_unit`, coupon)
}

// OnlineBatches returns the batches that are on sale, oldest first.
func OnlineBatches(ctx context.Context, db store.Querier, coupon string) ([]Batch, error) {
	return queryAll[Batch](ctx, db, `SELECT `+batchColumns+` FROM batches WHERE coupon_id = $1 AND online ORDER BY first_unit`, coupon)
}

// TakeOffline takes a batch off sale. Claims already made stand.
func TakeOffline(ctx context.Context, tx pgx.Tx, coupon string, id int64) (Batch, error) {
	ops, err := oplog.Lock(ctx, tx, coupon)
	if err != nil {
		return Batch{}, err
	}
	b, err := GetBatch(ctx, tx, coupon, id)
	if err != nil || !b.Online {
		return b, err
	}
	b, err = setOnline(ctx, tx, id, false)
	if err != nil {
		return b, err
	}
	ops.Remove(b.Span())
	return b, ops.Flush(ctx)
}

// FreeUnits returns the units of batches that no claim in the ledger holds.
type FreeUnits func(ctx context.Context, db store.Querier, batches []Batch) ([]stock.Span, error)

// PutOnline puts the free units of a batch on sale. Since the batch was seen,
// its removal from Redis must have been applied and the queues settled: only
// then does the ledger know all its claims.
func PutOnline(ctx context.Context, tx pgx.Tx, seen Batch, free FreeUnits) (Batch, error) {
	ops, _, err := lockActive(ctx, tx, seen.Coupon)
	if err != nil {
		return Batch{}, err
	}
	b, err := GetBatch(ctx, tx, seen.Coupon, seen.ID)
	if err != nil || b.Online {
		return b, err
	}
	if b.Revision != seen.Revision {
		return b, errBatchMoved
	}
	spans, err := free(ctx, tx, []Batch{b})
	if err != nil {
		return b, err
	}
	b, err = setOnline(ctx, tx, b.ID, true)
	if err != nil {
		return b, err
	}
	ops.Add(spans)
	return b, ops.Flush(ctx)
}

var errBatchMoved = problem.New(problem.Busy, "someone else changed this batch meanwhile; look at it and try again")

// DeleteBatch removes the free codes of an offline batch, on the same condition
// as PutOnline. It returns how many units went.
func DeleteBatch(ctx context.Context, tx pgx.Tx, seen Batch, free FreeUnits) (int64, error) {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return 0, err
	}
	// Deleting millions of codes takes a while, so the coupon's ops are locked
	// only afterwards, for what claims have given back meanwhile.
	if _, err := deleteFreeCodes(ctx, tx, seen, free); err != nil {
		return 0, err
	}
	if _, err := oplog.Lock(ctx, tx, seen.Coupon); err != nil {
		return 0, err
	}
	b, err := GetBatch(ctx, tx, seen.Coupon, seen.ID)
	if err != nil {
		return 0, err
	}
	if b.Online || b.Revision != seen.Revision {
		return 0, errBatchMoved
	}
	gone, err := deleteFreeCodes(ctx, tx, b, free)
	if err != nil {
		return 0, err
	}
	if _, err := tx.Exec(ctx, `UPDATE batches SET deleted_at = now(), kept = size - $2 WHERE id = $1`, b.ID, gone); err != nil {
		return 0, fmt.Errorf("delete batch %d: %w", b.ID, err)
	}
	return gone, nil
}

func deleteFreeCodes(ctx context.Context, tx pgx.Tx, b Batch, free FreeUnits) (int64, error) {
	spans, err := free(ctx, tx, []Batch{b})
	if err != nil {
		return 0, err
	}
	return stock.Units(spans), deleteCodes(ctx, tx, b.Coupon, spans)
}

func setOnline(ctx context.Context, tx pgx.Tx, id int64, online bool) (Batch, error) {
	return queryOne[Batch](ctx, tx, `UPDATE batches SET online = $2, revision = revision + 1,
		online_at = coalesce(online_at, clock_timestamp()), offline_at = CASE WHEN NOT $2 THEN clock_timestamp() END
		WHERE id = $1 RETURNING `+batchColumns, id, online)
}

// DoubtFreshBatches treats a coupon's batches that have never been online as if they
// had gone online and offline again. They may have, in a time that PostgreSQL has lost.
func DoubtFreshBatches(ctx context.Context, tx pgx.Tx, coupon string) error {
	if _, err := tx.Exec(ctx, `UPDATE batches SET revision = 2 WHERE coupon_id = $1 AND revision = 0`, coupon); err != nil {
		return fmt.Errorf("doubt the fresh batches of %s: %w", coupon, err)
	}
	return nil
}

// Sample returns the first few codes of a batch.
func Sample(ctx context.Context, db store.Querier, b Batch) ([]string, error) {
	return firstCodes(ctx, db, b.Coupon, b.Span(), sampleSize)
}

// CodesOf returns the codes of a batch, in order.
func CodesOf(ctx context.Context, db store.Querier, b Batch) ([]string, error) {
	return CodesIn(ctx, db, b.Coupon, b.Span())
}
