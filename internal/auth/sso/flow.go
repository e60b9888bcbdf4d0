package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/kit/problem"
)

// AttemptLifetime is how long somebody may take at the provider.
const AttemptLifetime = 15 * time.Minute

var (
	errStrange  = problem.New(problem.Invalid, "This sign-in was not begun in this browser, or it took too long. Sign in again.")
	errUsed     = problem.New(problem.Invalid, "This sign-in has been used already, or has expired. Sign in again.")
	errFailures = problem.New(problem.Forbidden, "Too many sign-ins from your address have failed. Wait a minute, then try again.")
	errDown     = problem.New(problem.Unavailable, "The company’s login is not answering as it should. Try again in a moment, or sign in with a key.")
	errUnproven = problem.New(problem.Forbidden, "The company’s login sent a token that is not valid for this sign-in. Sign in again; "+
		"if that fails too, the API’s log has the cause.")
)

// Visit is a browser at a page that needs a role.
type Visit struct {
	Browser string // a secret from the browser's cookie, which ties a sign-in to the browser that began it
	Needs   auth.Role
}

func (v Visit) purpose() string { return "attempt " + string(v.Needs) + " " + v.Browser }

// attempt is a sign-in that is under way. Sealed, it is the state.
type attempt struct {
	Callback string `json:"c"`
	Next     string `json:"t"`
	Nonce    string `json:"n"`
	Verifier string `json:"v"`
	Expires  int64  `json:"e"` // Unix seconds
}

// Begin returns the provider's page that signs somebody in and then sends them to callback. Finish gives next back.
// With afresh, the provider asks who is there even if it remembers somebody.
func (l *Login) Begin(ctx context.Context, v Visit, callback, next string, afresh bool) (string, error) {
	found, err := l.provider.discover(ctx)
	if err != nil {
		return "", l.failure(err)
	}
	a := attempt{callback, next, rand.Text(), oauth2.GenerateVerifier(), l.now().Add(AttemptLifetime).Unix()}
	state, err := seal(l.sealer, a, v.purpose())
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)}
	if afresh {
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	}
	return l.provider.client(found, callback).AuthCodeURL(state, options...), nil
}

// Outcome is how a sign-in has ended.
type Outcome struct {
	Pass   string // what the session holds in place of a key
	Next   string // as given to Begin; a refusal has it too, unless the state was wrong
	Secure bool   // the browser has come back over HTTPS
}

// Finish takes the query with which the provider has sent a browser back. Every refusal is worded for the person at the browser.
func (l *Login) Finish(ctx context.Context, v Visit, from netip.Addr, answer url.Values) (done Outcome, err error) {
	a, genuine := open[attempt](l.sealer, answer.Get("state"), v.purpose())
	if !genuine || v.Browser == "" || l.now().Unix() > a.Expires {
		return done, errStrange
	}
	done = Outcome{Next: a.Next, Secure: strings.HasPrefix(a.Callback, "https:")}
	if code := answer.Get("error"); code != "" {
		return done, problem.New(problem.Forbidden, "The company’s login did not sign you in (%.60s). %.300s", code, answer.Get("error_description"))
	}
	address := ratelimit.AddressKey(from)
	if !l.failures.Peek(address, l.failureRate).Allowed {
		return done, errFailures
	}
	proven, err := l.provider.identify(ctx, a, answer.Get("code"))
	if err != nil {
		l.failures.Allow(address, l.failureRate)
		return done, l.failure(err)
	}
	done.Pass, err = l.admit(person{proven.name(), proven.values(l.claim)}, v.Needs)
	return done, err
}

// failure logs why the provider gave no person, and returns the refusal for the page.
func (l *Login) failure(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	l.log.Warn("a sign-in with the company's login failed", "error", cause)
	if refusal, known := errors.AsType[*problem.Error](cause); known {
		return refusal
	}
	return errDown
}
