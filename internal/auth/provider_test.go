package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

// The settings are those of docs/integrating/integration.md, and the claims are shaped as each provider documents them.
func TestProvidersTokens(t *testing.T) {
	key := signer{id: "k", method: jwt.SigningMethodRS256, key: must(rsa.GenerateKey(rand.Reader, 2048))}
	shop := newShop(t)
	shop.publish(key)
	for provider, c := range map[string]struct {
		Config
		claims, user string
	}{
		"Auth0": {Config{Issuer: "https://shop.auth0.com/", Audience: "https://sale.example"},
			`"sub": "auth0|64f1", "aud": ["https://sale.example", "https://shop.auth0.com/userinfo"], "azp": "x"`, "auth0|64f1"},
		"Keycloak": {Config{Issuer: "https://id.example/realms/shop", Audience: "storefront", AudienceClaim: "azp"},
			`"sub": "f3b1", "aud": "account", "azp": "storefront"`, "f3b1"},
		"Cognito": {Config{Issuer: "https://cognito-idp.eu-west-1.amazonaws.com/pool", Audience: "3n4b5", AudienceClaim: "client_id"},
			`"sub": "7d8c", "client_id": "3n4b5", "token_use": "access"`, "7d8c"},
		"Firebase": {Config{Issuer: "https://securetoken.google.com/shop-1", Audience: "shop-1"}, `"sub": "Xy9", "aud": "shop-1"`, "Xy9"},
		"Supabase": {Config{Issuer: "https://shop.supabase.co/auth/v1", Audience: "authenticated"},
			`"sub": "8ccaa", "aud": "authenticated", "is_anonymous": false`, "8ccaa"},
		"Entra": {Config{Issuer: "https://login.microsoftonline.com/tenant/v2.0", Audience: "6e74", UserClaim: "oid"},
			`"sub": "differs-by-app", "oid": "690222be", "aud": "6e74"`, "690222be"},
		"a shop's own": {Config{Issuer: "shop", Audience: "sale"}, `"sub": 90071992547409931234, "aud": "sale"`, "90071992547409931234"},
	} {
		t.Run(provider, func(t *testing.T) {
			c.JWKSURL = shop.URL
			v := newVerifier(t, c.Config)
			sign := func(issuer, claims string) string {
				text := segment.EncodeToString([]byte(`{"alg":"RS256","kid":"k"}`)) + "." +
					segment.EncodeToString(fmt.Appendf(nil, `{"iss": %q, "exp": 1800000060, %s}`, issuer, claims))
				return text + "." + segment.EncodeToString(must(key.method.Sign(text, key.key)))
			}
			wantShopper(t, v, sign(c.Issuer, c.claims), c.user)
			wantRefusal(t, v, "Bearer "+sign("another tenant", c.claims), problem.Unauthenticated, "issuer")
			wantRefusal(t, v, "Bearer "+sign(c.Issuer, strings.ReplaceAll(c.claims, c.Audience, "other")), problem.Unauthenticated, "audience")
		})
	}
}

func TestLoginThatLetsAStrangerInIsRefused(t *testing.T) {
	keys := newShop(t).URL
	for says, cfg := range map[string]Config{
		"JWT_SECRET has fewer than 32": {JWTSecret: strings.Repeat("x", 31)},
		"JWT_ISSUER is not set":        {JWKSURL: keys, Audience: "sale"},
		"JWT_AUDIENCE is not set":      {JWKSURL: keys, Issuer: "shop"},
		"or to `any`":                  {JWKSURL: keys, Issuer: "shop", Audience: " , "},
		"either the list or `any`":     {JWKSURL: keys, Issuer: "shop", Audience: "sale,any"},
		"everybody's applications":     {JWKSURL: keys, Issuer: "https://accounts.google.com", Audience: "any"},
	} {
		if _, err := New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}

func TestAudienceIsAListOrAny(t *testing.T) {
	token := func(claims string) string { return hs256(`{"sub":"u1","exp":1800000060` + claims + `}`) }
	listed := newVerifier(t, Config{JWTSecret: secret, Audience: "web, app"})
	for _, claims := range []string{`,"aud":"web"`, `,"aud":["app"]`, `,"aud":["other","app"]`} {
		wantShopper(t, listed, token(claims), "u1")
	}
	open := newVerifier(t, Config{JWTSecret: secret, Audience: "any"})
	for _, claims := range []string{``, `,"aud":"web, app"`, `,"aud":"any"`, `,"aud":""`, `,"aud":7`} {
		wantRefusal(t, listed, "Bearer "+token(claims), problem.Unauthenticated, "audience")
		wantShopper(t, open, token(claims), "u1")
	}
}

func TestAnonymousVisitorsAreNoUsers(t *testing.T) {
	v := newVerifier(t, Config{JWTSecret: secret})
	token := func(claim string) string { return hs256(`{"sub":"u1","exp":1800000060,` + claim + `}`) }
	for anonymous, signedIn := range map[string]string{
		`"is_anonymous":true`: `"is_anonymous":false`,
		`"firebase":{"identities":{},"sign_in_provider":"anonymous"}`: `"firebase":{"sign_in_provider":"password"}`,
	} {
		wantRefusal(t, v, "Bearer "+token(anonymous), problem.Unauthenticated, "anonymous")
		wantShopper(t, v, token(signedIn), "u1")
	}
}
