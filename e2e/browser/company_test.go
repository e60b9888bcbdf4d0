package browser_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/app"
)

const clientSecret = "the-secret-of-the-client"

// company is a tab at an installation whose staff sign in with oidc-provider. The provider is on localhost and the API on 127.0.0.1,
// which to a browser are two sites.
type company struct {
	*tab
	api      *rig.API
	servers  *rig.Site
	chromium context.Context
	issuer   string

	provider atomic.Pointer[httputil.ReverseProxy] // nil until it is started
	meddler  atomic.Pointer[func(*http.Request)]   // sees each request before the provider does
	callback atomic.Pointer[string]                // the last URL to which the provider has sent a browser back
}

// newCompany starts the API, but not the provider.
func newCompany(t *testing.T, chromium context.Context) *company {
	c := &company{servers: rig.New(t), chromium: chromium}
	front := httptest.NewServer(c)
	t.Cleanup(front.Close)
	c.issuer = strings.Replace(front.URL, "127.0.0.1", "localhost", 1)
	c.api = c.servers.Serve(c.settings)
	c.tab = newTab(t, chromium, c.api.URL)
	return c
}

func (c *company) settings(s *app.Settings) {
	s.OIDCIssuer, s.OIDCClientID, s.OIDCClientSecret = c.issuer, "doorbuster", clientSecret
	s.OIDCRoles = "it=owner, staff=viewer, brand-a=editor:brand-a-*, cashiers=till"
}

func (c *company) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if meddle := c.meddler.Load(); meddle != nil {
		(*meddle)(r)
	}
	provider := c.provider.Load()
	if provider == nil {
		panic(http.ErrAbortHandler)
	}
	provider.ServeHTTP(w, r)
}

func (c *company) meddle(with func(*http.Request)) { c.meddler.Store(&with) }

func (c *company) startProvider() {
	c.t.Helper()
	folder, err := rig.NodeFolder(c.t.Context())
	c.must(err)
	node := exec.CommandContext(c.t.Context(), "node", "testdata/provider.mjs", folder, c.issuer, c.api.URL, clientSecret)
	node.Stderr = c.t.Output()
	_, err = node.StdinPipe()
	c.must(err)
	output, err := node.StdoutPipe()
	c.must(err)
	c.must(node.Start())
	c.t.Cleanup(func() { _ = node.Wait() }) // the end of the test has killed it
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port, listens := strings.CutPrefix(lines.Text(), "port "); listens {
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port})
			proxy.ModifyResponse = func(answer *http.Response) error {
				if to := answer.Header.Get("Location"); strings.HasPrefix(to, c.api.URL) {
					c.callback.Store(&to)
				}
				return nil
			}
			c.provider.Store(proxy)
			return
		}
	}
	c.t.Fatal("the provider did not start")
}

// submit presses a form's button by script, since a page that has only just loaded may not take a key yet.
func (b *tab) submit(words string) {
	b.t.Helper()
	await[bool](b, "focus", words)
	b.run("document.activeElement.click(), true")
}

// logIn goes from a sign-in page to the provider, and gives a name there.
func (b *tab) logIn(name string) {
	b.t.Helper()
	b.submit("Use your company’s login")
	b.giveName(name)
}

func (b *tab) giveName(name string) {
	b.t.Helper()
	b.fill("Your name", name)
	b.submit("Continue")
}

// wantStatus calls the API as the page's scripts do.
func (b *tab) wantStatus(method, path, body string, want int) {
	b.t.Helper()
	script := fmt.Sprintf(`(() => {
		const request = new XMLHttpRequest();
		request.open(%q, %q, false);
		request.setRequestHeader("X-CSRF-Token", document.body.dataset.csrf);
		request.setRequestHeader("Content-Type", "application/json");
		request.send(%q);
		return request.status + " " + request.responseText;
	})()`, method, path, body)
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	if err != nil || !strings.HasPrefix(got, strconv.Itoa(want)) {
		b.t.Errorf("%s %s: got %s (%v), want %d", method, path, got, err, want)
	}
}

func (c *company) wantLog(action, want string) {
	c.t.Helper()
	var got string
	c.must(c.servers.DB.Pool.QueryRow(c.t.Context(), `SELECT coalesce(string_agg(actor, ', ' ORDER BY id), '') FROM actions WHERE action = $1`, action).Scan(&got))
	if got != want {
		c.t.Errorf("%s was done by %q, want %q", action, got, want)
	}
}

// wantDoctor has an API's doctor look at the company's login.
func wantDoctor(t *testing.T, api *rig.API, status doctor.Status, words string) {
	t.Helper()
	checks := rig.As[doctor.Report](api.Admin().Get("/v1/admin/doctor")).Checks
	check := checks[slices.IndexFunc(checks, func(c doctor.Check) bool { return c.Name == "staff_login" })]
	if check.Status != status || !strings.Contains(check.Detail, words) || strings.Contains(check.Detail, clientSecret) {
		t.Errorf("the doctor says %+v, want %s and %q", check, status, words)
	}
}
