package auth

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// sharedKeyHosts publish one set of keys for all their tenants, so anybody can get a token that those keys have signed.
var sharedKeyHosts = regexp.MustCompile(`(^|\.)(googleapis\.com|login\.microsoftonline\.(com|us)|login\.microsoft\.com|login\.windows\.net|` +
	`ciamlogin\.com|appleid\.apple\.com|facebook\.com)\.?$`)

var errSharedKeys = errors.New("DOORBUSTER_JWT_ISSUER is not set, and the provider at DOORBUSTER_JWKS_URL signs all its tenants' tokens with the same keys, " +
	"so a stranger could claim as anybody; set it, and DOORBUSTER_JWT_AUDIENCE")

// ErrAnyAudience is the lesser of the faults that Check finds.
var ErrAnyAudience = errors.New("DOORBUSTER_JWT_AUDIENCE is not set, so a token that was issued for any other application is accepted")

// Check says how tokens that were not meant for this shop could be accepted.
func (cfg Config) Check() error {
	keys, _ := url.Parse(cfg.JWKSURL) // New refuses a malformed one
	switch {
	case cfg.JWKSURL == "" || keys == nil:
		return nil
	case cfg.Issuer == "" && sharedKeyHosts.MatchString(strings.ToLower(keys.Hostname())):
		return errSharedKeys
	case cfg.Issuer == "":
		return errors.New("DOORBUSTER_JWT_ISSUER is not set, so a token of any issuer that shares the keys at DOORBUSTER_JWKS_URL is accepted")
	case cfg.Audience == "":
		return ErrAnyAudience
	}
	return nil
}

// expectation is what a token's claims must say.
type expectation struct{ issuer, audience, userClaim, audienceClaim string }

func (cfg Config) expectation() expectation {
	return expectation{cfg.Issuer, cfg.Audience, cmp.Or(cfg.UserClaim, "sub"), cmp.Or(cfg.AudienceClaim, "aud")}
}
