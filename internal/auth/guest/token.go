package guest

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

const (
	day = 24 * time.Hour
	// TokenLife is how long a guest stays signed in.
	TokenLife = 30 * day
	// ticketLife is short, because a ticket stands in a URL.
	ticketLife = 2 * time.Minute

	tokenType = "guest+jwt" //nolint:gosec // the name of a type
)

var (
	tokenStart = base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"HS256","typ":"`+tokenType+`"}`)) + "."
	parser     = jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())

	errSignedOut = problem.New(problem.Unauthenticated, "this guest's sign-in has ended; sign in again")
)

// Token is what a guest gets for their PIN.
type Token struct {
	Token     string    `json:"token" doc:"Send it as a shopper's token."`
	User      string    `json:"user_id" doc:"The address in its normal form."`
	ExpiresAt time.Time `json:"expires_at"`
}

type claims struct {
	jwt.RegisteredClaims
	SignedIn int64 `json:"signed_in"` // in microseconds by PostgreSQL's clock, as sign-outs are
}

// Tokens issues and checks guests' tokens, and the tickets for their event streams.
type Tokens struct {
	db                  store.Querier
	tokenKey, ticketKey []byte
	digests             erasure.Key
	signOuts            atomic.Pointer[signOuts]
}

// LoadTokens returns tokens that know of every erasure so far. Refresh keeps them so.
func LoadTokens(ctx context.Context, db store.Querier, key Key) (*Tokens, error) {
	digests, err := erasure.NewRegister(db).Key(ctx)
	if err != nil {
		return nil, err
	}
	t := &Tokens{db: db, tokenKey: key.derive("token"), ticketKey: key.derive("ticket"), digests: digests}
	t.signOuts.Store(new(signOuts))
	_, err = t.Refresh(ctx)
	return t, err
}

// Owns reports whether a token or a ticket presents itself as a guest's.
func Owns(credential string) bool { return strings.HasPrefix(credential, tokenStart) }

// UserOf returns the guest whose token it is.
func (t *Tokens) UserOf(token string) (string, error) { return t.check(t.tokenKey, token) }

// Ticket returns what opens a guest's event streams, and nothing else.
func (t *Tokens) Ticket(user string) (Token, error) {
	// The caller has just shown a good token, so only a later sign-out ends the ticket.
	return sign(t.ticketKey, user, t.signOuts.Load().latest+1, ticketLife)
}

// UserOfTicket returns the guest whose ticket it is.
func (t *Tokens) UserOfTicket(ticket string) (string, error) { return t.check(t.ticketKey, ticket) }

func sign(key []byte, user string, signedIn int64, life time.Duration) (Token, error) {
	expiry := jwt.NewNumericDate(time.Now().Add(life))
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{jwt.RegisteredClaims{Subject: user, ExpiresAt: expiry}, signedIn})
	token.Header["typ"] = tokenType
	text, err := token.SignedString(key)
	if err != nil {
		return Token{}, fmt.Errorf("sign a guest's token: %w", err)
	}
	return Token{Token: text, User: user, ExpiresAt: expiry.UTC()}, nil
}

func (t *Tokens) check(key []byte, token string) (user string, err error) {
	var c claims
	if _, err := parser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return key, nil }); err != nil {
		return "", errSignedOut
	}
	if c.SignedIn <= t.signOuts.Load().times[t.digests.Digest(c.Subject)] {
		return "", errSignedOut
	}
	return c.Subject, nil
}
