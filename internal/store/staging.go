package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
)

const (
	// stageStep is how many rows are read before they are sent on, so that no
	// statement waits for a slow sender.
	stageStep    = 16_384
	closeTimeout = time.Second
)

// Staging is an upload in the temporary table "staged", on a connection of its
// own. Nobody else can see it, and nothing is left if the process dies.
type Staging struct {
	conn    *pgx.Conn
	columns []string
	unsent  [][]any
}

// OpenStaging creates the table from columns like "line int". The caller closes the Staging.
func OpenStaging(ctx context.Context, pool *pgxpool.Pool, columns ...string) (*Staging, error) {
	conn, err := connect(ctx, pool)
	if err != nil {
		return nil, fmt.Errorf("connect for an upload: %w", err)
	}
	s := &Staging{conn: conn}
	for _, column := range columns {
		name, _, _ := strings.Cut(column, " ")
		s.columns = append(s.columns, name)
	}
	// This setting makes the server abandon a long statement if the uploading process dies. A server that lacks
	// the setting only takes longer to notice.
	_, _ = conn.Exec(ctx, `SET client_connection_check_interval = '1s'`)
	_, err = conn.Exec(ctx, `CREATE TEMP TABLE staged (`+strings.Join(columns, ", ")+`)`)
	if err != nil {
		s.Close()
		if SQLState(err) == "42501" {
			return nil, problem.New(problem.Unavailable, "uploads need temporary tables, which the database's role may not create; GRANT TEMPORARY ON DATABASE to it")
		}
		return nil, fmt.Errorf("prepare an upload: %w", err)
	}
	return s, nil
}

// Add stages a row. Call Flush after the last.
func (s *Staging) Add(ctx context.Context, row ...any) error {
	s.unsent = append(s.unsent, row)
	if len(s.unsent) < stageStep {
		return nil
	}
	return s.Flush(ctx)
}

// Flush sends the rows that are waiting.
func (s *Staging) Flush(ctx context.Context) error {
	rows := s.unsent
	s.unsent = rows[:0]
	if _, err := s.conn.CopyFrom(ctx, pgx.Identifier{"staged"}, s.columns, pgx.CopyFromRows(rows)); err != nil {
		return fmt.Errorf("stage an upload: %w", err)
	}
	crashpoint.Reach("upload.staged")
	return nil
}

// Tx runs fn in a transaction that sees the table, and may take long.
func (s *Staging) Tx(ctx context.Context, fn func(pgx.Tx) error) error {
	return Tx(ctx, s.conn, func(tx pgx.Tx) error {
		if err := AllowLongStatements(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// Close discards what was staged.
func (s *Staging) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = s.conn.Close(ctx) // the server drops the table however the connection ends
}
