package claim

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// forever is a patience that no test outlasts.
const forever = time.Hour

var (
	shard = stock.Shard{Coupon: "c"}
	lane  = shard.Lane()
)

// room is Waiters for the coupon "c", with no worker and no hints but those that a test gives.
type room struct {
	*Waiters
	t      *testing.T
	db     *pgxpool.Pool
	rdb    *store.Redis
	link   *testbed.FaultProxy // between the waiters and PostgreSQL
	worker *ledger.Drainer
	lastID int64
}

func newRoom(t *testing.T) *room {
	t.Parallel()
	ctx, db := t.Context(), testbed.Postgres(t)
	r := &room{t: t, db: db.Pool, rdb: testbed.Redis(t).Client, link: testbed.Proxy(t, db.Addr)}
	r.worker = ledger.NewDrainer(r.db, r.rdb, testbed.Logger(t))
	r.must(store.Tx(ctx, r.db, func(tx pgx.Tx) error {
		definition := coupon.Defaults()
		definition.Name = shard.Coupon
		if _, err := coupon.Create(ctx, tx, shard.Coupon, definition); err != nil {
			return err
		}
		_, err := oplog.Raise(ctx, tx, oplog.Layout{Coupon: shard.Coupon}, 1)
		return err
	}))
	linked, err := pgxpool.New(ctx, strings.Replace(db.URL, db.Addr, r.link.Addr, 1))
	r.must(err)
	t.Cleanup(linked.Close)
	r.Waiters = NewWaiters(WaitersConfig{DB: linked, Drainer: ledger.NewDrainer(linked, r.rdb, testbed.Logger(t)), Log: testbed.Logger(t), Max: 1})
	t.Cleanup(r.Close)
	return r
}

// byHand stops the loops, so that only the test looks claims up and tends the lanes.
func (r *room) byHand() *room {
	r.stop()
	r.running.Wait()
	return r
}

func (r *room) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// propose queues a claim, a millisecond later than the last.
func (r *room) propose() stock.LiveClaim {
	r.lastID++
	h := stock.LiveClaim{ID: r.lastID, ClaimedAt: time.UnixMilli(1_800_000_000_000 + r.lastID)}
	e := stock.Item{
		Kind: stock.Claims, Sequence: h.ID, At: h.ClaimedAt, Shard: shard, Generation: 1, Conditions: stock.Conditions{Limit: 1},
		Spans: []stock.Span{{First: h.ID, Count: 1}}, Claims: []stock.QueuedClaim{{Ticket: stock.Ticket{ID: h.ID, User: fmt.Sprint("u", h.ID)}}},
	}
	r.must(testbed.Meddle(r.rdb).RPush(r.t.Context(), lane.Queue(), e.Encode()).Err())
	return h
}

// work drains the lane as a worker would, and returns the hint that it publishes.
func (r *room) work() (hint string) {
	hub, heard := store.NewHub(r.rdb, stock.DrainedChannel), make(chan string, 1)
	defer hub.Close()
	hub.Hear(stock.DrainedChannel, func(message string) {
		if message != "" {
			heard <- message
		}
	})
	testbed.Eventually(r.t, "the hub listens", func() bool {
		return testbed.Meddle(r.rdb).PubSubNumSub(r.t.Context(), stock.DrainedChannel).Val()[stock.DrainedChannel] > 0
	})
	_, err := r.worker.DrainAll(r.t.Context(), lane)
	r.must(err)
	testbed.Eventually(r.t, "the hint is published", func() bool { return len(heard) > 0 })
	return <-heard
}

// jam keeps everybody from draining the lane.
func (r *room) jam() (free func()) {
	tx, err := r.db.Begin(r.t.Context())
	r.must(err)
	free = func() { tx.Rollback(context.Background()) }
	r.t.Cleanup(free)
	_, err = tx.Exec(r.t.Context(), `SELECT pg_advisory_xact_lock($1, $2)`, store.AdvisoryLane, int(lane))
	r.must(err)
	return free
}

func (r *room) waiting() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.lanes[lane].waiting)
}

// start returns once a wait has begun, or is over.
func (r *room) start(wait func(context.Context) ledger.Claim) chan ledger.Claim {
	r.t.Helper()
	before, told := r.waiting(), make(chan ledger.Claim, 1)
	go func() { told <- wait(r.t.Context()) }()
	testbed.Eventually(r.t, "the wait begins", func() bool { return r.waiting() > before || len(told) > 0 })
	return told
}

func (r *room) waitFor(h stock.LiveClaim, patience time.Duration) chan ledger.Claim {
	r.t.Helper()
	return r.start(func(ctx context.Context) ledger.Claim { return r.await(ctx, lane, h, false, patience) })
}

// want waits to be told of the claim with an id, or with zero that it is pending.
func (r *room) want(told chan ledger.Claim, id int64) {
	r.t.Helper()
	testbed.Eventually(r.t, "the wait ends", func() bool { return len(told) > 0 })
	if got := <-told; got.ID != id || (got.Status == ledger.Confirmed) != (id != 0) {
		r.t.Fatalf("told %+v, want claim %d", got, id)
	}
}

