package reconcile_test

import (
	"context"
	"slices"
	"testing"

	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

// sweep runs one pass of a sweeper, and waits for the work that it has asked for.
func (s shop) sweep(pass func(context.Context) (more bool, err error)) {
	s.T.Helper()
	_, err := pass(s.T.Context())
	s.Must(err)
	s.AwaitErrands()
}

func (s shop) sweeper() *reconcile.Sweeper { return reconcile.NewSweeper(s.Repairer, s.Balancer) }

func TestSweeperRebuildsACouponThatNobodyAsksFor(t *testing.T) {
	s := newShop(t, 10)
	s.WipeRedis()
	s.sweep(s.sweeper().FindUnsound)
	s.WantAvailable("c", 5, 5)
}

func TestSweeperFinishesTheOpsThatACrashLeft(t *testing.T) {
	s := newShop(t, 10)
	s.AddCodes("c", 2)
	s.sweep(s.sweeper().FindUnsound)
	s.WantAvailable("c", 6, 6)
	s.wantGeneration(1)
}

func TestOnlyACouponThatHasRefusedAClaimIsDoubted(t *testing.T) {
	s := newShop(t, 10)
	s.Open("other", 1)
	s.WipeRedis()
	s.Repairer.NoteRefusal("c")
	s.sweep(s.sweeper().CheckRefused)

	s.WantAvailable("c", 5, 5)
	s.WantAvailable("other", 0)
}

func TestAHolderWithoutAClaimStopsKeepingItsUserOut(t *testing.T) {
	s := newShop(t, 10)
	shard := stock.ShardOf("c", "ann", 2)
	lost := s.Queue("c", "ann")
	s.Must(s.Redis.Del(t.Context(), shard.Lane().Queue()).Err())

	s.Repairer.CheckClaim(shard, "ann", lost)
	testbed.Eventually(t, "the coupon is rebuilt", func() bool {
		return !slices.ContainsFunc(s.States("c"), func(state stock.State) bool { return !state.Open() || state.Generation == 1 })
	})
	s.WantOutcome("c", "ann", stock.Won)
}

func TestADryShardGetsTheLastUnitBeforeTheCouponIsSoldOut(t *testing.T) {
	s := newShop(t, 1)
	s.WantOutcome("c", userOf(1), stock.Dry)
	s.sweep(s.sweeper().FindUnsound)
	s.WantAvailable("c", 0, 1)

	s.Claim("c", userOf(1))
	s.WantOutcome("c", userOf(0), stock.Dry)
	s.sweep(s.sweeper().FindUnsound)
	s.WantOutcome("c", userOf(0), stock.SoldOut)
	s.WantSound("c")
}

func TestAUnitOnItsWayToAnotherShardIsNotSoldOut(t *testing.T) {
	s := newShop(t, 1)
	_, err := stock.NewShards(s.Redis).Release(t.Context(), stock.Shard{Coupon: "c"}, s.States("c")[0], 1, 1)
	s.Must(err)
	s.WantAvailable("c", 0, 0)

	s.sweep(s.sweeper().FindUnsound)
	s.WantOutcome("c", userOf(1), stock.Dry)
	s.Drain("c")
	s.WantOutcome("c", userOf(1), stock.Won)
}
