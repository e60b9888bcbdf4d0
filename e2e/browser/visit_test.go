package browser_test

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/cli/rehearse"
	"doorbuster/internal/testbed"
)

//go:embed testdata/clock.js
var stoppedClock string

var assetVersion = regexp.MustCompile(`/assets/[^/]+/`)

// The benchmark and `doorbuster bench --visit` replay what these pages request. This keeps the replay true.
func TestTheReplayMakesThePagesRequests(t *testing.T) {
	t.Parallel()
	chromium := withBrowser(t)
	t.Run("widget", func(t *testing.T) {
		var script string
		shop := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `<!doctype html><script src="`+script+`"></script><doorbuster-deal coupon="tea" token="`+rig.Token("ada")+`"></doorbuster-deal>`)
		}))
		origin := "http://" + shop.Listener.Addr().String()
		v := newVisit(t, chromium, func(s *app.Settings) { s.CORSOrigins = []string{origin} })
		script, v.site = v.gate.URL+"/sdk/widget.js", origin
		shop.Start()
		t.Cleanup(shop.Close)
		v.loseAndStay(rehearse.Widget, func() { v.open("/") })
	})
	t.Run("shopper page", func(t *testing.T) {
		v := newVisit(t, chromium)
		v.loseAndStay(rehearse.Shop, func() { v.arrive("?coupon=tea") })
	})
}

// loseAndStay waits a minute by the page's clock, loses, and stays a minute. Its requests must be the replay's.
func (v visit) loseAndStay(replayed rehearse.Page, open func()) {
	t := v.tab.t
	var mu sync.Mutex
	var made []string
	v.gate.always("", func(w http.ResponseWriter, r *http.Request) {
		v.gate.proxy.ServeHTTP(w, r)
		mu.Lock()
		defer mu.Unlock()
		made = append(made, describeRequest(r.Method, r.URL.RequestURI(), r.Header.Get("Authorization") != ""))
	})
	call(v.tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: stoppedClock})
	v.Sale("tea", startsIn(time.Minute), 1)
	open()
	testbed.Eventually(t, "the page has loaded", func() bool {
		v.passSeconds(0)
		mu.Lock()
		defer mu.Unlock()
		return len(made) >= len(replayed)
	})

	v.passSeconds(60)
	v.Reach(v.servers.DB.Pool, "tea", "starts_at")
	v.For("grace").Claim("tea").Want(http.StatusCreated)
	testbed.Eventually(t, "the status is sold out", func() bool {
		return rig.As[struct{ State string }](v.For("grace").Get("/v1/coupons/tea")).State == "sold_out"
	})
	v.click("Claim")
	v.passSeconds(60)
	v.see("Sold out")

	var want []string
	for _, step := range replayed.Visit(time.Minute, time.Minute, func() float64 { return 0.5 }) {
		want = append(want, describeRequest(step.Method, step.Target("tea"), step.Signed))
	}
	mu.Lock()
	defer mu.Unlock()
	slices.Sort(made)
	slices.Sort(want)
	if !slices.Equal(made, want) {
		t.Errorf("the page made %d requests:\n%s\nthe replay makes %d:\n%s", len(made), strings.Join(made, "\n"), len(want), strings.Join(want, "\n"))
	}
}

func describeRequest(method, target string, signed bool) string {
	return fmt.Sprintf("%s %s, signed: %t", method, assetVersion.ReplaceAllString(target, "/assets/any/"), signed)
}

func (b *tab) passSeconds(n int) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.Run(ctx, chromedp.Evaluate[bool](fmt.Sprintf("passSeconds(%d)", n), chromedp.EvalAwaitPromise))
	b.must(err)
}
