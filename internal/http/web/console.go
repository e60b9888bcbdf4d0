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

const (
	sessionCookie = "doorbuster_session"
	csrfHeader    = "X-CSRF-Token"
)

var errForged = problem.New(problem.Forbidden, "this page belongs to another session; reload it and try again")

// consolePath matches the places that a sign-in may lead to.
var consolePath = regexp.MustCompile(`^/admin(/[\w-]+)*/?(\?[!-~]*)?$`)

// Sharing is what the console needs to know to write a coupon's link and its script tag.
type Sharing struct {
	PublicURL   string // where shoppers reach the API, or "" for the console's own address
	CORSOrigins []string
}

type consolePage struct {
	auth.Actor
	Sharing
	CSRF string
}

type signInPage struct{ Next, Error string }

// Authorize lets a session stand for its key: it gives a request to an admin
// route the Authorization header that its cookie unlocks. A request that brings
// its own, or no cookie, is left as it is.
func (p *Pages) Authorize(r *http.Request) *problem.Error {
	token := tokenOf(r)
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

func (p *Pages) console(w http.ResponseWriter, r *http.Request) {
	actor, err := p.signedIn(r)
	switch {
	case err == nil:
		p.render(w, r, http.StatusOK, "console.html", consolePage{actor, p.Sharing, tokenOf(r).CSRF()})
	case errors.Is(err, http.ErrNoCookie):
		p.render(w, r, http.StatusOK, "sign-in.html", signInPage{Next: r.URL.RequestURI()})
	case problem.ReasonOf(err) == problem.Unauthenticated:
		clearCookie(w)
		p.render(w, r, http.StatusOK, "sign-in.html", signInPage{Next: r.URL.RequestURI(), Error: "Your session has ended. Sign in again."})
	default:
		p.refuse(w, r, r.URL.RequestURI(), err)
	}
}

func (p *Pages) signedIn(r *http.Request) (auth.Actor, error) {
	token := tokenOf(r)
	if token == "" {
		return auth.Actor{}, http.ErrNoCookie
	}
	key, err := p.Sessions.Key(r.Context(), token)
	if err != nil {
		return auth.Actor{}, err
	}
	return p.holderOf(r, key)
}

func (p *Pages) holderOf(r *http.Request, key string) (auth.Actor, error) {
	caller, actor, err := p.Verify(r, "Bearer "+key)
	if err == nil && caller.Kind != auth.Admin {
		err = admin.ErrNoKey
	}
	return actor, err
}

func (p *Pages) signIn(w http.ResponseWriter, r *http.Request) {
	key, next := strings.TrimSpace(r.PostFormValue("key")), r.PostFormValue("next")
	if !consolePath.MatchString(next) {
		next = "/admin"
	}
	if _, err := p.holderOf(r, key); err != nil {
		p.refuse(w, r, next, err)
		return
	}
	token, err := p.Sessions.Start(r.Context(), key)
	if err != nil {
		p.refuse(w, r, next, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: string(token), Path: "/", MaxAge: int(session.Lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), // a proxy ends TLS, so only the browser knows
	})
	redirect(w, r, next)
}

func (p *Pages) signOut(w http.ResponseWriter, r *http.Request) {
	// An older tab has the token of an older session. Its Origin has been checked, and is proof enough.
	if token := tokenOf(r); token != "" && (token.Proves(r.PostFormValue("csrf")) || r.Header.Get("Origin") != "") {
		if err := p.Sessions.End(r.Context(), token); err != nil {
			status, words := p.explain(err)
			http.Error(w, "You are still signed in. "+words, status)
			return
		}
		clearCookie(w)
	}
	redirect(w, r, "/admin")
}

func (p *Pages) refuse(w http.ResponseWriter, r *http.Request, next string, err error) {
	status, words := p.explain(err)
	p.render(w, r, status, "sign-in.html", signInPage{Next: next, Error: words})
}

func tokenOf(r *http.Request) session.Token {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return ""
	}
	return session.Token(cookie.Value)
}

func clearCookie(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Path: "/", MaxAge: -1})
}
