package points

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const sampleSize = 3

// Request is a file of balances, and what to do with it.
type Request struct {
	File   *codefile.Reader
	Column string // with the balances; empty to find out
	Ref    string
	DryRun bool
}

// Imported says what an import did, or in a dry run would do.
type Imported struct {
	DryRun        bool     `json:"dry_run"`
	Users         int64    `json:"users" doc:"Users who were credited."`
	Points        int64    `json:"points" doc:"What they got in all."`
	Unchanged     int64    `json:"unchanged" doc:"Lines that were imported before under this ref, or have a balance of 0."`
	Column        string   `json:"column" doc:"The column that the users were read from."`
	BalanceColumn string   `json:"balance_column" doc:"The column that the points were read from."`
	Ignored       []string `json:"ignored_columns" nullable:"false"`
	Sample        []Line   `json:"sample" nullable:"false" doc:"The first lines, as they were read."`
	problem.Advice
}

// Line is one user of an import.
type Line struct {
	User   string `json:"user_id"`
	Points int64  `json:"points"`
}

// Import credits each user in a file with their balance, once per ref: all of
// them, or none. One transaction accepts the file, and seal runs last in it. The
// balances follow in steps, so that no claim waits long for one.
func Import(ctx context.Context, pool *pgxpool.Pool, r Request, seal func(pgx.Tx, Imported) error) (done Imported, err error) {
	if err := CheckRef("ref", r.Ref); err != nil {
		return done, err
	}
	done.BalanceColumn, err = useBalances(r.File, r.Column)
	if err != nil {
		return done, err
	}
	done.DryRun, done.Column, done.Ignored = r.DryRun, r.File.Column(), r.File.Labels(r.File.Unused()...)
	staging, err := store.OpenStaging(ctx, pool, "line bigint", `user_id text COLLATE "C"`, "balance bigint")
	if err != nil {
		return done, err
	}
	defer staging.Close()

	var lines int64
	err = readOpenings(r.File, func(o opening) error {
		if lines++; lines <= sampleSize {
			done.Sample = append(done.Sample, Line{o.user, o.balance})
		}
		return staging.Add(ctx, o.line, o.user, o.balance)
	})
	if err != nil {
		return done, err
	}
	if err := staging.Flush(ctx); err != nil {
		return done, err
	}
	err = staging.Tx(ctx, func(tx pgx.Tx) error {
		if err := vet(ctx, tx); err != nil {
			return err
		}
		done.Users, done.Points, err = accept(ctx, tx, r.Ref, r.DryRun)
		if err != nil {
			return err
		}
		done.Unchanged, done.Advice = lines-done.Users, r.File.Advice
		return seal(tx, done)
	})
	for more := err == nil && !r.DryRun; more; {
		crashpoint.Reach("import.accepted")
		more, err = CreditImports(ctx, pool)
	}
	return done, err
}

// vet refuses a file that names somebody twice.
func vet(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `ANALYZE staged`); err != nil {
		return fmt.Errorf("analyse balances: %w", err)
	}
	return refuseLines(ctx, tx, problem.Invalid, `
		SELECT format('line %s: it repeats the user of line %s', line, first)
		FROM (SELECT line, min(line) OVER (PARTITION BY user_id) AS first FROM staged) o
		WHERE line > first ORDER BY line LIMIT $1`, maxFlaws)
}

// accept notes the points that a ref has not given yet, or in a dry run only counts them. It locks no balance.
func accept(ctx context.Context, tx pgx.Tx, ref string, dryRun bool) (users, points int64, err error) {
	given := `(SELECT user_id, amount FROM point_entries WHERE kind = 'import' AND ref = $1 UNION ALL
		SELECT user_id, amount FROM point_imports WHERE ref = $1 UNION ALL
		SELECT line.user_id, amount FROM staged line, ` + erasedMovements("line.user_id", "import", "$1") + `) given`
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryImport, ref); err != nil {
		return 0, 0, fmt.Errorf("wait for an import with the same ref: %w", err)
	}
	err = refuseLines(ctx, tx, problem.RefReused, `
		SELECT format('line %s: this ref gave the user %s already, not %s', line, amount, balance)
		FROM staged JOIN `+given+` USING (user_id) WHERE amount <> balance ORDER BY line LIMIT $2`, ref, maxFlaws)
	if err != nil {
		return 0, 0, err
	}
	err = tx.QueryRow(ctx, `
		WITH due AS (SELECT user_id, balance FROM staged s WHERE balance > 0 AND NOT EXISTS (SELECT FROM `+given+` WHERE user_id = s.user_id)),
		noted AS (INSERT INTO point_imports SELECT user_id, $1, balance FROM due WHERE NOT $2 ORDER BY user_id)
		SELECT count(*), coalesce(sum(balance), 0)::bigint FROM due`, ref, dryRun).Scan(&users, &points)
	if err != nil {
		return 0, 0, fmt.Errorf("import balances: %w", err)
	}
	return users, points, nil
}

// CreditImports credits some users of the imports that were accepted, and reports whether it found any.
func CreditImports(ctx context.Context, db store.Beginner) (more bool, err error) {
	const creditStep = 2000
	err = store.Tx(ctx, db, func(tx pgx.Tx) error {
		credited, err := tx.Exec(ctx, `
			WITH due AS (
				DELETE FROM point_imports WHERE ctid = ANY (ARRAY(SELECT ctid FROM point_imports ORDER BY ref, user_id LIMIT $1 FOR UPDATE)) RETURNING *
			), made AS (
				INSERT INTO point_entries (user_id, amount, kind, ref) SELECT user_id, amount, 'import', ref FROM due
				ON CONFLICT DO NOTHING RETURNING user_id, amount
			), credited AS (
				INSERT INTO point_balances AS b SELECT user_id, sum(amount) FROM made GROUP BY user_id ORDER BY user_id
				ON CONFLICT (user_id) DO UPDATE SET balance = b.balance + excluded.balance
			) SELECT FROM due`, creditStep)
		more = credited.RowsAffected() > 0
		return err
	})
	if err != nil {
		return false, fmt.Errorf("credit imported points: %w", err)
	}
	return more, nil
}

// refuseLines turns the rows of a query, if it has any, into a refusal.
func refuseLines(ctx context.Context, db store.Querier, reason problem.Reason, sql string, args ...any) error {
	rows, _ := db.Query(ctx, sql, args...)
	flaws, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("check balances: %w", err)
	}
	return refuse(reason, flaws)
}
