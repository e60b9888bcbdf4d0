// Package sso signs staff in through the company's OpenID Connect provider, by the code flow with PKCE, state and nonce.
//
// It stores nothing. A sign-in that is under way travels in its state, and a finished one is a pass, which the caller keeps in a
// session. Both are sealed with a key that comes from the client's secret, so any instance can open them and nobody else can make them.
// The provider is called only during a sign-in, so neither a start nor a session depends on it.
package sso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/kit/problem"
)

// Config says which provider signs staff in, and what they may do.
type Config struct {
	Issuer       string
	ClientID     string
	ClientSecret string
	Roles        string // entries like value=role or value=role:coupons
	RolesClaim   string // the claim whose values Roles maps; empty means groups
}

// IsSet reports whether any of the settings is given that have no default.
func (c Config) IsSet() bool { return c.Issuer+c.ClientID+c.ClientSecret+c.Roles != "" }

// Check refuses settings that are incomplete or unsafe. It calls nobody, and repeats no secret.
func (c Config) Check() error {
	if !c.IsSet() {
		return nil
	}
	var faults []error
	if issuer, err := url.Parse(c.Issuer); err != nil || !isProtected(issuer) || issuer.User != nil || strings.ContainsAny(c.Issuer, "?#") ||
		strings.Contains(c.Issuer, "/.well-known/") {
		faults = append(faults, errors.New("DOORBUSTER_OIDC_ISSUER: must be the provider's issuer, like https://login.company.example, "+
			"without a password, a query or /.well-known; only a provider on loopback may use http"))
	}
	if c.ClientID == "" {
		faults = append(faults, errors.New("DOORBUSTER_OIDC_CLIENT_ID: is not set; register Doorbuster at the provider as a web application"))
	}
	if len(c.ClientSecret) < minSecretBytes {
		faults = append(faults, fmt.Errorf("DOORBUSTER_OIDC_CLIENT_SECRET: must be the client's secret, of %d characters or more", minSecretBytes))
	}
	if _, err := parseMapping(c.Roles); err != nil {
		faults = append(faults, fmt.Errorf("DOORBUSTER_OIDC_ROLES: %w", err))
	}
	return errors.Join(faults...)
}

// Try checks the settings, that the provider answers, and that it does not refuse the client's id and secret.
func (c Config) Try(ctx context.Context) error {
	if err := c.Check(); err != nil {
		return err
	}
	return newProvider(c).try(ctx)
}

// isProtected reports whether nobody on the network can read or change what is sent to a URL.
func isProtected(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address, which is not on loopback
	return u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && (u.Hostname() == "localhost" || address.IsLoopback())
}

// Login is the company's login. It is safe for concurrent use.
type Login struct {
	failures    *ratelimit.Limiter
	failureRate ratelimit.Rate
	provider    *provider
	mapping     mapping
	claim       string
	sealer      sealer
	log         *slog.Logger
	now         func() time.Time
}

// New returns a Login without calling the provider. It limits the failed sign-ins of each address, since each of them costs the provider a call.
func New(c Config, failures *ratelimit.Limiter, failureRate ratelimit.Rate, log *slog.Logger) (*Login, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	c.RolesClaim = cmp.Or(c.RolesClaim, "groups")
	grants, err := parseMapping(c.Roles)
	if err != nil {
		return nil, err
	}
	sealer, err := newSealer(c)
	if err != nil {
		return nil, err
	}
	return &Login{
		failures: failures, failureRate: failureRate, provider: newProvider(c), mapping: grants, claim: c.RolesClaim, sealer: sealer, log: log, now: time.Now,
	}, nil
}

// passPrefix starts every pass. No key can start so, since keys have no control characters.
const passPrefix = "\x00"

// pass is what a session keeps of a person. It has no role, so that each request is judged by the mapping of its day.
type pass struct {
	Name    string    `json:"name"`
	Values  []string  `json:"values"` // those of the roles' claim that were mapped at the sign-in
	Expires time.Time `json:"expires"`
}

// IsPass tells a pass from a key.
func IsPass(credential string) bool { return strings.HasPrefix(credential, passPrefix) }

// Holder returns whom a pass stands for at a page that needs a role. If it no longer opens that page, its session has ended.
func (l *Login) Holder(credential string, needed auth.Role) (auth.Actor, error) {
	p, genuine := open[pass](l.sealer, strings.TrimPrefix(credential, passPrefix), "pass")
	role, coupons, granted := l.mapping.rights(p.Values, needed)
	if !genuine || !granted || l.now().After(p.Expires) {
		return auth.Actor{}, session.ErrEnded
	}
	return auth.Actor{Name: p.Name, Role: role, Coupons: coupons}, nil
}

// admit gives a person a pass, if the mapping gives them a role that covers the needed one.
func (l *Login) admit(who person, needed auth.Role) (string, error) {
	values := l.mapping.known(who.values)
	if _, _, granted := l.mapping.rights(values, needed); !granted {
		return "", l.refuseRole(who, needed)
	}
	sealed, err := seal(l.sealer, pass{who.name, values, l.now().Add(session.Lifetime)}, "pass")
	return passPrefix + sealed, err
}

func (l *Login) refuseRole(who person, needed auth.Role) error {
	l.log.Warn("somebody without a role in DOORBUSTER_OIDC_ROLES was refused", "name", who.name, "needs", needed, "claim", l.claim, "values", who.values)
	cause := fmt.Sprintf("None of your values for “%s” has a role that opens this page.", l.claim)
	if len(who.values) == 0 {
		cause = fmt.Sprintf("The login names no value for “%s”, so you have no role here.", l.claim)
	}
	return problem.New(problem.Forbidden, "You are %s. %s Ask whoever runs Doorbuster for access, or use another account.", who.name, cause)
}
