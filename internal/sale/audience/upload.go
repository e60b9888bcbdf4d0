package audience

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const sampleSize = 3

// Report says what an upload stored, or in a dry run would store.
type Report struct {
	ID         string   `json:"id"`
	DryRun     bool     `json:"dry_run"`
	Size       int64    `json:"size"`
	Duplicates int64    `json:"duplicates"`
	Replaced   int64    `json:"replaced" doc:"The size of the list before; 0 if it is new."`
	New        bool     `json:"-"` // erasures can leave a list empty, so Replaced does not tell
	Column     string   `json:"column,omitzero" doc:"The column that the users were read from."`
	Ignored    []string `json:"ignored_columns" nullable:"false"`
	Sample     []string `json:"sample" nullable:"false"`
	problem.Advice
}

// Upload is a list that has been staged and is not yet stored.
type Upload struct {
	staging *store.Staging
	staged  int64
	report  Report
}

// Stage reads the whole of a file of users. The caller closes the Upload.
func Stage(ctx context.Context, pool *pgxpool.Pool, id string, file *codefile.Reader) (*Upload, error) {
	staging, err := store.OpenStaging(ctx, pool, "bucket smallint", `user_id text COLLATE "C"`)
	if err != nil {
		return nil, err
	}
	u := &Upload{staging: staging, report: Report{ID: id, Column: file.Column(), Ignored: file.Labels(file.Unused()...)}}
	if err := u.fill(ctx, file); err != nil {
		u.Close()
		return nil, err
	}
	u.report.Advice = file.Advice
	return u, nil
}

// Close discards what was staged.
func (u *Upload) Close() { u.staging.Close() }

func (u *Upload) fill(ctx context.Context, file *codefile.Reader) error {
	err := file.Each(func(user codefile.Record) error {
		if len(u.report.Sample) < sampleSize {
			u.report.Sample = append(u.report.Sample, user.Text)
		}
		u.staged++
		member := memberOf(user.Text)
		return u.staging.Add(ctx, bucketOf(member), member)
	})
	if err != nil {
		return err
	}
	return u.staging.Flush(ctx)
}

// DryRun returns the report that Store would give, and stores nothing.
func (u *Upload) DryRun(ctx context.Context) (Report, error) {
	r := u.report
	err := u.staging.Tx(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT count(DISTINCT user_id), coalesce((SELECT size FROM audiences WHERE id = $1), 0) FROM staged`,
			r.ID).Scan(&r.Size, &r.Replaced)
	})
	if err != nil {
		return r, fmt.Errorf("count users: %w", err)
	}
	r.DryRun, r.Duplicates = true, u.staged-r.Size
	return r, nil
}

// Store makes the staged users the list, in one transaction, in which seal runs
// last. The list is in force once a Mirror has loaded it.
func (u *Upload) Store(ctx context.Context, seal func(pgx.Tx, Report) error) (r Report, err error) {
	err = u.staging.Tx(ctx, func(tx pgx.Tx) error {
		r, err = u.replace(ctx, tx)
		if err != nil {
			return fmt.Errorf("store list %s: %w", r.ID, err)
		}
		return seal(tx, r)
	})
	return r, err
}

func (u *Upload) replace(ctx context.Context, tx pgx.Tx) (Report, error) {
	r := u.report
	// The row's lock makes uploads of one list take turns. Only a row that was inserted has no xmax.
	err := tx.QueryRow(ctx, `INSERT INTO audiences (id, version, size) VALUES ($1, `+firstVersion+`, 0)
		ON CONFLICT (id) DO UPDATE SET `+changed+` RETURNING size, xmax = 0`, r.ID).Scan(&r.Replaced, &r.New)
	if err != nil {
		return r, err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM audience_members WHERE audience_id = $1 AND NOT `+isTrace, r.ID); err != nil {
		return r, err
	}
	added, err := tx.Exec(ctx, `INSERT INTO audience_members (audience_id, bucket, user_id)
		SELECT DISTINCT ON (bucket, user_id) $1::text, bucket, user_id FROM staged ORDER BY bucket, user_id`, r.ID)
	if err != nil {
		return r, err
	}
	r.Size, r.Duplicates = added.RowsAffected(), u.staged-added.RowsAffected()
	_, err = tx.Exec(ctx, `UPDATE audiences SET size = $2 WHERE id = $1`, r.ID, r.Size)
	return r, err
}
