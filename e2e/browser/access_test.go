package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func openEarly(t *testing.T, chromium context.Context) {
	api := rig.New(t).Serve()
	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nada").Want(http.StatusCreated)
	api.Sale("vip", `"starts_at": "2999-01-01T00:00:00Z"`, 2) // unlisted

	owner := ownersTab(t, chromium, api)
	owner.open("/admin/coupons/vip/settings")
	owner.expectRefusal(http.StatusUnprocessableEntity) // of the preview, while the audience is missing
	owner.unfold("Early access")
	owner.fill("Early access opens", "2998-01-01T10:00")
	owner.fill("Early access for gold", "any_of")
	owner.click("Save changes")
	owner.see("Saved.")

	member, stranger := newTab(t, chromium, api.URL), newTab(t, chromium, api.URL)
	member.open("/shop?coupon=vip#token=" + rig.Token("ada"))
	member.see("Opens early for you in")
	api.Admin().Patch("/v1/admin/coupons/vip", `{"early_access": {"audience": {"any_of": ["gold"]}, "starts_at": "2020-01-01T00:00:00Z"}}`).Want(http.StatusOK)
	stranger.open("/shop?coupon=vip#token=" + rig.Token("eve"))
	stranger.see("Not open yet", "Opens in")
	member.open("/shop?coupon=vip")
	member.click("Claim")
	member.see("VIP-")
}

func chooseASize(t *testing.T, chromium context.Context) {
	api := rig.New(t).Serve()
	for _, size := range []string{"9", "10", "11"} {
		listedSale(api, "size"+size, "Runner, size "+size, `"allocation": "raffle", "group": "runner", "one_entry_per_group": true, `+startsIn(time.Hour), 1)
	}
	shopper := newTab(t, chromium, api.URL)
	oneCardShows := func(coupon, fixed string) {
		t.Helper()
		testbed.Eventually(t, "the one card shows "+coupon+", fixed: "+fixed, func() bool {
			return shopper.run(fmt.Sprintf(`document.querySelectorAll(".deal").length === 1 &&
				[...document.querySelectorAll("[data-coupon=%s] select")].some((s) => s.length === 3 && s.disabled === %s)`, coupon, fixed))
		})
	}
	shopper.open("/shop#token=" + rig.Token("ada"))
	shopper.fill("Choose one", "size11")
	oneCardShows("size11", "false")
	shopper.click("Enter the raffle")
	oneCardShows("size11", "true")
	shopper.inspect("shop-choice")

	shopper.open("/shop?coupon=size9")
	oneCardShows("size11", "true")
	shopper.click("Withdraw")
	oneCardShows("size11", "false")
	shopper.fill("Choose one", "size9")
	shopper.click("Enter the raffle")
	oneCardShows("size9", "true")
	api.For("ada").Get("/v1/me/entries/size9").Want(http.StatusOK)
}
