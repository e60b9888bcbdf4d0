package discover

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

const launch = "2100-01-01T00:00:00Z"

func upcoming(d *coupon.Definition) { d.StartsAt = new(instant(launch)) }

func (s *shop) wishes() *Wishes {
	return NewWishes(s.db, s.rdb, catalog.New(s.db, s.rdb), s.calendar)
}

func TestWishesAreCountedOnceEach(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	s.create("c", upcoming)
	w := s.wishes()
	var crowd sync.WaitGroup
	for i := range 60 {
		crowd.Go(func() {
			if wish, _, err := w.Add(t.Context(), strconv.Itoa(i%20), "c"); err != nil || !wish.WishedAt.Equal(s.now) {
				t.Errorf("%+v, %v", wish, err)
			}
		})
	}
	crowd.Wait()
	for _, user := range []string{"1", "1", "a stranger"} {
		s.check(w.Remove(t.Context(), user, "c"))
	}
	if counts := must(w.Count(t.Context(), []string{"c"})); counts["c"] != 19 {
		t.Errorf("the counts are %v", counts)
	}
	s.wantEveryKeyToExpire()
}

func TestAWishListIsBounded(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	s.create("c", upcoming)
	s.exec(`INSERT INTO wishes SELECT 'u', i::text, now() FROM generate_series(1, $1::integer) i`, maxWishes)
	if _, _, err := s.wishes().Add(t.Context(), "u", "c"); problem.ReasonOf(err) != problem.LimitReached {
		t.Error(err)
	}
}

func TestASlowReaderDoesNotBringARemovedWishBack(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	s.create("c", upcoming)
	w, slow := s.wishes(), s.wishes()
	_, _, err := w.Add(t.Context(), "u", "c")
	s.check(err)
	s.wipe()

	rdb, proxy := s.throughProxy()
	slow.Redis = rdb
	deliver := proxy.Stall(fillWishes.Hash())
	var reading sync.WaitGroup
	reading.Go(func() { must(slow.timesOf(t.Context(), "u")) })
	testbed.Eventually(t, "the reader has read PostgreSQL", func() bool { return proxy.Faults() == 1 })
	s.check(w.Remove(t.Context(), "u", "c"))
	deliver()
	reading.Wait()
	if times := must(w.timesOf(t.Context(), "u")); len(times) != 0 {
		t.Errorf("%v", times)
	}
}

func TestEachWishGetsOneNoticeWhenItsCouponOpens(t *testing.T) {
	const wishers = remindStep + 10
	s := newShop(t, "UTC", launch)
	for _, id := range []string{"due", "paused", "archived", "over"} {
		s.create(id, upcoming)
	}
	s.exec(`INSERT INTO wishes SELECT i::text, 'due', now() FROM generate_series(1, $1::integer) i`, wishers)
	s.exec(`INSERT INTO wishes SELECT 'u', id, now() FROM coupons WHERE id <> 'due'`)
	s.exec(`UPDATE coupons SET starts_at = starts_at + interval '1 hour' WHERE id = 'due'`)
	s.exec(`UPDATE coupons SET paused = true WHERE id = 'paused'`)
	s.exec(`UPDATE coupons SET archived_at = now() WHERE id = 'archived'`)
	s.exec(`UPDATE coupons SET starts_at = NULL, ends_at = now() WHERE id = 'over'`)

	reminder := Reminder{DB: s.db, Redis: s.rdb, Calendar: s.calendar}
	want := func(when string, notices int64) {
		t.Helper()
		var workers sync.WaitGroup
		for range 3 {
			workers.Go(func() {
				for more := true; more; {
					more = must(reminder.Pass(t.Context()))
				}
			})
		}
		workers.Wait()
		all, distinct := s.count(`SELECT count(*) FROM notices`), s.count(`SELECT count(DISTINCT user_id) FROM notices`)
		if all != notices || distinct != notices {
			t.Fatalf("%s: %d notices for %d users, want %d", when, all, distinct, notices)
		}
	}
	want("at the time that was first planned", 0)

	s.now = s.now.Add(time.Hour)
	s.exec(`ALTER TABLE notices ADD CONSTRAINT broken CHECK (false)`)
	if _, err := reminder.Pass(t.Context()); err == nil {
		t.Fatal("a broken inbox took notices")
	}
	s.exec(`ALTER TABLE notices DROP CONSTRAINT broken`)
	want("at the new time", wishers)
	s.exec(`UPDATE coupons SET paused = false`)
	want("after the pause", wishers+1)
}
