package sale

import (
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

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
