package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/kit/wire"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// books is a ledger with the coupon "c": ten codes, two shards, generation 1.
// Its queue entries are written by hand, to say what a faulty Redis might.
type books struct {
	t       *testing.T
	db      *testbed.Database
	rdb     *store.Redis
	drainer *ledger.Drainer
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

// head writes format 1 out, so that these tests also pin the stored format.
func head(kind byte, sequence int64, coupon string) []byte {
	e := wire.AppendInt(wire.AppendInt([]byte{1, kind}, 6, sequence), 6, 1_800_000_000_000)
	return wire.AppendInt(append(wire.AppendString(e, 1, coupon), 0), 4, 1)
}

func claims(coupon string, queued ...stock.QueuedClaim) []byte {
	e := wire.AppendInt(wire.AppendInt(append(head('c', 1, coupon), 1, 1), 6, 0), 4, 0)
	for _, c := range queued {
		e = append(wire.AppendString(wire.AppendInt(append(e, byte(c.Slot)), 6, c.Unit), 1, c.User), 1)
		e = append(wire.AppendInt(wire.AppendInt(e, 8, 0), 8, c.ID), 0)
	}
	return e
}

func one(id int64, user string, unit int64) []byte {
	return claims("c", stock.QueuedClaim{ID: id, User: user, Unit: unit})
}

func (b *books) drain(entries ...[]byte) {
	b.t.Helper()
	for _, e := range entries {
		b.must(testbed.Meddle(b.rdb).RPush(b.t.Context(), lane.Queue(), e).Err())
	}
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

const allClaims = `SELECT concat_ws(' ', id, status, reason) FROM claims ORDER BY id`

func TestReplayIsRecordedAndAnnouncedOnce(t *testing.T) {
	b := newBooks(t)
	b.drain(one(1, "ann", 0))
	b.drain(one(1, "ann", 0), one(2, "bob", 1), one(2, "bob", 1))
	b.want(allClaims, "1 confirmed", "2 confirmed")

	rows, err := feed.Read(t.Context(), b.db.Pool, 0)
	b.must(err)
	var heard []string
	for _, row := range rows {
		for c := range ledger.Changes(row) {
			heard = append(heard, fmt.Sprint(c.ID, " ", c.User, " ", c.From, " ", c.Status))
		}
	}
	if want := []string{"1 ann pending confirmed", "2 bob pending confirmed"}; !slices.Equal(heard, want) {
		t.Errorf("the feed has %q", heard)
	}
}

func TestClaimThatLosesToTheLedgerIsRejected(t *testing.T) {
	b := newBooks(t)
	b.drain(one(1, "ann", 0))
	b.drain(one(2, "bob", 0), one(3, "ann", 1), one(4, "cy", 2), one(5, "di", 2))
	b.want(allClaims, "1 confirmed", "2 rejected unit_taken", "3 rejected limit_reached", "4 confirmed", "5 rejected unit_taken")
	b.want(`SELECT suspect::text FROM layouts`, "true")
	b.want(`SELECT f ->> 'id' FROM shard_ops, json_array_elements(op -> 'frees') f ORDER BY 1`, "2", "3", "5")

	found, err := ledger.Find(t.Context(), b.db.Pool, []int64{1, 2})
	b.must(err)
	if found[0].Code == "" || found[1].Code != "" {
		t.Errorf("the winner and the loser are %+v", found)
	}
}

func TestLateDrainCannotUndoAReconcile(t *testing.T) {
	b := newBooks(t)
	b.drain(one(1, "ann", 0))
	b.raise("c", 1)
	b.drain(one(1, "ann", 0), one(2, "bob", 1))
	b.want(allClaims, "1 confirmed", "2 rejected lost")
}

func TestDrainWaitsForARaiseThatIsUnderWay(t *testing.T) {
	b := newBooks(t)
	tx, err := b.db.Pool.Begin(t.Context())
	b.must(err)
	defer tx.Rollback(t.Context())
	_, err = oplog.Raise(t.Context(), tx, oplog.Layout{Coupon: "c", Generation: 1}, 2)
	b.must(err)

	drained := make(chan struct{})
	go func() {
		defer close(drained)
		b.drain(one(1, "ann", 0))
	}()
	testbed.Eventually(t, "the drain waits or has written", func() (done bool) {
		b.must(b.db.Pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM claims) OR EXISTS (
			SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`).Scan(&done))
		return done
	})
	b.must(tx.Commit(t.Context()))
	<-drained
	b.want(allClaims, "1 rejected lost")
}

func TestProcessFrozenInTheMiddleOfACopyDoesNotKeepItsLane(t *testing.T) {
	b := newBooks(t)
	frozen, err := pgx.Connect(t.Context(), b.db.URL)
	b.must(err)
	defer frozen.Close(t.Context())
	_, err = frozen.Exec(t.Context(), fmt.Sprintf(`BEGIN; SELECT pg_advisory_xact_lock(%d, %d)`, store.AdvisoryLane, lane))
	b.must(err)
	frozen.PgConn().Frontend().Send(&pgproto3.Query{String: `COPY claims FROM STDIN`})
	b.must(frozen.PgConn().Frontend().Flush())

	b.must(testbed.Meddle(b.rdb).RPush(t.Context(), lane.Queue(), one(1, "ann", 0)).Err())
	testbed.Eventually(t, "the lane is drained", func() bool {
		more, err := b.drainer.Pass(t.Context(), lane)
		return !more && err == nil
	})
	b.want(allClaims, "1 confirmed")
}

func TestReleaseBecomesTheReceiversOpOnce(t *testing.T) {
	b := newBooks(t)
	release := func(sequence, first int64) []byte {
		return wire.AppendInt(wire.AppendInt(append(head('r', sequence, "c"), 1), 6, first), 6, 2)
	}
	b.drain(release(1, 0))
	b.drain(release(1, 0))
	b.must(store.Tx(t.Context(), b.db.Pool, func(tx pgx.Tx) error {
		_, err := coupon.TakeOffline(t.Context(), tx, "c", 1)
		return err
	}))
	b.drain(release(2, 4)) // its batch went offline while it travelled
	b.want(`SELECT shard || ' ' || (op ->> 'spans') FROM shard_ops WHERE op ->> 'kind' = 'add'`, `1 [{"first":0,"count":2}]`)
}

func TestBadEntriesHoldNothingUpAndCanBeReplayed(t *testing.T) {
	b := newBooks(t)
	overLimit, early := claims("c", stock.QueuedClaim{ID: 7, User: "eve", Slot: 1}), claims("later", stock.QueuedClaim{ID: 8, User: "fay"})
	b.drain(one(1, "ann", 0), []byte("junk"), one(5, "nul\x00", 5), overLimit, early, one(6, "cut", 6)[:40], one(2, "bob", 1))
	b.want(allClaims, "1 confirmed", "2 confirmed")

	letters, err := ledger.DeadLetters(t.Context(), b.db.Pool, page.Request{})
	b.must(err)
	if len(letters.Items) != 5 {
		t.Fatalf("dead letters: %+v", letters.Items)
	}
	b.create("later")
	b.raise("later", 0)
	for _, letter := range letters.Items {
		if err := b.drainer.Replay(t.Context(), letter.ID); (err == nil) != slices.Equal(letter.Entry, early) || err != nil && problem.ReasonOf(err) != problem.WrongState {
			t.Errorf("replaying %q gave %v", letter.Cause, err)
		}
	}
	b.want(allClaims, "1 confirmed", "2 confirmed", "8 confirmed")
	b.want(`SELECT count(*)::text FROM dead_letters`, "4")
}

func TestFreeUnitsAreTheGapsBetweenClaims(t *testing.T) {
	b := newBooks(t)
	b.drain(one(1, "ann", 0), one(2, "bob", 3), one(3, "cy", 4), one(4, "di", 9), one(5, "ann", 7)) // the last is over the limit, and its code is set aside
	free, err := ledger.FreeUnits(t.Context(), b.db.Pool, []coupon.Batch{{Coupon: "c", Size: 10}, {Coupon: "c", FirstUnit: 10, Size: 2}})
	if want := []stock.Span{{First: 1, Count: 2}, {First: 5, Count: 2}, {First: 8, Count: 1}, {First: 10, Count: 2}}; err != nil || !slices.Equal(free, want) {
		t.Errorf("free units are %v: %v", free, err)
	}
}
