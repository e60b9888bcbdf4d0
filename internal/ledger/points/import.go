package points

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// Imported says what an import did.
type Imported struct {
	Users     int64 `json:"users" doc:"Users who were credited."`
	Points    int64 `json:"points" doc:"What they got in all."`
	Unchanged int64 `json:"unchanged" doc:"Lines that were imported before under this ref, or have a balance of 0."`
}

// Import credits each user in a file with their balance, once per ref: all of
// them, or none. seal runs last in the same transaction.
func Import(ctx context.Context, pool *pgxpool.Pool, file io.Reader, ref string, seal func(pgx.Tx, Imported) error) (done Imported, err error) {
	if err := CheckRef("ref", ref); err != nil {
		return done, err
	}
	staging, err := store.OpenStaging(ctx, pool, "line bigint", `user_id text COLLATE "C"`, "balance bigint")
	if err != nil {
		return done, err
	}
	defer staging.Close()

	var lines int64
	err = readOpenings(file, func(o opening) error {
		lines++
		return staging.Add(ctx, o.line, o.user, o.balance)
	})
	if err != nil {
		return done, err
	}
	if err := staging.Flush(ctx); err != nil {
		return done, err
	}
	err = staging.Tx(ctx, func(tx pgx.Tx) error {
		if err := vet(ctx, tx, lines); err != nil {
			return err
		}
		done, err = credit(ctx, tx, ref)
		if err != nil {
			return err
		}
		done.Unchanged = lines - done.Users
		return seal(tx, done)
	})
	return done, err
}

// vet refuses a file that names nobody, or somebody twice.
func vet(ctx context.Context, tx pgx.Tx, lines int64) error {
	if lines == 0 {
		return problem.New(problem.Invalid, "the file names no user; write lines like u1,50")
	}
	if _, err := tx.Exec(ctx, `ANALYZE staged`); err != nil {
		return fmt.Errorf("analyse balances: %w", err)
	}
	return refuseLines(ctx, tx, problem.Invalid, `
		SELECT format('line %s: it repeats the user of line %s', line, first)
		FROM (SELECT line, min(line) OVER (PARTITION BY user_id) AS first FROM staged) o
		WHERE line > first ORDER BY line LIMIT $1`, maxFlaws)
}

// credit looks for reused refs last, when it has waited for any import that races it.
func credit(ctx context.Context, tx pgx.Tx, ref string) (done Imported, err error) {
	err = tx.QueryRow(ctx, `
		WITH made AS (
			INSERT INTO point_entries (user_id, amount, kind, ref)
			SELECT user_id, balance, 'import', $1 FROM staged WHERE balance > 0 ORDER BY user_id
			ON CONFLICT DO NOTHING RETURNING user_id, amount
		), credited AS (
			INSERT INTO point_balances AS b SELECT user_id, amount FROM made ORDER BY user_id
			ON CONFLICT (user_id) DO UPDATE SET balance = b.balance + excluded.balance
		) SELECT count(*), coalesce(sum(amount), 0)::bigint FROM made`, ref).Scan(&done.Users, &done.Points)
	if err != nil {
		return done, fmt.Errorf("import balances: %w", err)
	}
	// Only a line that made no entry can disagree with one.
	return done, refuseLines(ctx, tx, problem.RefReused, `
		SELECT format('line %s: this ref gave the user %s already, not %s', line, amount, balance)
		FROM staged JOIN point_entries USING (user_id)
		WHERE (SELECT count(*) FROM staged) > $1 AND kind = 'import' AND ref = $2 AND amount <> balance
		ORDER BY line LIMIT $3`, done.Users, ref, maxFlaws)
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
