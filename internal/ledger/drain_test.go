package ledger_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestReplayIsRecordedAndAnnouncedOnce(t *testing.T) {
	b := newBooks(t)
	first, second := b.one(1, "ann", 0), b.one(2, "bob", 1)
	b.drain(first)
	b.drain(first, second, second)
	b.want(allClaims, "1 confirmed", "2 confirmed")
	b.want(suspects)

	rows, err := feed.Read(t.Context(), b.db.Pool, 0)
	b.must(err)
	var heard []string
	for _, row := range rows {
		for c := range ledger.ClaimChanges(row) {
			heard = append(heard, fmt.Sprint(c.ID, " ", c.User, " ", c.From, " ", c.Status))
		}
	}
	if want := []string{"1 ann pending confirmed", "2 bob pending confirmed"}; !slices.Equal(heard, want) {
		t.Errorf("the feed has %q", heard)
	}
}

func TestClaimThatLosesToTheLedgerIsRejected(t *testing.T) {
	b := newBooks(t)
	b.drain(b.one(1, "ann", 0))
	b.drain(b.one(2, "bob", 0), b.one(3, "ann", 1), b.one(4, "cy", 2), b.one(5, "di", 2))
	b.want(allClaims, "1 confirmed", "2 rejected unit_taken", "3 rejected limit_reached", "4 confirmed", "5 rejected unit_taken")
	b.want(suspects, "c")
	b.want(`SELECT op::text FROM shard_ops`) // to give those units back would sell them twice

	found, err := ledger.Find(t.Context(), b.db.Pool, []int64{1, 2})
	b.must(err)
	if found[0].Code == "" || found[1].Code != "" {
		t.Errorf("the winner and the loser are %+v", found)
	}
}

func TestLateDrainCannotUndoAReconcile(t *testing.T) {
	b := newBooks(t)
	b.drain(b.one(1, "ann", 0))
	b.raise("c", 1)
	b.drain(b.one(1, "ann", 0), b.one(2, "bob", 1))
	b.want(allClaims, "1 confirmed", "2 rejected lost")
	b.want(suspects)
	b.want(`SELECT sequence::text FROM shard_drains`)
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
		b.drain(b.one(1, "ann", 0))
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

	b.push(b.one(1, "ann", 0))
	testbed.Eventually(t, "the lane is drained", func() bool {
		more, err := b.drainer.Pass(t.Context(), lane)
		return !more && err == nil
	})
	b.want(allClaims, "1 confirmed")
}

func TestReleaseBecomesTheReceiversOpOnce(t *testing.T) {
	b := newBooks(t)
	release := func(first int64) stock.Item {
		e := b.next(stock.Release)
		e.Receiver, e.Number, e.Spans = 1, e.Sequence, []stock.Span{{First: first, Count: 2}}
		return e
	}
	first := release(0)
	b.drain(first)
	b.drain(first)
	b.takeOffline()
	b.drain(release(4)) // its batch went offline while it travelled
	b.want(suspects)
	b.want(`SELECT shard::text FROM shard_ops WHERE op ->> 'kind' = 'arrive'`, "1", "1")
	b.want(`SELECT shard || ' ' || (op ->> 'spans') FROM shard_ops WHERE op ->> 'kind' = 'add'`, `1 [{"first":0,"count":2}]`)
}

func TestBadItemsHoldNothingUpAndCanBeReplayed(t *testing.T) {
	b := newBooks(t)
	b.refuse("eve")
	first, refused, last := b.one(1, "ann", 0), b.one(7, "eve", 7), b.one(2, "bob", 1)
	early, cut := b.one(8, "fay", 0), b.one(6, "cut", 6)
	early.Shard.Coupon, cut.Raw = "later", cut.Encode()[:40]
	b.drain(first, stock.Item{Raw: "junk"}, b.one(5, "nul\x00", 5), refused, early, cut, last)
	b.want(allClaims, "1 confirmed", "2 confirmed")

	letters, err := ledger.DeadLetters(t.Context(), b.db.Pool, page.Request{})
	b.must(err)
	if len(letters.Items) != 5 {
		t.Fatalf("dead letters: %+v", letters.Items)
	}
	b.create("later")
	b.raise("later", 0)
	for _, letter := range letters.Items {
		if err := b.drainer.Replay(t.Context(), letter.ID); (err == nil) != (string(letter.Item) == early.Encode()) || err != nil && problem.ReasonOf(err) != problem.WrongState {
			t.Errorf("replaying %q gave %v", letter.Cause, err)
		}
	}
	b.want(allClaims, "1 confirmed", "2 confirmed", "8 confirmed")
	b.want(`SELECT count(*)::text FROM dead_letters`, "4")
}

func TestFreeUnitsAreTheGapsBetweenClaims(t *testing.T) {
	b := newBooks(t)
	b.drain(b.one(1, "ann", 0), b.one(2, "bob", 3), b.one(3, "cy", 4), b.one(4, "di", 9), b.one(5, "ann", 7)) // the last is over the limit
	free, err := ledger.FreeUnits(t.Context(), b.db.Pool, []coupon.Batch{{Coupon: "c", Size: 10}, {Coupon: "c", FirstUnit: 10, Size: 2}})
	if want := []stock.Span{{First: 1, Count: 2}, {First: 5, Count: 4}, {First: 10, Count: 2}}; err != nil || !slices.Equal(free, want) {
		t.Errorf("free units are %v: %v", free, err)
	}
}

