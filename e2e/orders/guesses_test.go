package orders

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/testbed"
)

// countingProcessor is the processor of another API instance. It counts its queries, and
// its filter makes a pass only when the test says so.
type countingProcessor struct {
	*order.Processor
	t       *testing.T
	filter  *order.CodeFilter
	queries atomic.Int64
}

func (s *shop) countingProcessor() *countingProcessor {
	d := &countingProcessor{t: s.t}
	config := s.DB.Pool.Config()
	config.ConnConfig.Tracer = d
	pool, err := pgxpool.NewWithConfig(s.t.Context(), config)
	equal(s.t, "open a pool", err, nil)
	s.t.Cleanup(pool.Close)
	rdb, log := s.Redis.Client, testbed.Logger(s.t)
	d.filter = order.NewCodeFilter(pool, rdb)
	drainer := ledger.NewDrainer(pool, rdb, log)
	d.Processor = order.NewProcessor(order.Config{DB: pool, Redis: rdb, Drainer: drainer, Filter: d.filter, Catalog: catalog.New(pool, rdb), Log: log})
	return d
}

func (d *countingProcessor) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	d.queries.Add(1)
	return ctx
}

func (*countingProcessor) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

// guess tries wrong codes one after another, which no batching can help with, and returns the queries made.
func (d *countingProcessor) guess(n int) int64 {
	before := d.queries.Load()
	for i := range n {
		_, err := d.Check(d.t.Context(), order.Code{Typed: fmt.Sprint("GUESS-", i)}, order.Order{})
		equal(d.t, "reason", problem.ReasonOf(err), problem.NotFound)
		_, err = d.filter.Pass(d.t.Context())
		equal(d.t, "pass", err, nil)
	}
	return d.queries.Load() - before
}

func (d *countingProcessor) wantFound(code string) {
	d.t.Helper()
	_, err := d.Check(d.t.Context(), order.Code{Typed: code}, order.Order{})
	equal(d.t, "check "+code, err, nil)
}

func TestGuessedCodesCostNextToNoQueries(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("old", "", 1000)
	s.claim("old", "a")
	d := s.countingProcessor()
	if queries := d.guess(3000); queries > 500 {
		t.Errorf("3000 guesses made %d queries", queries)
	} else {
		t.Logf("3000 guesses made %d queries", queries)
	}
	d.wantFound(" old-0")
}

func TestTheFilterNeverHidesANewCode(t *testing.T) {
	t.Parallel()
	s := open(t)
	d := s.countingProcessor()
	// The second does not fit into the first filter.
	for i, sale := range []struct {
		codes int
		then  func()
	}{{1, func() {}}, {70_000, func() {}}, {1, s.wipeRedis}, {1, s.Redis.Kill}} {
		id := fmt.Sprint("new", i)
		testbed.Eventually(t, "the filter stops guesses", func() bool { return d.guess(10) == 0 })
		s.Sale(id, "", sale.codes)
		code := s.get(s.claim(id, "a").ID).Code
		sale.then()
		d.wantFound(code)
	}
}

func TestAFloodOfUnknownClaimsSharesItsQueries(t *testing.T) {
	t.Parallel()
	const n = 2000
	d := open(t).countingProcessor()
	var asking sync.WaitGroup
	for id := range int64(n) {
		asking.Go(func() {
			if _, err := d.Pay(t.Context(), id+1, order.Order{}); problem.ReasonOf(err) != problem.NotFound {
				t.Errorf("want not_found; got %v", err)
			}
		})
	}
	asking.Wait()
	if queries := d.queries.Load(); queries > n/10 {
		t.Errorf("%d unknown claims made %d queries", n, queries)
	}
}
