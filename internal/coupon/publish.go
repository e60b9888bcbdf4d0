package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

const topUpRounds = 20

// Generated reports whether the codes were made here, not sent.
func (u *Upload) Generated() bool { return u.generator != nil }

// DryRun returns the report that Publish would give, and stores nothing.
func (u *Upload) DryRun(ctx context.Context, online bool) (r Report, err error) {
	err = u.transact(ctx, func(tx pgx.Tx) error {
		r, err = u.examine(ctx, tx)
		return err
	})
	r.DryRun, r.Online = true, online && r.Added > 0
	return r, err
}

// Publish makes the new codes a batch, in one transaction. seal runs last in
// that transaction, and can refuse it. If nothing is new, there is no batch.
func (u *Upload) Publish(ctx context.Context, online bool, seal func(pgx.Tx, Report) error) (r Report, err error) {
	u.alone = u.coupon.CaseSensitive
	for {
		err = u.transact(ctx, func(tx pgx.Tx) error {
			r, err = u.publish(ctx, tx, online)
			if err != nil {
				return err
			}
			crashpoint.Reach("upload.publishing")
			return seal(tx, r)
		})
		state := store.SQLState(err)
		if state != store.UniqueViolation && state != store.LockNotAvailable || u.alone {
			return r, err
		}
		u.alone = true // an upload to another coupon has some of these codes
	}
}

func (u *Upload) transact(ctx context.Context, fn func(pgx.Tx) error) error {
	staged := u.staged
	return u.staging.Tx(ctx, func(tx pgx.Tx) error {
		err := fn(tx)
		if err != nil {
			u.staged = staged // codes generated in the transaction go with it
		}
		return err
	})
}

func (u *Upload) publish(ctx context.Context, tx pgx.Tx, online bool) (Report, error) {
	first, err := u.takeTurn(ctx, tx)
	if err != nil {
		return Report{}, err
	}
	r, err := u.examine(ctx, tx)
	if err != nil || r.Added == 0 {
		return r, err
	}
	if err := u.storeCodes(ctx, tx, first); err != nil {
		return r, err
	}

	// The slow part is over; only now is anything locked that a sale needs.
	ops, now, err := lockActive(ctx, tx, u.coupon.ID)
	if err != nil {
		return r, err
	}
	if now.Kind != u.coupon.Kind || now.CaseSensitive != u.coupon.CaseSensitive {
		return r, problem.New(problem.WrongState, "the coupon's kind or {case_sensitive} changed during the upload; send it again")
	}
	err = tx.QueryRow(ctx, `INSERT INTO batches (coupon_id, first_unit, size, online, revision, name, online_at)
		VALUES ($1, $2, $3, $4, $4::bool::int, $5, CASE WHEN $4 THEN clock_timestamp() END) RETURNING id, online`,
		u.coupon.ID, first, r.Added, online, u.Name).Scan(&r.ID, &r.Online)
	if err != nil {
		return r, fmt.Errorf("store a batch: %w", err)
	}
	if u.detailed {
		now, err = u.noteDetails(ctx, tx)
		if err != nil {
			return r, err
		}
		ops.SetTerms(now.Terms())
	}
	if online {
		ops.Add([]stock.Span{{First: first, Count: r.Added}})
	}
	return r, ops.Flush(ctx)
}

func (u *Upload) storeCodes(ctx context.Context, tx pgx.Tx, firstUnit int64) error {
	if u.coupon.Counted() {
		return nil
	}
	var batch pgx.Batch
	if !u.alone { // two uploads that waited for each other's codes would deadlock
		batch.Queue(store.BeImpatient)
	}
	batch.Queue(`
		INSERT INTO codes (coupon_id, unit, code, lookup, variant, loose, unpadded, details, valid_until)
		SELECT $1, $2 + row_number() OVER (ORDER BY n) - 1, code, lookup, variant, nullif(loose, lookup), nullif(number, loose), details, `+u.validUntil+`
		FROM staged s WHERE NOT earlier AND NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n)`, u.coupon.ID, firstUnit)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("store codes: %w", err)
	}
	return store.AllowLongStatements(ctx, tx)
}

// caseLock returns the statement that comes before storing codes. The unique index on codes
// cannot see that a case-sensitive code clashes with one that is not, so those are stored alone.
func caseLock(alone bool) string {
	if alone {
		return `SELECT pg_advisory_xact_lock($1, 0)`
	}
	return `SELECT pg_advisory_xact_lock_shared($1, 0)`
}

// takeTurn waits for the coupon's other uploads, or for all, and returns its next unit.
func (u *Upload) takeTurn(ctx context.Context, tx pgx.Tx) (first int64, err error) {
	var batch pgx.Batch
	batch.Queue(`SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryPublish, u.coupon.ID)
	batch.Queue(caseLock(u.alone), store.AdvisoryCase)
	batch.Queue(`SELECT coalesce(max(first_unit + size), 0) FROM batches WHERE coupon_id = $1`, u.coupon.ID).
		QueryRow(func(row pgx.Row) error { return row.Scan(&first) })
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, fmt.Errorf("wait for the turn to publish: %w", err)
	}
	return first, nil
}

// examine works out what is new. A generator draws again until that is as many
// codes as were asked for.
func (u *Upload) examine(ctx context.Context, tx pgx.Tx) (Report, error) {
	r := u.report

	if u.coupon.Counted() {
		r.Added = u.count
		return r, nil
	}
	now, err := crypt.Pin(ctx, tx)
	if err != nil {
		return r, err
	}
	if !u.keys.Covers(now) {
		return r, problem.New(problem.Busy, "the key for codes changed during the upload; send it again")
	}
	for range topUpRounds {
		if err := u.sift(ctx, tx, &r); err != nil {
			return r, err
		}
		if r.Added >= u.count {
			return r, u.describe(ctx, tx, &r)
		}
		if err := u.generate(ctx, u.count-r.Added); err != nil {
			return r, err
		}
	}
	return r, problem.New(problem.Invalid, "too many codes of this pattern exist already; use a longer pattern")
}
