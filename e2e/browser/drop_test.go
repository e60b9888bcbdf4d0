package browser_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

const (
	// shopHost is not localhost, so a page there is no secure context, and has no crypto.subtle.
	shopHost = "shop.test"
	ann      = "ann@example.com"
	bob      = "bob@example.com"
	forDrop  = `"guests": true, "mail": true, "use_url": "https://shop.example/discount/{code}"`
)

var (
	pinInMail  = regexp.MustCompile(`(?m)^\W*(\d{4}) ?(\d{4})\s*$`)
	linkInMail = regexp.MustCompile(`/shop\?\S+#guest=\S+`)
)

// drop is a shop with no backend. Its page is on plain http, and allows nothing but Doorbuster's scripts, its API and pictures.
type drop struct {
	visit
	smtp    *testbed.SMTPServer
	picture string
}

// newDrop serves the shop's pages. The page at a path shows the coupons that the path names, like /tea/shoes.
func newDrop(t *testing.T, chromium context.Context) drop {
	shop := httptest.NewUnstartedServer(nil)
	origin := "http://" + strings.Replace(shop.Listener.Addr().String(), "127.0.0.1", shopHost, 1)
	site := rig.New(t)
	smtp := site.Mail()
	api := site.Serve(func(s *app.Settings) { s.CORSOrigins = []string{origin} })
	site.Work()
	gate := newGateway(t, api)
	shop.Config.Handler = shopsPages(gate.URL)
	shop.Start()
	t.Cleanup(shop.Close)
	pictures := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		_, _ = io.WriteString(w, `<svg xmlns="http://www.w3.org/2000/svg" width="320" height="180"><path d="M0 0h320v180H0z" fill="#fc6"/><circle cx="160" cy="90" r="60" fill="#c33"/></svg>`)
	}))
	t.Cleanup(pictures.Close)
	v := visit{newTab(t, chromium, origin), api, site, gate}
	v.expectOutages()
	return drop{v, smtp, pictures.URL + "/shoes.svg"}
}

func shopsPages(doorbuster string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/my/token" {
			http.Error(w, "nobody is signed in", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Security-Policy", fmt.Sprintf("default-src 'none'; script-src %s/; connect-src 'self' %[1]s/; img-src 'self' https:; "+
			"form-action 'none'; require-trusted-types-for 'script'", doorbuster))
		_, _ = fmt.Fprintf(w, `<!doctype html><html lang="en"><title>Shop</title><meta name="viewport" content="width=device-width">
			<script src="%s/sdk/widget.js" async></script><main>`, doorbuster)
		for coupon := range strings.SplitSeq(r.URL.Path[1:], "/") {
			_, _ = fmt.Fprintf(w, `<doorbuster-deal coupon=%q></doorbuster-deal>`, coupon)
		}
	}
}

func (b *tab) askForPIN(address string) {
	b.t.Helper()
	b.fill("E-mail address", address)
	b.click("Send me a PIN")
}

// typePIN pastes a mail's PIN with spaces in it and around it.
func (b *tab) typePIN(mail testbed.Mail) {
	b.t.Helper()
	pin := pinInMail.FindStringSubmatch(mail.Text)
	if pin == nil {
		b.t.Fatalf("the mail has no PIN:\n%s", mail.Text)
	}
	b.fill("PIN from the mail", " "+pin[1]+"\u00a0"+pin[2]+" ")
	b.click("Sign in")
}

func (d drop) signInAs(b *tab, address string) {
	b.t.Helper()
	b.click("Sign in with your e-mail")
	b.askForPIN(address)
	b.typePIN(d.smtp.Await(address))
	b.see(address, "Sign out")
}

func (d drop) wantMail(to string, texts ...string) {
	d.tab.t.Helper()
	mail := d.smtp.Await(to)
	for _, text := range texts {
		if !strings.Contains(mail.Text, text) {
			d.tab.t.Errorf("the mail to %s lacks %q:\n%s", to, text, mail.Text)
		}
	}
}

func (b *tab) wantLink(words, want string) {
	b.t.Helper()
	if got := await[string](b, "link", words); got != want {
		b.t.Errorf("%q leads to %s, want %s", words, got, want)
	}
}

