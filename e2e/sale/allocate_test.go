package sale

import (
	"net/http"
	"sync"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/witness"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestUnitIsAllocatedPastTheGateThePauseAndTheLimit(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	api.Sale("spring", `"claim_via": "service"`, 2)
	api.For("ann").Claim("spring").Want(http.StatusCreated)
	api.Admin().Patch("/v1/admin/coupons/spring", `{"paused": true}`).Want(http.StatusOK)

	db, rdb := site.DB.Pool, site.Redis.Client
	ids, err := idgen.NewShuffled(t.Context(), db, idgen.Claims, testbed.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	defer ids.Close()
	batcher := stock.NewBatcher(rdb, stock.BatcherConfig{}, testbed.Logger(t))
	defer batcher.Close()
	w, err := witness.Join(t.Context(), witness.Config{ID: "test", DB: db})
	if err != nil {
		t.Fatal(err)
	}
	var reporting sync.WaitGroup
	t.Cleanup(reporting.Wait)
	reporting.Go(func() { w.Reports().Run(t.Context(), testbed.Logger(t)) })
	allocator := claim.NewAllocator(claim.Config{DB: db, Redis: rdb, Batcher: batcher, IDs: ids, Catalog: catalog.New(db, rdb), Witness: w})

	for _, c := range []struct {
		key     string
		repeat  bool
		refusal problem.Reason
	}{{"gift", false, ""}, {"gift", true, ""}, {"another", false, problem.SoldOut}} {
		got, err := allocator.Allocate(t.Context(), claim.Allocation{Coupon: "spring", User: "ann", Key: c.key, Waive: stock.Waiver{Pause: true, Limit: true}})
		if problem.ReasonOf(err) != c.refusal || got.Repeat != c.repeat || c.refusal == "" && got.Code != "SPRING-1" {
			t.Errorf("%+v gave %+v, %v", c, got, err)
		}
	}
	claims := api.Ledger("spring")
	if len(claims) != 2 || claims[0].Status != ledger.Confirmed || claims[1].Status != ledger.Confirmed {
		t.Errorf("the ledger has %+v", claims)
	}
	if audit := api.Admin().Get("/v1/admin/coupons/spring/audit"); !rig.As[struct{ OK bool }](audit).OK {
		t.Error(audit)
	}
}
