package oplog_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop has the coupon "c" in generation 1, on two shards without stock.
type shop struct{ *testshop.Shop }

func newShop(t *testing.T) shop {
	t.Parallel()
	s := shop{testshop.New(t)}
	s.Open("c", 0, testshop.Shards(2))
	return s
}

// write commits the ops that fn makes.
func (s shop) write(fn func(*oplog.Writer)) {
	s.T.Helper()
	s.Commit(s.writing(fn))
}

func (s shop) writing(fn func(*oplog.Writer)) func(pgx.Tx) error {
	return func(tx pgx.Tx) error {
		ops, err := oplog.Lock(s.T.Context(), tx, "c")
		if err != nil {
			return err
		}
		fn(ops)
		return ops.Flush(s.T.Context())
	}
}

func add(first, count int64) func(*oplog.Writer) {
	return func(ops *oplog.Writer) { ops.Add([]stock.Span{{First: first, Count: count}}) }
}

func remove(first, count int64) func(*oplog.Writer) {
	return func(ops *oplog.Writer) { ops.Remove(stock.Span{First: first, Count: count}) }
}

func apply(p *testshop.Process) error {
	return oplog.NewApplier(p.DB, stock.NewShards(p.Redis)).Apply(p.T.Context(), "c")
}

func (s shop) apply() {
	s.T.Helper()
	s.Must(apply(s.Process))
}

func (s shop) progress() []oplog.Progress {
	s.T.Helper()
	progress, err := oplog.ReadProgress(s.T.Context(), s.DB, "c")
	s.Must(err)
	return progress["c"]
}

func (s shop) wantOutstanding(want bool) {
	s.T.Helper()
	outstanding, err := oplog.ListOutstanding(s.T.Context(), s.DB)
	s.Must(err)
	if (len(outstanding) > 0) != want {
		s.T.Errorf("the outstanding ops are %+v", outstanding)
	}
}

func TestAnOpWaitsInPostgresUntilItIsApplied(t *testing.T) {
	s := newShop(t)
	s.write(add(0, 5))
	s.wantOutstanding(true)
	s.WantAvailable("c", 0, 0)

	s.apply()
	s.wantOutstanding(false)
	s.WantAvailable("c", 3, 2)
}

func TestATransactionThatRollsBackLeavesNoOpAndNoGap(t *testing.T) {
	s := newShop(t)
	tx, err := s.DB.Begin(t.Context())
	s.Must(err)
	s.Must(s.writing(add(0, 100))(tx))
	s.Must(tx.Rollback(t.Context()))

	s.write(add(0, 2))
	s.apply()
	s.WantAvailable("c", 1, 1)
}

func TestOpsAreAppliedInTheOrderOfTheirCommits(t *testing.T) {
	s := newShop(t)
	for range 10 { // more ops than an applier reads at once
		s.write(add(0, 10))
		s.write(remove(0, 10))
	}
	s.write(add(0, 4))
	s.apply()
	s.WantAvailable("c", 2, 2)
}

func TestOpsAreAppliedOnceWhereverTheirApplierDies(t *testing.T) {
	s := newShop(t)
	rival := s.NewRival()
	testshop.EachStep(t, func(step int) bool {
		s.write(add(int64(2*step), 2))
		var err error
		died := rival.DieAt(step, func() { err = apply(rival.Process) })
		if died != (err != nil) {
			t.Errorf("the applier died: %t; its error is %v", died, err)
		}
		s.apply()
		s.WantAvailable("c", int64(step), int64(step))
		return died
	})
}

func TestAnApplierThatIsOvertakenPutsNothingBackOnSale(t *testing.T) {
	s := newShop(t)
	rival := s.NewRival()
	testshop.EachStep(t, func(step int) bool {
		s.write(add(0, 2))
		var err error
		paused := rival.PauseAt(step, func() { err = apply(rival.Process) }, func() {
			s.write(remove(0, 2))
			s.apply()
		})
		s.Must(err)
		if paused {
			s.WantAvailable("c", 0, 0)
		}
		return paused
	})
}

func TestAnApplierOfAnEndedGenerationLeavesTheNextAlone(t *testing.T) {
	s := newShop(t)
	rival := s.NewRival()
	testshop.EachStep(t, func(step int) bool {
		s.Must(s.Reconciler.Rebuild(t.Context(), "c"))
		s.write(add(0, 100))
		var err error
		paused := rival.PauseAt(step, func() { err = apply(rival.Process) }, func() {
			s.Must(s.Reconciler.Rebuild(t.Context(), "c"))
			s.write(add(0, 2)) // its ops have the same numbers as those that the rival has read
		})
		if !errors.Is(err, stock.ErrUnsound) {
			s.Must(err)
		}
		if paused {
			s.apply()
			s.WantAvailable("c", 1, 1)
		}
		return paused
	})
}

