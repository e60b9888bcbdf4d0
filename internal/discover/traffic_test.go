package discover

import (
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/testbed"
)

func (s *shop) traffic() Traffic { return Traffic{DB: s.db, Redis: s.rdb, Calendar: s.calendar} }

func (s *shop) funnel(days int) Funnel { return must(s.traffic().Funnel(s.t.Context(), "c", days)) }

func (s *shop) movePast() {
	for more := true; more; {
		more = must(s.traffic().MovePast(s.t.Context()))
	}
}

func TestVisitorsAreWithinTwoPercentAtAHundredThousand(t *testing.T) {
	const visitors = 100_000
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	s.create("c")
	// Two processes, and a fifth of the visitors come to both.
	for _, span := range [][2]int{{0, 60_000}, {40_000, visitors}} {
		counter := NewCounter(s.rdb, s.calendar)
		for i := span[0]; i < span[1]; i++ {
			counter.View("c", "user-"+strconv.Itoa(i))
		}
		must(counter.Flush(t.Context()))
	}
	got := s.funnel(1).Total
	t.Logf("%d visitors were counted as %d", visitors, got.Visitors)
	if got.Views != 120_000 || math.Abs(float64(got.Visitors)/visitors-1) > 0.02 {
		t.Errorf("%+v", got)
	}
	s.wantEveryKeyToExpire()
}

func TestAFlushCountsOnceWhateverBecomesOfIt(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	s.create("c")
	rdb, proxy := s.throughProxy()
	counter := NewCounter(rdb, s.calendar)

	counter.View("c", "a")
	counter.Attempt("c", nil)
	proxy.LoseReply("hset")
	must(counter.Flush(t.Context()))
	if proxy.Faults() != 1 {
		t.Fatal("no reply was lost")
	}

	counter.View("c", "b")
	proxy.Cut()
	if _, err := counter.Flush(t.Context()); err == nil {
		t.Fatal("a flush passed a cut connection")
	}
	proxy.Mend()
	counter.View("c", "c")
	testbed.Eventually(t, "a flush succeeds", func() bool {
		_, err := counter.Flush(t.Context())
		return err == nil
	})
	if got := s.funnel(1).Total; got != (Figures{Views: 3, Visitors: 3, Attempts: 1}) {
		t.Errorf("%+v", got)
	}
}

func TestOnlyTheSalesOwnAnswersAreAttempts(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	counter := NewCounter(s.rdb, s.calendar)
	for _, outcome := range []error{
		coupon.NotFound("c"), problem.New(problem.Unauthenticated, "no"), problem.New(problem.RateLimited, "no"), errors.New("a fault"),
	} {
		counter.Attempt("c", outcome)
	}
	must(counter.Flush(t.Context()))
	if _, remembered := counter.tallies.Load("c"); remembered || len(s.keys()) > 0 {
		t.Errorf("remembered: %t; keys: %q", remembered, s.keys())
	}
}

func TestAnAttemptAllocatesNothing(t *testing.T) {
	counter, id, soldOut := NewCounter(nil, Calendar{}), strconv.Itoa(12345), problem.New(problem.SoldOut, "no")
	allocations := testing.AllocsPerRun(100, func() {
		counter.Attempt(id, nil)
		counter.Attempt(id, soldOut)
	})
	if counted := counter.tallyOf(id).attempts.Load(); allocations != 0 || counted != 202 {
		t.Errorf("%v allocations, %d attempts", allocations, counted)
	}
}

func TestPastDaysMoveToPostgresAndOutliveAWipe(t *testing.T) {
	s := newShop(t, "Europe/Berlin", "2024-03-31T23:59:59+02:00")
	s.create("c")
	counter := NewCounter(s.rdb, s.calendar)
	view := func(visitors ...string) {
		for _, visitor := range visitors {
			counter.View("c", visitor)
		}
		must(counter.Flush(t.Context()))
	}
	counter.Attempt("c", nil)
	view("a", "a", "b")
	s.now = s.now.Add(time.Second)
	view("a")
	s.movePast()
	if s.count(`SELECT count(*) FROM traffic`) != 0 {
		t.Error("a day was moved before every process could flush")
	}

	march := DayFigures{"2024-03-31", Figures{Views: 3, Visitors: 2, Attempts: 1}}
	want := func(april Figures) {
		t.Helper()
		days := s.funnel(3).Days
		if days[0] != (DayFigures{Day: "2024-03-30"}) || days[1] != march || days[2] != (DayFigures{"2024-04-01", april}) {
			t.Errorf("%+v", days)
		}
	}
	want(Figures{Views: 1, Visitors: 1})
	s.now = s.now.Add(moveAfter)
	s.movePast()
	want(Figures{Views: 1, Visitors: 1})
	if rows, keys := s.count(`SELECT count(*) FROM traffic`), s.keys(); rows != 1 || len(keys) != 3 {
		t.Errorf("%d rows, and the keys %q", rows, keys)
	}

	// As if a worker had died while it removed the keys.
	s.check(s.rdb.SAdd(t.Context(), couponsKey(s.calendar.today()-1), "c", "unseen").Err())
	s.movePast()
	s.wipe()
	want(Figures{})
	if rows := s.count(`SELECT count(*) FROM traffic`); rows != 1 {
		t.Errorf("%d rows: zeroes were stored", rows)
	}
}

func TestClaimsFallOnTheShopsDays(t *testing.T) {
	s := newShop(t, "Europe/Berlin", "2024-10-28T12:00:00+01:00")
	s.create("c")
	for i, claim := range [][2]string{
		{"2024-10-26T23:59:59+02:00", "confirmed"},
		{"2024-10-27T00:00:00+02:00", "redeemed"},
		{"2024-10-27T12:00:00+01:00", "rejected"},
		{"2024-10-27T23:59:59+01:00", "held"},
		{"2024-10-28T00:00:00+01:00", "confirmed"},
	} {
		s.exec(`INSERT INTO claims (id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status)
			VALUES ($1, $1, $2, 0, 1, $3 <> 'rejected', false, 'c', $1::bigint::text, $3)`, i, instant(claim[0]), claim[1])
	}
	f := s.funnel(2)
	if f.Days[0].Figures != (Figures{Standing: 2, Claims: 2, Redemptions: 1}) || f.Total != (Figures{Standing: 3, Claims: 3, Redemptions: 1}) {
		t.Errorf("%+v", f)
	}
}
