package discover

import (
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func (s *shop) checkIns(reward int64) CheckIns {
	return CheckIns{DB: s.db, Redis: s.rdb, Calendar: s.calendar, Points: reward}
}

func TestFiftyCheckInsAtOnceEarnOnce(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	var firsts atomic.Int64
	var crowd sync.WaitGroup
	for range 50 {
		crowd.Go(func() {
			card, first, err := s.checkIns(5).CheckIn(t.Context(), "u")
			if err != nil || !card.CheckedIn || card.Streak != 1 {
				t.Errorf("%+v, %v", card, err)
			}
			if first {
				firsts.Add(1)
			}
		})
	}
	crowd.Wait()
	if balance := s.count(`SELECT balance FROM point_balances`); firsts.Load() != 1 || balance != 5 {
		t.Errorf("%d were first, and the balance is %d", firsts.Load(), balance)
	}
	s.wantEveryKeyToExpire()
}

func TestCheckInsFollowTheShopsCalendar(t *testing.T) {
	s := newShop(t, "Europe/Berlin", "2024-01-01T00:00:00Z")
	for _, step := range []struct {
		at     string
		first  bool
		streak int
		days   []int
	}{
		{"2023-12-31T23:59:59+01:00", true, 1, []int{31}},
		{"2024-01-01T00:00:00+01:00", true, 2, []int{1}},
		{"2024-02-28T12:00:00+01:00", true, 1, []int{28}},
		{"2024-03-01T12:00:00+01:00", true, 1, []int{1}}, // the leap day was missed
		{"2024-03-30T23:59:00+01:00", true, 1, []int{1, 30}},
		{"2024-03-31T00:00:00+01:00", true, 2, []int{1, 30, 31}}, // a day of 23 hours
		{"2024-03-31T23:59:59+02:00", false, 2, []int{1, 30, 31}},
		{"2024-04-01T00:00:00+02:00", true, 3, []int{1}},
		{"2024-10-27T00:10:00+02:00", true, 1, []int{27}}, // and one of 25
		{"2024-10-27T23:50:00+01:00", false, 1, []int{27}},
		{"2024-10-28T00:00:00+01:00", true, 2, []int{27, 28}},
	} {
		s.now = instant(step.at)
		card, first, err := s.checkIns(1).CheckIn(t.Context(), "u")
		if err != nil || first != step.first || card.Streak != step.streak || !reflect.DeepEqual(card.Days, step.days) {
			t.Errorf("%+v: first %t, %+v, %v", step, first, card, err)
		}
	}
	if balance := s.count(`SELECT balance FROM point_balances`); balance != 9 {
		t.Errorf("nine days earned %d", balance)
	}
}

func TestAStreakLastsUntilADayIsMissed(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-02T10:00:00Z")
	s.exec(`INSERT INTO check_ins SELECT 'u', date '2027-03-01' - i FROM generate_series(0, 399) i`)
	if card := must(s.checkIns(0).Card(t.Context(), "u", "2027-02")); card.CheckedIn || card.Streak != 400 || len(card.Days) != 28 {
		t.Errorf("before today's check-in: %+v", card)
	}
	s.now = s.now.Add(24 * time.Hour)
	if card := must(s.checkIns(0).Card(t.Context(), "u", "")); card.Streak != 0 || !reflect.DeepEqual(card.Days, []int{1}) {
		t.Errorf("after a day without one: %+v", card)
	}
}

func TestCheckInsComeBackAfterAWipe(t *testing.T) {
	s := newShop(t, "UTC", "2027-01-30T10:00:00Z")
	for streak := 1; streak <= 4; streak++ {
		for _, wantFirst := range []bool{true, false} {
			s.wipe()
			if card, first, err := s.checkIns(0).CheckIn(t.Context(), "u"); err != nil || first != wantFirst || card.Streak != streak {
				t.Fatalf("day %d: first %t, %+v, %v", streak, first, card, err)
			}
		}
		s.now = s.now.Add(24 * time.Hour)
	}
	if entries := s.count(`SELECT count(*) FROM point_entries`); entries != 0 {
		t.Errorf("check-ins worth nothing made %d entries", entries)
	}
	s.exec(`ALTER TABLE check_ins RENAME TO out_of_reach`)
	if card, err := s.checkIns(0).Card(t.Context(), "u", ""); err != nil || card.Streak != 4 {
		t.Errorf("from the bitmaps alone: %+v, %v", card, err)
	}
}

func TestARepeatMendsACheckInThatMissedRedis(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	c := s.checkIns(5)
	rdb, proxy := s.throughProxy()
	c.Redis = rdb
	must(c.Card(t.Context(), "u", "")) // Redis now has the month without today
	proxy.Cut()
	if _, _, err := c.CheckIn(t.Context(), "u"); err == nil {
		t.Fatal("the caller was not told to ask again")
	}
	if card := must(c.Card(t.Context(), "u", "")); !card.CheckedIn {
		t.Errorf("without Redis: %+v", card)
	}
	card, first, err := s.checkIns(5).CheckIn(t.Context(), "u")
	if balance := s.count(`SELECT balance FROM point_balances`); err != nil || first || !card.CheckedIn || balance != 5 {
		t.Errorf("first %t, balance %d, %+v, %v", first, balance, card, err)
	}
}
