package stock

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"doorbuster/internal/testbed"
)

func TestFullBatchGoesOutBehindTheCallInFlight(t *testing.T) {
	t.Parallel()
	const claims = 4 * maxCallClaims
	s := newShop(t)
	offer, lane := s.open("hot", 1, Span{0, claims}), Shard{Coupon: "hot"}.Lane()
	var crowd sync.WaitGroup

	s.server.Freeze()
	for i := range claims {
		crowd.Go(func() { s.claim(offer, fmt.Sprint(i)) })
	}
	testbed.Eventually(t, "two calls are in flight", func() bool { return s.server.PoolStats().TotalConns >= 2 })
	s.server.Thaw()
	crowd.Wait()

	units := s.units("hot")
	slices.Sort(units)
	if len(slices.Compact(units)) != claims || s.state("hot").Queued != claims {
		t.Errorf("the units are %v, and the state is %+v", units, s.state("hot"))
	}
	if callers := s.server.Keys(t.Context(), lane.Key("call:*")).Val(); len(callers) != 2 {
		t.Errorf("each caller must number its own calls, but their keys are %v", callers)
	}
}
