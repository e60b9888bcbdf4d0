package browser_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"doorbuster/e2e/rig"
)

func runRaffle(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	listedSale(api, "shoes", "Rare shoes", `"allocation": "raffle", "paused": true, `+startsIn(time.Hour), 2)
	api.For("bob").Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)

	shopper := newTab(t, chromium, api.URL)
	shopper.open("/shop#token=" + rig.Token("zoë"))
	shopper.click("Enter the raffle")
	shopper.click("Withdraw")
	shopper.click("Enter the raffle")
	shopper.see("no need to hurry")
	shopper.inspect("shop-entered")

	api.Reach(site.DB.Pool, "shoes", "entries_close_at")
	owner := ownersTab(t, chromium, api)
	owner.open("/admin/coupons/shoes/entries")
	owner.see("Kept until the draw", "zoë")
	owner.click("Set the public value")
	owner.fill("Public value", "4 8 15")
	owner.click("Set it")
	owner.see("The public value is set.", "4 8 15")

	api.Reach(site.DB.Pool, "shoes", "starts_at")
	owner.seeNo("Kept until the draw")
	owner.inspect("console-entries")
	shopper.open("/shop")
	shopper.see("You are number")
	api.Admin().Patch("/v1/admin/coupons/shoes", `{"paused": false}`).Want(http.StatusOK)
	shopper.see("Your turn has come", "SHOES-")
}
