package web

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/kit/problem"
)

const csrfHeader = "X-CSRF-Token"

var errForged = problem.New(problem.Forbidden, "this page belongs to another session; reload it and try again")

// A door leads to a page for which one signs in with a key. Each door has its own cookie, so one browser can have a session at each.
type door struct {
	Home, Title, Purpose, KeyHint string

	cookie string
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
}

// Authorize lets a session stand for its key: it gives a request to one of a door's routes the Authorization header that the door's
// cookie unlocks. A request that brings its own, or no cookie, is left as it is.
func (p *Pages) Authorize(r *http.Request) *problem.Error {
	var token session.Token
	for _, d := range doors {
		if strings.HasPrefix(r.URL.Path, d.routes) {
			token = d.tokenOf(r)
		}
	}
	if token == "" || r.Header.Get("Authorization") != "" {
		return nil
	}
	// An export is a plain link, which can carry no header. No GET changes anything.
	if r.Method != http.MethodGet && r.Method != http.MethodHead && !token.Proves(r.Header.Get(csrfHeader)) {
		return errForged
	}
	key, err := p.Sessions.Key(r.Context(), token)
	if refusal, known := errors.AsType[*problem.Error](err); known {
		return refusal
	}
	if err != nil {
		_, words := p.explain(err)
		return problem.New(problem.Unavailable, "%s", words)
	}
	r.Header.Set("Authorization", "Bearer "+key)
	return nil
}

// behind returns the handler of a page that only those see who have signed in at a door.
func (p *Pages) behind(d *door, page string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		actor, err := p.signedIn(d, r)
		switch {
		case err == nil:
			p.render(w, r, http.StatusOK, page, signedInPage{actor, p.Sharing, d.tokenOf(r).CSRF()})
		case errors.Is(err, http.ErrNoCookie):
			p.render(w, r, http.StatusOK, "sign-in.html", signInPage{Door: d, Next: r.URL.RequestURI()})
		case problem.ReasonOf(err) == problem.Unauthenticated:
			d.clearCookie(w)
			p.render(w, r, http.StatusOK, "sign-in.html", signInPage{d, r.URL.RequestURI(), "Your session has ended. Sign in again."})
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

func (p *Pages) holderOf(d *door, r *http.Request, key string) (auth.Actor, error) {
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
	key, next := strings.TrimSpace(r.PostFormValue("key")), r.PostFormValue("next")
	if !d.places.MatchString(next) {
		next = d.Home
	}
	if _, err := p.holderOf(d, r, key); err != nil {
		p.refuse(d, w, r, next, err)
		return
	}
	token, err := p.Sessions.Start(r.Context(), key)
	if err != nil {
		p.refuse(d, w, r, next, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: d.cookie, Value: string(token), Path: "/", MaxAge: int(session.Lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), // a proxy ends TLS, so only the browser knows
	})
	redirect(w, r, next)
}

func (p *Pages) signOut(d *door, w http.ResponseWriter, r *http.Request) {
	// An older tab has the token of an older session. Its Origin has been checked, and is proof enough.
	if token := d.tokenOf(r); token != "" && (token.Proves(r.PostFormValue("csrf")) || r.Header.Get("Origin") != "") {
		if err := p.Sessions.End(r.Context(), token); err != nil {
			status, words := p.explain(err)
			http.Error(w, "You are still signed in. "+words, status)
			return
		}
		d.clearCookie(w)
	}
	redirect(w, r, d.Home)
}

func (p *Pages) refuse(d *door, w http.ResponseWriter, r *http.Request, next string, err error) {
	status, words := p.explain(err)
	p.render(w, r, status, "sign-in.html", signInPage{d, next, words})
}

func (d *door) tokenOf(r *http.Request) session.Token {
	cookie, err := r.Cookie(d.cookie)
	if err != nil {
		return ""
	}
	return session.Token(cookie.Value)
}

func (d *door) clearCookie(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: d.cookie, Path: "/", MaxAge: -1})
}
