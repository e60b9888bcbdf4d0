package browser_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

func TestTheCard(t *testing.T) {
	t.Parallel()
	browser := withBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"every code is reached, and no old one is announced": reachEveryCode,
		"a waiting list counts truly":                        rejoinAWaitingList,
		"a lost round does not spoil the next":               loseARound,
		"a sign-in at the shop is noticed":                   signInAtTheShop,
		"no other price is paid than was shown":              meetANewPrice,
		"a failed reading is not taken for nothing":          failToReadAWin,
		"a tap outlasts a time offline":                      tapOffline,
		"buttons stay under the finger":                      keepButtonsStill,
		"a final withdrawal is asked about":                  withdrawAfterTheDraw,
		"few deals have no lists, and long words fit":        fitASmallShop,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser)
		})
	}
}

// atShop returns a visit to a shop's page that has the widget for a coupon, and notes the claims that it hears of. The page is not open yet.
func atShop(t *testing.T, chromium context.Context, coupon string, tokenRoute http.HandlerFunc) visit {
	var script string
	shop := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/my/token" {
			tokenRoute(w, r)
			return
		}
		_, _ = fmt.Fprintf(w, `<!doctype html><html lang="en"><title>Shop</title>
			<script>heard = []; addEventListener("doorbuster-claim", ({detail}) => heard.push(detail.code + " " + detail.status))</script>
			<script src=%q></script><main><doorbuster-deal id="deal" coupon=%q token-url="/my/token"></doorbuster-deal></main>`, script, coupon)
	}))
	origin := "http://" + shop.Listener.Addr().String()
	v := newVisit(t, chromium, func(s *app.Settings) { s.CORSOrigins = []string{origin} })
	script, v.site = v.gate.URL+"/sdk/widget.js", origin
	shop.Start()
	t.Cleanup(shop.Close)
	return v
}

func asAda(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, adasToken()) }

func toAnyOrigin(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		handle(w, r)
	}
}

// passAMinute moves the page's clock in steps, each of which is soon done.
func (b *tab) passAMinute() {
	for range 6 {
		b.passSeconds(10)
	}
}

// evaluate returns the text that a script gives.
func (b *tab) evaluate(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	b.must(err)
	return result
}

func (b *tab) wantResult(what, script, want string) {
	b.t.Helper()
	if got := b.evaluate(script); got != want {
		b.t.Errorf("%s: %q, want %q", what, got, want)
	}
}

func (v visit) redeem(code string) {
	v.Service().Post("/v1/codes/redeem", fmt.Sprintf(`{"code": %q, "order_ref": %[1]q}`, code)).Want(http.StatusOK)
}

func reachEveryCode(t *testing.T, chromium context.Context) {
	v := atShop(t, chromium, "tea", asAda)
	v.Sale("tea", `"per_user_limit": 6`, 9)
	for range 5 {
		v.For("ada").Claim("tea").Want(http.StatusCreated)
	}
	v.redeem("TEA-0")
	v.redeem("TEA-4")
	v.open("/")
	v.see("You have used this code. You still have: TEA-3 TEA-2 TEA-1")
	v.wantResult("the events of a reload", "heard.join()", "TEA-3 confirmed")
	v.click("Claim another")
	v.see("Your code is TEA-5 TEA-3")
	if text := await[string](v.tab, "allText"); strings.Count(text, "TEA-5") != 1 {
		t.Errorf("the code is not shown exactly once: %s", text)
	}
	v.inspect("widget-codes")
	v.redeem("TEA-1")
	v.seeNo("TEA-1")
	v.wantResult("the events", "heard.join()", "TEA-3 confirmed,TEA-5 confirmed,TEA-1 redeemed")
	v.Service().Post("/v1/codes/rollback", `{"code": "TEA-1", "order_ref": "TEA-1"}`).Want(http.StatusOK)
	v.see("TEA-1")
}

func rejoinAWaitingList(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "bag", "Bag", `"allocation": "waitlist"`, 0)
	v.arrive("")
	v.click("Join the waiting list")
	v.click("Withdraw")
	v.see("you lose your place")
	v.click("Yes, withdraw")
	v.click("Join the waiting list")
	v.see("You are next.", "1 entrant")
	v.seeNo("number 2", "ahead of you")

	v.For("bob").Post("/v1/coupons/bag/entries", "").Want(http.StatusCreated)
	v.open("/shop?as=bob#token=" + rig.Token("bob"))
	v.see("At most 1 person is ahead of you.")
}

