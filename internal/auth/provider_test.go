package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

// The settings are those of docs/integration.md, and the claims are shaped as each provider documents them.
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

func TestKeysThatTenantsShareNeedAnIssuer(t *testing.T) {
	for address, shared := range map[string]bool{
		"https://www.googleapis.com/service_accounts/v1/jwk/securetoken@system.gserviceaccount.com": true,
		"https://LOGIN.microsoftonline.com:443/tenant/discovery/v2.0/keys":                          true,
		"https://shop.ciamlogin.com/tenant/discovery/v2.0/keys":                                     true,
		"https://shop.auth0.com/.well-known/jwks.json":                                              false,
	} {
		if err := (Config{JWKSURL: address}).Check(); err == nil || errors.Is(err, errSharedKeys) != shared {
			t.Errorf("%s: %v", address, err)
		}
		if err := (Config{JWKSURL: address, Issuer: "i", Audience: "a"}).Check(); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}
