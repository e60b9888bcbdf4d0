package browser_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

// visit is ada at a shop's page, behind its proxy.
type visit struct {
	*tab
	*rig.API
	servers *rig.Site
	gate    *gateway
}

func newVisit(t *testing.T, chromium context.Context, adjust ...func(*app.Settings)) visit {
	site := rig.New(t)
	api := site.Serve(adjust...)
	site.Work(adjust...)
	gate := newGateway(t, api)
	v := visit{newTab(t, chromium, gate.URL), api, site, gate}
	v.expectOutages()
	return v
}

func (v visit) arrive(query string) { v.open("/shop" + query + "#token=" + rig.Token("ada")) }

func (v visit) edit(id, fields string) {
	v.Admin().Patch(coupons+"/"+id, "{"+fields+"}").Want(http.StatusOK)
}

func (v visit) exec(sql string) {
	_, err := v.servers.DB.Pool.Exec(v.tab.t.Context(), sql)
	v.must(err)
}

func (v visit) wallet() []ledger.Claim {
	return rig.As[struct{ Items []ledger.Claim }](v.For("ada").Get("/v1/me/claims")).Items
}

// move does something to ada's newest claim, and returns its id.
func (v visit) move(verb string) string {
	id := strconv.FormatInt(v.wallet()[0].ID, 10)
	v.Service().Post("/v1/claims/"+id+"/"+verb, "{}").Want(http.StatusOK)
	return id
}

func outlastSilence(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "tea", "Tea", `"per_user_limit": 5`, 10)
	mendWallet := v.gate.always(readsMe, hotelPortal)
	v.arrive("")
	v.see("10 left", "We could not load your wallet.")
	v.seeNo("Nothing here yet")
	v.inspect("shop-wallet-failed")
	mendWallet()
	v.see("Nothing here yet")

	v.gate.once("POST .*/claims$", v.gate.neverAnswer)
	v.gate.once(`GET /v1/coupons\?`, v.gate.neverAnswer)
	v.click("Claim")
	v.see("One moment", "We keep trying for you", "Your code is TEA-0", "Claim another")
	v.For("bob").Claim("tea").Want(http.StatusCreated)
	v.see("8 left")

	call(v.tab, network.OverrideNetworkState, network.OverrideNetworkStateParams{Offline: true, DownloadThroughput: -1, UploadThroughput: -1})
	mend := v.gate.always("POST .*/claims$", hotelPortal)
	v.click("Claim another")
	v.see("You are offline.")
	mend()
	v.see("Your code is TEA-2")
	if claims := v.wallet(); len(claims) != 2 {
		t.Errorf("two taps made %d claims", len(claims))
	}
}

func followAnOrder(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium, func(s *app.Settings) { s.ShopPayURL = "https://shop.example/pay/{claim}" })
	listedSale(v.API, "tv", "A television", `"hold_seconds": 600, "paused": true, "description": "Big.\nFlat."`, 5)
	v.arrive("")
	v.see("Paused")
	if !v.run(`document.querySelector(".deal p").innerText.includes("\n")`) {
		t.Error("the description has lost its line break")
	}
	v.edit("tv", `"paused": false`)
	v.click("Claim")
	v.see("It is reserved for you.", "Pay now")
	v.see(fmt.Sprint("Order number ", v.wallet()[0].ID))
	if !v.run(fmt.Sprintf(`document.querySelector(".deal a").href === "https://shop.example/pay/%d"`, v.wallet()[0].ID)) {
		t.Error("the link does not lead to the order")
	}
	v.inspect("shop-held")
	v.exec(`UPDATE claims SET expires_at = now()`)
	v.see("It was not paid in time")
	v.seeNo("reserved for you")

	v.click("Claim")
	v.see("It is reserved for you.")
	v.edit("tv", fmt.Sprintf(`"valid_until": %q`, time.Now().Add(4*time.Second).Format(time.RFC3339Nano)))
	v.move("pay")
	v.see("It is yours!", "This code has expired.")
	v.seeNo("Yours")
	v.move("cancel")
	v.see("The shop cancelled it.", "Cannot be claimed again")
	v.inspect("shop-cancelled")
}

func spendPoints(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "mug", "A mug", `"points_cost": 400, "per_user_limit": 5, "paused": true, `+startsIn(time.Hour), 3)
	v.arrive("")
	v.see("Costs 400 points", "On hold")
	v.seeNo("Daily check-in", "Near me")
	v.edit("mug", `"paused": false, "starts_at": null`)
	v.click("Claim for 400 points")
	v.see("You do not have enough points")
	v.Service().Post("/v1/users/ada/points", `{"amount": 12450, "ref": "welcome"}`).Want(http.StatusOK)
	v.see("12,450 points")
	v.seeNo("not have enough points")
	v.inspect("shop-points")

	v.click("Claim for 400 points")
	v.see("12,050 points")
	v.doubleClick("Claim another")
	v.see("11,650 points")
	v.open("/shop")
	v.see("11,650 points")
	if claims := v.wallet(); len(claims) != 2 {
		t.Errorf("a tap and a double tap made %d claims", len(claims))
	}
}

