package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

// clockSkew is how far the shop's clock may run ahead of ours. It applies to
// `nbf` alone: a token is often used the moment it is made.
const clockSkew = 30 * time.Second

// A tokenChecker checks shoppers' tokens.
type tokenChecker struct {
	secret []byte  // empty without a secret
	jwks   *keySet // nil without a JWKS
	expectation
	parser *jwt.Parser
	seen   *seenTokens // unless there is a JWKS, which has its own
}

func newTokenChecker(ctx context.Context, cfg Config) (*tokenChecker, error) {
	c := &tokenChecker{
		secret:      []byte(cfg.JWTSecret),
		expectation: cfg.expectation(),
		parser:      jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithJSONNumber(), jwt.WithStrictDecoding()),
	}
	if cfg.JWKSURL == "" {
		c.seen = new(seenTokens)
		return c, nil
	}
	var err error
	c.jwks, err = newKeySet(ctx, cfg.JWKSURL, cfg.Logger)
	return c, err
}

// user returns the subject of a token that is good at now.
func (c *tokenChecker) user(token string, now time.Time) (string, error) {
	seen, sum := c.seen, sha256.Sum256([]byte(token))
	if c.jwks != nil {
		seen = &c.jwks.current.Load().seen // when the keys change, the tokens that they proved are forgotten with them
	}
	if p, ok := seen.get(sum); ok && now.Unix() < p.expires {
		return p.user, nil
	}
	p, err := c.prove(token, now)
	if err == nil {
		seen.put(sum, p)
	}
	return p.user, err
}

// prove checks a token that has not been seen before.
func (c *tokenChecker) prove(token string, now time.Time) (none proof, err error) {
	claims := jwt.MapClaims{} // a struct would take "SUB" for "sub"
	if _, err := c.parser.ParseWithClaims(token, claims, c.key); err != nil {
		return none, explain(err)
	}
	expires, err := checkTimes(claims, now)
	if err != nil {
		return none, err
	}
	if issuer, _ := claims["iss"].(string); c.issuer != "" && issuer != c.issuer {
		return none, refuse("The token's `iss` is not the issuer that this server expects.")
	}
	audiences, _ := jwt.MapClaims{"aud": claims[c.audienceClaim]}.GetAudience() // a malformed claim names none
	if !c.admits(audiences...) {
		return none, refuse("The token's `%s` does not name this server's audience.", c.audienceClaim)
	}
	if isAnonymous(claims) {
		return none, refuse("The token is of an anonymous visitor; sign in to an account first.")
	}
	user, ok := claims[c.userClaim].(string)
	if number, isNumber := claims[c.userClaim].(json.Number); isNumber {
		user, ok = number.String(), !strings.ContainsAny(number.String(), ".eE")
	}
	if !ok {
		return none, refuse("The token needs the user id in `%s`, as a string or a whole number.", c.userClaim)
	}
	if err := CheckUser(user); err != nil {
		return none, refuse("The token's `%s` cannot be used. %v", c.userClaim, err)
	}
	return proof{user, expires}, nil
}

// key picks the key by the family of the algorithm, so that a published key can
// never serve as an HMAC secret.
func (c *tokenChecker) key(token *jwt.Token) (any, error) {
	if _, ok := token.Header["crit"]; ok {
		return nil, refuse("The token needs an extension (`crit`) that this server lacks.")
	}
	switch token.Method.(type) {
	case *jwt.SigningMethodHMAC:
		if len(c.secret) == 0 {
			return nil, refuse("The token is signed with a shared secret, but DOORBUSTER_JWT_SECRET is not set.")
		}
		return c.secret, nil
	case *jwt.SigningMethodRSA, *jwt.SigningMethodRSAPSS, *jwt.SigningMethodECDSA, *jwt.SigningMethodEd25519:
		if c.jwks == nil {
			return nil, refuse("The token is signed with a private key, but DOORBUSTER_JWKS_URL is not set.")
		}
		return c.jwks.key(token)
	default:
		return nil, refuse("The token is not signed; have the shop sign it.")
	}
}

// checkTimes returns when the token expires, in Unix seconds.
func checkTimes(claims jwt.MapClaims, now time.Time) (int64, error) {
	expires, err := claims.GetExpirationTime()
	if err != nil || expires == nil {
		return 0, refuse("The token needs `exp`, in seconds since 1970.")
	}
	if !now.Before(expires.Time) {
		return 0, refuse("The token has expired; get a new one from the shop.")
	}
	starts, err := claims.GetNotBefore()
	if err != nil || starts != nil && now.Add(clockSkew).Before(starts.Time) {
		return 0, refuse("The token is not valid yet; check its `nbf` and the shop's clock.")
	}
	return expires.Unix(), nil
}

// explain words a failure of the parser, whose own text may quote the token.
func explain(err error) error {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return refusal
	}
	if errors.Is(err, jwt.ErrTokenMalformed) {
		return refuse("The credential is neither a known key nor a well-formed JWT.")
	}
	return refuse("The token's signature does not hold; check the key and algorithm that the shop signs with.")
}

// SignToken makes a shopper's HS256 token that expires after ttl. An empty
// issuer or audience is left out.
func SignToken(secret, user string, ttl time.Duration, issuer, audience string) (string, error) {
	return Config{JWTSecret: secret, Issuer: issuer, Audience: audience}.Sign(user, ttl)
}

// Sign makes a shopper's HS256 token that these settings accept.
func (cfg Config) Sign(user string, ttl time.Duration) (string, error) {
	if cfg.JWTSecret == "" {
		return "", errors.New("signing a token needs a secret: set DOORBUSTER_JWT_SECRET")
	}
	if err := CheckUser(user); err != nil {
		return "", err
	}
	want := cfg.expectation()
	claims := jwt.MapClaims{want.userClaim: user, "exp": time.Now().Add(ttl).Unix()}
	if want.issuer != "" {
		claims["iss"] = want.issuer
	}
	if len(want.audiences) > 0 {
		claims[want.audienceClaim] = want.audiences[0]
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(cfg.JWTSecret))
	if err != nil {
		return "", fmt.Errorf("sign token: %w", err)
	}
	return token, nil
}
