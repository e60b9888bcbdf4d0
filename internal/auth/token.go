package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

const (
	// clockSkew is how far the shop's clock may run ahead of ours. It applies to
	// `nbf` alone: a token is often used the moment it is made.
	clockSkew = 30 * time.Second

	// goodSecretBytes is the size below which one token lets its holder search
	// for the secret offline (RFC 7518, section 3.2).
	goodSecretBytes = 32
)

// A tokenChecker checks shoppers' tokens.
type tokenChecker struct {
	secret   []byte   // empty without a secret
	quick    *quickHS // nil without a secret
	jwks     *keySet  // nil without a JWKS
	issuer   string
	audience string
	parser   *jwt.Parser
}

func newTokenChecker(ctx context.Context, cfg Config) (*tokenChecker, error) {
	c := &tokenChecker{
		secret:   []byte(cfg.JWTSecret),
		issuer:   cfg.Issuer,
		audience: cfg.Audience,
		parser:   jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithJSONNumber(), jwt.WithStrictDecoding()),
	}
	if len(c.secret) > 0 {
		c.quick = newQuickHS(c.secret, cfg.Issuer, cfg.Audience)
		if len(c.secret) < goodSecretBytes {
			cfg.Logger.WarnContext(ctx, "DOORBUSTER_JWT_SECRET is short enough to be guessed from a token", "advised_bytes", goodSecretBytes)
		}
	}
	if cfg.JWKSURL == "" {
		return c, nil
	}
	var err error
	c.jwks, err = newKeySet(ctx, cfg.JWKSURL, cfg.Logger)
	return c, err
}

// user returns the subject of a token that is good at now.
func (c *tokenChecker) user(token string, now time.Time) (string, error) {
	if c.quick != nil {
		if user, ok := c.quick.user(token, now); ok {
			return user, nil
		}
	}
	return c.parse(token, now)
}

// parse is the full check, and the source of every refusal.
func (c *tokenChecker) parse(token string, now time.Time) (string, error) {
	claims := jwt.MapClaims{} // a struct would take "SUB" for "sub"
	if _, err := c.parser.ParseWithClaims(token, claims, c.key); err != nil {
		return "", explain(err)
	}
	if err := checkTimes(claims, now); err != nil {
		return "", err
	}
	if issuer, _ := claims["iss"].(string); c.issuer != "" && issuer != c.issuer {
		return "", refuse("The token's `iss` is not the issuer that this server expects.")
	}
	if audience, err := claims.GetAudience(); c.audience != "" && (err != nil || !slices.Contains(audience, c.audience)) {
		return "", refuse("The token's `aud` does not name this server's audience.")
	}
	user, ok := claims["sub"].(string)
	if !ok {
		return "", refuse("The token needs the user id in `sub`, as a string.")
	}
	if err := CheckUser(user); err != nil {
		return "", refuse("The token's `sub` cannot be used. %v", err)
	}
	return user, nil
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

func checkTimes(claims jwt.MapClaims, now time.Time) error {
	expires, err := claims.GetExpirationTime()
	if err != nil || expires == nil {
		return refuse("The token needs `exp`, in seconds since 1970.")
	}
	if !now.Before(expires.Time) {
		return refuse("The token has expired; get a new one from the shop.")
	}
	starts, err := claims.GetNotBefore()
	if err != nil || starts != nil && now.Add(clockSkew).Before(starts.Time) {
		return refuse("The token is not valid yet; check its `nbf` and the shop's clock.")
	}
	return nil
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
	if secret == "" {
		return "", errors.New("signing a token needs a secret: set DOORBUSTER_JWT_SECRET")
	}
	if err := CheckUser(user); err != nil {
		return "", err
	}
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(ttl).Unix()}
	if issuer != "" {
		claims["iss"] = issuer
	}
	if audience != "" {
		claims["aud"] = audience
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	if err != nil {
		return "", fmt.Errorf("sign token: %w", err)
	}
	return token, nil
}
