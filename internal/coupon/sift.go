package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store/crypt"
)

const (
	maxSkipsListed = 100

	ofArchived = `other_unit >= 0 AND other_coupon IN (SELECT id FROM coupons WHERE archived_at IS NOT NULL)`
)

// Report says what an upload added, or in a dry run would add.
type Report struct {
	ID         *int64   `json:"id,string" doc:"The new batch; null for a dry run and when nothing is new."`
	Online     bool     `json:"online"`
	DryRun     bool     `json:"dry_run"`
	Added      int64    `json:"added"`
	Duplicates int64    `json:"duplicates"`
	Expired    int64    `json:"expired" doc:"Rows that are skipped because their last day has passed."`
	Column     string   `json:"column,omitzero" doc:"The column that the codes were read from."`
	Ignored    []string `json:"ignored_columns" nullable:"false" doc:"The other columns, which ?keep= could name."`
	Sample     []string `json:"sample" nullable:"false"`
	SampleRows []Card   `json:"sample_rows" nullable:"false" doc:"The same codes, with all that a shopper would get."`
	Skipped    []Skip   `json:"skipped" nullable:"false" doc:"The first hundred rows that were skipped. Only the owner sees those that match a stored code."`
	problem.Advice
}

// Skip is a code that was left out.
type Skip struct {
	Line int    `json:"line"`
	Code string `json:"code"`
	Why  string `json:"why"`
}

// sift lists in `skipped` the staged codes that have expired, or repeat an earlier line
// or a stored code, and counts them in the report.
func (u *Upload) sift(ctx context.Context, tx pgx.Tx, r *Report) error {
	_, err := tx.Exec(ctx, `
		CREATE TEMP TABLE IF NOT EXISTS skipped (
			n bigint, line int, name text, code text, other_name text, other_code text, other_line int, other_coupon text COLLATE "C", other_unit bigint);
		TRUNCATE skipped;
		ANALYZE staged (n, lookup, earlier, number)`)
	if err != nil {
		return fmt.Errorf("sift codes: %w", err)
	}
	if u.detailed {
		err = tx.QueryRow(ctx, `WITH gone AS (
				INSERT INTO skipped (n, line, name, code) SELECT n, line, lookup || variant, code FROM staged WHERE `+u.validUntil+` <= now() RETURNING n)
			SELECT (SELECT count(*) FROM gone), min(`+u.validUntil+`) FROM staged WHERE `+u.validUntil+` > now()`).Scan(&r.Expired, &u.sellBy)
	}
	if err != nil {
		return fmt.Errorf("find expired codes: %w", err)
	}
	repeats, err := tx.Exec(ctx, `
		INSERT INTO skipped (n, line, name, code, other_name, other_code, other_line)
		SELECT n, line, lookup || variant, code, lookup || variant, other_code, other_line FROM (
			SELECT *, first_value(code) OVER same AS other_code, first_value(line) OVER same AS other_line, row_number() OVER same AS nth
			FROM staged WHERE lookup IN (SELECT lookup FROM staged WHERE NOT earlier GROUP BY lookup HAVING count(*) > 1)
				AND coalesce(`+u.validUntil+` > now(), true)
			WINDOW same AS (PARTITION BY lookup, variant ORDER BY n)
		) ranked WHERE nth > 1`)
	if err != nil {
		return fmt.Errorf("find repeated codes: %w", err)
	}
	stored, err := tx.Exec(ctx, `
		INSERT INTO skipped (n, line, name, code, other_name, other_code, other_coupon, other_unit)
		SELECT DISTINCT ON (s.n) s.n, s.line, s.lookup || s.variant, s.code, c.lookup || c.variant, c.code, c.coupon_id, c.unit
		FROM staged s JOIN codes c ON `+clash+` WHERE NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n)`)
	if err != nil {
		return fmt.Errorf("find stored codes: %w", err)
	}
	if _, err := tx.Exec(ctx, `ANALYZE skipped (n)`); err != nil {
		return fmt.Errorf("sift codes: %w", err)
	}
	r.Added = u.staged - r.Expired - repeats.RowsAffected() - stored.RowsAffected()
	if !u.Generated() {
		r.Duplicates = repeats.RowsAffected() + stored.RowsAffected()
	}
	return nil
}

// describe fills in the report's sample, skips and warnings, or refuses what would sell a code twice.
func (u *Upload) describe(ctx context.Context, tx pgx.Tx, r *Report) error {
	steps := []func(context.Context, pgx.Tx, *Report) error{u.sample, u.listSkips, u.warnOfSkips, u.refuseLookAlikes, u.warnOfEarlyEnds}
	if u.Generated() {
		steps = steps[:1]
	}
	for _, step := range steps {
		if err := step(ctx, tx, r); err != nil {
			return err
		}
	}
	return nil
}

