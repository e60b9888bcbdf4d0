package privacy_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/stock"
	"doorbuster/internal/store/erasure"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var owner = auth.Actor{Name: "olga", Role: auth.Owner}

// ada is an id that no random code, key or alias contains.
const ada = "ada@example.com"

// shop has the coupon "sale" and the line "line".
type shop struct {
	*testshop.Shop
	officer *privacy.Officer
}

func newShop(t *testing.T) shop {
	t.Parallel()
	s := testshop.New(t)
	s.Open("sale", 100)
	s.Open("line", 0, testshop.Line)
	return shop{s, newOfficer(s.Process)}
}

func newOfficer(p *testshop.Process) *privacy.Officer {
	return &privacy.Officer{
		DB: p.DB, Redis: p.Redis, Drainer: p.Drainer, Reconciler: p.Reconciler,
		Mirror: audience.NewMirror(p.DB, p.Redis, p.Locker),
		Wallet: claim.NewWallet(p.DB, p.Redis, p.NewAllocator().Waiters, p.Repairer),
		Desk:   &support.Desk{DB: p.DB},
	}
}

// leaveTraces gives a user points, an entry, and a claim that is still queued.
func (s shop) leaveTraces(user string) (claim int64) {
	s.T.Helper()
	_, err := points.NewBank(s.DB).Adjust(s.T.Context(), user, 50, "welcome")
	s.Must(err)
	s.Enter("line", user)
	return s.Queue("sale", user)
}

func (s shop) erase(user string) privacy.Erasure {
	s.T.Helper()
	done, err := s.officer.Erase(s.T.Context(), owner, user)
	s.Must(err)
	return done
}

// placesOf returns the tables and the keys in Redis that hold a text, as it is or in hex.
func (s shop) placesOf(text string) []string {
	s.T.Helper()
	var searches []string
	for _, table := range s.Rows(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) {
		searches = append(searches, fmt.Sprintf(`SELECT '%s' FROM %[1]s t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0`, table))
	}
	places := s.Rows(strings.Join(searches, " UNION "), text, hex.EncodeToString([]byte(text)))
	for key, dump := range s.DumpRedis() {
		if strings.Contains(key+dump, text) {
			places = append(places, key)
		}
	}
	return places
}

func (s shop) wantGone(user string) {
	s.T.Helper()
	if places := s.placesOf(user); len(places) > 0 {
		s.T.Errorf("%s is still in %q", user, places)
	}
}

func TestAnErasureRemovesTheIDAndChangesNoTotal(t *testing.T) {
	s := newShop(t)
	claim := s.leaveTraces(ada)
	bobs := s.leaveTraces("bob")
	if places := s.placesOf(ada); !slices.Contains(places, "entries") || !slices.Contains(places, stock.Shard{Coupon: "sale"}.Holders()) {
		t.Fatalf("the search finds the user only in %q", places)
	}

	want := privacy.Erasure{Claims: 1, Entries: 1, Barred: []string{"line", "sale"}}
	if got := s.erase(ada); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	s.wantGone(ada)
	if kept := s.Recorded(claim); !erasure.IsAlias(kept.User) || kept.Status != ledger.Confirmed || s.Recorded(bobs).User != "bob" {
		t.Errorf("the claims are %+v and %+v", kept, s.Recorded(bobs))
	}
	s.WantAvailable("sale", 98)
	s.WantRows(`SELECT sum(balance)::text FROM point_balances`, "100")
	s.WantRows(`SELECT status::text FROM entries ORDER BY number`, "withdrawn", "waiting")
	s.WantSound("sale")
}

