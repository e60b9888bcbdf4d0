// Package web serves the console, the till and the shopper page. They are shells whose
// scripts call the JSON API, so they can do nothing that curl could not do with
// the same credential. Everything that they load is embedded.
package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/singleflight"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/auth/sso"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify/words"
)

const (
	maxFormBody = 16 << 10

	// Trusted types make it an error for a script to turn any text into markup. A deal's picture may be on any https site.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; img-src 'self' https:"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"asset": assetURL, "decimals": decimals}).ParseFS(templateFiles, "templates/*.html"))

// decimals gives the till the table by which the report reads amounts.
func decimals() (string, error) {
	table, err := json.Marshal(ledger.UnusualDecimals)
	return string(table), err
}

// Pages serves the console at /admin, the till at /till and the shopper page at /shop.
type Pages struct {
	Shop       Shop
	Sharing    Sharing
	Words      *words.Words
	HasStores  func(context.Context) (bool, error)
	Sessions   *session.Store
	Login      *sso.Login // nil unless the company's login is set up
	PathPrefix string     // under which a proxy serves the API
	// Record writes to the action log.
	Record func(context.Context, actionlog.Action) error
	// Ping fails unless both Redis and PostgreSQL answer.
	Ping func(context.Context) error
	// Address returns where a request comes from.
	Address func(*http.Request) netip.Addr
	// Verify checks an Authorization value as the API does.
	Verify func(r *http.Request, authorization string) (auth.Caller, auth.Actor, error)
	// DemoToken, if set, lets anybody sign in to the shopper page as any user.
	DemoToken func(user string) (string, error)
	Log       *slog.Logger

	descriptions sync.Map // from shopVariant to *file
	shopFile     atomic.Pointer[file]
	pings        singleflight.Group
}

// Mount adds the pages to router.
func (p *Pages) Mount(router chi.Router) {
	router.Get(assetPrefix+"{version}/*", serveAsset)
	router.Get("/sdk/shop.json", p.describeShop)
	router.Get("/sdk/*", serveSDK)
	router.With(limitBody).Post("/sdk/qr", new(qrPress).ServeHTTP)
	router.Get("/admin", p.behind(consoleDoor, "console.html"))
	router.Get("/admin/*", p.behind(consoleDoor, "console.html"))
	router.Get("/till", p.behind(tillDoor, "till.html"))
	router.Get("/shop", p.shop)

	forms := router.With(http.NewCrossOriginProtection().Handler, limitBody)
	for _, d := range doors {
		forms.Post(d.Home+"/sign-in", func(w http.ResponseWriter, r *http.Request) { p.signIn(d, w, r) })
		forms.Post(d.Home+"/sign-out", func(w http.ResponseWriter, r *http.Request) { p.signOut(d, w, r) })
		forms.Post(d.Home+"/sso", func(w http.ResponseWriter, r *http.Request) { p.beginLogin(d, w, r) })
		router.Get(d.Home+"/reachable", p.reachable)
		router.Get(d.Home+callbackPath, func(w http.ResponseWriter, r *http.Request) { p.finishLogin(d, w, r) })
	}
	if p.DemoToken != nil {
		forms.Post("/shop/demo-sign-in", p.demoSignIn)
	}
}

func limitBody(next http.Handler) http.Handler { return http.MaxBytesHandler(next, maxFormBody) }

// rootOf returns the way from a request's page up to the root. Pages link only so, and
// therefore work under any prefix that a proxy removes.
func rootOf(r *http.Request) string {
	return cmp.Or(strings.TrimSuffix(strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1), "/"), ".")
}

func redirect(w http.ResponseWriter, r *http.Request, to string) {
	w.Header().Set("Location", rootOf(r)+to)
	w.WriteHeader(http.StatusSeeOther)
}

func (p *Pages) render(w http.ResponseWriter, r *http.Request, status int, name string, data any) {
	page, made := p.compose(w, r, name, data)
	if !made {
		return
	}
	p.protect(w.Header())
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(page) // the browser has gone
}

// compose fills in a template. If it cannot, it has answered the request.
func (p *Pages) compose(w http.ResponseWriter, r *http.Request, name string, data any) (content []byte, made bool) {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, struct {
		Root string
		Page any
	}{rootOf(r), data}); err != nil {
		p.Log.Error("a page could not be made", "page", name, "error", err)
		http.Error(w, "This page could not be made.", http.StatusInternalServerError)
		return nil, false
	}
	return page.Bytes(), true
}

// protect sets the headers that every page has.
func (p *Pages) protect(header http.Header) {
	header.Set("Content-Type", "text/html; charset=utf-8")
	policy := contentPolicy
	if logo, err := url.Parse(p.Shop.Logo); err == nil && logo.Host != "" {
		policy += " " + logo.Scheme + "://" + logo.Host
	}
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
}

// explain words an error for a page. A fault's own text goes to the log only.
func (p *Pages) explain(err error) (status int, words string) {
	switch problem.ReasonOf(err) {
	case problem.Unauthenticated:
		return http.StatusUnauthorized, "That is not a valid admin key. Check it, or ask the owner for a new one."
	case problem.RateLimited:
		return http.StatusTooManyRequests, "Too many wrong keys have come from your address. Wait a minute, then try again."
	case problem.Forbidden:
		return http.StatusForbidden, err.Error()
	case problem.Invalid:
		return http.StatusUnprocessableEntity, err.Error()
	}
	if !errors.Is(err, context.Canceled) {
		p.Log.Error("a page failed", "error", err)
	}
	if outage, known := errors.AsType[*problem.Error](err); known {
		return http.StatusServiceUnavailable, outage.Detail
	}
	return http.StatusServiceUnavailable, "A server behind Doorbuster is not answering. Try again in a moment."
}
