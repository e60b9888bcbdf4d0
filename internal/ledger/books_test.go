package ledger_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// books is a ledger with the coupon "c": ten codes, two shards, generation 1.
// Its queue items are written by hand, to say what a faulty Redis might.
type books struct {
	t       *testing.T
	db      *testbed.Database
	rdb     *store.Redis
	drainer *ledger.Drainer

	sequence int64
}

const lane = stock.Lane(0)

func newBooks(t *testing.T) *books {
	t.Parallel()
	b := &books{t: t, db: testbed.Postgres(t), rdb: testbed.Redis(t).Client}
	b.drainer = ledger.NewDrainer(b.db.Pool, b.rdb, testbed.Logger(t))
	c := b.create("c")
	upload, err := coupon.Stage(t.Context(), b.db.Pool, c, strings.NewReader(`{"generate": {"count": 10}}`), coupon.Reading{})
	b.must(err)
	defer upload.Close()
	_, err = upload.Publish(t.Context(), true, func(pgx.Tx, coupon.Report) error { return nil })
	b.must(err)
	b.raise("c", 0)
	return b
}

func (b *books) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *books) create(id string) (c coupon.Coupon) {
	d := coupon.Defaults()
	d.Name = id
	b.must(store.Tx(b.t.Context(), b.db.Pool, func(tx pgx.Tx) (err error) {
		c, err = coupon.Create(b.t.Context(), tx, id, d)
		return err
	}))
	return c
}

func (b *books) raise(id string, from int64) {
	b.must(store.Tx(b.t.Context(), b.db.Pool, func(tx pgx.Tx) error {
		_, err := oplog.Raise(b.t.Context(), tx, oplog.Layout{Coupon: id, Generation: from}, 2)
		return err
	}))
}

// next returns the next item of the first shard of "c", as a sound one would number it.
func (b *books) next(kind stock.Kind) stock.Item {
	b.sequence++
	return stock.Item{Kind: kind, Sequence: b.sequence, At: time.Now(), Shard: stock.Shard{Coupon: "c"}, Generation: 1}
}

func (b *books) under(terms stock.Conditions, ticket stock.Ticket, unit int64) stock.Item {
	e := b.next(stock.Claims)
	e.Conditions, e.Spans, e.Claims = terms, []stock.Span{{First: unit, Count: 1}}, []stock.QueuedClaim{{Ticket: ticket}}
	return e
}

func (b *books) one(id int64, user string, unit int64) stock.Item {
	return b.under(stock.Conditions{Limit: 1}, stock.Ticket{ID: id, User: user}, unit)
}

// push queues items. One that has Raw bytes goes in as those.
func (b *books) push(items ...stock.Item) {
	b.t.Helper()
	for _, e := range items {
		b.must(testbed.Meddle(b.rdb).RPush(b.t.Context(), lane.Queue(), cmp.Or(e.Raw, e.Encode())).Err())
	}
}

func (b *books) change(fn func(pgx.Tx) error) {
	b.t.Helper()
	b.must(store.Tx(b.t.Context(), b.db.Pool, fn))
}

func (b *books) drain(items ...stock.Item) {
	b.t.Helper()
	b.push(items...)
	for more := true; more; {
		var err error
		more, err = b.drainer.Pass(b.t.Context(), lane)
		b.must(err)
	}
}

func (b *books) want(sql string, want ...string) {
	b.t.Helper()
	rows, _ := b.db.Pool.Query(b.t.Context(), sql)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	b.must(err)
	if !slices.Equal(got, want) {
		b.t.Errorf("%s\n got %q\nwant %q", sql, got, want)
	}
}

const (
	allClaims = `SELECT concat_ws(' ', id, status, reason) FROM claims ORDER BY id`
	suspects  = `SELECT coupon_id FROM layouts WHERE suspect`
)

func (b *books) takeOffline() {
	b.change(func(tx pgx.Tx) error {
		_, err := coupon.TakeOffline(b.t.Context(), tx, "c", 1)
		return err
	})
}

func (b *books) exec(sql string) {
	b.t.Helper()
	_, err := b.db.Pool.Exec(b.t.Context(), sql)
	b.must(err)
}

// refuse makes PostgreSQL refuse a user's claims, until the constraint "refusal" is dropped.
func (b *books) refuse(user string) {
	b.exec(`ALTER TABLE claims ADD CONSTRAINT refusal CHECK (user_id <> '` + user + `')`)
}
