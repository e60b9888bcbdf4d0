package records_test

import (
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

func TestDeletingABatchKeepsTheCodesOfQueuedClaims(t *testing.T) {
	site, api := serve(t)
	api.Sale("spring", "", 0)
	batch := addBatch(api, "spring", numbered("S", 10))
	first := win(api, "spring", "ada")
	release := site.BlockDrains()
	api.For("bob").Claim("spring").Want(202)

	deleted := make(chan rig.Answer, 1)
	go func() { deleted <- api.Admin().Delete(batch) }()
	testbed.Eventually(t, "the batch has left Redis", func() bool { return api.View("spring").Stock.Available == 0 })
	release()
	equal(t, "the deletion", rig.As[admin.Deletion]((<-deleted).Want(200)), admin.Deletion{ID: 1, Deleted: 8, Kept: 2, Advice: problem.Advise("")})
	api.Admin().Delete(batch).Refused(404, "not_found")
	api.For("cy").Claim("spring").Refused(409, "sold_out")
	equal(t, "stock", api.View("spring").Stock, catalog.Stock{Total: 2, Claimed: 2})
	equal(t, "a repeat", rig.As[ledger.Claim](api.For("ada").Claim("spring").Want(200)).Code, first.Code)

	again := rig.As[coupon.Report](upload(api, "spring", "?online=true", numbered("S", 10)).Want(201))
	equal(t, "added again", again.Added, 8)
	equal(t, "skipped", []string{again.Skipped[0].Code, again.Skipped[1].Code}, []string{first.Code, rig.As[ledger.Claim](api.For("bob").Claim("spring").Want(200)).Code})
}

func TestABatchComesBackOnlineWithoutItsClaimedCodes(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	batch := addBatch(api, "spring", numbered("OLD", 3))
	equal(t, "the first code", win(api, "spring", "ada").Code, "OLD-0")

	api.Admin().Patch(batch, `{"online": false}`).Want(200)
	api.For("bob").Claim("spring").Refused(409, "sold_out")
	equal(t, "offline", api.View("spring").Stock.Offline, 2)
	addBatch(api, "spring", numbered("NEW", 2))
	equal(t, "meanwhile", win(api, "spring", "bob").Code, "NEW-0")

	for range 2 {
		api.Admin().Patch(batch, `{"online": true}`).Want(200)
	}
	var codes []string
	for _, user := range []string{"cy", "di", "ed"} {
		codes = append(codes, win(api, "spring", user).Code)
	}
	equal(t, "the rest, oldest first", codes, []string{"OLD-1", "OLD-2", "NEW-1"})
	api.For("flo").Claim("spring").Refused(409, "sold_out")
}

func TestArchivingFreesRedisAndKeepsTheClaims(t *testing.T) {
	site, api := serve(t)
	api.Sale("spring", "", 5)
	won := win(api, "spring", "ada")
	keys := func() []string { return site.Redis.Keys(t.Context(), "*spring*").Val() }
	if len(keys()) == 0 {
		t.Fatal("the coupon has no keys to free")
	}

	api.Admin().Delete(coupons + "spring").Want(200)
	for _, key := range keys() {
		if !strings.Contains(key, "lock") && !strings.Contains(key, ":traffic:") { // those run out by themselves
			t.Errorf("%s is left in Redis", key)
		}
	}
	api.For("bob").Claim("spring").Refused(409, "ended")
	upload(api, "spring", "", "code\nLATE-1\n").Refused(409, "wrong_state")
	mentions(t, string(api.For("ada").Get("/v1/me/claims").Want(200).Body), won.Code)
	mentions(t, string(api.Admin().Get(coupons+"spring/claims?format=csv").Want(200).Body), won.Code)
}

func TestACodeIsFoundWithItsClaim(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 2)
	won := win(api, "spring", "ada")

	history := rig.As[admin.History](api.Admin().Post("/v1/admin/codes/lookup", `{"code": "spring-0"}`).Want(200))
	equal(t, "the code", history.Code, coupon.Code{Code: "SPRING-0", Coupon: "spring", Batch: 1, Online: true})
	equal(t, "its claims", len(history.Claims), 1)
	equal(t, "its claim", history.Claims[0].ID, won.ID)
	staff(api, "viewer").Post("/v1/admin/codes/lookup", `{"code": "spring-0"}`).Refused(403, "forbidden")
}

func TestTheActionLogSaysWhoDidWhatAndHoldsNoCode(t *testing.T) {
	_, api := serve(t)
	api.Sale("other", "", 0)
	api.Sale("spring", "", 0)
	batch := addBatch(api, "spring", numbered("SECRET", 3))
	editor := staff(api, "editor")
	editor.Patch(coupons+"spring", `{"paused": true}`).Want(200)
	editor.Patch(coupons+"spring", `{"shards": 0}`).Refused(422, "invalid")
	editor.Patch(batch, `{"online": false}`).Want(200)
	api.Admin().Get(batch + "/codes").Want(200)
	editor.Get(coupons + "spring/claims?format=xlsx").Want(200)
	editor.Delete(batch).Want(200)

	equal(t, "the coupon's log", actions(api, "?coupon_id=spring"),
		[]string{"batch.delete", "claims.export", "codes.export", "batch.offline", "coupon.edit", "batch.upload", "coupon.create"})
	log := string(api.Admin().Get("/v1/admin/actions").Want(200).Body)
	mentions(t, log, `"actor":"the editor"`, "paused from false to true")
	if strings.Contains(log, "SECRET") {
		t.Errorf("the log holds a code: %s", log)
	}
}
