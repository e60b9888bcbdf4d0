package notices

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/app"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/testbed"
)

func TestEveryEventArrivesThroughADownReceiverAndAKilledWorker(t *testing.T) {
	t.Parallel()
	const users, batchSize = 60, 7
	site := rig.New(t)
	site.Env = append(site.Env, "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true", "DOORBUSTER_WEBHOOK_TIMEOUT=2s")
	api := site.Serve(rig.AllowLocalWebhooks)
	api.Sale("mug", "", 2*users)
	shop := receive(t, api, fmt.Sprintf(`"events": ["claim.*"], "batch_size": %d`, batchSize))
	shop.answer(http.StatusServiceUnavailable)
	unheard := make(map[int64]bool)
	rush := func(from int) {
		for i := from; i < from+users/2; i++ {
			unheard[claim(api, fmt.Sprint("user-", i), "mug").ID] = true
		}
	}
	rush(0)
	worker := site.StartWorker()
	testbed.Eventually(t, "the receiver has refused", func() bool { return shop.messages() > 0 })

	// The worker dies after the receiver has read a delivery, and before it hears the answer.
	inFlight := make(chan event, users)
	shop.handle(func(r *http.Request, events []event) int {
		inFlight <- events[0]
		<-r.Context().Done()
		return http.StatusServiceUnavailable
	})
	interrupted := <-inFlight
	worker.Kill()
	rush(users / 2)
	shop.answer(http.StatusOK)
	site.StartWorker()

	ids := make(map[int64]string)
	testbed.Eventually(t, "every claim has been told", func() bool {
		for _, e := range shop.await(users) {
			if id, seen := ids[e.Data.ID]; seen && id != e.ID || e.Type != "claim.confirmed" {
				t.Fatalf("got %+v after %q", e, id)
			}
			ids[e.Data.ID] = e.ID
			delete(unheard, e.Data.ID)
		}
		return len(unheard) == 0 && len(shop.deliveries("?status=pending")) == 0
	})
	deliveries, recorded := shop.deliveries(""), 0
	for _, d := range deliveries {
		recorded += d.Events
		if d.Events > batchSize {
			t.Errorf("a delivery holds %d events", d.Events)
		}
	}
	if ids[interrupted.Data.ID] != interrupted.ID || recorded != users || shop.messages() != len(deliveries) || len(deliveries) >= users {
		t.Fatalf("%d events in %d deliveries came under %d ids, and %s came again as %s",
			recorded, len(deliveries), shop.messages(), interrupted.ID, ids[interrupted.Data.ID])
	}
}

func TestInventorySystemCancelsWhatItCannotFill(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	site.Work(rig.AllowLocalWebhooks)
	api.Sale("tv", `"hold_seconds": 120`, 1)
	inventory := receive(t, api, `"events": ["claim.*"]`)
	inventory.handle(func(_ *http.Request, events []event) int {
		for _, e := range events {
			if e.Type == "claim.held" && e.Data.User == "ann" {
				return api.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", e.Data.ID), "").Status
			}
		}
		return http.StatusOK
	})
	api.For("ann").Claim("tv")
	order := claimSoon(t, api, "bob", "tv")
	act(api, order, "extend", `{"seconds": 300}`)
	act(api, order, "pay", "")
	for _, verb := range []string{"redeem", "rollback"} {
		api.Service().Post("/v1/codes/"+verb, `{"code": "TV-0", "order_ref": "o1"}`).Want(http.StatusOK)
	}
	inventory.wantTypes("claim.held", "claim.cancelled", "claim.held", "claim.extended", "claim.confirmed", "claim.redeemed", "claim.rolled_back")
}

func TestStockIsToldOncePerCrossing(t *testing.T) {
	t.Parallel()
	const low, soldOut = "stock.low", "stock.sold_out"
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	site.Work(rig.AllowLocalWebhooks)
	site.Work(rig.AllowLocalWebhooks)
	api.Sale("tv", `"hold_seconds": 600, "kind": "counted", "low_stock": 2, "per_user_limit": 100`, 4)
	shop := receive(t, api, `"events": ["stock.*"]`)
	take := func(n int) {
		for range n {
			claim(api, "ann", "tv")
		}
	}
	order := claim(api, "bob", "tv")
	take(1)
	shop.wantTypes(low)
	take(2)
	shop.wantTypes(low, soldOut)

	act(api, order, "cancel", "")
	claimSoon(t, api, "cat", "tv")
	shop.wantTypes(low, soldOut, soldOut)

	api.Admin().Post("/v1/admin/coupons/tv/batches?online=true", `{"quantity": 3}`).Want(http.StatusCreated)
	take(3)
	shop.wantTypes(low, soldOut, soldOut, low, soldOut)

	// By default a tenth is low. It also shows that the looks since have added nothing.
	api.Sale("mug", `"per_user_limit": 100`, 10)
	for range 9 {
		claim(api, "ann", "mug")
	}
	shop.wantTypes(low, soldOut, soldOut, low, soldOut, low)
}

func TestHungEndpointHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	api.Sale("mug", "", 100)
	hung, healthy := receive(t, api, ""), receive(t, api, "")
	hung.handle(func(r *http.Request, _ []event) int {
		<-r.Context().Done()
		return http.StatusServiceUnavailable
	})
	site.Work(rig.AllowLocalWebhooks, func(s *app.Settings) { s.WebhookTimeout = time.Hour })
	claim(api, "ann", "mug")
	testbed.Eventually(t, "a request hangs", func() bool { return hung.messages() > 0 })
	claim(api, "bob", "mug")
	healthy.wantTypes("claim.confirmed", "claim.confirmed")
}

