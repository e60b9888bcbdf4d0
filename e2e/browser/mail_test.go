package browser_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

const dealPicture = "https://shop.example/deal.svg"

func TestMailsFitAPhoneAndSupportSendsOneAgain(t *testing.T) {
	t.Parallel()
	chromium, site := withBrowser(t), rig.New(t)
	smtp := site.Mail()
	api := site.Serve()
	site.Work(func(s *app.Settings) {
		s.ShopName, s.ShopColor, s.ShopLogo, s.ShopPayURL, s.TimeZone = "Müller & Söhne", "#1a7f64", dealPicture, "/pay?order={claim}", "Europe/Berlin"
	})
	sendEveryKindOfMail(t, site, api, smtp)
	for i, m := range smtp.Mails() {
		fitPhone(t, chromium, fmt.Sprint("mail-", i), m)
	}

	b := ownersTab(t, chromium, api)
	b.open("/admin/find?user=ann@example.com")
	b.see("Mail to ann@example.com", "Their claim", "Sent")
	smtp.Refuse()
	b.click("Send again")
	b.fill("Reason", "It never came")
	b.run(`document.querySelector("dialog form").requestSubmit(), true`)
	b.see("The mail is on its way.")
	testbed.Eventually(t, "the refusal", func() bool {
		return strings.Contains(string(api.Admin().Get("/v1/admin/users/ann@example.com/mails").Body), "refused")
	})
	b.lookUp("GIFT-7K2M-QX94-PLW3-88ZD-4417")
	b.see("Refused", "no such mailbox")
	b.inspect("find-mail")
}

func sendEveryKindOfMail(t *testing.T, site *rig.Site, api *rig.API, smtp *testbed.SMTPServer) {
	t.Helper()
	const deal = `"mail": true, "image_url": "` + dealPicture + `", "use_url": "https://shop.example/discount/{code}", `
	const raffle = `"allocation": "raffle", "starts_at": "2100-01-01T00:00:00Z"`
	api.Sale("gift", deal+`"valid_until": "2099-04-01T00:00:00+02:00"`, 0)
	api.Admin().Patch("/v1/admin/coupons/gift", `{"name": "A €50 gift card for <early> birds"}`).Want(http.StatusOK)
	api.Admin().Post("/v1/admin/coupons/gift/batches?online=true&column=code&keep=PIN", "code,PIN\nGIFT-7K2M-QX94-PLW3-88ZD-4417,4738\n").Want(http.StatusCreated)
	api.For("ann@example.com").Claim("gift").Want(http.StatusCreated)
	api.Sale("Sneakers", deal+raffle, 1)
	api.Sale("Console", deal+raffle+`, "hold_seconds": 900`, 1)
	api.Sale("Television", deal+`"hold_seconds": 900`, 1)
	api.For("bob@example.com").Claim("Television").Want(http.StatusCreated)
	for user, coupon := range map[string]string{"cat@example.com": "Sneakers", "dan@example.com": "Sneakers", "eve@example.com": "Console"} {
		api.For(user).Post("/v1/coupons/"+coupon+"/entries", "").Want(http.StatusCreated)
	}
	for _, coupon := range []string{"Sneakers", "Console"} {
		api.Reach(site.DB.Pool, coupon, "starts_at")
	}
	smtp.Await("bob@example.com")
	if _, err := site.DB.Pool.Exec(t.Context(), `UPDATE claims SET expires_at = now() WHERE coupon_id = 'Television'`); err != nil {
		t.Fatal(err)
	}
	for _, user := range []string{"ann", "bob", "cat", "dan", "eve"} {
		smtp.Await(user + "@example.com")
	}
}

// fitPhone shows a mail at a phone's width, with a picture from the test's own server in place of the shop's.
func fitPhone(t *testing.T, chromium context.Context, name string, m testbed.Mail) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content := strings.ReplaceAll(m.HTML, dealPicture, "/deal.svg")
		if r.URL.Path != "/" {
			w.Header().Set("Content-Type", "image/svg+xml")
			content = `<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="500"><rect width="1200" height="500" fill="#f2c9a0"/></svg>`
		}
		_, _ = io.WriteString(w, content)
	}))
	defer server.Close()
	b := newTab(t, chromium, server.URL)
	b.do(chromedp.EmulateViewport(phoneWidth, 600))
	b.open("/")
	b.see(m.Subject)
	if !b.run(`document.documentElement.scrollWidth <= innerWidth`) {
		t.Errorf("%q is wider than a phone", m.Subject)
	}
	if *shots != "" {
		b.photograph(name+".png", phoneWidth)
	}
}
