package browser_test

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

func TestTheCompanysLogin(t *testing.T) {
	t.Parallel()
	chromium := withBrowser(t)
	for name, test := range map[string]func(*company){
		"opens the console":            workUnderOnesOwnName,
		"opens the till":               takeTurnsAtTheTill,
		"refuses what is not its own":  refuseSignIns,
		"may be down, and keys go on":  outlastTheProvider,
		"returns to where the page is": returnBehindAProxy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newCompany(t, chromium))
		})
	}
}

func workUnderOnesOwnName(c *company) {
	c.startProvider()
	c.expectOutages()
	c.api.Sale("brand-a-tea", "", 1)
	c.api.Sale("brand-b-tea", "", 1)
	c.open("/admin/find?from=mail")
	c.inspect("company-sign-in")
	c.submit("Use your company’s login")
	c.see("Your name")

	// A sign-in in another tab does not spoil the one that is under way.
	other := c.sibling()
	other.open("/admin")
	other.submit("Use your company’s login")
	other.see("Your name")
	c.giveName("ann")
	c.see("ann@shop.example (login)", "Signed in as editor")
	if at := await[string](c.tab, "address"); at != c.api.URL+"/admin/find?from=mail" {
		c.t.Errorf("the sign-in has led to %s", at)
	}
	c.inspect("company-console")
	c.wantStatus("PATCH", coupons+"/brand-a-tea", `{"paused": true}`, http.StatusOK)
	c.wantStatus("PATCH", coupons+"/brand-b-tea", `{"paused": true}`, http.StatusNotFound) // although Ann is a viewer of everything too
	c.wantStatus("GET", "/v1/admin/keys", "", http.StatusForbidden)
	c.wantStatus("POST", "/v1/codes/check", `{"code": "X"}`, http.StatusUnauthorized)
	c.wantLog("coupon.edit", "ann@shop.example (login)")
	c.run(`delete document.body.dataset.csrf`)
	c.wantStatus("PATCH", coupons+"/brand-a-tea", `{"paused": false}`, http.StatusForbidden)

	// Cookies know no ports, so the session reaches APIs with other settings.
	for roles, want := range map[string]string{"staff=viewer": "Signed in as viewer", "": "Signed in as editor"} {
		c.site = c.servers.Serve(c.settings, func(s *app.Settings) { s.OIDCRoles = cmp.Or(roles, s.OIDCRoles) }).URL
		c.open("/admin")
		c.see(want)
	}
	c.site = c.api.URL
	c.open("/admin")
	c.see("brand-a-tea", "Signed in as editor")
	c.submit("Sign out")
	c.see("Your key")
	c.logIn("bob")
	c.see("bob@shop.example (login)", "Signed in as owner")
	c.wantLog("session.start", "ann@shop.example (login), bob@shop.example (login)")

	// After a wipe of Redis the provider still knows who is there.
	c.must(c.servers.Redis.FlushAll(c.t.Context()).Err())
	c.open("/admin")
	c.see("Your session has ended")
	c.submit("Use your company’s login")
	c.see("Signed in as owner")

	c.site = c.servers.Serve().URL
	c.open("/admin")
	c.see("Your session has ended")
	c.seeNo("company’s login")
}

func takeTurnsAtTheTill(c *company) {
	c.startProvider()
	c.expectRefusal(http.StatusForbidden)
	c.expectRefusal(http.StatusUnauthorized)
	c.api.Sale("tea", "", 2)
	c.api.For("ada").Claim("tea").Want(http.StatusCreated)
	c.api.For("bea").Claim("tea").Want(http.StatusCreated)

	// Earlier releases let a key have an e-mail address for its name.
	key := issue(c.api, "till")
	_, err := c.servers.DB.Pool.Exec(c.t.Context(), `UPDATE admin_keys SET name = 'ann@shop.example'`)
	c.must(err)
	namesake := c.api.Bearer(key.Key)
	namesake.Post("/v1/codes/redeem", `{"code": "TEA-1", "order_ref": "1"}`).Want(http.StatusOK)

	c.open("/admin")
	c.logIn("bob")
	c.see("Signed in as owner")
	c.open("/till")
	c.logIn("bob") // a till asks although the provider remembers somebody
	c.see("You are bob@shop.example (login)", "has a role that opens this page")
	c.logIn("ann")
	c.see("ann@shop.example (login)", "Ready")
	c.do(chromedp.KeyEvent("TEA-0" + kb.Enter))
	c.press("Redeem")
	c.see("Redeemed")
	c.wantStatus("POST", "/v1/codes/rollback", `{"code": "TEA-1", "order_ref": "1"}`, http.StatusForbidden)
	c.click("Undo")
	c.click("Yes, undo it")
	testbed.Eventually(c.t, "the ledger names the cashier", func() bool {
		var by string
		_ = c.servers.DB.Pool.QueryRow(c.t.Context(), `SELECT actor FROM claim_events WHERE event = 'rolled_back'`).Scan(&by) // there may be no row yet
		return by == "ann@shop.example (login)"
	})
}

