package sso

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var atConsole = Visit{Browser: "ann's browser", Needs: auth.Viewer}

// standIn is a provider that can say what no real one would. It takes the client's secret only in the body, and a code is the nonce.
type standIn struct {
	t       *testing.T
	config  Config
	limiter *ratelimit.Limiter
	signer  *ecdsa.PrivateKey
	token   jwt.MapClaims // laid over a good token
	info    string
	silent  string // a path that never answers
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func newStandIn(t *testing.T, limiter *ratelimit.Limiter) *standIn {
	s := &standIn{t: t, limiter: limiter, signer: newKey(t), info: `{"sub": "7", "groups": ["it"]}`}
	routes := http.NewServeMux()
	routes.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: s.signer.Public(), KeyID: "1", Algorithm: oidc.ES256}}})
	routes.HandleFunc("/token", s.issue)
	routes.HandleFunc("/me", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s.info) })
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys",
			"userinfo_endpoint": "%[1]s/me", "id_token_signing_alg_values_supported": ["ES256"]}`, "http://"+r.Host)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == s.silent {
			<-t.Context().Done()
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.config = Config{Issuer: server.URL, ClientID: "doorbuster", ClientSecret: "the-secret-of-the-client", Roles: "it=owner"}
	return s
}

func (s *standIn) issue(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.PostFormValue("client_secret") != s.config.ClientSecret {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, `{"error": "invalid_client"}`)
		return
	}
	fields := jwt.MapClaims{"iss": s.config.Issuer, "aud": "doorbuster", "sub": "7", "exp": time.Now().Add(time.Hour).Unix(), "nonce": r.PostFormValue("code")}
	maps.Copy(fields, s.token)
	signed, err := jwt.NewWithClaims(jwt.SigningMethodES256, fields).SignedString(s.signer)
	if err != nil {
		s.t.Error(err)
	}
	fmt.Fprintf(w, `{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, signed)
}

func newLimiter(t *testing.T) *ratelimit.Limiter {
	limiter := ratelimit.New(ratelimit.Config{Redis: testbed.Redis(t).Client, Name: "login", Log: testbed.Logger(t)})
	t.Cleanup(limiter.Close)
	return limiter
}

func (s *standIn) login(config Config) *Login {
	s.t.Helper()
	l, err := New(config, s.limiter, ratelimit.Rate{}, testbed.Logger(s.t))
	if err != nil {
		s.t.Fatal(err)
	}
	return l
}

// signIn begins at the console, and comes back as the visit back.
func (s *standIn) signIn(l *Login, back Visit) (Outcome, error) {
	to, err := l.Begin(s.t.Context(), atConsole, "https://deals.shop.example/admin/sso/callback", "/admin/keys", false)
	if err != nil {
		return Outcome{}, err
	}
	asked, _ := url.ParseQuery(to[strings.Index(to, "?")+1:])
	return l.Finish(s.t.Context(), back, netip.IPv6Loopback(), url.Values{"state": asked["state"], "code": asked["nonce"]})
}

func TestOnlyATokenForThisSignInPasses(t *testing.T) {
	t.Parallel()
	limiter := newLimiter(t)
	for name, spoil := range map[string]func(*standIn){
		"another audience":      func(s *standIn) { s.token = jwt.MapClaims{"aud": "wiki"} },
		"another party":         func(s *standIn) { s.token = jwt.MapClaims{"azp": "wiki"} },
		"two audiences":         func(s *standIn) { s.token = jwt.MapClaims{"aud": []string{"wiki", "doorbuster"}} },
		"another issuer":        func(s *standIn) { s.token = jwt.MapClaims{"iss": "https://other.example"} },
		"another nonce":         func(s *standIn) { s.token = jwt.MapClaims{"nonce": "old"} },
		"expired":               func(s *standIn) { s.token = jwt.MapClaims{"exp": 1} },
		"nobody":                func(s *standIn) { s.token, s.info = jwt.MapClaims{"sub": ""}, `{"groups": "it"}` },
		"another key":           func(s *standIn) { s.signer = newKey(t) },
		"somebody else's roles": func(s *standIn) { s.info = `{"sub": "8", "groups": ["it"]}` },
	} {
		s := newStandIn(t, limiter)
		spoil(s)
		if done, err := s.signIn(s.login(s.config), atConsole); !errors.Is(err, errUnproven) || done.Pass != "" {
			t.Errorf("%s: got %+v, %v", name, done, err)
		}
	}
}

func TestAStateServesOneBrowserAndOnePageForAWhile(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, newLimiter(t))
	l := s.login(s.config)
	for _, back := range []Visit{{"bob's browser", auth.Viewer}, {"", auth.Viewer}, {atConsole.Browser, auth.Till}} {
		if _, err := s.signIn(l, back); !errors.Is(err, errStrange) {
			t.Errorf("%v: got %v", back, err)
		}
	}
	clock := time.Now()
	l.now = func() time.Time {
		clock = clock.Add(AttemptLifetime + time.Second)
		return clock
	}
	if _, err := s.signIn(l, atConsole); !errors.Is(err, errStrange) {
		t.Errorf("late: got %v", err)
	}
}

func TestAPassFollowsTheSettings(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, newLimiter(t))
	done, err := s.signIn(s.login(s.config), atConsole)
	if err != nil || done.Next != "/admin/keys" || !done.Secure {
		t.Fatalf("got %+v, %v", done, err)
	}
	weaker := s.config
	weaker.Roles = "it=viewer:tea"
	if got, err := s.login(weaker).Holder(done.Pass, auth.Viewer); got.Name != "(7@login)" || got.Role != auth.Viewer || got.Coupons.String() != "tea" {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, change := range map[string]func(*Config){
		"roles": func(c *Config) { c.Roles = "sales=owner" }, "secret": func(c *Config) { c.ClientSecret += "2" },
		"claim": func(c *Config) { c.RolesClaim = "teams" }, "issuer": func(c *Config) { c.Issuer += "/2" },
	} {
		config := s.config
		change(&config)
		if _, err := s.login(config).Holder(done.Pass, auth.Viewer); !errors.Is(err, session.ErrEnded) {
			t.Errorf("with another %s: got %v", name, err)
		}
	}
	later := s.login(s.config)
	later.now = func() time.Time { return time.Now().Add(session.Lifetime + time.Second) }
	if _, err := later.Holder(done.Pass, auth.Viewer); !errors.Is(err, session.ErrEnded) {
		t.Errorf("an old pass: got %v", err)
	}
}

func TestEveryCallToASilentProviderEnds(t *testing.T) {
	t.Parallel()
	limiter := newLimiter(t)
	for _, path := range []string{"/.well-known/openid-configuration", "/token", "/keys", "/me"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			s := newStandIn(t, limiter)
			s.silent = path
			if _, err := s.signIn(s.login(s.config), atConsole); !errors.Is(err, errDown) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestFailuresAreLimited(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, newLimiter(t))
	config := s.config
	config.ClientSecret += "-mistyped"
	l := s.login(config)
	l.failureRate = ratelimit.Rate{Count: 1, Per: time.Hour}
	for _, want := range []error{errClient, errFailures} {
		if _, err := s.signIn(l, atConsole); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
