package store

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Part lends one kind of work a part of a pool's connections, so that the rest stay free for other work.
type Part struct {
	whole interface {
		Querier
		Beginner
	}
	places chan struct{}
}

// PartOf returns the nth part of a pool, which is at least one connection.
func PartOf(pool *pgxpool.Pool, n int) *Part {
	return &Part{whole: pool, places: make(chan struct{}, max(1, int(pool.Config().MaxConns)/n))}
}

// Part returns the nth part of p, which is at least one connection.
func (p *Part) Part(n int) *Part {
	return &Part{whole: p, places: make(chan struct{}, max(1, cap(p.places)/n))}
}

// enter waits for a place. If ctx ends first, the caller goes on without one, and the pool refuses it for the same reason.
func (p *Part) enter(ctx context.Context) (leave func()) {
	select {
	case p.places <- struct{}{}:
		return sync.OnceFunc(func() { <-p.places })
	case <-ctx.Done():
		return func() {}
	}
}

// Exec implements Querier.
func (p *Part) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	leave := p.enter(ctx)
	defer leave()
	return p.whole.Exec(ctx, sql, args...)
}

// Query implements Querier. The rows keep their place until they are closed.
func (p *Part) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	leave := p.enter(ctx)
	rows, err := p.whole.Query(ctx, sql, args...) //nolint:sqlclosecheck // the caller closes them
	if err != nil {
		leave()
	}
	return partRows{rows, leave}, err
}

// QueryRow implements Querier. The row keeps its place until it is scanned.
func (p *Part) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	leave := p.enter(ctx)
	return partRow{p.whole.QueryRow(ctx, sql, args...), leave}
}

// SendBatch implements Querier. The results keep their place until they are closed.
func (p *Part) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	leave := p.enter(ctx)
	return partResults{p.whole.SendBatch(ctx, batch), leave}
}

// Begin implements Beginner. The transaction keeps its place until it ends.
func (p *Part) Begin(ctx context.Context) (pgx.Tx, error) {
	leave := p.enter(ctx)
	tx, err := p.whole.Begin(ctx)
	if err != nil {
		leave()
		return nil, err
	}
	return partTx{tx, leave}, nil
}

type partRows struct {
	pgx.Rows
	leave func()
}

func (r partRows) Close() {
	defer r.leave()
	r.Rows.Close()
}

type partRow struct {
	pgx.Row
	leave func()
}

func (r partRow) Scan(into ...any) error {
	defer r.leave()
	return r.Row.Scan(into...)
}

type partResults struct {
	pgx.BatchResults
	leave func()
}

func (r partResults) Close() error {
	defer r.leave()
	return r.BatchResults.Close()
}

type partTx struct {
	pgx.Tx
	leave func()
}

func (tx partTx) Commit(ctx context.Context) error {
	defer tx.leave()
	return tx.Tx.Commit(ctx)
}

func (tx partTx) Rollback(ctx context.Context) error {
	defer tx.leave()
	return tx.Tx.Rollback(ctx)
}
