package browser_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func allowLocalHooks(s *app.Settings) { s.WebhookAllowPrivate = true }

func lookAfterInstallation(t *testing.T, browser context.Context) {
	site := rig.New(t)
	api := site.Serve(allowLocalHooks)
	owner := ownersTab(t, browser, api)
	for _, empty := range [][3]string{
		{"Action log", "to the console with a key", "actions"}, {"Audiences", "No audiences yet", "audiences"},
		{"System", "No worker is running", "system"}, {"Webhooks", "No webhooks yet", "webhooks"}, {"Keys", "No keys issued yet", "keys"},
	} {
		owner.click(empty[0])
		owner.see(empty[1])
		owner.inspect(empty[2] + "-empty")
	}
	site.Work(allowLocalHooks)
	api.Sale("spring", "", 5)

	owner.click("Audiences")
	owner.drop("Gold members.csv", "user_id\nada\ngrace\n")
	owner.click("Save as “gold-members”")
	owner.see("has 2 users.", "No coupon")
	owner.inspect("audiences")

	addWebhook(owner, api)
	clearDeadLetter(owner, site, api)
	lendKey(owner, newTab(t, browser, api.URL))
}

func addWebhook(owner *tab, api *rig.API) {
	var received atomic.Int64
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	owner.t.Cleanup(shop.Close)
	owner.click("Webhooks")
	owner.click("Add a webhook")
	owner.fill("Address", shop.URL+"/hooks")
	owner.fill("Description", "The shop's backend")
	owner.fill("Events", "claim.confirmed")
	owner.inspect("webhook-new")
	owner.click("Add")
	owner.see("whsec_")
	owner.click("Done")
	owner.see(shop.URL)
	owner.inspect("webhooks")
	api.For("ada").Claim("spring").Want(http.StatusCreated)
	testbed.Eventually(owner.t, "the claim is delivered", func() bool { return count(api, "/v1/admin/webhooks/1/deliveries?status=delivered") > 0 })
	owner.click(shop.URL)
	owner.see("Delivered")
	owner.inspect("webhook")
	owner.click("Send again")
	owner.see("1 to be sent again.")
	testbed.Eventually(owner.t, "the claim is delivered again", func() bool { return received.Load() == 2 })
	owner.click("Edit")
	owner.fill("Description", "The warehouse")
	owner.click("Save")
	owner.see("Saved.", "The warehouse")
	owner.click("Delete")
	owner.click("Delete")
	owner.see("No webhooks yet")
}

func count(api *rig.API, path string) int {
	return len(rig.As[struct{ Items []struct{} }](api.Admin().Get(path).Want(http.StatusOK)).Items)
}

func clearDeadLetter(owner *tab, site *rig.Site, api *rig.API) {
	owner.must(site.Redis.RPush(owner.t.Context(), stock.Lane(0).Queue(), "no entry").Err())
	testbed.Eventually(owner.t, "the entry is set aside", func() bool { return count(api, "/v1/admin/dead-letters") > 0 })
	owner.click("System")
	owner.see("Worker", "Replay")
	owner.inspect("system")
	owner.expectRefusal(http.StatusConflict)
	owner.click("Replay")
	owner.see("still cannot be recorded")
	owner.click("Discard")
	owner.click("Discard")
	owner.see("No dead letters")
}

func lendKey(owner, viewer *tab) {
	owner.click("Keys")
	owner.click("Issue a key")
	owner.fill("Who holds it", "Finance")
	owner.fill("Role", "viewer")
	owner.click("Issue")
	key := owner.text("dialog code")
	owner.inspect("key-issued")
	owner.click("Done")
	owner.see("Finance")
	owner.inspect("keys")

	viewer.open("/admin/coupons/spring/claims")
	viewer.expectRefusal(http.StatusUnauthorized)
	viewer.signIn("not the key")
	viewer.see("That is not a valid admin key.")
	viewer.signIn(key)
	viewer.see("Signed in as viewer", "ada")
	viewer.seeNo("SPRING-", "Pause the sale", "Webhooks")
	viewer.open("/admin/keys")
	viewer.see("This page is for the role owner")
	viewer.open("/admin/coupons/spring")
	viewer.see("Claims per second")

	owner.click("Revoke")
	owner.click("Revoke")
	viewer.see("Your session has ended.")
}
