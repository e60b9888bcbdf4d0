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
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"
)

const (
	issuer, audience = "https://login.shop.example/", "https://sale.shop.example"
	unseenClaims     = 20_000
)

// login is a shop's identity provider, with a key for each algorithm.
type login struct {
	rs256 *rsa.PrivateKey
	es256 *ecdsa.PrivateKey
}

// signCrowd takes far longer than a sale, so a crowd is made once, and claims another coupon each time.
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

// useLogin makes the servers that are started from now on trust a new provider.
func (s *site) useLogin() login {
	l := login{must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	var set jwkset.JWKSMarshal
	for algorithm, key := range map[string]crypto.Signer{"RS256": l.rs256, "ES256": l.es256} {
		options := jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: algorithm}}
		set.Keys = append(set.Keys, must(jwkset.NewJWKFromKey(key.Public(), options)).Marshal())
	}
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { check(json.NewEncoder(w).Encode(set)) }))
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
	rs256, es256 := signCrowd(jwt.SigningMethodRS256, l.rs256, httpClaims), signCrowd(jwt.SigningMethodES256, l.es256, httpClaims)
	r := alternate(side(signCrowd(jwt.SigningMethodHS256, []byte(jwtSecret), httpClaims), true),
		side(rs256, true), side(rs256[:unseenClaims], false), side(es256, true), side(es256[:unseenClaims], false))
	compare("HTTP claims/s until the last is in the ledger, RS256 tokens seen before", r[1], "HS256", r[0], atLeast(0.9))
	for i, what := range []string{"new RS256 tokens", "ES256 tokens seen before", "new ES256 tokens"} {
		compare("the same with "+what, r[2+i], "HS256", r[0], target{})
	}
}