func TestAShardThatHasMissedAnOpTakesNoLaterOne(t *testing.T) {
	s := newShop(t)
	goBack := s.SaveRedis()
	s.write(add(0, 2))
	s.apply()
	goBack()

	s.write(add(2, 2))
	if err := apply(s.Process); !errors.Is(err, stock.ErrUnsound) {
		t.Errorf("got %v, want %v", err, stock.ErrUnsound)
	}
	s.WantAvailable("c", 0, 0)
	s.wantOutstanding(true)
}

func TestWritersAndAppliersMayAllWorkAtOnce(t *testing.T) {
	s := newShop(t)
	const writers = 8
	var group errgroup.Group
	for i := range int64(writers) {
		group.Go(func() error {
			if err := store.Tx(t.Context(), s.DB, s.writing(add(2*i, 2))); err != nil {
				return err
			}
			return apply(s.Process)
		})
	}
	s.Must(group.Wait())
	s.WantAvailable("c", writers, writers)
	s.wantOutstanding(false)
}

func TestAGenerationIsRaisedOnlyOnce(t *testing.T) {
	s := newShop(t)
	s.write(add(0, 2))
	seen := s.Layout("c")
	raise := func(tx pgx.Tx) error {
		_, err := oplog.Raise(t.Context(), tx, seen, 3)
		return err
	}
	s.Commit(raise)
	if err := store.Tx(t.Context(), s.DB, raise); !errors.Is(err, oplog.ErrRaised) {
		t.Errorf("the second raise gave %v, want %v", err, oplog.ErrRaised)
	}
	if got, want := s.Layout("c"), (oplog.Layout{Coupon: "c", Generation: 2, Shards: 3}); got != want {
		t.Errorf("the layout is %+v, want %+v", got, want)
	}
	s.wantOutstanding(false)
}

func TestACutoffCoversOnlyTheRestrictionsThatWereSeen(t *testing.T) {
	s := newShop(t)
	s.write(remove(0, 1))
	first := s.progress()
	s.write(remove(1, 1))
	second := s.progress()
	inForceAfter := func(seen []oplog.Progress) bool {
		s.Must(oplog.CutOff(t.Context(), s.DB, "c", seen))
		return s.progress()[0].InForce()
	}

	if inForceAfter(first) {
		t.Error("the cutoff of the first restriction covers the second")
	}
	if !inForceAfter(second) {
		t.Error("a restriction is not in force after its cutoff")
	}
	if !inForceAfter(first) {
		t.Error("a late cutoff has undone a newer one")
	}
}

func TestACutoffFromAnEndedGenerationRejectsNoNewClaim(t *testing.T) {
	s := newShop(t)
	for range 5 { // more ops than the next generation starts with
		s.write(remove(0, 1))
	}
	seen := s.progress()
	s.AddCodes("c", 2)
	s.Must(s.Reconciler.Rebuild(t.Context(), "c"))

	s.Must(oplog.CutOff(t.Context(), s.DB, "c", seen))
	if claim := s.Claim("c", "ann"); claim.Status != ledger.Confirmed {
		t.Errorf("the claim is %s: %s", claim.Status, claim.Reason)
	}
}

func TestSoldOutIsDeclaredOnlyOnProof(t *testing.T) {
	s := newShop(t)
	declare := func(seen []stock.State) (declared bool) {
		s.write(func(ops *oplog.Writer) { declared = ops.DeclareSoldOut(seen) })
		return declared
	}
	for doubt, change := range map[string]func(*stock.State){
		"has a unit":                 func(shard *stock.State) { shard.Available = 1 },
		"has an op to come":          func(shard *stock.State) { shard.Op-- },
		"has stock on its way out":   func(shard *stock.State) { shard.Released++ },
		"is closed":                  func(shard *stock.State) { shard.Phase = stock.Closed },
		"is from another generation": func(shard *stock.State) { shard.Generation++ },
	} {
		seen := s.States("c")
		change(&seen[1])
		if declare(seen) {
			t.Fatalf("sold out, although a shard %s", doubt)
		}
	}
	if declare(s.States("c")[:1]) {
		t.Fatal("sold out, although a shard was not seen")
	}
	if !declare(s.States("c")) {
		t.Fatal("not sold out, although every shard is empty")
	}
	s.apply()
	s.WantOutcome("c", "ann", stock.SoldOut)
}

func TestNewStockEndsSoldOutOnEveryShard(t *testing.T) {
	s := newShop(t)
	empty := s.States("c")
	s.write(func(ops *oplog.Writer) { ops.DeclareSoldOut(empty) })
	s.write(add(0, 1))
	s.apply()

	s.WantAvailable("c", 1, 0)
	if states := s.States("c"); states[0].SoldOut || states[1].SoldOut || s.Layout("c").SoldOut {
		t.Errorf("the shards are %+v, and the layout is %+v", states, s.Layout("c"))
	}
}
