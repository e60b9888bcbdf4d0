package browser_test

import (
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
)

// The tab fails on any request that is refused, so a page or a button that a narrow key cannot use would show.
func TestNarrowKeyHasAConsoleWithoutDeadEnds(t *testing.T) {
	t.Parallel()
	browser, site := withBrowser(t), rig.New(t)
	api := site.Serve()
	api.Sale("brand-a-spring", "", 2)
	api.Sale("rival", "", 2)
	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/customers", "user_id\nada\n").Want(http.StatusCreated)
	api.For("ada").Claim("brand-a-spring").Want(http.StatusCreated)
	api.For("ada").Claim("rival").Want(http.StatusCreated)

	owner, agency := ownersTab(t, browser, api), newTab(t, browser, api.URL)
	owner.click("Keys")
	owner.click("Issue a key")
	owner.wantValue("Role", "viewer")
	owner.fill("Who holds it", "Agency")
	owner.fill("Role", "owner")
	owner.fill("Only these coupons", "brand-a-*, gift")
	owner.fill("Works until", "2999-01-01T10:00")
	owner.click("Issue")
	key := owner.text("dialog code")
	owner.click("Done")
	owner.see("brand-a-*, gift", "Never")
	owner.inspect("narrow-key")

	agency.open("/admin")
	agency.signIn(key)
	agency.see("Signed in as owner for brand-a-*, gift", "brand-a-spring")
	agency.seeNo("rival", "Points", "System", "Webhooks", "Keys")
	for tab, text := range map[string]string{"": "Claims per second", "/stock": "Batches", "/claims": "BRAND-A-SPRING-0", "/lists": "No audiences of yours", "/settings": "Run it again"} {
		agency.open("/admin/coupons/brand-a-spring" + tab)
		agency.see(text)
	}
	agency.open("/admin/find?user=ada")
	agency.see("Give a coupon", "BRAND-A-SPRING-0")
	agency.seeNo("rival", "Balance", "Change points", "Export their data", "Erase")
	agency.click("Audiences")
	agency.see("customers")
	agency.seeNo("Upload an audience", "Delete")
	agency.click("Action log")
	agency.see("codes.view", "JSON Lines")
	agency.seeNo("rival", "key.issue")
	agency.inspect("narrow-log")
	agency.open("/admin/system")
	agency.see("This page is about the whole installation")
	agency.open("/admin/new?sale=codes")
	agency.fill("Name", "Autumn sale")
	agency.wantValue("Id", "brand-a-autumn-sale")
	agency.click("Create the coupon")
	agency.see("The coupon is created.")

	agency.expectRefusal(http.StatusUnauthorized)
	if _, err := site.DB.Pool.Exec(t.Context(), `UPDATE admin_keys SET expires_at = now()`); err != nil {
		t.Fatal(err)
	}
	agency.see("Your session has ended.")
	owner.open("/admin/keys")
	owner.see("Expired")
	owner.seeNo("Never", "Revoke")
}
