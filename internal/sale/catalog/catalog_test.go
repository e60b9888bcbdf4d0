package catalog_test

import (
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type shop struct{ *testshop.Shop }

func newShop(t *testing.T) shop {
	t.Parallel()
	return shop{testshop.New(t)}
}

func listed(d *coupon.Definition) { d.Listed = true }

// list returns the ids in the public list, read one to a page.
func (s shop) list(state coupon.State) (ids []string) {
	s.T.Helper()
	statuses, err := page.All(func(req page.Request) (page.Page[catalog.Status], error) {
		req.Limit = 1
		return s.Catalog.List(s.T.Context(), state, req)
	})
	s.Must(err)
	for _, status := range statuses {
		ids = append(ids, status.ID)
	}
	return ids
}

func (s shop) wantStock(id string, want catalog.Stock) {
	s.T.Helper()
	stocks, err := s.Catalog.Stocks(s.T.Context(), []coupon.Coupon{s.Coupon(id)})
	s.Must(err)
	if stocks[0] != want {
		s.T.Errorf("the stock is %+v, want %+v", stocks[0], want)
	}
}

func TestANewCouponIsNotHiddenByAnEarlierMiss(t *testing.T) {
	s := newShop(t)
	s.WantRefusal(s.Catalog.Screen(t.Context(), "c"), problem.NotFound)
	s.Open("c", 0)
	s.Must(s.Catalog.Screen(t.Context(), "c"))
}

func TestACouponThatRedisLacksIsStillFound(t *testing.T) {
	s := newShop(t)
	s.Create("c")
	s.Must(s.Catalog.Screen(t.Context(), "c"))
}

func TestAnEditShowsAtOnceAfterForget(t *testing.T) {
	s := newShop(t)
	s.Open("c", 1, listed)
	if open, paused := s.list(coupon.Open), s.list(coupon.Paused); len(open) != 1 || len(paused) != 0 {
		t.Fatalf("before the edit %q are open and %q are paused", open, paused)
	}
	s.Edit("c", testshop.Paused)
	s.Catalog.Forget("c")
	if open, paused := s.list(coupon.Open), s.list(coupon.Paused); len(open) != 0 || len(paused) != 1 {
		t.Errorf("after the edit %q are open and %q are paused", open, paused)
	}
}

func TestACachedSaleOpensOnTime(t *testing.T) {
	s := newShop(t)
	start := time.Now().Add(time.Hour).Truncate(time.Second)
	s.Open("c", 1, func(d *coupon.Definition) { d.StartsAt = &start })
	listing, err := s.Catalog.Listing(t.Context(), "c")
	s.Must(err)

	before, after := listing.StatusAt(start.Add(-time.Millisecond)), listing.StatusAt(start)
	if before.State != coupon.Upcoming || after.State != coupon.Open {
		t.Errorf("the sale is %s just before its start, and then %s", before.State, after.State)
	}
}

func TestTheListHasOnlyPublicCouponsOfTheStateAskedFor(t *testing.T) {
	s := newShop(t)
	s.Open("a-gone", 1, listed)
	s.Claim("a-gone", "ann")
	s.Open("b-open", 1, listed)
	s.Open("c-unlisted", 1)
	s.Open("d-archived", 1, listed)
	s.Archive("d-archived")
	s.Open("e-open", 1, listed)

	for state, want := range map[coupon.State][]string{
		"":             {"a-gone", "b-open", "e-open"},
		coupon.Open:    {"b-open", "e-open"},
		coupon.SoldOut: {"a-gone"},
		coupon.Ended:   nil,
	} {
		if got := s.list(state); !slices.Equal(got, want) {
			t.Errorf("the list for the state %q is %q, want %q", state, got, want)
		}
	}
}

func TestStockComesFromTheLedgerOnceRedisHasLostIt(t *testing.T) {
	s := newShop(t)
	s.Open("c", 0)
	first := s.AddCodes("c", 3)
	s.AddCodes("c", 5)
	s.Sync("c")
	s.Claim("c", "ann")
	s.Queue("c", "bob")
	s.wantStock("c", catalog.Stock{Total: 8, Available: 6, Claimed: 2, Queued: 1})

	s.Commit(func(tx pgx.Tx) error {
		_, err := coupon.TakeOffline(t.Context(), tx, "c", first)
		return err
	})
	s.Sync("c")
	withoutFirst := catalog.Stock{Total: 8, Available: 5, Offline: 1, Claimed: 2}
	s.wantStock("c", withoutFirst)
	s.WipeRedis()
	s.wantStock("c", withoutFirst)
}

func TestBatchOfLearnsOfANewBatch(t *testing.T) {
	s := newShop(t)
	s.Create("c")
	wantBatch := func(unit, want int64) {
		t.Helper()
		if got, err := s.Catalog.BatchOf(t.Context(), "c", unit); got != want || err != nil {
			t.Errorf("unit %d is of batch %d, want %d: %v", unit, got, want, err)
		}
	}
	first := s.AddCodes("c", 2)
	wantBatch(1, first)
	second := s.AddCodes("c", 2)
	wantBatch(2, second)
	wantBatch(0, first)
}
