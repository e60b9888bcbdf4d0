package browser_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testbed/scanner"
)

const (
	walletsQR = `document.querySelector("canvas.qr")`
	widgetsQR = `document.querySelector("doorbuster-deal").shadowRoot.querySelector("[part=qr]")`
)

// scan reads a QR code from a picture of the screen, as a till's camera would.
func (b *tab) scan(canvas string) string {
	b.t.Helper()
	testbed.Eventually(b.t, "the QR code", func() bool { return b.run(canvas + `?.scrollIntoView({block: "center"}), ` + canvas + `?.width > 1`) })
	screen, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	b.must(err)
	return scanner.Read(b.t, screen)
}

func TestTheWalletShowsACodeAsAQRWhileItCanBeUsed(t *testing.T) {
	t.Parallel()
	const code = "Grün 1/2?a=%41"
	v := newVisit(t, withBrowser(t))
	var asked atomic.Int64
	v.gate.always(`\w+ /sdk/qr`, func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) == 1 {
			hotelPortal(w, r)
			return
		}
		v.gate.proxy.ServeHTTP(w, r)
	})
	v.gate.always(`\w+ .*Gr(ü|%C3)`, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the code is in %s", r.URL) })
	v.Sale("gift", "", 0)
	v.Admin().Post("/v1/admin/coupons/gift/batches?online=true&column=code", "code\n"+code+"\n").Want(http.StatusCreated)
	v.arrive("?coupon=gift")
	v.see("Claim")
	if asked.Load() != 0 {
		t.Error("a page without a code asked for a QR")
	}
	v.click("Claim")
	v.see(code)
	v.inspect("wallet-qr")
	if got := v.scan(walletsQR); got != code || asked.Load() != 2 {
		t.Errorf("the wallet shows %q, after %d requests", got, asked.Load())
	}
	v.Service().Post("/v1/codes/redeem", `{"code": "`+code+`", "order_ref": "o1"}`).Want(http.StatusOK)
	testbed.Eventually(t, "the QR code to go", func() bool { return v.run(`!` + walletsQR + `.checkVisibility()`) })
}

func TestAQRIsDrawnForAnyCodeAndKeptByNoCache(t *testing.T) {
	t.Parallel()
	anybody := rig.New(t).Serve().Anybody()
	answer := anybody.Post("/sdk/qr", "SPRING-1").Want(http.StatusOK)
	if got := scanner.Read(t, answer.Body); got != "SPRING-1" || answer.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("got %q, with %v", got, answer.Header)
	}
	for _, noCode := range []string{"", "\xff", strings.Repeat("x", 129), strings.Repeat("x", 20_000)} {
		anybody.Post("/sdk/qr", noCode).Want(http.StatusUnprocessableEntity)
	}
}