func loseARound(t *testing.T, chromium context.Context) {
	v := atShop(t, chromium, "tea", asAda)
	v.Sale("tea", `"per_user_limit": 9`, 9)
	call(v.tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: stoppedClock})
	answer := func(status int, body string) http.HandlerFunc {
		return toAnyOrigin(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	// One status says that the round has a unit left, and no other gets through. So the refusal and the clock must tell the rest.
	now := time.Now().Add(time.Hour)
	v.gate.once(`GET /v1/coupons/tea\?`, answer(http.StatusOK, fmt.Sprintf(`{"id": "tea", "name": "Tea", "state": "open", "allocation": "first_come",
		"remaining": 1, "points_cost": 0, "per_user_limit": 9, "now": %q, "next_round_at": %q}`, now.Format(time.RFC3339), now.Add(time.Minute).Format(time.RFC3339))))
	v.gate.always(`GET /v1/coupons/tea\?`, toAnyOrigin(hotelPortal))
	v.gate.once("POST .*/claims$", answer(http.StatusConflict, `{"reason": "sold_out"}`))
	v.open("/")
	v.click("Claim")
	v.see("none are available", "Next round in")
	v.seeNo("1 left")
	v.passAMinute()
	v.passSeconds(1)
	v.seeNo("none are available", "Sold out")
	v.click("Claim")
	v.see("Your code is TEA-0")
}

func signInAtTheShop(t *testing.T, chromium context.Context) {
	login := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })) // a script cannot read it
	t.Cleanup(login.Close)
	var route atomic.Pointer[http.HandlerFunc]
	set := func(handle http.HandlerFunc) { route.Store(&handle) }
	v := atShop(t, chromium, "tea", func(w http.ResponseWriter, r *http.Request) { (*route.Load())(w, r) })
	v.Sale("tea", "", 2)
	v.For("ada").Claim("tea").Want(http.StatusCreated)

	for _, signedOut := range []http.Handler{
		http.RedirectHandler("/login", http.StatusFound), http.RedirectHandler(login.URL, http.StatusFound),
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }),
	} {
		set(signedOut.ServeHTTP)
		v.open("/")
		v.see("Sign in to claim")
		set(asAda)
		v.run(`document.dispatchEvent(new Event("visibilitychange", {bubbles: true}))`) // the visitor is back from another tab
		v.see("Your code is TEA-0")
	}

	set(http.NotFound)
	v.open("/")
	v.run(`addEventListener("doorbuster-sign-in", (event) => (event.preventDefault(), document.body.append("The dialog is open"))), true`)
	v.click("Sign in to claim")
	v.see("The dialog is open")
	set(asAda)
	v.see("Your code is TEA-0")

	var busy atomic.Int64
	set(func(w http.ResponseWriter, r *http.Request) {
		if busy.Add(1) <= 2 { // as many as a refused token is asked for
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		asAda(w, r)
	})
	v.open("/")
	v.see("Your code is TEA-0")
}

func meetANewPrice(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "mug", "Mug", `"points_cost": 30`, 3)
	listedSale(v.API, "shoes", "Shoes", `"points_cost": 5, "allocation": "line", `+startsIn(time.Hour), 3)
	v.Service().Post("/v1/users/ada/points", `{"amount": 1000, "ref": "welcome"}`).Want(http.StatusOK)
	v.arrive("")
	v.see("Claim for 30 points", "1,000 points")
	mend := v.gate.always(`GET /v1/coupons`, hotelPortal)
	v.edit("mug", `"points_cost": 70`)
	v.doubleClick("Claim for 30 points")
	v.see("The price has changed to 70 points. You have not been charged.")
	v.inspect("shop-new-price")
	if claims := v.wallet(); len(claims) != 0 {
		t.Fatalf("the old price has bought %+v", claims)
	}
	v.click("Claim for 70 points")
	v.see("930 points")
	mend()

	v.click("Join the line")
	v.see("You are in.")
	v.edit("shoes", `"points_cost": 20`)
	v.arrive("?coupon=shoes")
	v.see("The price has risen since you entered.")
	v.click("Agree to 20 points")
	v.see("You are in.")
	v.Reach(v.servers.DB.Pool, "shoes", "starts_at")
	v.see("SHOES-0", "910 points")
}

func failToReadAWin(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "shoes", "Shoes", `"allocation": "line", "hold_seconds": 600, `+startsIn(time.Hour), 3)
	v.For("ada").Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	v.Reach(v.servers.DB.Pool, "shoes", "starts_at")
	testbed.Eventually(t, "ada has won", func() bool { return len(v.wallet()) == 1 })
	mend := v.gate.always(readsMe, hotelPortal)
	v.arrive("")
	v.see("We could not load your inbox.", "We cannot see yet what you already have")
	v.seeNo("No news", "Join the line")
	v.inspect("shop-unknown")
	v.click("See my entry, or enter")
	v.see("It is reserved for you.")
	mend()
	v.arrive("?lang=en")
	v.see("“Shoes” is reserved for you. Pay for it in time")
	v.arrive("?lang=de")
	v.see("Bezahlen Sie rechtzeitig")
}