// look makes one look-up, after which so many still wait.
func (r *room) look(left int) {
	r.t.Helper()
	_, err := r.lookUp(r.t.Context())
	if got := r.waiting(); err != nil || got != left {
		r.t.Fatalf("%d still wait, want %d: %v", got, left, err)
	}
}

func (r *room) wantRecorded(h stock.LiveClaim) {
	r.t.Helper()
	testbed.Eventually(r.t, "the ledger has the claim", func() bool {
		found, err := ledger.Find(r.t.Context(), r.db, []int64{h.ID})
		return err == nil && found[0].ID == h.ID
	})
}

func TestHintEndsTheWaitOfThoseItCovers(t *testing.T) {
	r := newRoom(t).byHand()
	first := r.waitFor(r.propose(), forever)
	hint := r.work()
	second := r.waitFor(r.propose(), forever)
	later := r.work()
	for _, junk := range []string{"", "junk", "16:1800000000009", "-1:1800000000009"} {
		r.HearDrained(junk)
	}
	r.look(2)

	r.HearDrained(hint)
	r.look(1)
	r.want(first, 1)
	r.HearDrained(later)
	r.look(0)
	r.want(second, 2)
}

func TestHintThatComesBeforeTheWaitIsNotLost(t *testing.T) {
	r := newRoom(t).byHand()
	h := r.propose()
	r.HearDrained(r.work())
	r.must(stock.NewQueues(r.rdb).PushBarrier(r.t.Context(), lane, "token"))
	r.HearDrained(r.work())
	told := r.waitFor(h, forever)
	r.look(0)
	r.want(told, h.ID)
}

func TestHintIsNotTakenForTheLedgersWord(t *testing.T) {
	r := newRoom(t).byHand()
	h := r.propose()
	told := r.waitFor(h, forever)
	r.HearDrained(fmt.Sprint(int(lane), ":", h.ClaimedAt.UnixMilli()))
	r.look(1)
	r.HearDrained(r.work())
	r.look(0)
	r.want(told, h.ID)
}

func TestWaitEndsWithoutAHintOrAWorker(t *testing.T) {
	r := newRoom(t)
	unannounced := r.propose()
	r.work()
	r.want(r.waitFor(unannounced, forever), unannounced.ID)
	undrained := r.propose()
	r.want(r.waitFor(undrained, forever), undrained.ID)
}

func TestClaimThatWasToldAsPendingIsStillDrained(t *testing.T) {
	r := newRoom(t)
	free, h := r.jam(), r.propose()
	r.want(r.waitFor(h, 3*standInAfter), 0)
	free()
	r.wantRecorded(h)
	testbed.Eventually(t, "the waiters come to rest", func() bool { return r.drains.Waiting() == 0 && !r.tendLanes(time.Now()) })
}

// slowLedger lets something happen during each look-up.
type slowLedger struct {
	store.Querier
	meanwhile func()
}

func (s slowLedger) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	s.meanwhile()
	return s.Querier.SendBatch(ctx, batch)
}

func TestWaiterTimesOutWhileLookUpsAreSlow(t *testing.T) {
	r := newRoom(t).byHand()
	r.DB = slowLedger{r.DB, func() { r.tendLanes(time.Now()) }}
	told := r.waitFor(stock.LiveClaim{ID: 7}, 0)
	r.look(0)
	r.want(told, 0)
}

func TestWinnersHearAtOnceWhilePostgresIsDownAndAreRecordedAfterwards(t *testing.T) {
	r := newRoom(t)
	free := r.jam()
	caught := r.waitFor(r.propose(), forever)
	r.link.Cut()
	r.want(caught, 0)
	free()
	during := r.propose()
	r.want(r.waitFor(during, forever), 0)

	r.link.Mend()
	r.wantRecorded(during) // with nobody waiting for it
	testbed.Eventually(t, "a wait ends with its claim again", func() bool { return r.await(t.Context(), lane, during, true, forever).ID == during.ID })
}

func TestShopperBeyondMaxGetsOneLookUp(t *testing.T) {
	r := newRoom(t).byHand()
	inCrowd := func(h stock.LiveClaim) chan ledger.Claim {
		return r.start(func(ctx context.Context) ledger.Claim { return r.awaitInCrowd(ctx, lane, h, false) })
	}
	recorded := r.propose()
	r.work()
	waiting, repeating, queued := inCrowd(r.propose()), inCrowd(recorded), inCrowd(r.propose())
	backend := r.waitFor(r.propose(), forever)
	r.look(2)
	r.want(repeating, recorded.ID)
	r.want(queued, 0)
	if r.Crowd() != 1 {
		t.Errorf("the crowd is %d", r.Crowd())
	}

	r.HearDrained(r.work())
	r.look(0)
	r.want(waiting, 2)
	r.want(backend, 4)
	if r.Crowd() != 0 {
		t.Errorf("afterwards the crowd is %d", r.Crowd())
	}
}

func TestWaitEndsWithItsRequestOrWithClose(t *testing.T) {
	r := newRoom(t)
	r.jam()
	h := r.propose()
	gone, leave := context.WithCancel(t.Context())
	leaving, staying := r.start(func(context.Context) ledger.Claim { return r.await(gone, lane, h, false, forever) }), r.waitFor(h, forever)
	leave()
	r.want(leaving, 0)
	r.Close()
	r.want(staying, 0)
	r.want(r.waitFor(h, forever), 0)
}
