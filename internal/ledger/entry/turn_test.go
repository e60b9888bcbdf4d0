package entry_test

import (
	"errors"
	"slices"
	"testing"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
)

// newDrawnShop has three entries that wait for their turn.
func newDrawnShop(t *testing.T) shop {
	s := newShop(t)
	s.Enter("c", "ann", "bob", "cat")
	s.startAndDraw()
	return s
}

func (s shop) head() *entry.Window {
	s.T.Helper()
	head, err := s.line().Head(s.T.Context(), s.DB)
	s.Must(err)
	return &head
}

// changeFirst stores a change to the first entry of a head that may have been read a while ago.
func (s shop) changeFirst(head *entry.Window, change func(*entry.Entry)) error {
	before := slices.Clone(head.Entries)
	change(&head.Entries[0])
	return head.Store(s.T.Context(), s.DB, before, 0)
}

func call(claim int64) func(*entry.Entry) { return func(e *entry.Entry) { e.ClaimID = claim } }

func skip(e *entry.Entry) { e.Status, e.Reason = entry.Skipped, "not_eligible" }

func (s shop) wantMoved(err error) {
	s.T.Helper()
	if !errors.Is(err, entry.ErrMoved) {
		s.T.Errorf("got %v, want %v", err, entry.ErrMoved)
	}
}

// wantNews checks the statuses that the feed has announced.
func (s shop) wantNews(want ...entry.Status) {
	s.T.Helper()
	rows, err := feed.Read(s.T.Context(), s.DB, 0)
	s.Must(err)
	var got []entry.Status
	for _, row := range rows {
		for _, change := range entry.Changes(row) {
			got = append(got, change.Status)
		}
	}
	if !slices.Equal(got, want) {
		s.T.Errorf("the feed has %q, want %q", got, want)
	}
}

func TestAnEntryIsCalledForOneClaimOnly(t *testing.T) {
	s := newDrawnShop(t)
	mine, theirs := s.head(), s.head()
	s.Must(s.changeFirst(theirs, call(1)))
	s.wantMoved(s.changeFirst(mine, call(2)))

	if first := s.head().Entries[0]; first.ClaimID != 1 || !s.line().Calling {
		t.Errorf("the first entry is %+v, in the line %+v", first, s.line())
	}
}

func TestAnEntryIsEitherCalledOrWithdrawn(t *testing.T) {
	s := newDrawnShop(t)
	head := s.head()
	s.withdraw(head.Entries[0].User)
	s.wantMoved(s.changeFirst(head, call(1)))

	head = s.head()
	s.Must(s.changeFirst(head, call(2)))
	_, err := entry.Withdraw(t.Context(), s.DB, "c", head.Entries[0].User)
	s.WantRefusal(err, problem.Unavailable)
}

func TestALateWorkerNeitherRepeatsNewsNorTakesTheLineBack(t *testing.T) {
	s := newDrawnShop(t)
	repeating, idle := s.head(), s.head()
	s.Must(s.changeFirst(s.head(), skip))

	s.wantMoved(s.changeFirst(repeating, skip))
	s.wantMoved(s.changeFirst(idle, func(*entry.Entry) {}))
	s.wantNews(entry.Skipped)
	if l := s.line(); l.Passed != 1 || l.Serving != 1 {
		t.Errorf("the line is %+v", l)
	}
}

func TestEachEntrantHearsOnceThatTheStockHasRunOut(t *testing.T) {
	s := newDrawnShop(t)
	tell := func(l *entry.Line) {
		_, err := l.TellSoldOut(t.Context(), s.DB)
		s.Must(err)
	}
	mine, theirs := s.line(), s.line()
	tell(theirs)
	tell(mine)
	s.wantNews(entry.Waiting, entry.Waiting, entry.Waiting)

	s.Enter("c", "dan")
	tell(s.line())
	s.wantNews(entry.Waiting, entry.Waiting, entry.Waiting, entry.Waiting)
}
