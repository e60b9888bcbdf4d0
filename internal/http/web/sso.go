package web

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	"doorbuster/internal/auth/sso"
	"doorbuster/internal/kit/problem"
)

const (
	// browserCookie ties a sign-in to the browser that began it. Several tabs share it, so each can finish its own.
	browserCookie = "doorbuster_browser"
	// afreshCookie is set when somebody has signed out or was refused. The provider still remembers them, and must be told to ask again.
	afreshCookie = "doorbuster_afresh"

	callbackPath = "/sso/callback"
	maxNextBytes = 512 // the state carries it, and providers bound the state
	afreshFor    = 30 * 24 * time.Hour
)

var (
	errNoLogin  = problem.New(problem.Forbidden, "The company’s login is not set up here. Sign in with a key.")
	errNoOrigin = problem.New(problem.Invalid, "Your browser did not say at which address it has this page. Set DOORBUSTER_PUBLIC_URL, or sign in with a key.")
)

// onwardPage sends a browser on to another page.
type onwardPage struct{ To, Words string }

// beginLogin sends a browser to the company's login.
func (p *Pages) beginLogin(d *door, w http.ResponseWriter, r *http.Request) {
	next := d.place(r.PostFormValue("next"))
	if len(next) > maxNextBytes {
		next = d.Home
	}
	root := p.publicRoot(r)
	switch {
	case p.Login == nil:
		p.refuse(d, w, r, next, errNoLogin)
		return
	case root == "":
		p.refuse(d, w, r, next, errNoOrigin)
		return
	}
	visit := sso.Visit{Browser: cmp.Or(cookieOf(r, browserCookie), rand.Text()), Needs: d.role}
	to, err := p.Login.Begin(r.Context(), visit, root+d.Home+callbackPath, next, d.shared || cookieOf(r, afreshCookie) != "")
	if err != nil {
		p.refuse(d, w, r, next, err)
		return
	}
	// The way back from the provider starts on another site, so a strict cookie would not be sent.
	http.SetCookie(w, &http.Cookie{
		Name: browserCookie, Value: visit.Browser, Path: "/", MaxAge: int(sso.AttemptLifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(root, "https:"),
	})
	p.sendOn(w, r, onwardPage{to, "Go on to the company’s login"})
}

// finishLogin takes a browser back from the company's login.
func (p *Pages) finishLogin(d *door, w http.ResponseWriter, r *http.Request) {
	if p.Login == nil {
		p.refuse(d, w, r, d.Home, errNoLogin)
		return
	}
	done, err := p.Login.Finish(r.Context(), sso.Visit{Browser: cookieOf(r, browserCookie), Needs: d.role}, p.Address(r), r.URL.Query())
	next := d.place(done.Next)
	if err == nil {
		err = p.startSession(d, w, r, done.Pass, done.Secure)
	}
	if err != nil {
		if problem.ReasonOf(err) == problem.Forbidden {
			askAfresh(w)
		}
		p.refuse(d, w, r, next, err)
		return
	}
	http.SetCookie(w, &http.Cookie{Name: afreshCookie, Path: "/", MaxAge: -1})
	p.sendOn(w, r, onwardPage{rootOf(r) + next, "Go on to " + d.Title})
}

// sendOn answers with a page where a redirect would not do. On the way to the provider, the policy's form-action would have to allow every
// site that the provider redirects to. On the way back, the browser would count a redirect as the provider's, and hold back the strict cookie.
func (p *Pages) sendOn(w http.ResponseWriter, r *http.Request, page onwardPage) {
	w.Header().Set("Refresh", "0; url="+page.To)
	p.render(w, r, http.StatusOK, "onward.html", page)
}

// publicRoot returns the URL under which the browser that has posted a form reaches the API, or "" if that is not known.
// Staff may use another host than shoppers do. A false one gains nothing, since the provider returns only to those that are registered.
func (p *Pages) publicRoot(r *http.Request) string {
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Host == "" {
		return p.Sharing.PublicURL
	}
	root := origin.Scheme + "://" + origin.Host
	prefix := cmp.Or(p.PathPrefix, strings.TrimSuffix(r.Header.Get("X-Forwarded-Prefix"), "/"))
	switch {
	case strings.HasPrefix(prefix, "/"):
		return root + prefix
	case strings.HasPrefix(p.Sharing.PublicURL, root+"/"):
		return p.Sharing.PublicURL
	}
	return root
}

func askAfresh(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{
		Name: afreshCookie, Value: "1", Path: "/", MaxAge: int(afreshFor.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
	})
}
