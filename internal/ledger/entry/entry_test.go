package entry_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop has the line "c", whose draw is far ahead. Entries live in PostgreSQL alone, so it has no stock.
type shop struct{ *testshop.Shop }

func newShop(t *testing.T, options ...testshop.Option) shop {
	t.Parallel()
	s := shop{testshop.New(t)}
	s.Create("c", append([]testshop.Option{testshop.Line}, options...)...)
	return s
}

// apply submits applications that were judged by the coupon as it is now.
func (s shop) apply(applications ...entry.Application) []entry.Admission {
	s.T.Helper()
	for i := range applications {
		applications[i].Revision = s.Coupon("c").Revision
	}
	admissions, err := entry.Enter(s.T.Context(), s.DB, "c", applications, nil)
	s.Must(err)
	return admissions
}

func (s shop) withdraw(user string) {
	s.T.Helper()
	_, err := entry.Withdraw(s.T.Context(), s.DB, "c", user)
	s.Must(err)
}

func (s shop) line() *entry.Line {
	s.T.Helper()
	l, err := entry.ReadLine(s.T.Context(), s.DB, "c")
	s.Must(err)
	return l
}

func (s shop) wantEntrants(want int64) {
	s.T.Helper()
	if got := s.line().Entrants; got != want {
		s.T.Errorf("the line counts %d entrants, want %d", got, want)
	}
}

func TestAUserWhoAppliesOftenAtOnceHasOneEntry(t *testing.T) {
	s := newShop(t)
	ann := entry.Application{User: "ann", Revision: s.Coupon("c").Revision}
	answers := make([][]entry.Admission, 4)
	var group errgroup.Group
	for i := range answers {
		group.Go(func() (err error) {
			answers[i], err = entry.Enter(t.Context(), s.DB, "c", []entry.Application{ann, ann}, nil)
			return err
		})
	}
	s.Must(group.Wait())

	stored, made := s.Entries("c")[0], 0
	for _, a := range slices.Concat(answers...) {
		if a.ID != stored.ID {
			t.Errorf("the answer %+v is not the entry %s", a, stored.ID)
		}
		if a.New {
			made++
		}
	}
	if made != 1 {
		t.Errorf("%d answers call the entry new", made)
	}
	s.wantEntrants(1)
}

func TestEnteringAgainGivesNoBetterID(t *testing.T) {
	s := newShop(t)
	first := s.apply(entry.Application{User: "ann"})[0]
	s.withdraw("ann")
	s.withdraw("ann")
	s.wantEntrants(0)

	if again := s.apply(entry.Application{User: "ann"})[0]; !again.New || again.ID != first.ID {
		t.Errorf("the entry %s came back as %+v", first.ID, again)
	}
	s.wantEntrants(1)
}

func TestARefusedApplicationStillFindsTheEntryThatItRepeats(t *testing.T) {
	s := newShop(t)
	s.Enter("c", "ann")
	refusal := problem.New(problem.NotEligible, "not on the list")
	answers := s.apply(entry.Application{User: "ann", Refusal: refusal}, entry.Application{User: "bob", Refusal: refusal})

	if ann := answers[0]; ann.Refusal != nil || ann.Status != entry.Entered {
		t.Errorf("ann got %+v", ann)
	}
	s.WantRefusal(answers[1].Refusal, problem.NotEligible)
	s.wantEntrants(1)
}

func TestAnApplicationFromBeforeAnEditIsRefused(t *testing.T) {
	s := newShop(t)
	stale := entry.Application{User: "ann", Revision: s.Coupon("c").Revision}
	s.Edit("c", testshop.Paused)

	answers, err := entry.Enter(t.Context(), s.DB, "c", []entry.Application{stale}, nil)
	s.Must(err)
	if !errors.Is(answers[0].Refusal, entry.ErrEdited) {
		t.Errorf("got %+v, want %v", answers[0], entry.ErrEdited)
	}
}

func TestAnAddressHasNoMoreEntriesThanItsCap(t *testing.T) {
	s := newShop(t, func(d *coupon.Definition) { d.PerIPLimit = new(2) })
	fromHome := func(user string) entry.Application { return entry.Application{User: user, Address: 7} }
	s.Must(s.apply(fromHome("ann"))[0].Refusal)

	answers := s.apply(fromHome("bob"), fromHome("cat"))
	s.Must(answers[0].Refusal)
	s.WantRefusal(answers[1].Refusal, problem.CapReached)

	s.withdraw("ann")
	s.Must(s.apply(fromHome("cat"))[0].Refusal)
}

func TestNoEditChoosesWhoIsInTheDraw(t *testing.T) {
	s := newShop(t)
	s.Enter("c", "ann")
	start := *s.Coupon("c").StartsAt
	for _, c := range []struct {
		name    string
		edit    testshop.Option
		allowed bool
	}{
		{"a later draw", func(d *coupon.Definition) { d.StartsAt = new(start.Add(time.Hour)) }, true},
		{"an earlier draw", func(d *coupon.Definition) { d.StartsAt = new(start.Add(-time.Hour)) }, false},
		{"an end where there was none", func(d *coupon.Definition) { d.EndsAt = new(start.Add(time.Hour)) }, false},
		{"entries that open later", func(d *coupon.Definition) { d.EntriesOpenAt = new(start.Add(-time.Hour)) }, false},
		{"another allocation", func(d *coupon.Definition) { d.Allocation = coupon.Raffle }, false},
	} {
		edited := s.Coupon("c")
		c.edit(&edited.Definition)
		err := store.Tx(t.Context(), s.DB, func(tx pgx.Tx) error {
			l, err := entry.Lock(t.Context(), tx, "c", edited.Allocation)
			if err != nil {
				return err
			}
			return l.Revise(t.Context(), tx, &edited)
		})
		if c.allowed && err != nil || !c.allowed && problem.ReasonOf(err) != problem.WrongState {
			t.Errorf("%s: got the error %v", c.name, err)
		}
	}
}
