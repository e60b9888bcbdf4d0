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
	if got := v.scan(widgetsQR); got != "WELCOME-0" {
		t.Errorf("the widget's QR code says %q", got)
	}
	if !v.run(`document.querySelector("#voucher").value === "WELCOME-0"`) {
		t.Error("the page did not hear of the claim")
	}
	if !v.run(`getComputedStyle(document.querySelector("doorbuster-deal").shadowRoot.firstChild).borderRadius === "4px"`) {
		t.Error("the page's variables do not style the widget")
	}
}
