package auth

import (
	"encoding/base64"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

const (
	adminKey    = "admin-key-for-tests-000001"
	oldAdminKey = "admin.key.for-tests-000000"
	serviceKey  = "service-key-for-tests-0001"
	secret      = "a-secret-for-tests-of-32-bytes-or-more"
)

var testNow = time.Unix(1_800_000_000, 0)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newVerifier(tb testing.TB, cfg Config) *Verifier {
	tb.Helper()
	cfg.AdminKeys, cfg.ServiceKeys = []string{adminKey, " " + oldAdminKey}, []string{serviceKey}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	v := must(New(tb.Context(), cfg))
	v.now = func() time.Time { return testNow }
	return v
}

// signed makes a token of exactly these bytes.
func signed(method jwt.SigningMethod, key, header, payload string) string {
	content := segment.EncodeToString([]byte(header)) + "." + segment.EncodeToString([]byte(payload))
	return content + "." + segment.EncodeToString(must(method.Sign(content, []byte(key))))
}

var segment = base64.RawURLEncoding

const usualHeader = `{"alg":"HS256","typ":"JWT"}`

func hs256(payload string) string {
	return signed(jwt.SigningMethodHS256, secret, usualHeader, payload)
}

func wantRefusal(t *testing.T, v *Verifier, header string, reason problem.Reason, mention string) {
	t.Helper()
	caller, err := v.Verify(header)
	if problem.ReasonOf(err) != reason || caller != (Caller{}) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %+v, %v; want %s that mentions %q", caller, err, reason, mention)
	}
}

func wantShopper(t *testing.T, v *Verifier, token, user string) {
	t.Helper()
	if caller, err := v.Verify("Bearer " + token); err != nil || caller != (Caller{Kind: Shopper, User: user}) {
		t.Errorf("got %+v, %v; want shopper %q", caller, err, user)
	}
}

func TestEachKeyProvesItsKindUnderItsOwnName(t *testing.T) {
	v := newVerifier(t, Config{})
	names := map[string]bool{}
	for key, kind := range map[string]Kind{adminKey: Admin, oldAdminKey: Admin, serviceKey: Service} {
		caller, err := v.Verify("bearer  " + key)
		if err != nil || caller.Kind != kind || caller.User != "" || !strings.HasPrefix(caller.Name, kind.String()+":") || names[caller.Name] {
			t.Errorf("%s key gave %+v, %v", kind, caller, err)
		}
		names[caller.Name] = true
	}
}

func TestWrongCredentialsAreRefused(t *testing.T) {
	const good = `{"sub":"u1","exp":1800000060}`
	token := hs256(good)
	parts := strings.Split(token, ".")
	encode := func(s string) string { return segment.EncodeToString([]byte(s)) }
	v := newVerifier(t, Config{JWTSecret: secret})

	for name, tc := range map[string]struct{ credential, mention string }{
		"nothing":            {"", "Authorization"},
		"part of a key":      {adminKey[:len(adminKey)-1], "known key"},
		"more than a key":    {adminKey + "1", "known key"},
		"the secret itself":  {secret, "known key"},
		"dots":               {"..", "well-formed"},
		"huge":               {strings.Repeat("a", maxCredentialBytes+1), "longer"},
		"another secret":     {signed(jwt.SigningMethodHS256, secret+"x", usualHeader, good), "signature"},
		"no signature":       {parts[0] + "." + parts[1] + ".", "signature"},
		"short signature":    {token[:len(token)-3], "signature"},
		"swapped payload":    {parts[0] + "." + encode(`{"sub":"u2","exp":1800000060}`) + "." + parts[2], "signature"},
		"alg none":           {encode(`{"alg":"none"}`) + "." + parts[1] + ".", "not signed"},
		"alg none, with MAC": {signed(jwt.SigningMethodHS256, secret, `{"alg":"none"}`, good), "not signed"},
		"RS256 without JWKS": {signed(jwt.SigningMethodHS256, secret, `{"alg":"RS256"}`, good), "DOORBUSTER_JWKS_URL"},
		"critical extension": {signed(jwt.SigningMethodHS256, secret, `{"alg":"HS256","crit":["b64"]}`, good), "crit"},
		"expired":            {hs256(`{"sub":"u1","exp":1799999999}`), "expired"},
		"expires now":        {hs256(`{"sub":"u1","exp":1800000000}`), "expired"},
		"no expiry":          {hs256(`{"sub":"u1"}`), "`exp`"},
		"expiry as text":     {hs256(`{"sub":"u1","exp":"1800000060"}`), "`exp`"},
		"not yet":            {hs256(`{"sub":"u1","exp":1800000060,"nbf":1800000031}`), "`nbf`"},
		"no subject":         {hs256(`{"SUB":"u1","user":{"sub":"u1"},"exp":1800000060}`), "`sub`"},
		"numeric subject":    {hs256(`{"sub":7.5,"exp":1800000060}`), "as a string"},
		"empty subject":      {hs256(`{"sub":"","exp":1800000060}`), "empty"},
		"control in subject": {hs256(`{"sub":"u\u00001","exp":1800000060}`), "control"},
		"long subject":       {hs256(`{"sub":"` + strings.Repeat("é", 65) + `","exp":1800000060}`), "130 bytes"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, v, "Bearer "+tc.credential, problem.Unauthenticated, tc.mention) })
	}
	wantRefusal(t, v, adminKey, problem.Unauthenticated, "Bearer")
	wantRefusal(t, v, "Basic "+adminKey, problem.Unauthenticated, "Bearer")
}