func TestARepeatedErasureFindsNothingAndKeepsTheAlias(t *testing.T) {
	s := newShop(t)
	claim := s.leaveTraces(ada)
	s.erase(ada)
	alias := s.Recorded(claim).User

	if again := s.erase(ada); again.Claims != 0 || again.Entries != 0 || s.Recorded(claim).User != alias {
		t.Errorf("the repeat gave %+v, and the alias %s is now %s", again, alias, s.Recorded(claim).User)
	}
	s.WantRows(`SELECT action FROM actions`, "user.erase")

	_, err := s.officer.Erase(t.Context(), owner, alias)
	s.WantRefusal(err, problem.Invalid)
	_, err = s.officer.Erase(t.Context(), owner, "nobody")
	s.WantRefusal(err, problem.NotFound)
}

func TestARepeatFinishesAnErasureThatDiedAtAnyStep(t *testing.T) {
	s := newShop(t)
	rival := s.NewRival()
	dying := newOfficer(rival.Process)
	testshop.EachStep(t, func(step int) bool {
		user := fmt.Sprint(step, ada)
		s.leaveTraces(user)
		died := rival.DieAt(step, func() { _, _ = dying.Erase(t.Context(), owner, user) })
		s.erase(user)
		s.wantGone(user)
		return died
	})
	s.WantSound("sale")
}

func TestAnErasureResetsNoLimit(t *testing.T) {
	s := newShop(t)
	s.leaveTraces(ada)
	s.erase(ada)

	if again := s.Claim("sale", ada); again.Reason != ledger.ReasonAtLimit {
		t.Errorf("a second claim is %+v", again)
	}
	application := entry.Application{User: ada, Revision: s.Coupon("line").Revision}
	answers, err := entry.Enter(t.Context(), s.DB, "line", []entry.Application{application}, nil)
	s.Must(err)
	if !errors.Is(answers[0].Refusal, ledger.ErrBarred) {
		t.Errorf("a second entry is %+v", answers[0])
	}
}

func TestAnExportShowsCodesOnlyToThoseWhoMayReadThem(t *testing.T) {
	s := newShop(t)
	claim := s.leaveTraces(ada)
	s.leaveTraces("bob")
	s.Drain("sale")

	for role, code := range map[auth.Role]string{auth.Owner: s.Recorded(claim).Code, auth.Support: ""} {
		who := auth.Actor{Name: "sam", Role: role}
		e, err := s.officer.Export(t.Context(), who, ada)
		s.Must(err)
		if len(e.Claims) != 1 || e.Claims[0].Code != code || len(e.Entries) != 1 || len(e.Points) != 1 || e.Balance != 50 {
			t.Errorf("the %s got %+v", who.Role, e)
		}
	}
}

func TestAnExportDoesNotUndoAnErasure(t *testing.T) {
	s := newShop(t)
	s.leaveTraces(ada)
	s.erase(ada)
	_, err := s.officer.Export(t.Context(), owner, ada)
	s.Must(err)
	s.wantGone(ada)
}

func TestTheRetentionErasesOnlyOldCouponsWithoutOpenOrders(t *testing.T) {
	s := newShop(t)
	s.Open("old", 1)
	s.Open("recent", 1)
	s.Open("unpaid", 1, func(d *coupon.Definition) { d.HoldSeconds = 3600 })
	for _, id := range []string{"old", "recent", "unpaid"} {
		s.Claim(id, "user-of-"+id)
		s.Archive(id)
	}
	s.Claim("sale", "user-of-sale")
	_, err := s.DB.Exec(t.Context(), `UPDATE coupons SET archived_at = now() - interval '2 days' WHERE id IN ('old', 'unpaid')`)
	s.Must(err)

	retention := privacy.Retention{DB: s.DB, Age: 24 * time.Hour}
	for _, want := range []bool{true, false} {
		if more, err := retention.Pass(t.Context()); more != want || err != nil {
			t.Fatalf("a pass reports more work: %t, want %t: %v", more, want, err)
		}
	}
	s.wantGone("user-of-old")
	s.WantRows(`SELECT coupon_id FROM claims WHERE user_id LIKE 'user-of-%' ORDER BY 1`, "recent", "sale", "unpaid")
}
