package browser_test

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth"
	"doorbuster/internal/testbed"
)

const (
	readsMe     = `GET /v1/me(\?|$)`
	opensStream = `GET /v1/me/events`
)

// atWidget returns a visit to a shop's page that has the widget for a coupon. The page is not open yet.
func atWidget(t *testing.T, chromium context.Context, coupon string, token func() string) visit {
	var script string
	shop := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/my/token" {
			_, _ = io.WriteString(w, token())
			return
		}
		_, _ = fmt.Fprintf(w, `<!doctype html><script src=%q></script><doorbuster-deal coupon=%q token-url="/my/token"></doorbuster-deal>`, script, coupon)
	}))
	origin := "http://" + shop.Listener.Addr().String()
	v := newVisit(t, chromium, func(s *app.Settings) { s.CORSOrigins = []string{origin} })
	script, v.site = v.gate.URL+"/sdk/widget.js", origin
	shop.Start()
	t.Cleanup(shop.Close)
	return v
}

func adasToken() string { return rig.Token("ada") }

// count counts the requests that match, and passes them on.
func (v visit) count(request string) *atomic.Int64 {
	var n atomic.Int64
	v.gate.always(request, func(w http.ResponseWriter, r *http.Request) {
		n.Add(1)
		v.gate.proxy.ServeHTTP(w, r)
	})
	return &n
}

func (v visit) wantCount(what string, n *atomic.Int64, want int64) {
	v.tab.t.Helper()
	if got := n.Load(); got != want {
		v.tab.t.Errorf("%s: %d, want %d", what, got, want)
	}
}

func waitQuietly(t *testing.T, chromium context.Context) {
	var tokens atomic.Int64
	v := atWidget(t, chromium, "soon", func() string {
		life := map[bool]time.Duration{true: 20 * time.Second, false: time.Hour}[tokens.Add(1) == 1]
		token, _ := auth.SignToken(rig.JWTSecret, "ada", life, "", "")
		return token
	})
	preflights, reads, streams := v.count("OPTIONS "), v.count(readsMe), v.count(opensStream)
	v.Sale("soon", startsIn(time.Hour), 1)
	v.open("/")
	v.see("Not open yet")
	testbed.Eventually(t, "the token is renewed, although no request needed it", func() bool { return tokens.Load() == 2 })
	v.wantCount("readings of the user's things", reads, 1)
	v.run(`document.dispatchEvent(new Event("visibilitychange"))`)
	testbed.Eventually(t, "a tab that comes back reads again", func() bool { return reads.Load() == 2 })
	v.wantCount("preflights, of the user's things and of the claim", preflights, 2)
	v.wantCount("streams", streams, 0)
}

func loseQuietly(t *testing.T, chromium context.Context) {
	v := atWidget(t, chromium, "tv", adasToken)
	preflights, reads, streams, views := v.count("OPTIONS .*/claims"), v.count(readsMe), v.count(opensStream), v.count("HEAD ")
	v.Sale("tv", `"kind": "counted"`, 1)
	v.open("/")
	v.see("1 left")
	testbed.Eventually(t, "the view is sent", func() bool { return views.Load() == 1 })
	v.wantCount("preflights ahead of the tap", preflights, 1)

	// No status gets through, so only the refusal can tell the card.
	mend := v.gate.always(`GET /v1/coupons/tv`, v.gate.neverAnswer)
	v.For("bob").Claim("tv").Want(http.StatusCreated)
	v.click("Claim")
	v.see("Sold out")
	v.seeNo("1 left")
	mend()

	v.Admin().Post(coupons+"/tv/batches?online=true", `{"quantity": 2}`).Want(http.StatusCreated)
	v.see("2 left")
	v.wantCount("preflights of the claim", preflights, 1)
	v.wantCount("readings of the user's things", reads, 1)
	v.wantCount("streams", streams, 0)
}

func hearTheDraw(t *testing.T, chromium context.Context) {
	v := atWidget(t, chromium, "shoes", adasToken)
	v.gate.once(readsMe, v.gate.proxy.ServeHTTP)
	v.gate.always(readsMe, hotelPortal) // all that follows has to come from the events
	v.Sale("shoes", `"allocation": "line", `+startsIn(time.Hour), 0)
	v.open("/")
	v.click("Join the line")
	v.see("You are in.")
	v.Reach(v.servers.DB.Pool, "shoes", "starts_at")
	v.see("You are number 1")
	v.Admin().Post(coupons+"/shoes/batches?online=true", "SHOES-0\n").Want(http.StatusCreated)
	v.see("Your code is SHOES-0")
	v.gate.always(`GET /v1/coupons/`, hotelPortal)
	v.Service().Post("/v1/codes/redeem", `{"code": "SHOES-0", "order_ref": "o1"}`).Want(http.StatusOK)
	v.seeNo("SHOES-0")
}

func doWithoutAStream(t *testing.T, chromium context.Context) {
	v := atWidget(t, chromium, "tv", adasToken)
	var streams atomic.Int64
	v.gate.always(opensStream, func(w http.ResponseWriter, r *http.Request) {
		streams.Add(1)
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
		w.Header().Set("Retry-After", "3600")
		http.Error(w, `{"reason": "overloaded"}`, http.StatusServiceUnavailable)
	})
	v.Sale("tv", "", 1)
	v.open("/")
	v.click("Claim")
	v.see("Your code is TV-0")
	testbed.Eventually(t, "the stream is refused", func() bool { return streams.Load() > 0 })
	v.move("cancel")
	v.see("The shop cancelled it.")
	v.wantCount("streams that were asked for", &streams, 1)
}

//go:embed testdata/pace.js
var paceCases string

func keepThePace(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	v.open("/healthz")
	faults, err := chromedp.Run(v.ctx, chromedp.Evaluate[[]string](paceCases, chromedp.EvalAwaitPromise))
	v.must(err)
	if len(faults) > 0 {
		t.Error(strings.Join(faults, "\n"))
	}
}
