package main

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"
)

const (
	issuer, audience = "https://login.shop.example/", "https://sale.shop.example"
	unseenClaims     = 20_000
)

// login is a shop's identity provider, with a crowd for each algorithm. Signing takes
// far longer than a sale, so the crowds are made once, and claim another coupon each time.
type login struct {
	keys         []byte
	rs256, es256 []shopper
}

var provider = sync.OnceValue(func() (l login) {
	var set jwkset.JWKSMarshal
	crowd := func(method jwt.SigningMethod, key crypto.Signer, n int) []shopper {
		options := jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: method.Alg()}}
		set.Keys = append(set.Keys, must(jwkset.NewJWKFromKey(key.Public(), options)).Marshal())
		return signCrowd(method, key, n)
	}
	l.rs256 = crowd(jwt.SigningMethodRS256, must(rsa.GenerateKey(rand.Reader, 2048)), httpClaims)
	l.es256 = crowd(jwt.SigningMethodES256, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), httpClaims)
	l.keys = must(json.Marshal(set))
	return l
})

func signCrowd[K any](method jwt.SigningMethod, key K, n int) []shopper {
	shoppers := new(site).newShoppers(n)
	var signers errgroup.Group
	signers.SetLimit(runtime.NumCPU())
	for i := range shoppers {
		signers.Go(func() (err error) {
			now := time.Now()
			token := jwt.NewWithClaims(method, jwt.MapClaims{"iss": issuer, "aud": audience, "sub": shoppers[i].id, "iat": now.Unix(), "exp": now.Add(6 * time.Hour).Unix()})
			token.Header["kid"] = method.Alg()
			shoppers[i].token, err = token.SignedString(key)
			return err
		})
	}
	check(signers.Wait())
	return shoppers
}

// useLogin makes the servers that are started from now on trust the provider.
func (s *site) useLogin() login {
	l := provider()
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(l.keys) }))
	s.onClose(keys.Close)
	s.env = []string{"DOORBUSTER_JWKS_URL=" + keys.URL, "DOORBUSTER_JWT_ISSUER=" + issuer, "DOORBUSTER_JWT_AUDIENCE=" + audience}
	return l
}

// show has a crowd show its tokens to a server, by reading their wallets.
func (s *site) show(to *server, shoppers []shopper) {
	t := s.send(load{to: to, get: "/v1/me/claims", shoppers: shoppers})
	require(t.count(http.StatusOK) == len(shoppers), "%d of %d wallets were read", t.count(http.StatusOK), len(shoppers))
}

// measureTokens gives each side a new API, which has seen no token.
func measureTokens(s *site) {
	l, sales := s.useLogin(), 0
	s.start("worker")
	side := func(shoppers []shopper, seen bool) func() float64 {
		return func() float64 {
			sales++
			id := fmt.Sprint("sale-", sales)
			s.restartAPI()
			s.sale(id, "", len(shoppers))
			if seen {
				s.show(s.api, shoppers)
			}
			s.exec(`TRUNCATE claims`)
			s.exec(`CHECKPOINT`)
			s.profile(s.api, id)
			t := s.send(load{to: s.api, coupon: id, shoppers: shoppers})
			s.awaitDrain()
			defer s.call(http.MethodDelete, "/"+id, "", nil)
			defer s.checkLedger(id, len(shoppers))
			require(t.count(http.StatusCreated) == len(shoppers), "%d claims of %s won", t.count(http.StatusCreated), id)
			return rate(len(shoppers), time.Since(t.Began))
		}
	}
	r := alternate(side(signCrowd(jwt.SigningMethodHS256, []byte(jwtSecret), httpClaims), true),
		side(l.rs256, true), side(l.rs256[:unseenClaims], false), side(l.es256, true), side(l.es256[:unseenClaims], false))
	compare("HTTP claims/s until the last is in the ledger, RS256 tokens seen before", r[1], "HS256", r[0], atLeast(0.9))
	for i, what := range []string{"new RS256 tokens", "ES256 tokens seen before", "new ES256 tokens"} {
		compare("the same with "+what, r[2+i], "HS256", r[0], target{})
	}
}