func tapOffline(t *testing.T, chromium context.Context) {
	v := atShop(t, chromium, "tea", asAda)
	v.Sale("tea", `"per_user_limit": 9`, 9)
	v.gate.always(opensStream, toAnyOrigin(hotelPortal)) // a stream would hold the clock
	call(v.tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: stoppedClock + `;online = true; Object.defineProperty(navigator, "onLine", {get: () => online})`,
	})
	v.open("/")
	v.see("9 left")
	mend := v.gate.always("POST .*/claims$", toAnyOrigin(hotelPortal))
	v.run("online = false")
	v.click("Claim")
	v.see("You are offline.")
	v.passAMinute()
	v.see("You are offline.")
	mend()
	v.run(`online = true, dispatchEvent(new Event("online"))`)
	v.passSeconds(2)
	v.see("Your code is TEA-0")

	// Every answer to the next tap is lost, and only a reading shows its claim. The tap after that must be a new one.
	v.passSeconds(2)
	mendReads := v.gate.always(readsMe, toAnyOrigin(hotelPortal))
	mend = v.gate.always("POST .*/claims$", toAnyOrigin(v.gate.loseAnswer))
	v.gate.always(`GET /v1/coupons/`, toAnyOrigin(hotelPortal))
	v.run(`Date.parse = ((parse) => (time) => parse(time) + 65000)(Date.parse), true`) // the server's clock catches up with the page's
	v.click("Claim another")
	v.passAMinute()
	v.see("We could not get through.")
	mend()
	mendReads()
	v.passAMinute()
	v.see("Your code is TEA-1")
	v.click("Claim another")
	v.see("Your code is TEA-2")
}

func keepButtonsStill(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "tea", "Tea", `"per_user_limit": 2, `+startsIn(50*time.Hour), 2)
	listedSale(v.API, "tv", "TV", startsIn(50*time.Hour), 1)
	v.do(chromedp.EmulateViewport(phoneWidth, 800))
	v.arrive("")
	v.run(fmt.Sprintf(`import(new URL("sdk/widget.js", location)).then(() => document.querySelector("#deals").after(
		Object.assign(document.createElement("doorbuster-deal"), {id: "deal", token: %q})) ?? deal.setAttribute("coupon", "tea")), true`, adasToken()))
	const places = `[...document.querySelectorAll(".deal .row > .primary"), deal.shadowRoot.querySelector("[part=button]")].map((e) => e.getBoundingClientRect().y + scrollY).join()`
	inWidget := func(text string) {
		testbed.Eventually(t, "the widget says "+text, func() bool {
			v.run(`document.dispatchEvent(new Event("visibilitychange"))`) // so that it reads soon
			return v.run(fmt.Sprintf(`Boolean(window.deal?.shadowRoot?.firstChild.innerText.includes(%q))`, text))
		})
	}
	v.see("1 on offer", "Nothing here yet")
	inWidget("Opens in 2 days")
	const inCard = `String(deal.shadowRoot.querySelector("[part=button]").getBoundingClientRect().y - deal.getBoundingClientRect().y)`
	before, withinWidget := v.evaluate(places), v.evaluate(inCard)

	v.edit("tea", `"starts_at": null`)
	v.edit("tv", `"starts_at": null`)
	inWidget("2 left")
	v.see("1 left")
	v.wantResult("the buttons at the opening", places, before)
	v.For("bob").Claim("tv").Want(http.StatusCreated)
	v.For("bob").Claim("tea").Want(http.StatusCreated)
	v.For("cat").Claim("tea").Want(http.StatusCreated)
	inWidget("Sold out")
	v.seeNo("1 left", "2 left")
	v.wantResult("the buttons at the sell-out", places, before)

	v.Admin().Post(coupons+"/tea/batches?online=true", "MORE\n").Want(http.StatusCreated)
	v.For("ada").Claim("tea").Want(http.StatusCreated)
	inWidget("MORE")
	v.wantResult("the widget's button after a win", inCard, withinWidget)
	v.inspect("shop-still")
}

func withdrawAfterTheDraw(t *testing.T, chromium context.Context) {
	v := atShop(t, chromium, "shoes", asAda)
	v.Sale("shoes", `"allocation": "raffle", `+startsIn(time.Hour), 0)
	v.For("ada").Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	v.Reach(v.servers.DB.Pool, "shoes", "starts_at")
	v.open("/")
	v.see("You are number 1.")
	v.doubleClick("Withdraw")
	v.see("If you withdraw, you cannot enter again.")
	v.inspect("widget-withdraw")
	v.click("Keep my place")
	v.see("You are number 1.")
	v.click("Withdraw")
	v.click("Yes, withdraw")
	v.see("Entries closed")
}

func fitASmallShop(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "a-very-long-name-for-a-code-of-tea", "Tea", "", 1)
	v.For("ada").Claim("a-very-long-name-for-a-code-of-tea").Want(http.StatusCreated)
	v.arrive("?lang=de")
	v.see("Kopieren", "Tea")
	v.inspect("shop-long-code")
	v.arrive("")
	v.see("In your wallet")
	v.seeNo("Trending", "Saved", "All deals")
	for i := range 6 {
		listedSale(v.API, fmt.Sprint("more", i), "More", "", 1)
	}
	testbed.Eventually(t, "all are listed", func() bool { return strings.Contains(string(v.Anybody().Get("/v1/coupons?limit=100").Body), "more5") })
	v.open("/shop?again")
	v.see("Trending", "Saved")
}
