package audience

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
)

// Members returns a list's members, whose e-mail addresses are in lower case. It refuses a list that has more than most.
// The list cannot change until the transaction ends.
func Members(ctx context.Context, tx pgx.Tx, id string, most int64) ([]string, error) {
	if err := Require(ctx, tx, "audience", []string{id}); err != nil {
		return nil, err
	}
	var size int64
	if err := tx.QueryRow(ctx, `SELECT size FROM audiences WHERE id = $1 FOR SHARE`, id).Scan(&size); err != nil {
		return nil, fmt.Errorf("lock list %s: %w", id, err)
	}
	if size > most {
		return nil, problem.New(problem.Invalid, "{audience} may have at most %d users, and list %q has %d; split it", most, id, size)
	}
	rows, _ := tx.Query(ctx, `SELECT user_id FROM audience_members WHERE audience_id = $1 AND NOT `+isTrace, id)
	members, err := pgx.AppendRows(make([]string, 0, size), rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("read list %s: %w", id, err)
	}
	return members, nil
}