func keepCardsInPlace(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	for i := range 100 {
		v.Sale(fmt.Sprint("a", i), `"listed": true, "ends_at": "2020-01-01T00:00:00Z"`, 0)
	}
	listedSale(v.API, "many", "Many", `"per_user_limit": 100`, 100)
	listedSale(v.API, "oldest", "Oldest", "", 1)
	v.For("ada").Claim("oldest").Want(http.StatusCreated)
	for range 100 {
		v.For("ada").Claim("many").Want(http.StatusCreated)
	}
	listedSale(v.API, "tea", "Tea", "", 5)
	v.arrive("")
	v.see("OLDEST-0", "5 left", "a99")
	listedSale(v.API, "cake", "Cake", "", 5)
	v.see("Cake")
	if order := await[string](v.tab, "order"); !strings.HasPrefix(order, "Tea,Many,Oldest,a0,") || !strings.HasSuffix(order, ",Cake") {
		t.Errorf("the cards are %s", order)
	}
}

func hearTheEventFirst(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium, demo)
	v.Sale("tea", `"kind": "counted"`, 5)
	v.Sale("tv", `"hold_seconds": 600`, 1)
	v.For("ada").Claim("tv").Want(http.StatusCreated) // an unpaid order keeps the stream open
	v.open("/shop?coupon=tea")
	v.fill("Your name", "ada")
	v.press("Sign in")
	v.see("Order number")
	released := make(chan struct{})
	v.gate.once("POST .*/claims$", v.gate.answerAfter(released))
	v.click("Claim")
	v.see("Yours")
	defer v.gate.always(readsMe, v.gate.neverAnswer)()
	close(released)
	v.see("In your wallet", "It is yours!")
	testbed.Eventually(t, "the claim is still shown as confirmed", func() bool { return !v.run(`document.body.innerText.includes("Confirming")`) })
}

func speakTheShoppersLanguage(t *testing.T, chromium context.Context) {
	words := t.TempDir()
	if err := os.WriteFile(filepath.Join(words, "de.json"), []byte("\ufeff"+`{"page.title": "Schnäppchen"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	v := newVisit(t, chromium, func(s *app.Settings) {
		s.ShopName, s.ShopColor, s.ShopWords, s.CheckInPoints, s.ShopPayURL = "Kaufhaus Müller", "#ffd400", words, 5, "/pay"
	})
	listedSale(v.API, "tea", "Tea", `"valid_for_seconds": 86400`, 5)
	listedSale(v.API, "tv", "TV", `"hold_seconds": 600, "kind": "counted"`, 1)
	listedSale(v.API, "mug", "Mug", `"points_cost": 400, `+startsIn(50*time.Hour), 5)
	listedSale(v.API, "line", "Shoes", `"allocation": "line", `+startsIn(time.Hour), 5)
	listedSale(v.API, "wait", "Bag", `"allocation": "waitlist"`, 0)
	v.For("ada").Claim("tea").Want(http.StatusCreated)
	v.For("ada").Claim("tv").Want(http.StatusCreated)
	v.For("ada").Post("/v1/coupons/line/entries", "").Want(http.StatusCreated)
	for lang, title := range map[string]string{"de-AT": "Schnäppchen", "zh-CN": "今日", "es": "ofertas de hoy"} {
		v.arrive("?lang=" + lang)
		v.see(title, "Kaufhaus Müller", "TEA-0")
		v.seeNo("Your wallet", "Opens in")
		v.inspect("shop-" + lang)
	}
}

func passMidnight(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium, func(s *app.Settings) { s.CheckInPoints = 5 })
	listedSale(v.API, "tea", "Tea", "", 1)
	v.Admin().Do(http.MethodPut, coupons+"/tea/stores", `{"stores": [{"name": "Mitte", "latitude": 52.52, "longitude": 13.4}]}`).Want(http.StatusOK)
	midnight := v.gate.always("GET /v1/me/check-ins", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"today": "2020-01-01", "checked_in": true, "streak": 9, "points": 5, "month": "2020-01", "days": [1]}`)
	})
	v.standAt(52.52, 13.4)
	v.arrive("")
	v.see("9 days in a row")
	midnight()
	v.click("Check in")
	v.see("You have earned 5 points.")

	v.click("Near me")
	v.see("Mitte")
	v.click("Claim")
	v.see("Your code is TEA-0")
	testbed.Eventually(t, "the search leaves the sold-out deal out", func() bool {
		return !strings.Contains(string(v.Anybody().Get("/v1/coupons?near=52.52,13.4").Body), "Mitte")
	})
	listedSale(v.API, "cake", "Cake", "", 1)
	v.Admin().Do(http.MethodPut, coupons+"/cake/stores", `{"stores": [{"name": "Wedding", "latitude": 52.53, "longitude": 13.4}]}`).Want(http.StatusOK)
	v.see("Wedding", "Your code is TEA-0")
}
