package entry_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/testshop"
)

func (s shop) shuffle() (drawn bool) {
	s.T.Helper()
	drawn, err := entry.Shuffle(s.T.Context(), s.DB, "c")
	s.Must(err)
	return drawn
}

// startAndDraw lets the time of the draw come, and makes it.
func (s shop) startAndDraw() {
	s.T.Helper()
	s.Edit("c", testshop.Started)
	if !s.shuffle() {
		s.T.Fatal("the line is not drawn although its time has come")
	}
}

func (s shop) draw() entry.Draw {
	s.T.Helper()
	draws, err := entry.Draws(s.T.Context(), s.DB, []string{"c"})
	s.Must(err)
	return draws[0]
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func idsOf(entries []entry.Entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}

// checkDraw does what the manual tells a shopper to, with the commitment that they noted before entering.
func (s shop) checkDraw(commitment, publicValue string) {
	s.T.Helper()
	var list strings.Builder
	s.Must(entry.WriteList(s.T.Context(), s.DB, "c", &list))
	d := s.draw()
	if digest(*d.Secret) != commitment || digest(list.String()) != *d.Digest {
		s.T.Errorf("the secret or the list does not fit %+v", d)
	}
	key := func(id string) string { return digest(*d.Secret + ":" + publicValue + ":" + id) }
	want := strings.Fields(list.String())
	slices.SortFunc(want, func(a, b string) int { return strings.Compare(key(a), key(b)) })

	if got := idsOf(s.Entries("c")); !slices.Equal(got, want) {
		s.T.Errorf("the entries are told the order\n%q, want\n%q", got, want)
	}
	if got := idsOf(s.head().Entries); !slices.Equal(got, want) {
		s.T.Errorf("the entries are served in the order\n%q, want\n%q", got, want)
	}
}

func TestTheOrderFollowsFromASecretThatWasCommittedToFirst(t *testing.T) {
	s := newShop(t)
	commitment := s.draw().Commitment
	s.Enter("c", testshop.Users("user", 150)...) // the order fills several rows
	if s.shuffle() || s.draw().Secret != nil {
		t.Fatal("the line is drawn, or its secret is out, before its time")
	}
	s.startAndDraw()
	s.checkDraw(commitment, "")
}

func TestWorkersThatRaceMakeOneDraw(t *testing.T) {
	s := newShop(t)
	commitment := s.draw().Commitment
	s.Enter("c", testshop.Users("user", 10)...)
	s.Edit("c", testshop.Started)

	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			_, err := entry.Shuffle(t.Context(), s.DB, "c")
			return err
		})
	}
	s.Must(group.Wait())
	s.checkDraw(commitment, "")
}

func TestWhoeverComesAfterTheStartStandsBehindTheDraw(t *testing.T) {
	s := newShop(t)
	s.Enter("c", "ann", "bob", "cat")
	s.Edit("c", testshop.Started)
	s.Enter("c", "late") // the draw is due, and has not been made
	s.withdraw("ann")
	s.shuffle()
	s.Enter("c", "ann")

	if drawn := s.draw().Entries; drawn != 3 {
		t.Errorf("%d entries are in the draw, want 3", drawn)
	}
	waiting := s.head().Entries
	if len(waiting) != 4 || waiting[2].User != "late" || waiting[3].User != "ann" || waiting[3].Position != 5 {
		t.Errorf("the line is %+v", waiting)
	}
}

func TestARaffleTakesOnePublicValueBetweenItsCloseAndItsDraw(t *testing.T) {
	s := newShop(t, func(d *coupon.Definition) { d.Allocation, d.PublicValueSource = coupon.Raffle, "the lottery" })
	commitment := s.draw().Commitment
	set := func(value string) error {
		return entry.SetPublicValue(t.Context(), s.DB, "c", value, func(pgx.Tx) error { return nil })
	}
	s.Enter("c", testshop.Users("user", 10)...)
	s.WantRefusal(set("too early"), problem.WrongState)

	s.Edit("c", testshop.Started)
	s.WantRefusal(s.apply(entry.Application{User: "late"})[0].Refusal, problem.Ended)
	if s.shuffle() {
		t.Fatal("the raffle is drawn without its public value")
	}
	s.Must(set("4 8 15"))
	s.Must(set("4 8 15"))
	s.WantRefusal(set("16 23 42"), problem.WrongState)

	s.shuffle()
	s.checkDraw(commitment, "4 8 15")
}
