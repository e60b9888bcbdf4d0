package web

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/admin"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/auth/sso"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const (
	csrfHeader    = "X-CSRF-Token"
	recordTimeout = 2 * time.Second
	pingTimeout   = 2 * time.Second
)

var errForged = problem.New(problem.Forbidden, "this page belongs to another session; reload it and try again")

// A door leads to a page for which one signs in. Each door has its own cookie, so one browser can have a session at each.
type door struct {
	Home, Title, Purpose, KeyHint string

	cookie string
	shared bool           // people take turns at one device, so the company's login must ask each time who is there
	role   auth.Role      // what a key's role must cover
	places *regexp.Regexp // where a sign-in may lead
	routes string         // the prefix of the API's routes that its session may call
}

var (
	consoleDoor = &door{
		Home: "/admin", Title: "the console", Purpose: "Run sales, add codes and watch them go.",
		KeyHint: "The admin key of this installation, or one that its owner has issued to you.",
		cookie:  "doorbuster_session", role: auth.Viewer, places: regexp.MustCompile(`^/admin(/[\w-]+)*/?(\?[!-~]*)?$`), routes: "/v1/admin/",
	}
	tillDoor = &door{
		Home: "/till", Title: "the till", Purpose: "Check and redeem shoppers’ codes.",
		KeyHint: "A key with the role till. The owner issues one under Keys in the console.",
		cookie:  "doorbuster_till", role: auth.Till, places: regexp.MustCompile(`^/till(\?[!-~]*)?$`), routes: "/v1/codes/",
		shared: true,
	}
	doors = []*door{consoleDoor, tillDoor}
)

// Sharing is what the console needs to know to write a coupon's link and its script tag.
type Sharing struct {
	PublicURL   string // where shoppers reach the API, or "" for the console's own address
	CORSOrigins []string
}

// signedInPage is what a page behind a door is told.
type signedInPage struct {
	auth.Actor
	Sharing
	CSRF string
}

type signInPage struct {
	Door        *door
	Next, Error string
	HasLogin    bool
	Outage      bool // the error is that Redis or PostgreSQL is down, and the page watches for its end
}

// Authorize lets a session stand for its key: it gives a request to one of a door's routes the Authorization header that the door's
// cookie unlocks, or names the person who has signed in without a key. A request that brings its own header, or no cookie, is left as it is.
func (p *Pages) Authorize(r *http.Request) (*http.Request, *problem.Error) {
	at := slices.IndexFunc(doors, func(d *door) bool { return strings.HasPrefix(r.URL.Path, d.routes) })
	if at < 0 || r.Header.Get("Authorization") != "" {
		return r, nil
	}
	d := doors[at]
	token := d.tokenOf(r)
	if token == "" {
		return r, nil
	}
	// An export is a plain link, which can carry no header. No GET changes anything.
	if r.Method != http.MethodGet && r.Method != http.MethodHead && !token.Proves(r.Header.Get(csrfHeader)) {
		return r, errForged
	}
	key, err := p.Sessions.Key(r.Context(), token)
	if err == nil && sso.IsPass(key) {
		var person auth.Actor
		if person, err = p.holderOf(d, r, key); err == nil {
			return r.WithContext(session.WithPerson(r.Context(), person)), nil
		}
	}
	if refusal, known := errors.AsType[*problem.Error](err); known {
		return r, refusal
	}
	if err != nil {
		_, words := p.explain(err)
		return r, problem.New(problem.Unavailable, "%s", words)
	}
	r.Header.Set("Authorization", "Bearer "+key)
	return r, nil
}

// behind returns the handler of a page that only those see who have signed in at a door.
func (p *Pages) behind(d *door, page string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		actor, err := p.signedIn(d, r)
		switch {
		case err == nil:
			p.render(w, r, http.StatusOK, page, signedInPage{actor, p.Sharing, d.tokenOf(r).CSRF()})
		case errors.Is(err, http.ErrNoCookie):
			p.render(w, r, http.StatusOK, "sign-in.html", p.signInAt(d, r.URL.RequestURI(), ""))
		case problem.ReasonOf(err) == problem.Unauthenticated:
			d.clearCookie(w)
			p.render(w, r, http.StatusOK, "sign-in.html", p.signInAt(d, r.URL.RequestURI(), "Your session has ended. Sign in again."))
		default:
			p.refuse(d, w, r, r.URL.RequestURI(), err)
		}
	}
}

func (p *Pages) signedIn(d *door, r *http.Request) (auth.Actor, error) {
	token := d.tokenOf(r)
	if token == "" {
		return auth.Actor{}, http.ErrNoCookie
	}
	key, err := p.Sessions.Key(r.Context(), token)
	if err != nil {
		return auth.Actor{}, err
	}
	return p.holderOf(d, r, key)
}