func TestDeliveriesCanBeInspectedAndReplayed(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	owner := api.Admin()
	api.Sale("mug", "", 100)
	claim(api, "early", "mug")
	owner.Post("/v1/admin/coupons/mug/rebuild", "").Want(http.StatusOK) // drains that claim into the feed
	shop := receive(t, api, `"paused": true`)
	shop.answer(http.StatusTemporaryRedirect)
	site.Work(rig.AllowLocalWebhooks)
	claim(api, "ann", "mug")
	if d := shop.awaitDelivery("it is recorded", func(webhook.Delivery) bool { return true }); d.Events != 1 || shop.messages() > 0 {
		t.Fatalf("a paused webhook has %+v, and was sent %d", d, shop.messages())
	}

	if _, err := site.DB.Pool.Exec(t.Context(), `UPDATE webhook_deliveries SET queued_at = now() - interval '4 days'`); err != nil {
		t.Fatal(err)
	}
	owner.Patch(shop.path, `{"paused": false}`).Want(http.StatusOK)
	failed := shop.awaitDelivery("it is given up", func(d webhook.Delivery) bool { return d.Status == "failed" })
	one := fmt.Sprintf("%s/deliveries/%d", shop.path, failed.ID)
	if d := rig.As[webhook.Delivery](owner.Get(one).Want(http.StatusOK)); d.LastStatus != http.StatusTemporaryRedirect || !strings.Contains(string(d.Body), `"ann"`) {
		t.Fatalf("the delivery is %+v", d)
	}

	shop.trust(rig.As[webhook.Webhook](owner.Patch(shop.path, `{"new_secret": true}`).Want(http.StatusOK)).Secret)
	shop.answer(http.StatusOK)
	for i, replay := range [][2]string{{shop.path, ""}, {one, ""}, {shop.path, `{"since": "2001-01-01T00:00:00Z"}`}} {
		owner.Post(replay[0]+"/replay", replay[1]).Want(http.StatusOK)
		shop.awaitDelivery("it is delivered", func(d webhook.Delivery) bool { return d.Status == "delivered" })
		if events := shop.await(i + 1); events[i].ID != events[0].ID || shop.messages() != 1 {
			t.Fatalf("replays came as %+v, under %d ids", events, shop.messages())
		}
	}
	owner.Post(shop.path+"/deliveries/999/replay", "").Refused(http.StatusNotFound, "not_found")

	if listed := string(owner.Get(webhooksPath).Want(http.StatusOK).Body); !strings.Contains(listed, shop.url) || strings.Contains(listed, "whsec_") {
		t.Fatalf("the list is %s", listed)
	}
	owner.Delete(shop.path).Want(http.StatusOK)
	owner.Get(shop.path).Refused(http.StatusNotFound, "not_found")
	var logged []string
	for _, a := range rig.As[page.Page[actionlog.Action]](owner.Get("/v1/admin/actions").Want(http.StatusOK)).Items {
		if verb, ours := strings.CutPrefix(a.Action, "webhook."); ours && !strings.Contains(a.Detail, "hush") {
			logged = append(logged, verb)
		}
	}
	wantList(t, logged, "delete", "replay", "replay", "replay", "edit", "edit", "create")
}

func TestPrivateTargetIsRefusedAtRegistrationAndAtDialling(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	lenient, strict := site.Serve(rig.AllowLocalWebhooks), site.Serve()
	site.Work()
	shop := receive(t, lenient, "")
	body := fmt.Sprintf(`{"url": %q}`, shop.url)
	strict.Admin().Post(webhooksPath, body).Refused(http.StatusUnprocessableEntity, "invalid")
	strict.Admin().Patch(shop.path, body).Refused(http.StatusUnprocessableEntity, "invalid")

	strict.Sale("mug", "", 100)
	claim(strict, "ann", "mug")
	d := shop.awaitDelivery("it is tried", func(d webhook.Delivery) bool { return d.Attempts > 0 })
	if !strings.Contains(d.LastError, "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE") || strings.Contains(d.LastError, "hush") || shop.messages() > 0 {
		t.Fatalf("the receiver was sent %d, and the delivery is %+v", shop.messages(), d)
	}

	for _, bad := range []string{`{"events": []}`, `{"events": ["claim.eaten"]}`, `{"batch_size": 0}`, `{"url": ""}`, `{"description": "\u0000"}`, `{"secret": "x"}`} {
		lenient.Admin().Patch(shop.path, bad).Refused(http.StatusUnprocessableEntity, "invalid")
	}
	lenient.Admin().Post(webhooksPath, `{}`).Refused(http.StatusUnprocessableEntity, "invalid")
	editor := rig.As[admin.Key](lenient.Admin().Post("/v1/admin/keys", `{"name": "sales", "role": "editor"}`).Want(http.StatusCreated))
	lenient.Bearer(editor.Secret).Get(webhooksPath).Refused(http.StatusForbidden, "forbidden")
}

func TestEachEventOfAnOrderNamesTheOrder(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	site.Work(rig.AllowLocalWebhooks)
	api.Sale("gig", `"hold_seconds": 600, "per_user_limit": 2`, 3)
	shop := receive(t, api, `"events": ["claim.*"]`)
	order := rig.As[ledger.Claim](api.For("ann").With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 2}`).Want(http.StatusCreated))
	act(api, order.Others[0], "pay", "")
	claim(api, "bob", "gig")
	var got []string
	for _, e := range shop.await(5) {
		got = append(got, fmt.Sprint(e.Type, " ", e.Data.OrderID, " ", e.Data.Quantity))
	}
	held, paid := fmt.Sprint("claim.held ", order.ID, " 2"), fmt.Sprint("claim.confirmed ", order.ID, " 2")
	wantList(t, got, held, held, paid, paid, "claim.held 0 0")
}
