package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// ticketLife is short because URLs end up in logs, and long enough for a
// browser's own reconnects after a brief outage.
const ticketLife = 2 * time.Minute

var errTicket = problem.New(problem.Unauthenticated, "this ticket is not valid or has expired; POST /v1/me/events/tickets gives a new one")

// Ticket opens one user's event streams, and nothing else. It is for browsers,
// whose EventSource cannot send an Authorization header.
type Ticket struct {
	Ticket    string    `json:"ticket"`
	ExpiresAt time.Time `json:"expires_at" doc:"A stream that is open by then stays open."`
}

// Tickets issues and checks tickets. They are signed, not stored, so any instance takes any.
type Tickets struct{ key []byte }

// TicketKeyColumn holds the key that signs tickets.
var TicketKeyColumn = &crypt.Column{Table: "ticket_key", Name: "key", Type: crypt.Bytes}

// LoadTickets reads the key that all instances share.
func LoadTickets(ctx context.Context, db store.Querier) (t Tickets, err error) {
	if t.key, err = crypt.LoadKey(ctx, db, TicketKeyColumn); err != nil {
		return t, fmt.Errorf("read the key for tickets: %w", err)
	}
	return t, nil
}

// Issue returns a ticket for user.
func (t Tickets) Issue(user string, now time.Time) (Ticket, error) {
	expiry := jwt.NewNumericDate(now.Add(ticketLife))
	text, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: user, ExpiresAt: expiry}).SignedString(t.key)
	return Ticket{Ticket: text, ExpiresAt: expiry.UTC()}, err
}

// UserOf returns the user that a ticket was issued for.
func (t Tickets) UserOf(ticket string) (user string, err error) {
	var claims jwt.RegisteredClaims
	key := func(*jwt.Token) (any, error) { return t.key, nil }
	if _, err := jwt.ParseWithClaims(ticket, &claims, key, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name})); err != nil {
		return "", errTicket
	}
	return claims.Subject, nil
}
