package sale

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestBatchTooBigForRedisLeavesRoomForClaimsAndCanBeTakenOffline(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.StartAPI()
	api.Sale("big", "", 2)
	primary, _ := site.Redis.Client.Primary(t.Context(), "")
	memory, _ := store.Info(t.Context(), primary, "memory")
	used, _ := strconv.Atoi(memory["used_memory"])
	site.Redis.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(used+8<<20))
	site.Redis.SetRange(t.Context(), "ballast", 7<<20-1024, "x")

	const batches = "/v1/admin/coupons/big/batches"
	api.Admin().Post(batches+"?online=true", `{"generate": {"count": 40000}}`).Refused(http.StatusServiceUnavailable, "unavailable")
	api.For("ann").Claim("big").Want(http.StatusCreated)

	last := rig.As[page.Page[coupon.Batch]](api.Admin().Get(batches)).Items[1]
	api.Admin().Patch(fmt.Sprint(batches, "/", last.ID), `{"online": false}`).Want(http.StatusOK)
	if stock := api.View("big").Stock; stock.Available != 1 || stock.Offline != 40000 {
		t.Errorf("stock is %+v", stock)
	}
}

func TestShardThatIsAheadOfPostgreSQLIsReconciled(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("ahead", "", 2)
	api.Admin().Patch("/v1/admin/coupons/ahead", `{"paused": true}`).Want(http.StatusOK)
	// What a restore from just before that edit would leave.
	if _, err := site.DB.Pool.Exec(t.Context(), `UPDATE coupons SET paused = false; UPDATE shards SET last_op = last_op - 1`); err != nil {
		t.Fatal(err)
	}
	site.Work()
	testbed.Eventually(t, "the sale is open, as PostgreSQL has it", func() bool { return api.For("ann").Claim("ahead").Status == http.StatusCreated })
}
