package sale

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
)

func claimPath(c ledger.Claim) string { return fmt.Sprintf("/v1/me/claims/%d", c.ID) }

func TestBadInputIsRefusedByNameAndChangesNothing(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("good", "", 2)
	const coupons, good = "/v1/admin/coupons", "/v1/admin/coupons/good"
	for _, c := range []struct {
		method, path, body string
		status             int
		names              string
	}{
		{"POST", coupons, `{"name": "x"}`, 422, "id is required"},
		{"POST", coupons, `{"id": "a b", "name": "x"}`, 422, "id must be"},
		{"POST", coupons, `{"id": "x"}`, 422, "name is required"},
		{"POST", coupons, `{"id": "x", "name": "a\u0000"}`, 422, "NUL"},
		{"POST", coupons, `{"id": "x", "name": "x", "limit": 2}`, 422, `"limit"`},
		{"POST", coupons, `{"id": "x", "name": "x", "starts_at": "2027-03-01T10:00:00"}`, 422, "starts_at: write times with an offset"},
		{"POST", coupons, `{"id": "good", "name": "x"}`, 409, "exists already"},
		{"POST", coupons, `{"id": `, 400, "JSON"},
		{"POST", coupons, `[]`, 400, "JSON object"},
		{"POST", coupons, `{"name": "` + strings.Repeat("x", 300_000) + `"}`, 413, "longer than"},
		{"PATCH", good, `{"paused": true, "per_user_limit": 101}`, 422, "per_user_limit must be from 1 to 100"},
		{"PATCH", good, `{"shards": "4"}`, 422, "shards: expected a whole number"},
		{"PATCH", good, `{"starts_at": "2027-03-02T00:00:00Z", "ends_at": "2027-03-01T00:00:00Z"}`, 422, "ends_at must be later"},
		{"PATCH", good, `{"kind": "counted"}`, 409, "fixed once"},
		{"PATCH", good, `{"id": "better"}`, 422, "id cannot be changed"},
		{"POST", good + "/batches?onlin=true", "A\n", 422, "onlin"},
		{"POST", good + "/batches", `{"quantity": 5}`, 422, "counted"},
		{"PATCH", good + "/batches/1", `{"online": false, "why": 1}`, 422, "why: unknown field"},
		{"PATCH", good + "/batches/77", `{"online": false}`, 404, "no batch 77"},
		{"GET", good + "/claims?from=2027-03-01", "", 422, "with an offset"},
		{"GET", good + "/claims?limit=1001", "", 422, "limit"},
		{"GET", good + "/claims?cursor=x", "", 422, "cursor"},
		{"GET", coupons + "/%00", "", 404, "no coupon"},
		{"PUT", good, "{}", 405, "GET or PATCH or DELETE"},
		{"GET", "/v2", "", 404, "no such route"},
	} {
		a := api.Admin().Do(c.method, c.path, c.body)
		detail := rig.As[struct{ Detail string }](a).Detail
		if a.Status != c.status || !strings.Contains(detail, c.names) || a.Header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("want %d naming %q; %v", c.status, c.names, a)
		}
	}
	all := rig.As[page.Page[admin.View]](api.Admin().Get(coupons)).Items
	if len(all) != 1 || all[0].Revision != 1 || all[0].Stock != (catalog.Stock{Total: 2, Available: 2}) {
		t.Errorf("coupons are now %+v", all)
	}
}