// rewrite changes a parameter of the browser's request for a sign-in.
func rewrite(r *http.Request, name, value string) {
	if query := r.URL.Query(); r.URL.Path == "/auth" {
		query.Set(name, value)
		r.URL.RawQuery = query.Encode()
	}
}

func refuseSignIns(c *company) {
	c.startProvider()
	c.expectRefusal(http.StatusForbidden)
	c.expectRefusal(http.StatusUnprocessableEntity)
	c.open("/admin")
	c.logIn("a stranger")
	c.see("did not sign you in (access_denied)")
	c.logIn("eve")
	c.see("You are <b>Eve</b> (eve@login)", "None of your values for “groups” has a role")
	c.inspect("company-refusal")

	c.meddle(func(r *http.Request) { rewrite(r, "state", "wrong") })
	c.logIn("bob")
	c.see("was not begun in this browser")

	// The provider signs a token with the right nonce, but for its other client.
	c.meddle(func(r *http.Request) {
		rewrite(r, "client_id", "wiki")
		if r.URL.Path == "/token" {
			r.SetBasicAuth("wiki", clientSecret)
		}
	})
	c.logIn("bob")
	c.see("a token that is not valid for this sign-in")
	c.wantLog("session.start", "")

	c.meddle(func(*http.Request) {})
	c.run(`document.querySelector("[name=next]").value = "//" + location.host + "/shop", true`)
	c.logIn("bob")
	c.see("Signed in as owner")
	c.submit("Sign out")
	c.see("Your key")
	used := strings.TrimPrefix(*c.callback.Load(), c.api.URL)
	c.open(used)
	c.see("has been used already")

	stranger := newTab(c.t, c.chromium, c.api.URL)
	stranger.expectRefusal(http.StatusUnprocessableEntity)
	stranger.open(used)
	stranger.see("was not begun in this browser")
	c.wantLog("session.start", "bob@shop.example (login)")

	wantDoctor(c.t, c.api, doctor.Pass, "it answers")
	wantDoctor(c.t, c.servers.Serve(c.settings, func(s *app.Settings) { s.OIDCClientSecret += "x" }), doctor.Warn, "DOORBUSTER_OIDC_CLIENT_SECRET")
}

func outlastTheProvider(c *company) {
	c.expectRefusal(http.StatusServiceUnavailable)
	wantDoctor(c.t, c.api, doctor.Warn, "read the provider's configuration")
	c.open("/admin")
	c.submit("Use your company’s login")
	c.see("is not answering")
	c.signIn(rig.AdminKey)
	c.see("Signed in as owner")
	c.submit("Sign out")

	c.startProvider()
	testbed.Eventually(c.t, "the API finds the provider", func() bool {
		return forms(c.api).With("Origin", c.api.URL).Post("/admin/sso", "").Status == http.StatusOK
	})
	c.meddle(func(r *http.Request) {
		if r.URL.Path == "/token" {
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that the API has given up
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		}
	})
	c.logIn("bob")
	c.see("is not answering")

	c.meddle(func(*http.Request) {})
	c.logIn("bob")
	c.see("bob@shop.example (login)")
	c.provider.Store(nil)
	c.open("/admin/keys")
	c.see("bob@shop.example (login)")
}

func returnBehindAProxy(c *company) {
	c.startProvider()
	const public = "https://shop.example/deals"
	api := c.servers.Serve(c.settings, func(s *app.Settings) { s.PublicURL = public })
	for want, browser := range map[string]rig.Caller{
		"https://staff.example":     forms(api).With("Origin", "https://staff.example"),
		"https://staff.example/own": forms(api).With("Origin", "https://staff.example").With("X-Forwarded-Prefix", "/own/"),
		public:                      forms(api).With("Origin", "https://shop.example"),
	} {
		answer := browser.With("Sec-Fetch-Site", "same-origin").Post("/till/sso", "").Want(http.StatusOK)
		if to := answer.Header.Get("Refresh"); !strings.Contains(to, "redirect_uri="+url.QueryEscape(want+"/till/sso/callback")+"&") {
			c.t.Errorf("want to come back to %s, but went to %s", want, to)
		}
		if cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie")); err != nil || !cookie.Secure || !cookie.HttpOnly {
			c.t.Errorf("the cookie is %v (%v)", cookie, err)
		}
	}
	forms(api).With("Sec-Fetch-Site", "cross-site").Post("/admin/sso", "").Want(http.StatusForbidden)
}

func TestASignInIsLoggedButDoesNotNeedPostgres(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	link, throughLink := site.PostgresLink()
	api := site.Serve(throughLink)
	signIn(t, api, issue(api, "editor").Key)
	if log := api.Admin().Get("/v1/admin/actions?action=session&actor=the+editor"); !strings.Contains(string(log.Body), "to the console with a key, as editor") {
		t.Errorf("the log lacks the sign-in: %v", log)
	}
	link.Cut()
	defer link.Mend()
	signIn(t, api, rig.AdminKey)
}
