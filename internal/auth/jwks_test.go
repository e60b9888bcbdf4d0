package auth

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

// A shop publishes a JWKS, and answers 500 while it has none.
type shop struct {
	*httptest.Server
	jwks    atomic.Pointer[[]byte]
	fetches atomic.Int32
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.fetches.Add(1)
		if jwks := s.jwks.Load(); jwks != nil {
			_, _ = w.Write(*jwks)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

type signer struct {
	id     string
	method jwt.SigningMethod
	key    crypto.Signer
	use    jwkset.USE
}

func newSigner(id string) signer {
	return signer{id: id, method: jwt.SigningMethodES256, key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

func (s signer) token() string {
	token := jwt.NewWithClaims(s.method, jwt.MapClaims{"iss": "shop", "sub": "u1", "exp": testNow.Unix() + 60})
	if s.id != "" {
		token.Header["kid"] = s.id
	}
	return must(token.SignedString(s.key))
}

func (s *shop) publish(signers ...signer) {
	var set jwkset.JWKSMarshal
	for _, k := range signers {
		options := jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: k.id, USE: k.use}}
		set.Keys = append(set.Keys, must(jwkset.NewJWKFromKey(k.key.Public(), options)).Marshal())
	}
	s.jwks.Store(new(must(json.Marshal(set))))
}

// setFetched moves the last fetch in time, in place of waiting.
func setFetched(v *Verifier, fromNow time.Duration) {
	v.tokens.jwks.mu.Lock()
	defer v.tokens.jwks.mu.Unlock()
	v.tokens.jwks.fetched = time.Now().Add(fromNow)
}

func TestPublishedKeysCheckTokens(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	signers := []signer{
		newSigner("ec"),
		{id: "rsa", method: jwt.SigningMethodRS256, key: rsaKey, use: jwkset.UseSig},
		{id: "pss", method: jwt.SigningMethodPS256, key: rsaKey},
		{id: "ed", method: jwt.SigningMethodEdDSA, key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))},
	}
	encrypting := newSigner("enc")
	encrypting.use = jwkset.UseEnc
	s := newShop(t)
	s.publish(append(signers, encrypting)...)
	v := newVerifier(t, Config{Issuer: "shop", Audience: "any", JWKSURL: s.URL})

	for _, k := range signers {
		wantShopper(t, v, k.token(), "u1")
		k.id = ""
		wantShopper(t, v, k.token(), "u1")
	}
	wantRefusal(t, v, "Bearer "+newSigner("ec").token(), problem.Unauthenticated, "signature")
	wantRefusal(t, v, "Bearer "+encrypting.token(), problem.Unauthenticated, "no signing key")
	v.now = func() time.Time { return testNow.Add(time.Minute) }
	wantRefusal(t, v, "Bearer "+signers[0].token(), problem.Unauthenticated, "expired")
}

func TestPublishedKeyIsNeverASharedSecret(t *testing.T) {
	s := newShop(t)
	s.jwks.Store(new([]byte(`{"keys":[{"kty":"oct","kid":"k","k":"` + segment.EncodeToString([]byte(secret)) + `"}]}`)))
	token := signed(jwt.SigningMethodHS256, secret, `{"alg":"HS256","kid":"k"}`, `{"sub":"u1","exp":1800000060}`)
	wantRefusal(t, newVerifier(t, Config{Issuer: "shop", Audience: "any", JWKSURL: s.URL}), "Bearer "+token, problem.Unauthenticated, "shared secret")
}

func TestRushOnANewKeySharesOneFetch(t *testing.T) {
	old, fresh := newSigner("old"), newSigner("new")
	s := newShop(t)
	s.publish(old)
	v := newVerifier(t, Config{Issuer: "shop", Audience: "any", JWKSURL: s.URL})
	s.publish(fresh)
	setFetched(v, -jwksFetchGap)

	var rush sync.WaitGroup
	token := fresh.token()
	for range 20 {
		rush.Go(func() { wantShopper(t, v, token, "u1") })
	}
	rush.Wait()
	setFetched(v, time.Hour)
	wantRefusal(t, v, "Bearer "+old.token(), problem.Unauthenticated, "no signing key")
	if n := s.fetches.Load(); n != 2 {
		t.Errorf("%d fetches, want one at start and one for the new key", n)
	}
}

func TestOutageOfTheJWKSAsksToRetryAndKeepsKnownKeys(t *testing.T) {
	known := newSigner("known")
	s := newShop(t)
	var logged bytes.Buffer
	v := newVerifier(t, Config{Issuer: "shop", Audience: "any", JWKSURL: s.URL + "?token=hunter2", Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	wantRefusal(t, v, "Bearer "+known.token(), problem.Unavailable, "ask again")

	s.publish(known)
	setFetched(v, -jwksFetchGap)
	wantShopper(t, v, known.token(), "u1")

	s.Close()
	setFetched(v, -jwksFetchGap)
	wantRefusal(t, v, "Bearer "+newSigner("other").token(), problem.Unavailable, "ask again")
	wantShopper(t, v, known.token(), "u1")
	if log := logged.String(); !strings.Contains(log, "DOORBUSTER_JWKS_URL") || strings.Contains(log, "hunter2") {
		t.Errorf("the log should name the setting and not its value:\n%s", log)
	}
}

func TestAnImperfectKeySetKeepsWhatIsGood(t *testing.T) {
	good := newSigner("good")
	s := newShop(t)
	s.publish(good)
	flawed := strings.NewReplacer(`[{`, `[{"kty":"future"},7,{"kty":"RSA","n":"!"},{"x5t":"4E41544956",`).Replace(string(*s.jwks.Load()))
	s.jwks.Store(new([]byte(flawed)))
	v := newVerifier(t, Config{Issuer: "shop", Audience: "any", JWKSURL: s.URL})
	for _, answer := range []string{flawed, `{"error": "try later"}`, `{"keys": []}`, `<html>`} {
		s.jwks.Store(new([]byte(answer)))
		setFetched(v, -jwksFetchGap)
		v.tokens.jwks.refresh()
		wantShopper(t, v, good.token(), "u1")
	}
}

func TestARememberedTokenEndsWithItsKeyAndItsTime(t *testing.T) {
	key := newSigner("key")
	s := newShop(t)
	s.publish(key)
	v, token := newVerifier(t, Config{Issuer: "shop", Audience: "any", JWKSURL: s.URL}), key.token()
	wantShopper(t, v, token, "u1")
	if _, ok := v.tokens.jwks.current.Load().seen.get(sha256.Sum256([]byte(token))); !ok {
		t.Error("the token is not remembered")
	}
	v.now = func() time.Time { return testNow.Add(time.Minute) }
	wantRefusal(t, v, "Bearer "+token, problem.Unauthenticated, "expired")

	v.now = func() time.Time { return testNow }
	s.publish(newSigner("next"))
	setFetched(v, -jwksFetchGap)
	v.tokens.jwks.refresh()
	wantRefusal(t, v, "Bearer "+token, problem.Unauthenticated, "no signing key")
}

func TestRememberedTokensAreBounded(t *testing.T) {
	var seen seenTokens
	for i := range 3 * seenPerPart {
		seen.put(digest{1: byte(i), 2: byte(i >> 8)}, proof{})
	}
	if _, first := seen.get(digest{}); first || len(seen[0].fresh)+len(seen[0].older) != 2*seenPerPart {
		t.Errorf("%d and %d are remembered", len(seen[0].fresh), len(seen[0].older))
	}
}