func TestAnEditIsInForceOnEveryInstanceOnceAnswered(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	editing, serving := site.Serve(), site.Serve()
	const path = "/v1/admin/coupons/edit"
	editing.Sale("edit", `"ends_at": "2999-01-01T00:00:00+02:00", "metadata": {"cents": 12345678901234567890}`, 5)
	won := serving.For("ann").Claim("edit").Want(http.StatusCreated) // the terms are cached now

	tag := editing.Admin().Get(path).Header.Get("ETag")
	editing.Admin().With("If-Match", tag).Patch(path, `{"paused": true}`).Want(http.StatusOK)
	serving.For("bob").Claim("edit").Refused(http.StatusConflict, "paused")
	editing.Admin().With("If-Match", tag).Patch(path, `{"paused": false}`).Refused(http.StatusPreconditionFailed, "stale")

	view := rig.As[admin.View](editing.Admin().Patch(path, `{"paused": null, "ends_at": null, "shards": 3}`).Want(http.StatusOK))
	if view.Paused || view.EndsAt != nil || string(view.Metadata) != `{"cents":12345678901234567890}` {
		t.Errorf("the coupon is now %+v", view)
	}
	serving.For("bob").Claim("edit").Want(http.StatusCreated)

	editing.Admin().Delete(path).Want(http.StatusOK)
	serving.For("cy").Claim("edit").Refused(http.StatusConflict, "ended")
	if again := serving.For("ann").Claim("edit").Want(http.StatusOK); rig.As[ledger.Claim](again).Code != rig.As[ledger.Claim](won).Code {
		t.Errorf("after archiving: %v", again)
	}
	if keys := site.Redis.Keys(t.Context(), "doorbuster:{*}:edit:*").Val(); len(keys) > 0 {
		t.Errorf("archiving left %q", keys)
	}
}

func TestIdempotencyKeysMarkRepeatsUnderAHigherLimit(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("three", `"per_user_limit": 3`, 10)
	keyed := api.For("ann").With("Idempotency-Key", "basket-1")
	first := rig.As[ledger.Claim](keyed.Claim("three").Want(http.StatusCreated))
	wantOutcomes(t, rig.Crowd(10, 10, func(int) rig.Answer { return api.For("ann").Claim("three") }), map[string]int{"Created": 2, "limit_reached": 8})

	api.Admin().Post("/v1/admin/coupons/three/rebuild", "").Want(http.StatusOK)
	if again := rig.As[ledger.Claim](keyed.Claim("three").Want(http.StatusOK)); again.ID != first.ID || again.Code != first.Code {
		t.Errorf("the repeat gave %+v, not %+v", again, first)
	}
	api.For("ann").With("Idempotency-Key", "basket-2").Claim("three").Refused(http.StatusConflict, "limit_reached")
	api.For("bob").With("Idempotency-Key", "basket-1").Claim("three").Want(http.StatusCreated)
}

func TestWalletPagesThroughRecordedClaims(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("many", `"per_user_limit": 6`, 6)
	const odd = `zoë "<b>" \ 1`
	for range 5 {
		api.For(odd).Claim("many").Want(http.StatusCreated)
	}
	site.BlockDrains()
	queued := rig.As[ledger.Claim](api.For(odd).Claim("many").Want(http.StatusAccepted))
	if got := rig.As[ledger.Claim](api.Shopper(odd).Get(claimPath(queued)).Want(http.StatusOK)); got.Status != ledger.Pending {
		t.Errorf("the queued claim is %+v", got)
	}
	api.Shopper("another").Get(claimPath(queued)).Refused(http.StatusNotFound, "not_found")

	var codes []string
	for cursor, pages := "", 1; ; pages++ {
		p := rig.As[page.Page[ledger.Claim]](api.Shopper(odd).Get("/v1/me/claims?limit=2&cursor=" + cursor).Want(http.StatusOK))
		for _, c := range p.Items {
			codes = append(codes, rig.As[ledger.Claim](api.Shopper(odd).Get(claimPath(c)).Want(http.StatusOK)).Code)
		}
		if p.Next == nil || pages == 3 {
			break
		}
		cursor = *p.Next
	}
	if got := fmt.Sprint(codes); got != "[MANY-4 MANY-3 MANY-2 MANY-1 MANY-0]" {
		t.Errorf("the wallet has %s", got)
	}
}

