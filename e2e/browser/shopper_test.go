package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

func listedSale(api *rig.API, id, name, fields string, codes int) {
	api.Sale(id, fields, codes)
	api.Admin().Patch("/v1/admin/coupons/"+id, fmt.Sprintf(`{"name": %q, "listed": true}`, name)).Want(http.StatusOK)
}

func startsIn(d time.Duration) string {
	return fmt.Sprintf(`"starts_at": %q`, time.Now().Add(d).Format(time.RFC3339Nano))
}

func checkInWishAndClaim(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	api := site.Serve(func(s *app.Settings) { s.CheckInPoints = 5 })
	site.Work()
	listedSale(api, "coffee", "A free coffee", `"points_cost": 5, "description": "Any size, at any of our cafés."`, 200)
	listedSale(api, "shoes", "Half off running shoes", startsIn(2*time.Hour), 50)
	listedSale(api, "tv", "A television for 99", `"kind": "counted", "hold_seconds": 900`, 1)
	api.Admin().Do(http.MethodPut, "/v1/admin/coupons/coffee/stores", `{"stores": [{"name": "Alexanderplatz", "latitude": 52.522, "longitude": 13.413}]}`).Want(http.StatusOK)

	for i := range 4 { // enough for Trending to be offered
		listedSale(api, fmt.Sprint("gone", i), "Gone", "", 0)
	}

	shopper := newTab(t, chromium, api.URL)
	// The shopper's own clock is a day fast, and the countdown must not care.
	call(shopper, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: fastClock})
	shopper.open("/shop")
	shopper.see("Sign in at the shop", "Opens in 01:")
	shopper.seeNo("Your name")
	shopper.inspect("shop-signed-out")
	shopper.open("/shop?from=login#token=" + rig.Token("zoë"))
	shopper.see("zoë", "Earn 5 points a day")
	if address := await[string](shopper, "address"); strings.Contains(address, "token") {
		t.Error("the token is still in the address")
	}

	shopper.expectRefusal(http.StatusConflict)
	shopper.click("Claim for 5 points")
	shopper.see("You do not have enough points")
	shopper.click("Check in")
	shopper.see("You have earned 5 points.", "1 day in a row")
	shopper.click("Claim for 5 points")
	shopper.see("Your code is COFFEE-")
	shopper.click("Claim: A television")
	shopper.see("It is reserved for you.", "Pay at the shop within 00:1")

	shopper.click("Save")
	shopper.see("We will tell you when it opens.")
	shopper.inspect("shop")
	api.Admin().Patch("/v1/admin/coupons/shoes", "{"+startsIn(time.Second)+"}").Want(http.StatusOK)
	shopper.click("Mark 1 as read")
	shopper.seeNo("as read")
	shopper.click("Claim: Half off")
	shopper.see("Your code is SHOES-")

	order := rig.As[struct{ ID string }](api.For("zoë").Claim("tv").Want(http.StatusOK))
	api.Service().Post("/v1/claims/"+order.ID+"/pay", "{}").Want(http.StatusOK)
	shopper.see("Order number " + order.ID) // only the event stream can have told

	shopper.click("Trending")
	shopper.see("1 claimed today")
	shopper.standAt(52.52, 13.405)
	shopper.click("Near me")
	shopper.see("Alexanderplatz, 0.6 km")
	shopper.inspect("shop-nearby")
	shopper.click("Trending")
	shopper.standAt(52.522, 13.383)
	shopper.click("Near me")
	shopper.see("Alexanderplatz, 2 km")

	console := ownersTab(t, chromium, api)
	console.see("A free coffee")
	console.inspect("coupons")
	testbed.Eventually(t, "the visit is counted", func() bool {
		funnel := rig.As[struct {
			Total struct{ Visitors, Attempts int }
		}](api.Admin().Get("/v1/admin/coupons/shoes/funnel"))
		return funnel.Total.Visitors > 0 && funnel.Total.Attempts == 1
	})
	console.click("Half off")
	console.see("Attempts 1 Standing claims 1 Redemptions 0")
}

const fastClock = `Date = class extends Date {
	constructor(...given) { super(...(given.length ? given : [Date.now()])); }
	static now() { return super.now() + 86400000; }
}`

func (b *tab) standAt(latitude, longitude float64) {
	_, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, browser.SetPermissionParams{
		Permission: &browser.PermissionDescriptor{Name: "geolocation"}, Setting: browser.PermissionSettingGranted,
		BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID,
	})
	b.must(err)
	call(b, emulation.SetGeolocationOverride, emulation.SetGeolocationOverrideParams{Latitude: &latitude, Longitude: &longitude, Accuracy: new(1.0)})
}

func retryLostClaim(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	api := site.Serve()
	api.Sale("unlisted", `"per_user_limit": 3`, 10)
	release := site.BlockDrains()

	gate := newGateway(t, api)
	gate.once("POST .*/claims$", gate.loseAnswer)
	shopper := newTab(t, chromium, gate.URL)
	shopper.expectRefusal(http.StatusBadGateway)
	shopper.open("/shop?coupon=unlisted#token=" + rig.Token("ada"))
	shopper.see("Nothing here yet")
	shopper.click("Claim")
	shopper.see("Your claim is being confirmed")
	release()
	shopper.see("It is yours!", "Claim another", "UNLISTED-0")
	if claims := rig.As[struct{ Items []struct{} }](api.For("ada").Get("/v1/me/claims")).Items; len(claims) != 1 {
		t.Errorf("one tap made %d claims", len(claims))
	}

	shopper.expectRefusal(http.StatusUnauthorized)
	shopper.open("/shop#token=" + rig.Token("ada") + "x")
	shopper.see("Your sign-in has run out.")
}