// holderOf returns whom a key or a pass lets in at a door.
func (p *Pages) holderOf(d *door, r *http.Request, key string) (auth.Actor, error) {
	if sso.IsPass(key) && p.Login == nil {
		return auth.Actor{}, session.ErrEnded
	}
	if sso.IsPass(key) {
		return p.Login.Holder(key, d.role)
	}
	caller, actor, err := p.Verify(r, "Bearer "+key)
	switch {
	case err != nil:
		return actor, err
	case caller.Kind != auth.Admin:
		return actor, admin.ErrNoKey
	case !actor.Role.Covers(d.role):
		return actor, problem.New(problem.Forbidden, "This key has the role %s, which does not open %s.", actor.Role, d.Title)
	}
	return actor, nil
}

func (p *Pages) signIn(d *door, w http.ResponseWriter, r *http.Request) {
	key, next := strings.TrimSpace(r.PostFormValue("key")), d.place(r.PostFormValue("next"))
	if sso.IsPass(key) { // only the company's login may put one into a session
		p.refuse(d, w, r, next, admin.ErrNoKey)
		return
	}
	secure := strings.HasPrefix(r.Header.Get("Origin"), "https:") // a proxy ends TLS, so only the browser knows
	if err := p.startSession(d, w, r, key, secure); err != nil {
		p.refuse(d, w, r, next, err)
		return
	}
	redirect(w, r, next)
}

// startSession signs in the holder of a key or a pass, if the door lets them in.
func (p *Pages) startSession(d *door, w http.ResponseWriter, r *http.Request, key string, secure bool) error {
	actor, err := p.holderOf(d, r, key)
	if err != nil {
		return err
	}
	token, err := p.Sessions.Start(r.Context(), key)
	if err != nil {
		return err
	}
	means := "a key"
	if sso.IsPass(key) {
		means = "the company's login"
	}
	// The owner needs the console most while PostgreSQL is down, so the sign-in does not depend on its record.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), recordTimeout)
	defer cancel()
	if err := p.Record(ctx, actionlog.SignIn(actor, d.Title, means)); err != nil {
		p.Log.Warn("a sign-in is missing from the action log", "name", actor.Name, "role", actor.Role, "page", d.Home, "error", err)
	}
	http.SetCookie(w, &http.Cookie{
		Name: d.cookie, Value: string(token), Path: "/", MaxAge: int(session.Lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: secure,
	})
	return nil
}

func (p *Pages) signOut(d *door, w http.ResponseWriter, r *http.Request) {
	// An older tab has the token of an older session. Its Origin has been checked, and is proof enough.
	if token := d.tokenOf(r); token != "" && (token.Proves(r.PostFormValue("csrf")) || r.Header.Get("Origin") != "") {
		// Only the browser has the token, so taking that away signs it out even while Redis is down.
		d.clearCookie(w)
		if p.Login != nil {
			askAfresh(w)
		}
		if err := p.Sessions.End(r.Context(), token); err != nil {
			p.Log.Warn("a session could not be ended, and will run out by itself", "page", d.Home, "error", err)
			page := p.signInAt(d, d.Home, "You are signed out in this browser. Redis is not answering, so nobody can sign in until it is back.")
			page.Outage = true
			p.render(w, r, http.StatusServiceUnavailable, "sign-in.html", page)
			return
		}
	}
	redirect(w, r, d.Home)
}

func (p *Pages) refuse(d *door, w http.ResponseWriter, r *http.Request, next string, err error) {
	status, words := p.explain(err)
	page := p.signInAt(d, next, words)
	if errors.Is(err, store.ErrRedisDown) || errors.Is(err, store.ErrPostgresDown) {
		page.Outage, page.Next = true, d.place(next)
	}
	p.render(w, r, status, "sign-in.html", page)
}

func (p *Pages) signInAt(d *door, next, words string) signInPage {
	return signInPage{Door: d, Next: next, Error: words, HasLogin: p.Login != nil}
}

// reachable tells the sign-in page whether an outage is over. Requests that come together share one look at the servers.
func (p *Pages) reachable(w http.ResponseWriter, r *http.Request) {
	_, err, _ := p.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), pingTimeout)
		defer cancel()
		return nil, p.Ping(ctx)
	})
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (d *door) tokenOf(r *http.Request) session.Token {
	return session.Token(cookieOf(r, d.cookie))
}

func cookieOf(r *http.Request, name string) string {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// place returns next if a sign-in may lead there, and otherwise the door's own page.
func (d *door) place(next string) string {
	if d.places.MatchString(next) {
		return next
	}
	return d.Home
}

func (d *door) clearCookie(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: d.cookie, Path: "/", MaxAge: -1})
}