func TestEitherRevealIsAcceptedAndReadsConfirmed(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	for _, value := range []string{"instant", "confirmed"} {
		field, path := fmt.Sprintf(`"reveal": %q`, value), "/v1/admin/coupons/"+value
		api.Sale(value, field+`, "hold_seconds": 60`, 1)
		for _, a := range []rig.Answer{api.Admin().Get(path), api.Admin().Patch(path, "{"+field+"}")} {
			if rig.As[struct{ Reveal string }](a.Want(http.StatusOK)).Reveal != "confirmed" {
				t.Error(a)
			}
		}
	}
	api.Admin().Patch("/v1/admin/coupons/instant", `{"reveal": "never"}`).Refused(http.StatusUnprocessableEntity, "invalid")
}

func TestQuanProtocol(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	type envelope struct {
		Errno int
		Msg   string
		Data  struct {
			BatchID, BatchKey, Coupon, UID string
			Coupons                        []string
		}
	}
	call := func(c rig.Caller, path string, errno int, msg string) envelope {
		t.Helper()
		e := rig.As[envelope](c.Get(path).Want(http.StatusOK))
		if e.Errno != errno || e.Msg != msg {
			t.Fatalf("%s gave %+v, want %d %s", path, e, errno, msg)
		}
		return e
	}
	for i := range 2 {
		batch := call(api.Admin(), "/quan/upload?quanId=7&count=1", 0, "生成成功").Data
		won := call(api.Service(), "/quan/fetch?quanId=7&uid="+user(i), 0, "秒杀成功").Data
		if len(batch.Coupons) != 1 || won.Coupon != batch.Coupons[0] || won.BatchKey != batch.BatchID || won.UID != user(i) {
			t.Errorf("uploaded %+v and won %+v", batch, won)
		}
	}
	call(api.Service(), "/quan/fetch?quanId=7&uid="+user(0), -1, "已经领取过")
	call(api.Service(), "/quan/fetch?quanId=7&uid=late", -1, "优惠券已抢完")
	call(api.Service(), "/quan/fetch?quanId=8&uid=late", -1, "优惠券已抢完")
	call(api.Service(), "/quan/fetch?quanId=7", -1, "参数不合法")
	call(api.Admin(), "/quan/upload?quanId=7&count=-1", -1, "参数不合法")
	call(api.Admin(), "/quan/upload?count=1", -1, "参数不合法")
}

func TestIDsAndInstances(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	apis := []*rig.API{site.Serve(), site.Serve()}
	last := "0"
	for i := range 6 {
		ids := rig.As[struct{ IDs []string }](apis[i%2].Service().Post("/v1/ids/orders", `{"kind": "ordered", "count": 3, "after": "`+last+`"}`).Want(http.StatusOK)).IDs
		if len(ids) != 3 || ids[0] <= last { // all have the same length
			t.Fatalf("after %s came %q", last, ids)
		}
		last = ids[2]
	}
	apis[0].Service().Post("/v1/ids/orders", `{"kind": "shuffled"}`).Want(http.StatusOK)
	apis[0].Service().Post("/v1/ids/orders", `{"kind": "ordered", "after": "9000000000000000000"}`).Refused(http.StatusUnprocessableEntity, "invalid")
	if instances := rig.As[page.Page[json.RawMessage]](apis[0].Admin().Get("/v1/admin/instances")).Items; len(instances) != 2 {
		t.Errorf("instances: %s", instances)
	}
}

func TestOpenAPIDescribesTheHandlers(t *testing.T) {
	t.Parallel()
	type operation struct {
		RequestBody, Security json.RawMessage
	}
	paths := rig.As[struct {
		Paths map[string]map[string]operation
	}](rig.New(t).Serve().Anybody().Get("/openapi.json").Want(http.StatusOK)).Paths
	if create := paths["/v1/admin/coupons"]["post"]; !strings.Contains(string(create.RequestBody), "per_user_limit") {
		t.Errorf("creating a coupon takes %s", create.RequestBody)
	}
	if claim := paths["/v1/coupons/{id}/claims"]["post"]; !strings.Contains(string(claim.Security), "shopper") {
		t.Errorf("claiming is open to %s", claim.Security)
	}
}
