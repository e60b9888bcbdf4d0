package browser_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth"
	"doorbuster/internal/testbed"
)

// embedTheWidget serves the manual's HTML as a shop's page, on an origin of its own.
func embedTheWidget(t *testing.T, chromium context.Context) {
	var html string
	var tokens atomic.Int64
	shop := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/my/token":
			_, _ = io.WriteString(w, `<!doctype html><html lang="en"><title>Shop</title><meta name="viewport" content="width=device-width"><main>`+html)
		case tokens.Add(1) == 1:
			_, _ = io.WriteString(w, rig.Token("ada")+"stale")
		default:
			_, _ = io.WriteString(w, rig.Token("ada"))
		}
	}))
	origin := "http://" + shop.Listener.Addr().String()
	v := newVisit(t, chromium, func(s *app.Settings) { s.CORSOrigins = []string{origin} })
	for _, page := range []string{"integration", "sdk"} {
		manual, err := os.ReadFile("../../docs/integrating/" + page + ".md")
		v.must(err)
		for _, block := range regexp.MustCompile("(?s)```html\n(.*?)```").FindAllSubmatch(manual, -1) {
			html += strings.ReplaceAll(string(block[1]), "https://deals.shop.example", v.gate.URL)
		}
	}
	html += `<doorbuster-deal coupon="shoes" token-url="/my/token"></doorbuster-deal>`
	shop.Start()
	t.Cleanup(shop.Close)
	v.site = origin

	v.Sale("welcome", startsIn(time.Hour), 3)
	v.Sale("bonus", "", 3)
	v.Sale("shoes", `"allocation": "line", `+startsIn(time.Hour), 3)
	v.open("/")
	v.see("Opens in 00:59", "Not open yet", "BONUS-0")
	v.click("Join the line")
	v.see("You are in.")
	v.inspect("widget-upcoming")
	v.edit("welcome", startsIn(time.Second))
	v.Reach(v.servers.DB.Pool, "shoes", "starts_at")
	v.see("Your code is SHOES-0")
	release := v.servers.BlockDrains()
	v.doubleClick("Claim")
	v.see("Your claim is being confirmed")
	release()
	v.see("Your code is WELCOME-0")
	v.inspect("widget-won")
	if !v.run(`document.querySelector("#voucher").value === "WELCOME-0"`) {
		t.Error("the page did not hear of the claim")
	}
	if !v.run(`getComputedStyle(document.querySelector("doorbuster-deal").shadowRoot.firstChild).borderRadius === "4px"`) {
		t.Error("the page's variables do not style the widget")
	}
}

func waitQuietly(t *testing.T, chromium context.Context) {
	var script string
	var tokens, preflights, wallets atomic.Int64
	shop := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/my/token" {
			_, _ = io.WriteString(w, `<!doctype html><script src="`+script+`"></script><doorbuster-deal coupon="soon" token-url="/my/token"></doorbuster-deal>`)
			return
		}
		life := map[bool]time.Duration{true: 20 * time.Second, false: time.Hour}[tokens.Add(1) == 1]
		token, _ := auth.SignToken(rig.JWTSecret, "ada", life, "", "")
		_, _ = io.WriteString(w, token)
	}))
	origin := "http://" + shop.Listener.Addr().String()
	v := newVisit(t, chromium, func(s *app.Settings) { s.CORSOrigins = []string{origin} })
	for request, count := range map[string]*atomic.Int64{`^OPTIONS /v1/(me/claims|coupons/soon\?|coupons/soon$)`: &preflights, `^GET /v1/me/claims`: &wallets} {
		v.gate.always(request, func(w http.ResponseWriter, r *http.Request) {
			count.Add(1)
			v.gate.proxy.ServeHTTP(w, r)
		})
	}
	script, v.site = v.gate.URL+"/sdk/widget.js", origin
	shop.Start()
	t.Cleanup(shop.Close)

	v.Sale("soon", startsIn(time.Hour), 1)
	v.open("/")
	v.see("Not open yet")
	testbed.Eventually(t, "the wallet is read, and again once the stream is open", func() bool { return wallets.Load() >= 2 })
	sent, read := preflights.Load(), wallets.Load()
	testbed.Eventually(t, "the token is renewed, although no request needed it", func() bool { return tokens.Load() == 2 })
	testbed.Eventually(t, "the wallet is read again", func() bool {
		v.run(`document.dispatchEvent(new Event("visibilitychange"))`)
		return wallets.Load() > read
	})
	if more := preflights.Load() - sent; more > 0 {
		t.Errorf("polling and reading again took %d more preflights", more)
	}
}
