// Package auth tells who is calling: an admin or the shop's backend by its key,
// a shopper by the shop's JWT. Keys are compared in constant time, and no error
// or log line repeats a credential.
package auth

import (
	"context"
	"log/slog"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/kit/problem"
)

// MaxUserBytes bounds a user id.
const MaxUserBytes = 128

// maxCredentialBytes bounds the work that a stranger can ask for.
const maxCredentialBytes = 16 << 10

// Kind is a class of caller. The zero Kind is nobody.
type Kind int

// The kinds of caller.
const (
	Shopper Kind = iota + 1
	Service
	Admin
	Guest // a shopper who has proved only an e-mail address
)

func (k Kind) String() string {
	switch k {
	case Shopper:
		return "shopper"
	case Service:
		return "service"
	case Admin:
		return "admin"
	case Guest:
		return "guest"
	default:
		return "nobody"
	}
}

// Caller is the proven sender of a request.
type Caller struct {
	Kind Kind
	User string // a shopper's or a guest's id
	Name string // a key's fingerprint, such as "admin:3fa91c07"; safe to log
}

// Config lists the credentials to accept. With both JWTSecret and JWKSURL set,
// a token's algorithm decides which of them checks it.
type Config struct {
	AdminKeys   []string
	ServiceKeys []string
	JWTSecret   string // checks HS256, HS384 and HS512 tokens
	JWKSURL     string // publishes the keys for RSA, ECDSA and Ed25519 tokens
	Issuer      string // what `iss` must be; a JWKS needs it
	Audience    string // what `aud` may name, with commas between, or "any"; a JWKS needs it

	UserClaim     string // the claim with the user id; empty means sub
	AudienceClaim string // the claim with the audience; empty means aud

	Logger *slog.Logger // nil means slog.Default
}

// Verifier checks Authorization headers. It is safe for concurrent use.
type Verifier struct {
	keys   keyring
	tokens *tokenChecker
	now    func() time.Time
}

// New returns a Verifier, which keeps the JWKS fresh until ctx ends. A JWKS
// that cannot be fetched yet is no error: its tokens get `unavailable` until
// it can.
func New(ctx context.Context, cfg Config) (*Verifier, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	if err := cfg.check(); err != nil {
		return nil, err
	}
	keys, err := newKeyring(cfg.AdminKeys, cfg.ServiceKeys)
	if err != nil {
		return nil, err
	}
	tokens, err := newTokenChecker(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &Verifier{keys: keys, tokens: tokens, now: time.Now}, nil
}

// Verify returns the caller that an Authorization header proves. It refuses
// with `unauthenticated`, or with `unavailable` while the JWKS is out of reach.
func (v *Verifier) Verify(authorization string) (Caller, error) {
	scheme, credential, _ := strings.Cut(authorization, " ")
	credential = strings.TrimSpace(credential)
	if !strings.EqualFold(scheme, "Bearer") || credential == "" {
		return Caller{}, refuse(`Send a key or a shopper's token in the header "Authorization: Bearer …".`)
	}
	if len(credential) > maxCredentialBytes {
		return Caller{}, refuse("The credential is longer than %d bytes; send a token with fewer claims.", maxCredentialBytes)
	}
	if caller, ok := v.keys.find(credential); ok {
		return caller, nil
	}
	if !looksLikeToken(credential) {
		return Caller{}, refuse("The credential is neither a known key nor a JWT; check the key.")
	}
	user, err := v.tokens.user(credential, v.now())
	if err != nil {
		return Caller{}, err
	}
	return Caller{Kind: Shopper, User: user}, nil
}

// CheckUser refuses, as `invalid`, anything but 1 to MaxUserBytes bytes of
// UTF-8 without control characters.
func CheckUser(id string) error {
	switch {
	case id == "":
		return problem.New(problem.Invalid, "The user id is empty.")
	case len(id) > MaxUserBytes:
		return problem.New(problem.Invalid, "The user id has %d bytes; the most is %d.", len(id), MaxUserBytes)
	case !utf8.ValidString(id):
		return problem.New(problem.Invalid, "The user id is not UTF-8.")
	case strings.ContainsFunc(id, unicode.IsControl):
		return problem.New(problem.Invalid, "The user id holds a control character.")
	}
	return nil
}

func refuse(format string, args ...any) error {
	return problem.New(problem.Unauthenticated, format, args...)
}