func runDrop(t *testing.T, chromium context.Context) {
	const code, link = "A/B?$&(1)#2", "https://shop.example/discount/A%2FB%3F%24%26%281%29%232"
	d := newDrop(t, chromium)
	d.Sale("shoes", fmt.Sprintf(`%s, "allocation": "raffle", "image_url": %q, %s`, forDrop, d.picture, startsIn(time.Hour)), 0)
	d.Admin().Post(coupons+"/shoes/batches?online=true", code+"\n").Want(http.StatusCreated)
	d.open("/shoes")
	d.see("Sign in first, and then enter.")
	await[bool](d.tab, "pictured")
	if d.run("isSecureContext") {
		t.Error("the shop's page does not stand for one on plain http")
	}
	d.inspect("guest-invited")

	d.gate.once("GET /sdk/signin.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.WriteHeader(http.StatusBadGateway)
	})
	d.click("Sign in with your e-mail")
	d.see("We could not get through.")
	d.click("Sign in with your e-mail")
	d.askForPIN("ann")
	d.see("Check the address.")
	d.inspect("guest-address")
	d.fill("E-mail address", "Ann+news@Example.com")
	d.doubleClick("Send me a PIN")
	d.see("We have sent a PIN to " + ann)
	d.smtp.Await(ann)

	d.open("/shoes") // a phone has dropped the page while its owner read the mail
	d.click("Sign in with your e-mail")
	d.fill("PIN from the mail", "0000 0000")
	d.click("Sign in")
	d.see("That PIN is wrong or has expired.")
	d.inspect("guest-pin")
	d.doubleClick("Send again")
	d.see("We have sent another PIN")
	d.typePIN(d.smtp.Await(ann))
	d.see("Signed in as "+ann, "you have not entered yet")
	d.inspect("guest-signed-in")
	d.click("Enter the raffle")
	d.see("You are in.")
	if sent := len(d.smtp.Mails()); sent != 2 {
		t.Errorf("two double clicks sent %d mails", sent)
	}

	d.Reach(d.servers.DB.Pool, "shoes", "starts_at")
	d.see("Your code is " + code)
	d.wantLink("Use it now", link)
	d.inspect("guest-won")
	d.wantMail(ann, code, link)
}

// outlastTheMailServer has each fault strike first the sign-in, and then the winner's mail.
func outlastTheMailServer(t *testing.T, chromium context.Context) {
	for name, fault := range map[string]func(*testbed.SMTPServer){
		"refusing": (*testbed.SMTPServer).Refuse, "hanging": (*testbed.SMTPServer).Hang, "greylisting": (*testbed.SMTPServer).Greylist,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDrop(t, chromium)
			d.Sale("tea", forDrop, 1)
			d.open("/tea")
			fault(d.smtp)
			d.click("Sign in with your e-mail")
			d.askForPIN(ann)
			if name != "greylisting" { // which the API outlasts by itself
				d.see("We could not send the mail.")
				d.wantValue("E-mail address", ann)
				d.smtp.Accept()
				d.click("Send me a PIN")
			}
			d.typePIN(d.smtp.Await(ann))
			d.click("Sign out")

			d.smtp.Accept()
			d.signInAs(d.tab, bob) // whom the server has not greylisted yet
			fault(d.smtp)
			d.click("Claim")
			d.see("Your code is TEA-0")
			var mail outgoing
			testbed.Eventually(t, "the worker has met the fault", func() bool {
				if mails := rig.As[struct{ Items []outgoing }](d.Admin().Get("/v1/admin/users/" + bob + "/mails")).Items; len(mails) > 0 {
					mail = mails[0]
				}
				return mail.Detail != "" || (name == "hanging" && mail.Attempts > 0)
			})
			d.smtp.Accept()
			if name == "refusing" {
				d.Admin().Post("/v1/admin/mails/"+mail.ID+"/resend", `{"reason": "the mailbox works again"}`).Want(http.StatusCreated)
			}
			d.wantMail(bob, "TEA-0")
		})
	}
}

// outgoing is a mail as support sees it.
type outgoing struct {
	ID, Detail string
	Attempts   int
}