// skippedPair is the SQL for the two codes of a row of skipped, each as a [Stored] without details. $1 is the upload's coupon.
const skippedPair = `$1::text, name, code, coalesce(other_coupon, $1), coalesce(other_name, ''), coalesce(other_code, '')`

// scanSkipped reads skippedPair, and then further columns. It reports whether the other code is the same in another letter case.
func scanSkipped(ring *crypt.Ring, row pgx.CollectableRow, further ...any) (text string, otherCase bool, err error) {
	var one, other Stored
	if err := row.Scan(append([]any{&one.Coupon, &one.Name, &one.Code, &other.Coupon, &other.Name, &other.Code}, further...)...); err != nil {
		return "", false, err
	}
	text, otherText, err := openPair(ring, one, other)
	return text, otherText != "" && otherText != text, err
}

func (u *Upload) listSkips(ctx context.Context, tx pgx.Tx, r *Report) (err error) {
	rows, _ := tx.Query(ctx, `
		SELECT `+skippedPair+`, line, CASE
			WHEN other_code IS NULL THEN 'expired already'
			WHEN other_coupon IS NULL THEN 'repeats line ' || other_line
			WHEN other_unit < 0 THEN 'already the shared code of coupon ' || other_coupon
			ELSE 'already in batch ' || (SELECT id FROM batches WHERE coupon_id = other_coupon AND first_unit <= other_unit ORDER BY first_unit DESC LIMIT 1)
				|| CASE WHEN other_coupon <> $1 THEN ' of coupon ' || other_coupon ELSE '' END
		END, coalesce(`+ofArchived+`, false)
		FROM (SELECT * FROM skipped WHERE other_coupon IS NULL OR NOT $3 ORDER BY n LIMIT $2) first ORDER BY n`, u.coupon.ID, maxSkipsListed, u.Discreet)
	r.Skipped, err = crypt.Collect(rows, func(ring *crypt.Ring, row pgx.CollectableRow) (s Skip, err error) {
		var otherCase, archived bool
		s.Code, otherCase, err = scanSkipped(ring, row, &s.Line, &s.Why, &archived)
		if otherCase {
			s.Why += ", in another letter case"
		}
		if archived {
			s.Why += ", which is archived: delete that batch to free its unclaimed codes"
		}
		return s, err
	})
	if err != nil {
		return fmt.Errorf("list skipped codes: %w", err)
	}
	return nil
}

// countOtherCases opens the skipped codes, since PostgreSQL cannot compare sealed ones.
func (u *Upload) countOtherCases(ctx context.Context, tx pgx.Tx) (count int64, err error) {
	rows, _ := tx.Query(ctx, `SELECT `+skippedPair+` FROM skipped WHERE other_code <> code`, u.coupon.ID)
	defer rows.Close()
	for rows.Next() {
		_, otherCase, err := scanSkipped(crypt.Of(rows), rows)
		if err != nil {
			return 0, err
		}
		if otherCase {
			count++
		}
	}
	return count, rows.Err()
}

func (u *Upload) warnOfSkips(ctx context.Context, tx pgx.Tx, r *Report) error {
	byCase, err := u.countOtherCases(ctx, tx)
	if err != nil {
		return fmt.Errorf("compare skipped codes: %w", err)
	}
	var elsewhere, archived int64
	err = tx.QueryRow(ctx, `SELECT count(*) FILTER (WHERE other_coupon <> $1), count(*) FILTER (WHERE `+ofArchived+`) FROM skipped`,
		u.coupon.ID).Scan(&elsewhere, &archived)
	if err != nil {
		return fmt.Errorf("count skipped codes: %w", err)
	}
	r.warn("duplicates", r.Duplicates, "Codes skipped as duplicates: %d.")
	r.warn("differ_in_case", byCase, "Codes skipped because they differ from another in letter case alone: %d. "+
		"If case matters in these codes, upload them to a coupon with case_sensitive: true.")
	r.warn("of_another_coupon", elsewhere, "Codes skipped because they belong to another coupon: %d. Check that this is the right file.")
	r.warn("of_archived_coupon", archived, "Codes skipped because an archived coupon still has them: %d. To free those that nobody claimed, delete their batch "+
		"(DELETE /v1/admin/coupons/{id}/batches/{batch}), and upload them again.")
	r.warn("expired", r.Expired, "Codes skipped because they have expired: %d.")
	return nil
}

func (r *Report) warn(code string, count int64, format string) {
	if count > 0 {
		r.Warn(code, "", format, count)
	}
}
