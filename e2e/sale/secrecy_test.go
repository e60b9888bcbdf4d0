package sale

import (
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func TestRedisHoldsNoCode(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	wantNone := func(when string) {
		t.Helper()
		for _, secret := range []string{"SECRET", "secret"} {
			if keys := site.KeysWith(secret); len(keys) > 0 {
				t.Errorf("%s, a code is in %q", when, keys)
			}
		}
		if len(site.KeysWith("winner")) == 0 {
			t.Fatalf("%s, the search finds no user either", when)
		}
	}
	const coupons = "/v1/admin/coupons/"
	api.Sale("own", `"shards": 2`, 0)
	api.Admin().Post(coupons+"own/batches?online=true", "SECRET-1\nSECRET-2\nSECRET-3\nSECRET-4\n").Want(http.StatusCreated)
	api.Sale("cards", "", 0)
	api.Admin().Post(coupons+"cards/batches?online=true&keep=pin", "code,pin\nSECRET-A,SECRET-PIN1\nSECRET-B,SECRET-PIN2\nSECRET-C,SECRET-PIN3\n").Want(http.StatusCreated)
	api.Sale("common", `"kind": "shared", "code": "SECRET-FOR-ALL"`, 9)
	ids := []string{"own", "cards", "common"}

	for _, id := range ids {
		for _, name := range []string{"winner", "erased"} {
			if a := api.For(name).With("Idempotency-Key", "k").Claim(id).Want(http.StatusCreated); !strings.Contains(string(a.Body), "SECRET-") {
				t.Fatal(a)
			}
		}
	}
	api.Service().Post("/v1/codes/redeem", `{"code": "SECRET-A", "order_ref": "o1"}`).Want(http.StatusOK)
	api.Service().Post("/v1/codes/redeem", `{"code": "SECRET-FOR-ALL", "order_ref": "o2", "user_id": "buyer"}`).Want(http.StatusOK)
	wantNone("after a sale")

	release := site.BlockDrains()
	wantOutcomes(t, rig.Crowd(3, 3, func(i int) rig.Answer { return api.For("queued").Claim([]string{"cards", "common", "cards"}[i]) }), map[string]int{"Accepted": 3})
	wantNone("with claims queued")
	release()

	for _, id := range ids {
		api.Admin().Patch(coupons+id, `{"per_user_limit": 2, "shards": 3}`).Want(http.StatusOK)
	}
	wantNone("after an edit")
	api.Admin().Delete("/v1/admin/users/erased").Want(http.StatusOK)
	wantNone("after an erasure")
}
