package sale

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/app"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	server "doorbuster/internal/http"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/http/web"
	"doorbuster/internal/ledger"
)

// mayCall says who may call which routes. The first match decides, and a route
// that matches nothing fails the test.
var mayCall = []struct {
	route   string
	callers []string // nil for anybody
}{
	{`^GET /(healthz|readyz|openapi[-.\w]*|v1/trending|v1/coupons(/\{id\}(/draw(/entries)?)?)?)$`, nil},
	{`^POST /v1/coupons/\{id\}/views$|^HEAD /v1/coupons/\{id\}/claims$`, nil},
	{`^\w+ /v1/guests/`, nil},
	{`^\w+ /($|admin|till|shop|sdk|assets|favicon)`, nil}, // pages, which have sessions and tests of their own
	{`^\w+ /v1/admin/(keys|locks|webhooks)|^GET /quan/upload$|/codes$|^(POST|DELETE) /v1/admin/dead-letters|^DELETE /v1/admin/users`, []string{"owner"}},
	{`/export$`, []string{"owner", "editor", "support"}},
	{`^GET /v1/admin/|^POST /v1/admin/(find|audiences/size)$`, []string{"owner", "editor", "support", "viewer"}},
	{`^POST /v1/admin/(claims/|users/|mails/|codes/lookup|.*/grants)`, []string{"owner", "editor", "support"}},
	{`^\w+ /v1/admin/`, []string{"owner", "editor"}},
	{`^POST /v1/coupons/\{id\}/claims$|^GET /v1/me/claims/\{claim\}$`, []string{"shopper", "service", "issuer"}},
	{`^\w+ /v1/me(/|$)|^(POST|HEAD) /v1/coupons/\{id\}/(claims|entries)$`, []string{"shopper", "service"}},
	{`^POST /v1/codes/(check|reserve|redeem|rollback)$`, []string{"service", "till"}},
	{`^\w+ /v1/(claims|users|ids)/|^GET /quan/fetch$`, []string{"service"}},
}

func TestEveryRouteRefusesTheWrongCaller(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve(func(s *app.Settings) { s.WrongKeyRate = ratelimit.Rate{} })
	issue := func(role string) rig.Caller {
		return api.Bearer(rig.As[admin.Key](api.Admin().Post("/v1/admin/keys", `{"name": "a `+role+`", "role": "`+role+`"}`)).Secret)
	}
	known := map[string]rig.Caller{
		"owner": api.Admin(), "editor": issue("editor"), "support": issue("support"), "viewer": issue("viewer"),
		"till": issue("till").With("X-User-ID", "ann"), "issuer": issue("issuer").With("X-User-ID", "ann"),
		"service": api.For("ann"), "shopper": api.Shopper("ann"),
	}
	expired, _ := auth.SignToken(rig.JWTSecret, "ann", -time.Minute, "", "")
	forged, _ := auth.SignToken("another-secret-of-about-the-same-length", "ann", time.Hour, "", "")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(rig.Token("ann"), ".")[1] + "."
	strangers := []rig.Caller{
		api.Anybody(), api.Anybody().With("X-User-ID", "ann"), api.Bearer(expired), api.Bearer(forged), api.Bearer(unsigned),
		api.Bearer(rig.AdminKey + "x"), api.Bearer(admin.KeyPrefix + "NEVERISSUED"),
	}

	guarded := 0
	err := chi.Walk(server.NewRouter(server.Config{Rest: rest.Config{Guard: new(rest.Guard)}, Pages: new(web.Pages)}), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		allowed := callersOf(t, method+" "+route)
		if allowed == nil {
			return nil
		}
		guarded++
		path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "987654")
		for _, stranger := range strangers {
			stranger.Do(method, path, "{}").Refused(http.StatusUnauthorized, "unauthenticated")
		}
		for name, caller := range known {
			if !slices.Contains(allowed, name) {
				caller.Do(method, path, "{}").Refused(http.StatusForbidden, "forbidden")
			} else if (name == "support" || name == "till" || name == "issuer") && caller.Do(method, path, "{}").Status == http.StatusForbidden {
				t.Errorf("%s may not call %s %s", name, method, route)
			}
		}
		return nil
	})
	if err != nil || guarded < 25 {
		t.Fatalf("walked %d guarded routes: %v", guarded, err)
	}
}

func callersOf(t *testing.T, route string) []string {
	for _, rule := range mayCall {
		if regexp.MustCompile(rule.route).MatchString(route) {
			return rule.callers
		}
	}
	t.Errorf("%s is new: say in mayCall who may call it", route)
	return nil
}

func TestNoHeaderOverridesAShoppersToken(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("mine", "", 2)
	claim := rig.As[ledger.Claim](api.Shopper("ann").With("X-User-ID", "bob").Claim("mine").Want(http.StatusCreated))
	if claim.User != "ann" {
		t.Errorf("the claim went to %q", claim.User)
	}
	api.Shopper("bob").Get(claimPath(claim)).Refused(http.StatusNotFound, "not_found")
	api.Service().Claim("mine").Refused(http.StatusUnprocessableEntity, "invalid")
	api.For(strings.Repeat("u", 129)).Claim("mine").Refused(http.StatusUnprocessableEntity, "invalid")
}

func TestCrossOriginCallsAreForTheShopsPagesOnly(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve(func(s *app.Settings) { s.CORSOrigins = []string{"https://shop.example"} })
	allowed := func(origin, path string) string {
		return api.Anybody().With("Origin", origin).With("Access-Control-Request-Method", "POST").
			With("Access-Control-Request-Headers", "authorization,idempotency-key").
			Do(http.MethodOptions, path, "").Header.Get("Access-Control-Allow-Origin")
	}
	if allowed("https://shop.example", "/v1/coupons/x/claims") != "https://shop.example" ||
		allowed("https://other.example", "/v1/coupons/x/claims") != "" || allowed("https://shop.example", "/v1/admin/coupons") != "" {
		t.Error("a preflight was answered wrongly")
	}
	exposed := api.Anybody().With("Origin", "https://shop.example").Claim("x").Header.Get("Access-Control-Expose-Headers")
	for _, header := range []string{"location", "retry-after", "etag"} {
		if !strings.Contains(strings.ToLower(exposed), header) {
			t.Errorf("%s is not among the exposed headers %q", header, exposed)
		}
	}
}