func TestDeadLetterKeepsItsUnitUntilTheOperatorDecides(t *testing.T) {
	b := newBooks(t)
	b.refuse("eve")
	b.drain(b.one(1, "eve", 0), b.one(2, "eve", 1), b.one(3, "ann", 2))
	b.want(suspects)
	letters, err := ledger.DeadLetters(t.Context(), b.db.Pool, page.Request{})
	b.must(err)

	b.must(ledger.DiscardDeadLetter(t.Context(), b.db.Pool, letters.Items[0].ID))
	b.want(suspects, "c")
	b.raise("c", 1)
	b.exec(`ALTER TABLE claims DROP CONSTRAINT refusal`)
	b.must(b.drainer.Replay(t.Context(), letters.Items[1].ID))
	b.want(allClaims, "2 confirmed", "3 confirmed")
	b.want(suspects, "c")
}

func TestGapBetweenRunsIsNoticed(t *testing.T) {
	b := newBooks(t)
	b.drain(b.one(1, "ann", 0))
	b.one(2, "lost", 1)
	b.drain(b.one(3, "bob", 2))
	b.want(allClaims, "1 confirmed", "3 confirmed")
	b.want(suspects, "c")
}

func TestCutoffRejectsOnlyWhatComesAfterIt(t *testing.T) {
	b := newBooks(t)
	b.takeOffline()
	b.drain(b.one(1, "honest", 0))
	b.want(suspects)

	progress, err := oplog.ReadProgress(t.Context(), b.db.Pool, "c")
	b.must(err)
	b.must(oplog.CutOff(t.Context(), b.db.Pool, "c", progress["c"]))
	before, offline := b.one(2, "ann", 20), b.one(3, "bob", 1)
	offline.Op = progress["c"][0].LastOp
	b.drain(before, offline)
	b.want(allClaims, "1 confirmed", "2 rejected lost", "3 rejected lost")
}

// Each claim is drained alone, so the judge knows of the earlier ones only through PostgreSQL.
func TestFactsOfEarlierRunsReachTheJudge(t *testing.T) {
	round := func(allowance int64, limit int) stock.Round {
		return stock.Round{Start: 1, Next: 1 << 45, Allowance: allowance, Limit: limit}
	}
	for name, c := range map[string]struct {
		setUp  string
		terms  stock.Conditions
		second stock.Ticket
		want   string
		back   bool
	}{
		"slot":        {second: stock.Ticket{User: "ann"}, want: "confirmed"},
		"key":         {second: stock.Ticket{User: "ann", Key: "k"}, want: "rejected repeated"},
		"allowance":   {terms: stock.Conditions{Round: round(1, 0)}, second: stock.Ticket{User: "bob"}, want: "rejected sold_out"},
		"round limit": {terms: stock.Conditions{Round: round(9, 1)}, second: stock.Ticket{User: "ann"}, want: "rejected limit_reached"},
		"cap":         {terms: stock.Conditions{PerIPLimit: 1}, second: stock.Ticket{User: "bob", Address: 7}, want: "rejected cap_reached", back: true},
		"points": {
			setUp: `INSERT INTO point_balances (user_id, balance) VALUES ('ann', 15)`,
			terms: stock.Conditions{PointsCost: 10}, second: stock.Ticket{User: "ann"}, want: "rejected insufficient_points", back: true,
		},
		"last day": {
			setUp:  `UPDATE coupons SET detailed = true; UPDATE codes SET valid_until = '2001-01-01' WHERE unit = 1`,
			second: stock.Ticket{User: "bob"}, want: "rejected code_expired",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBooks(t)
			b.exec(c.setUp)
			c.terms.Limit, c.second.ID = 2, 2
			b.drain(b.under(c.terms, stock.Ticket{ID: 1, User: "ann", Key: "k", Address: 7}, 0))
			b.drain(b.under(c.terms, c.second, 1))
			b.want(allClaims, "1 confirmed", "2 "+c.want)
			b.want(`SELECT (count(*) = 1)::text FROM shard_ops WHERE op ->> 'spans' = '[{"first":1,"count":1}]'`, strconv.FormatBool(c.back))
		})
	}
}

func TestGroupIsKeptAcrossRuns(t *testing.T) {
	b := newBooks(t)
	b.create("d")
	b.raise("d", 0)
	b.exec(`UPDATE coupons SET "group" = 'g'`)
	terms := stock.Conditions{Limit: 1, Group: "g"}
	other := b.under(terms, stock.Ticket{ID: 1, User: "ann"}, 0)
	other.Shard.Coupon, b.sequence = "d", 0
	b.drain(other)
	b.drain(b.under(terms, stock.Ticket{ID: 2, User: "ann"}, 0))
	b.want(allClaims, "1 confirmed", "2 rejected limit_reached")
	b.want(`SELECT f ->> 'id' FROM shard_ops, json_array_elements(op -> 'frees') f`, "2")
	b.want(suspects)
}

func TestDrainLeavesALaneToWhoeverHasIt(t *testing.T) {
	b := newBooks(t)
	for _, claims := range []int64{1, 500} { // a long run takes the lane in a round trip of its own
		before := b.sequence
		for id := before + 1; id <= before+claims; id++ {
			b.push(b.one(id, fmt.Sprint("u", id), id))
		}
		b.change(func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), `SELECT pg_advisory_xact_lock($1, $2)`, store.AdvisoryLane, int(lane))
			if empty, err := b.drainer.DrainAll(t.Context(), lane); empty || err != nil {
				t.Errorf("empty is %t: %v", empty, err)
			}
			return err
		})
		b.want(`SELECT count(*)::text FROM claims`, fmt.Sprint(before))
		b.drain()
		b.want(`SELECT count(*)::text FROM claims WHERE holds`, fmt.Sprint(before+claims))
	}
}
