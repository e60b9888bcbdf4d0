package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"doorbuster/internal/kit/problem"
)

const (
	callTimeout     = 5 * time.Second
	maxAnswerBytes  = 1 << 20
	maxExchanges    = 64              // sign-ins that wait for the provider at once
	keepDiscoveries = 5 * time.Second // so strangers cannot have the provider asked more often, and a withdrawn key is soon forgotten
)

var (
	errBusy   = problem.New(problem.Unavailable, "Too many sign-ins are waiting for the company’s login. Try again in a moment, or sign in with a key.")
	errClient = problem.New(problem.Unavailable, "The company’s login refuses DOORBUSTER_OIDC_CLIENT_ID and DOORBUSTER_OIDC_CLIENT_SECRET. "+
		"Until they are put right, sign in with a key.")
)

// provider makes the calls to the company's login.
type provider struct {
	config    Config
	http      *http.Client
	exchanges chan struct{}

	mu      sync.Mutex // held during a discovery
	asked   time.Time
	found   discovery
	failure error
}

// discovery is what the provider says about itself.
type discovery struct {
	*oidc.Provider `json:"-"`
	Scopes         []string `json:"scopes_supported"`
}

func newProvider(c Config) *provider {
	transport := guardedTransport{&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	return &provider{config: c, http: &http.Client{Timeout: callTimeout, Transport: transport}, exchanges: make(chan struct{}, maxExchanges)}
}

// guardedTransport sends no secret in the clear, whatever URL the provider names or redirects to, and bounds each answer.
type guardedTransport struct{ next http.RoundTripper }

func (t guardedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !isProtected(r.URL) {
		return nil, errors.New("only a provider on loopback may do without https")
	}
	answer, err := t.next.RoundTrip(r)
	if err == nil {
		answer.Body = http.MaxBytesReader(nil, answer.Body, maxAnswerBytes)
	}
	return answer, err
}

// discover lets the callers that come together share one call, and its failure too, so none of them waits for more than one timeout.
func (p *provider) discover(ctx context.Context) (discovery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.asked) > keepDiscoveries {
		p.found, p.failure = p.fetchDiscovery(context.WithoutCancel(ctx))
		p.asked = time.Now()
	}
	return p.found, p.failure
}

func (p *provider) fetchDiscovery(ctx context.Context) (d discovery, err error) {
	if d.Provider, err = oidc.NewProvider(oidc.ClientContext(ctx, p.http), p.config.Issuer); err != nil {
		return d, fmt.Errorf("read the provider's configuration: %.400s", err.Error()) // the error may hold a whole page
	}
	if err := d.Claims(&d); err != nil {
		return d, fmt.Errorf("read the provider's scopes: %w", err)
	}
	if page, err := url.Parse(d.Endpoint().AuthURL); err != nil || !isProtected(page) {
		return d, errors.New("the provider's authorization_endpoint is not an https URL")
	}
	return d, nil
}

// client asks only for the scopes that the provider lists, since some refuse any other. Several send a claim only for the scope of its name.
func (p *provider) client(d discovery, callback string) *oauth2.Config {
	scopes := []string{oidc.ScopeOpenID}
	for _, scope := range []string{oidc.ScopeEmail, oidc.ScopeProfile, p.config.RolesClaim} {
		standard := scope == oidc.ScopeEmail || scope == oidc.ScopeProfile
		if (slices.Contains(d.Scopes, scope) || standard && len(d.Scopes) == 0) && !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return &oauth2.Config{ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: d.Endpoint(), RedirectURL: callback, Scopes: scopes}
}

// exchange sends the client's secret in the header, and in the body only if the client is refused for that.
// The library would send a code again after any failure, even a timeout, and report only the second answer.
func (p *provider) exchange(ctx context.Context, d discovery, a attempt, code string) (*oauth2.Token, error) {
	client := p.client(d, a.Callback)
	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		client.Endpoint.AuthStyle = style
		token, err := client.Exchange(oidc.ClientContext(ctx, p.http), code, oauth2.VerifierOption(a.Verifier))
		refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
		switch {
		case !answered:
			return token, err
		case refusal.ErrorCode == "invalid_grant":
			return nil, fmt.Errorf("%w (%.200s)", errUsed, refusal.ErrorDescription)
		case refusal.ErrorCode != "invalid_client" && refusal.Response.StatusCode != http.StatusUnauthorized:
			return nil, &tokenError{refusal.Response.StatusCode, refusal.ErrorCode, refusal.ErrorDescription}
		}
	}
	return nil, errClient
}

// tokenError leaves out the body of the provider's answer, which may repeat the request.
type tokenError struct {
	status            int
	code, description string
}

func (r *tokenError) Error() string {
	return fmt.Sprintf("the token endpoint answered %d %.60s %.200s", r.status, r.code, r.description)
}

// identify trades a code for the claims about the person who signed in.
func (p *provider) identify(ctx context.Context, a attempt, code string) (claims, error) {
	select {
	case p.exchanges <- struct{}{}:
		defer func() { <-p.exchanges }()
	default:
		return nil, errBusy
	}
	d, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	token, err := p.exchange(ctx, d, a, code)
	if err != nil {
		return nil, err
	}
	proven, err := p.verify(ctx, d, token, a.Nonce)
	if err != nil && strings.Contains(err.Error(), "fetching keys") { // only the library's words tell an outage from a bad signature
		return nil, fmt.Errorf("check the token: %.400s", err.Error())
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", errUnproven, err)
	}
	// A provider may keep any claim but the id out of the token.
	if complete := proven.address() != "" && len(proven.values(p.config.RolesClaim)) > 0; complete || d.UserInfoEndpoint() == "" {
		return proven, nil
	}
	more, err := p.userInfo(ctx, d, token, proven.text("sub"))
	if err != nil {
		return nil, err
	}
	proven.fillIn(more)
	return proven, nil
}

func (p *provider) verify(ctx context.Context, d discovery, token *oauth2.Token, nonce string) (proven claims, err error) {
	raw, _ := token.Extra("id_token").(string)
	id, err := d.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if err := id.Claims(&proven); err != nil {
		return nil, err
	}
	switch party := proven.text("azp"); {
	case party != p.config.ClientID && (party != "" || len(id.Audience) > 1):
		return nil, errors.New("the token was issued to another client")
	case id.Nonce != nonce:
		return nil, errors.New("the token has another sign-in's nonce")
	case !subjectForm.MatchString(proven.text("sub")):
		return nil, errors.New("the token's sub is not 1 to 255 characters of ASCII")
	}
	return proven, nil
}

func (p *provider) userInfo(ctx context.Context, d discovery, token *oauth2.Token, subject string) (more claims, err error) {
	info, err := d.UserInfo(oidc.ClientContext(ctx, p.http), oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, fmt.Errorf("read the user's information: %.400s", err.Error())
	}
	if info.Subject != subject {
		return nil, fmt.Errorf("%w (the user's information is about somebody else)", errUnproven)
	}
	err = info.Claims(&more)
	return more, err
}

// try offers a code that was never issued. A provider that knows the client refuses the code, and any other refuses the client.
func (p *provider) try(ctx context.Context) error {
	d, err := p.discover(ctx)
	if err != nil {
		return err
	}
	_, err = p.exchange(ctx, d, attempt{Verifier: oauth2.GenerateVerifier()}, rand.Text())
	if refusal, answered := errors.AsType[*tokenError](err); errors.Is(err, errUsed) || answered && refusal.status == http.StatusBadRequest {
		return nil
	}
	return err
}