func followTheLink(t *testing.T, chromium context.Context) {
	d := newDrop(t, chromium)
	listedSale(d.API, "tea", "Tea", fmt.Sprintf(`%s, "image_url": %q, %s`, forDrop, d.picture, startsIn(time.Hour)), 2)
	listedSale(d.API, "club", "For members", "", 2)
	d.site = d.gate.URL
	d.open("/shop?coupon=tea")
	d.see("Sign in now, so that you are ready")
	d.seeNo("Sign in at the shop")
	await[bool](d.tab, "pictured")
	d.inspect("shop-guest-invited")
	d.click("Sign in with your e-mail")
	d.askForPIN(ann)
	d.see("We have sent a PIN")
	d.inspect("shop-guest-pin")
	link := linkInMail.FindString(d.smtp.Await(ann).Text)

	scanner := newTab(t, chromium, d.gate.URL)
	scanner.open(link)
	scanner.see("Continue as "+ann, "Tea")
	if address := await[string](scanner, "address"); strings.Contains(address, "#") {
		t.Errorf("the link's secret stays in the address: %s", address)
	}
	scanner.inspect("shop-guest-link")

	d.open(link)
	d.click("Continue as " + ann)
	d.see(ann, "Sign out", "Nothing here yet")
	d.seeNo("Inbox", "Save", "Continue as")
	d.edit("tea", startsIn(time.Second))
	d.open("/shop?coupon=tea")
	d.click("Claim")
	d.wantLink("Use it now", "https://shop.example/discount/TEA-0")
	d.wantMail(ann, "TEA-0") // so that the next mail is the next PIN
	d.inspect("shop-guest-won")
	d.click("All deals")
	d.click("Claim: For members")
	d.see("This offer needs an account at the shop.", "Sign in at the shop")

	scanner.expectRefusal(http.StatusUnauthorized)
	scanner.click("Continue as " + ann)
	scanner.see("That link has been used or has expired.")
	scanner.wantValue("E-mail address", ann)

	d.arrive("?coupon=tea")
	d.see("ada", "Inbox")
	d.seeNo("TEA-0")
	d.click("Sign out")
	d.see("Sign in with your e-mail")

	other := d.sibling()
	other.open("/shop?coupon=tea")
	d.signInAs(d.tab, ann)
	other.see(ann, "TEA-0")
	d.do(chromedp.Navigate("about:blank"))
	d.Admin().Delete("/v1/admin/users/" + ann).Want(http.StatusOK)
	other.see("Your sign-in has run out.", "Sign in with your e-mail")
	other.seeNo("TEA-0")
	other.inspect("shop-guest-ended")
}

func keepAGuestsToken(t *testing.T, chromium context.Context) {
	d := newDrop(t, chromium)
	d.Sale("tea", `"guests": true`, 2)
	d.Sale("cake", `"guests": true, `+startsIn(time.Hour), 2)
	d.Sale("club", "", 2)
	d.open("/tea/cake")
	d.see("Sign in now, so that you are ready")
	d.signInAs(d.tab, ann)
	d.seeNo("Sign in with your e-mail")
	d.click("Claim")
	d.see("TEA-0")

	d.open("/club")
	d.see("Sign in to claim")
	d.open("/tea")
	d.see("TEA-0")
	const deal = `document.querySelector("doorbuster-deal")`
	d.run(fmt.Sprintf(`%s.setAttribute("token", %q), true`, deal, rig.Token("ada")))
	d.click("Claim")
	d.see("TEA-1")
	d.seeNo("TEA-0", ann)
	d.run(fmt.Sprintf(`%s.removeAttribute("token"), %[1]s.setAttribute("token-url", "/my/token"), true`, deal))
	d.see("TEA-0", ann)

	other := d.sibling()
	other.open("/tea")
	other.click("Sign out")
	other.seeNo("TEA-0")
	other.see("Sign in with your e-mail")
	d.seeNo("TEA-0", ann)
	d.signInAs(other, ann)
	d.see("TEA-0")

	other.do(chromedp.Navigate("about:blank")) // so that only the next page finds out
	d.do(chromedp.Navigate("about:blank"))
	d.Admin().Delete("/v1/admin/users/" + ann).Want(http.StatusOK)
	d.open("/cake")
	d.see("Your sign-in has run out.", "Sign in with your e-mail")
}

func shareACoupon(t *testing.T, chromium context.Context) {
	d := newDrop(t, chromium)
	d.Sale("tea", fmt.Sprintf(`"image_url": %q, %s`, d.picture, startsIn(time.Hour)), 2)
	owner := ownersTab(t, chromium, d.API)
	owner.open("/admin/coupons/tea")
	owner.click("Share")
	owner.see(d.API.URL+"/shop?coupon=tea", "Shoppers need a token", `token-url="/my/token"`, "works only on the sites in", "Not open yet")
	d.edit("tea", `"guests": true`)
	owner.see(`<script src="`+d.API.URL+`/sdk/widget.js" async></script> <doorbuster-deal coupon="tea"></doorbuster-deal>`, "Sign in with your e-mail")
	owner.fill("Your shop's address", d.site+"/sale")
	owner.see("The tag may be used on " + d.site)
	owner.fill("Your shop's address", "http://www.shop.example")
	owner.see("The tag will not work on http://www.shop.example yet.")
	await[bool](owner, "pictured")
	owner.inspect("console-share")

	closed := ownersTab(t, chromium, d.servers.Serve())
	closed.open("/admin/coupons/tea/share")
	closed.see("DOORBUSTER_CORS_ORIGINS is empty")
}
