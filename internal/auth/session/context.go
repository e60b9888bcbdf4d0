package session

import (
	"context"

	"doorbuster/internal/auth"
)

type personKey struct{}

// WithPerson marks a request as coming from somebody who has signed in with the company's login, and so has no key.
func WithPerson(ctx context.Context, person auth.Actor) context.Context {
	return context.WithValue(ctx, personKey{}, person)
}

// PersonOf returns whom WithPerson has named.
func PersonOf(ctx context.Context) (person auth.Actor, found bool) {
	person, found = ctx.Value(personKey{}).(auth.Actor)
	return person, found
}