func TestWithoutASecretNoTokenPasses(t *testing.T) {
	token := signed(jwt.SigningMethodHS256, "", usualHeader, `{"sub":"u1","exp":1800000060}`)
	wantRefusal(t, newVerifier(t, Config{}), "Bearer "+token, problem.Unauthenticated, "DOORBUSTER_JWT_SECRET")
}

func TestGoodTokensNameTheirUser(t *testing.T) {
	v := newVerifier(t, Config{JWTSecret: secret})
	wantShopper(t, v, hs256(`{"sub":"u1","exp":1800000001,"nbf":1800000030,"iss":"any","aud":"any"}`), "u1")
	wantShopper(t, v, hs256(`{"sub":"gid:\/\/shop\/\u00e9","exp":1800000060.5}`), "gid://shop/é")
	wantShopper(t, v, hs256(`{"sub":" U1 ","exp":1800000060,"pad":"`+strings.Repeat("x", 2048)+`"}`), " U1 ")
	wantShopper(t, v, signed(jwt.SigningMethodHS512, secret, `{"alg":"HS512"}`, `{"sub":"u1","exp":1800000060}`), "u1")
}

func TestIssuerAndAudienceMustMatchOnceSet(t *testing.T) {
	v := newVerifier(t, Config{JWTSecret: secret, Issuer: "shop", Audience: "sale"})
	token := func(claims string) string { return hs256(`{"sub":"u1","exp":1800000060,` + claims + `}`) }
	for _, audience := range []string{`"sale"`, `["sale"]`, `["other","sale"]`} {
		wantShopper(t, v, token(`"iss":"shop","aud":`+audience), "u1")
	}
	for claims, mention := range map[string]string{
		`"aud":"sale"`:                 "`iss`",
		`"iss":"Shop","aud":"sale"`:    "`iss`",
		`"iss":"shop"`:                 "`aud`",
		`"iss":"shop","aud":["other"]`: "`aud`",
	} {
		wantRefusal(t, v, "Bearer "+token(claims), problem.Unauthenticated, mention)
	}
}

func TestSignedTokenPassesUntilItExpires(t *testing.T) {
	v := newVerifier(t, Config{JWTSecret: secret, Issuer: "shop", Audience: "sale"})
	v.now = time.Now
	token := must(SignToken(secret, "用户 1", time.Hour, "shop", "sale"))
	wantShopper(t, v, token, "用户 1")
	v.now = func() time.Time { return time.Now().Add(time.Hour) }
	wantRefusal(t, v, "Bearer "+token, problem.Unauthenticated, "expired")
}

func TestBadSettingsAreNamedButNotRepeated(t *testing.T) {
	for setting, cfg := range map[string]Config{
		"DOORBUSTER_ADMIN_KEY: key 2":         {AdminKeys: []string{adminKey, "hunter2"}},
		"DOORBUSTER_SERVICE_KEY: key 1 has 0": {ServiceKeys: []string{""}},
		"also an admin key":                   {AdminKeys: []string{adminKey + "hunter2"}, ServiceKeys: []string{adminKey + "hunter2"}},
		"DOORBUSTER_JWKS_URL":                 {JWKSURL: "keys.json?token=hunter2", Issuer: "shop", Audience: "sale"},
	} {
		if _, err := New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), setting) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error that says %q and no secret", err, setting)
		}
	}
}

func TestCheckUser(t *testing.T) {
	for id, good := range map[string]bool{
		"u": true, "a b@c.example": true, strings.Repeat("é", 64): true,
		"": false, strings.Repeat("a", 129): false, "a\x00": false, "a\n": false, "a\u0085": false, "a\xff": false,
	} {
		if err := CheckUser(id); (err == nil) != good || err != nil && problem.ReasonOf(err) != problem.Invalid {
			t.Errorf("CheckUser(%q) = %v", id, err)
		}
	}
}
