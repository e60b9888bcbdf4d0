package auth

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// minSecretBytes is the size below which one token lets its holder search
	// for the secret offline (RFC 7518, section 3.2).
	minSecretBytes = 32

	// anyAudience is the setting that says that no audience is meant.
	anyAudience = "any"
)

// sharedIssuers are the same for every application, so only the audience tells whom a token is for.
var sharedIssuers = []string{"https://accounts.google.com", "accounts.google.com", "https://appleid.apple.com", "https://www.facebook.com"}

// check refuses settings under which a stranger's token would pass.
func (cfg Config) check() error {
	audiences := cfg.audiences()
	switch {
	case cfg.JWTSecret != "" && len(cfg.JWTSecret) < minSecretBytes:
		return fmt.Errorf("DOORBUSTER_JWT_SECRET has fewer than %d bytes, so it can be guessed from a token; `openssl rand -hex 32` makes one", minSecretBytes)
	case len(audiences) > 1 && slices.Contains(audiences, anyAudience):
		return errors.New("DOORBUSTER_JWT_AUDIENCE lists `any` beside other audiences; give either the list or `any`")
	case cfg.JWKSURL == "":
		return nil
	case cfg.Issuer == "":
		return errors.New("DOORBUSTER_JWT_ISSUER is not set, so a token of any issuer that shares the keys at DOORBUSTER_JWKS_URL would pass; " +
			"set it to your tokens' `iss`, and DOORBUSTER_JWT_AUDIENCE to their `aud`")
	case len(audiences) == 0:
		return errors.New("DOORBUSTER_JWT_AUDIENCE is not set, so a token that was issued for another application would pass; " +
			"set it to your tokens' `aud`, or to `any` if the issuer serves only your shop")
	case audiences[0] == anyAudience && slices.Contains(sharedIssuers, cfg.Issuer):
		return errors.New("DOORBUSTER_JWT_AUDIENCE is `any`, but this issuer signs for everybody's applications; set it to your client ids")
	}
	return nil
}

func (cfg Config) audiences() []string {
	var list []string
	for audience := range strings.SplitSeq(cfg.Audience, ",") {
		if audience = strings.TrimSpace(audience); audience != "" {
			list = append(list, audience)
		}
	}
	return list
}

// expectation is what a token's claims must say.
type expectation struct {
	issuer                   string
	audiences                []string // one of which the token must name, unless there is none
	userClaim, audienceClaim string
}

func (cfg Config) expectation() expectation {
	audiences := cfg.audiences()
	if slices.Equal(audiences, []string{anyAudience}) {
		audiences = nil
	}
	return expectation{cfg.Issuer, audiences, cmp.Or(cfg.UserClaim, "sub"), cmp.Or(cfg.AudienceClaim, "aud")}
}

// admits reports whether a token that names these audiences is meant for this server.
func (e expectation) admits(named ...string) bool {
	return len(e.audiences) == 0 || slices.ContainsFunc(named, func(a string) bool { return slices.Contains(e.audiences, a) })
}

// isAnonymous reports whether Supabase or Firebase gave the token to a visitor who has not
// signed in. Anybody can get as many of those as they like, each for a new user.
func isAnonymous(claims map[string]any) bool {
	firebase, _ := claims["firebase"].(map[string]any)
	return claims["is_anonymous"] == true || firebase["sign_in_provider"] == "anonymous"
}
