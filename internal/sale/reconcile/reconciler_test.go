package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop has the coupon "c" in generation 1, on two shards.
type shop struct{ *testshop.Shop }

func newShop(t *testing.T, codes int) shop {
	t.Parallel()
	s := shop{testshop.New(t)}
	s.Open("c", codes, testshop.Shards(2))
	return s
}

func (s shop) repair() {
	s.T.Helper()
	s.Must(s.Reconciler.Repair(s.T.Context(), "c"))
}

func (s shop) wantGeneration(want int64) {
	s.T.Helper()
	if got := s.Layout("c").Generation; got != want {
		s.T.Errorf("the generation is %d, want %d", got, want)
	}
}

func (s shop) wantStatus(claim int64, want ledger.Status) {
	s.T.Helper()
	if got := s.Recorded(claim); got.Status != want {
		s.T.Errorf("claim %d is %q for the reason %q, want %s", claim, got.Status, got.Reason, want)
	}
}

// userOf returns a user whose claims go to that shard.
func userOf(shard int) string {
	for i := 0; ; i++ {
		if user := fmt.Sprint("user-", i); stock.ShardOf("c", user, 2).Index == shard {
			return user
		}
	}
}

// overtaken reports whether a reconcile has given way to another.
func overtaken(err error) bool {
	return errors.Is(err, stock.ErrOvertaken) || errors.Is(err, oplog.ErrRaised) || errors.Is(err, stock.ErrUnsound)
}

func TestRepairLeavesASoundCouponAlone(t *testing.T) {
	s := newShop(t, 10)
	s.Claim("c", "ann")
	s.Queue("c", "bob")
	s.repair()
	s.wantGeneration(1)
}

func TestRepairAfterAWipeKeepsEachUnitWithItsUser(t *testing.T) {
	s := newShop(t, 4)
	s.Claim("c", userOf(0))
	s.Claim("c", userOf(1))
	s.WipeRedis()
	s.repair()

	s.WantAvailable("c", 1, 1)
	s.WantOutcome("c", userOf(0), stock.Repeat)
	s.WantOutcome("c", userOf(1), stock.Repeat)
	s.WantSound("c")
}

func TestRepairNoticesThatRedisHasGoneBackInTime(t *testing.T) {
	s := newShop(t, 10)
	goBack := s.SaveRedis()
	s.Claim("c", "ann")
	goBack()
	s.repair()

	s.WantOutcome("c", "ann", stock.Repeat)
	s.WantSound("c")
}

func TestChangingTheShardsKeepsQueuedClaims(t *testing.T) {
	s := newShop(t, 14)
	for _, shards := range []int{5, 1} {
		user := fmt.Sprint("before-", shards)
		claim := s.Queue("c", user)
		s.Edit("c", testshop.Shards(shards))
		s.repair()

		s.wantStatus(claim, ledger.Confirmed)
		s.WantOutcome("c", user, stock.Repeat)
		s.WantSound("c")
	}
	s.WantAvailable("c", 12)
}

func TestArchivingRecordsQueuedClaimsAndFreesRedis(t *testing.T) {
	s := newShop(t, 10)
	claim := s.Queue("c", "ann")
	s.Archive("c")

	s.wantStatus(claim, ledger.Confirmed)
	if keys, err := s.RedisServer.Keys(t.Context(), "*:c:[01]:*").Result(); err != nil || len(keys) > 0 {
		t.Errorf("Redis still has %q: %v", keys, err)
	}
}

func TestAReconcileThatDiesAtAnyStepIsFinishedByTheNext(t *testing.T) {
	s := newShop(t, 200)
	rival := s.NewRival()
	testshop.EachStep(t, func(step int) bool {
		claim := s.Queue("c", fmt.Sprint("user-", step))
		died := rival.DieAt(step, func() { _ = rival.Reconciler.Rebuild(t.Context(), "c") })
		s.repair()

		s.WantSound("c")
		s.wantStatus(claim, ledger.Confirmed)
		return died
	})
}

func TestAReconcileThatIsOvertakenAtAnyStepLosesNoClaim(t *testing.T) {
	s := newShop(t, 400)
	rival := s.NewRival()
	testshop.EachStep(t, func(step int) bool {
		claims := []int64{s.Queue("c", fmt.Sprint("before-", step))}
		var err error
		paused := rival.PauseAt(step, func() { err = rival.Reconciler.Rebuild(t.Context(), "c") }, func() {
			s.Must(s.Reconciler.Rebuild(t.Context(), "c"))
			claims = append(claims, s.Queue("c", fmt.Sprint("between-", step)))
		})
		if overtaken(err) { // on a slow machine, the rival's lease runs out and it does not try again
			s.repair()
		} else {
			s.Must(err)
		}

		s.WantSound("c")
		for _, claim := range claims {
			s.wantStatus(claim, ledger.Confirmed)
		}
		return paused
	})
}

func TestReconcilersThatRaceDuringASaleSellEachUnitOnce(t *testing.T) {
	const codes, shoppers = 20, 30
	s := newShop(t, codes)
	var group errgroup.Group
	for _, p := range []*testshop.Process{s.Process, s.NewRival().Process} {
		group.Go(func() error {
			for range 3 {
				if err := p.Reconciler.Rebuild(t.Context(), "c"); err != nil && !overtaken(err) {
					return err
				}
			}
			return nil
		})
	}
	allocator := s.NewAllocator()
	var won atomic.Int64
	for i := range shoppers {
		group.Go(func() error {
			err := claimPatiently(t.Context(), allocator, fmt.Sprint("user-", i))
			if err == nil {
				won.Add(1)
			}
			if problem.ReasonOf(err) == problem.SoldOut {
				return nil
			}
			return err
		})
	}
	s.Must(group.Wait())
	s.AwaitErrands()
	s.repair()

	if won.Load() != codes {
		t.Errorf("%d shoppers have won %d codes", won.Load(), codes)
	}
	s.WantSound("c")
}

// claimPatiently asks again for as long as it is told to.
func claimPatiently(ctx context.Context, allocator *claim.Allocator, user string) error {
	for {
		_, err := allocator.Allocate(ctx, claim.Allocation{Coupon: "c", User: user})
		if problem.ReasonOf(err) != problem.Unavailable || ctx.Err() != nil {
			return err
		}
	}
}

func TestSyncKeepsTheClaimsFromBeforeAnEdit(t *testing.T) {
	s := newShop(t, 10)
	claim := s.Queue("c", "ann")
	s.Edit("c", testshop.Paused)
	s.Sync("c")

	s.WantOutcome("c", "bob", stock.Paused)
	s.Drain("c")
	s.wantStatus(claim, ledger.Confirmed)
	s.wantGeneration(1)
}

func TestARedisThatForgetsASyncedEditCommitsNothingUnderTheOldTerms(t *testing.T) {
	s := newShop(t, 10)
	goBack := s.SaveRedis()
	s.Edit("c", testshop.Paused)
	s.Sync("c")
	goBack()

	s.wantStatus(s.Claim("c", "ann").ID, ledger.Rejected)
}

func TestSyncRebuildsShardsThatTakeNoOps(t *testing.T) {
	s := newShop(t, 10)
	s.WipeRedis()
	s.AddCodes("c", 2)
	s.Sync("c")
	s.WantAvailable("c", 6, 6)
}
