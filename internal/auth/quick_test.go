package auth

import (
	"fmt"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// usualPayloads are laid out as common libraries and identity services do it.
var usualPayloads = []string{
	`{"sub":"u1","exp":1800000060,"iss":"shop","aud":"sale"}`,
	`{"aud":["sale"],"exp":1800000060,"iat":1799999000,"iss":"shop","nbf":1799999000,"sub":"u1"}`,
	`{"iss": "shop", "sub": "u1", "aud": "sale", "exp": 1800000060, "name": "A \"B\", {C}\\"}`,
	`{"meta":{"sub":"u2","roles":["a",{"exp":1}]},"sub":"u1","exp":1800000060,"iss":"shop","aud":"sale"}`,
}

func TestUsualTokensTakeTheQuickPath(t *testing.T) {
	quick := newQuickHS([]byte(secret), Config{Issuer: "shop", Audience: "sale"}.expectation())
	for _, header := range []string{usualHeader, `{"typ": "JWT", "kid": "k1", "alg": "HS256"}`} {
		for _, payload := range usualPayloads {
			if user, ok := quick.user(signed(jwt.SigningMethodHS256, secret, header, payload), testNow); !ok || user != "u1" {
				t.Errorf("%s %s gave %q, %t", header, payload, user, ok)
			}
		}
	}
}

// FuzzQuickPathAgreesWithGolangJWT signs whatever it is given, so that the
// fuzzer gets past the signature, and then may spoil the token's end.
func FuzzQuickPathAgreesWithGolangJWT(f *testing.F) {
	for _, payload := range usualPayloads {
		f.Add(usualHeader, payload, "", true)
	}
	for _, last := range []string{
		`"sub":"u2"`, `"s\u0075b":"u2"`, `"sub":"\u0075"`, `"sub":null`, "\"sub\":\"\xff\"", `"exp":1`, `"exp":1e10`, `"exp":9223372036854775807`,
		`"nbf":1900000000`, `"nbf":null`, `"aud":[]`, `"aud":["a","sale"]`, `"aud":[["sale"]]`, `"iss":["shop"]`, `"":1`,
		`"is_anonymous":true`, `"is_anonymous":false`, `"firebase":{"sign_in_provider":"anonymous"}`, `"a":}`,
	} {
		f.Add(usualHeader, usualPayloads[0][:len(usualPayloads[0])-1]+","+last+"}", "", true)
	}
	for _, header := range []string{`{"alg":"HS256","alg":"none"}`, `{"alg":"HS384"}`, `{"x":{"alg":"HS256"}}`, `{"alg":"HS256","crit":null}`, `null`, ``} {
		f.Add(header, usualPayloads[0], "", false)
	}
	f.Add(usualHeader, usualPayloads[0], "=", false)

	f.Fuzz(func(t *testing.T, header, payload, suffix string, picky bool) {
		options := []jwt.ParserOption{
			jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired(), jwt.WithJSONNumber(),
			jwt.WithLeeway(clockSkew), jwt.WithTimeFunc(func() time.Time { return testNow }),
		}
		cfg := Config{JWTSecret: secret}
		if picky {
			cfg.Issuer, cfg.Audience = "shop", "sale"
			options = append(options, jwt.WithIssuer(cfg.Issuer), jwt.WithAudience(cfg.Audience))
		}
		checker := newVerifier(t, cfg).tokens
		token := signed(jwt.SigningMethodHS256, secret, header, payload) + suffix
		user, ok := checker.quick.user(token, testNow)
		if !ok {
			return
		}
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return []byte(secret), nil }, options...)
		if err != nil || claims["sub"] != user {
			t.Errorf("the quick path accepted %q; golang-jwt says %v, %v", user, claims["sub"], err)
		}
		if slow, err := checker.prove(token, testNow); err != nil || slow.user != user {
			t.Errorf("the quick path accepted %q; the full check says %q, %v", user, slow.user, err)
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	v := newVerifier(b, Config{JWTSecret: secret})
	headers := make([]string, 1024)
	for i := range headers {
		headers[i] = "Bearer " + hs256(fmt.Sprintf(`{"sub":"user-%d","iat":1799999000,"exp":1800000060}`, i))
	}
	for name, verify := range map[string]func(string) error{
		"quick":      func(header string) error { _, err := v.Verify(header); return err },
		"golang-jwt": func(header string) error { _, err := v.tokens.prove(header[len("Bearer "):], testNow); return err },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := verify(headers[i%len(headers)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
