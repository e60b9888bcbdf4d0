package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
)

const (
	markupName = `<script>alert(1)</script> Spring`
	couponURL  = "/v1/admin/coupons/spring"
)

func demo(s *app.Settings) { s.Demo = true }

func runSale(t *testing.T, browser context.Context) {
	site := rig.New(t)
	api, other := site.Serve(demo), site.Serve()
	site.Work()

	console := newTab(t, browser, api.URL)
	console.open("/admin")
	console.inspect("sign-in")
	console.signIn(rig.AdminKey)
	console.see("No coupons yet")
	console.inspect("coupons-empty")
	shopper := newTab(t, browser, api.URL)
	shopper.open("/shop")
	shopper.see("No deals right now")
	shopper.inspect("shop-empty")

	createCoupon(console, api)
	uploadCodes(console, api)

	shopper.fill("Your name", "ada")
	shopper.press("Sign in")
	shopper.see(markupName, "40 left", "Nothing here yet")
	shopper.press("Claim")
	shopper.see("It is yours!", "In your wallet", "Yours")
	code := shopper.text("#mine code")
	if held := rig.As[struct{ Items []struct{ Code string } }](api.For("ada").Get("/v1/me/claims")).Items; len(held) != 1 || held[0].Code != code {
		t.Errorf("the wallet shows %q, and ada holds %v", code, held)
	}
	shopper.click("Copy")
	shopper.see("Copied.")

	console.click("Overview")
	console.see("Claimed 1 3% of 40")
	for i := range 9 {
		other.For(fmt.Sprint("user-", i)).Claim("spring").Want(http.StatusCreated)
	}
	console.see("Claimed 10 25% of 40", "Stock available 30", "Backlog 0 Not recorded")
	console.inspect("overview")
	console.click("Pause the sale")
	console.see("Resume the sale")
	other.For("late").Claim("spring").Refused(http.StatusConflict, "paused")

	readRecords(console, code)
	editAndArchive(console)
	console.click("Sign out")
	console.see("Sign in to the console")
}

func createCoupon(console *tab, api *rig.API) {
	console.click("Create the first coupon")
	console.click("Codes")
	console.unfold("Advanced")
	console.fill("Name", markupName)
	console.fill("Id", "spring")
	console.fill("Ends", "2099-03-01T10:00")
	console.fill("Metadata", "{oops")
	console.click("Create the coupon")
	console.see("is not valid JSON")
	console.inspect("coupon-new")
	console.fill("Metadata", `{"percent_off": 20}`)
	console.click("Create the coupon")
	console.see("No batches yet", markupName)
	console.inspect("stock-empty")

	stored := rig.As[struct {
		EndsAt time.Time `json:"ends_at"`
	}](api.Admin().Get(couponURL))
	if want := time.Date(2099, 3, 1, 4, 30, 0, 0, time.UTC); !stored.EndsAt.Equal(want) {
		console.t.Errorf("10:00 in %s was stored as %v, want %v", tabZone, stored.EndsAt, want)
	}
	for _, empty := range [][2]string{{"Overview", "Funnel"}, {"Claims", "No claims yet"}, {"Report", "Nothing to count yet"}} {
		console.click(empty[0])
		console.see(empty[1])
		console.inspect(strings.ToLower(empty[0]) + "-empty")
	}
}

func uploadCodes(console *tab, api *rig.API) {
	var file strings.Builder
	file.WriteString("Campaign,Code\n")
	for i := range 42 {
		fmt.Fprintf(&file, "spring,SPRING-%04d\n", i%40)
	}
	console.click("Stock")
	console.drop("codes.csv", file.String())
	console.see("New codes 40", "Duplicates 2", "repeats line 2")
	console.seeNo("The batch is offline", "skipped as duplicates")
	console.inspect("stock-dry-run")
	if batches := rig.As[struct{ Items []struct{} }](api.Admin().Get(couponURL + "/batches")).Items; len(batches) != 0 {
		console.t.Errorf("the dry run stored %d batches", len(batches))
	}
	console.click("Add 40 codes")
	console.see("40 added. The batch is offline.")
	api.For("early").Claim("spring").Refused(http.StatusConflict, "sold_out")
	console.click("Put online")
	console.see("Take offline")
	console.inspect("stock")
}

func readRecords(console *tab, code string) {
	console.click("Claims")
	console.see(code, "user-8")
	console.inspect("claims")
	console.fill("User", "ada")
	console.click("Filter")
	console.seeNo("user-8")
	if file := await[string](console, "download", "CSV"); !strings.Contains(file, code) || strings.Contains(file, "user-8") {
		console.t.Errorf("the export of ada's claims is %q", file)
	}
	console.click("Report")
	console.click("Rebuild")
	console.see("Rebuild live stock?")
	console.click("Rebuild")
	console.see("Live stock is rebuilt.")
	console.click("Run an audit")
	console.see("All is well: 40 units checked, 10 of them claimed.")
	console.inspect("report")

	console.click("Find")
	console.see("Who or what")
	console.inspect("find-empty")
	console.lookUp(strings.ToLower(code))
	console.see("Code " + code)
	console.click("ada")
	console.see("User ada", code)
	console.click("Action log")
	console.see("export")
	console.inspect("actions")
}

func editAndArchive(console *tab) {
	console.open("/admin/coupons/spring/settings")
	console.fill("Name", "Spring sale")
	console.click("Save changes")
	console.see("Saved.", "Spring sale")

	console.click("Add a store")
	console.fill("Name", "Alexanderplatz")
	console.fill("Latitude", "52.522")
	console.fill("Longitude", "13.413")
	console.click("Add")
	console.see("Alexanderplatz")
	console.inspect("settings")
	console.click("Archive the coupon")
	console.click("Archive")
	console.see("An archived coupon cannot be changed.")
}
