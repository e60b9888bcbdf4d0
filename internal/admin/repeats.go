package admin

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/store"
	"doorbuster/internal/store/once"
)

// Answer is what a request of staff was answered with.
type Answer struct {
	Asked  []byte // the digest of the request's query and body
	Status int
	ETag   string
	Body   []byte
}

// Repeats keeps the answers to changes that do not note their requests themselves. Such a change sets something to a given
// state, so that a copy which comes before the answer is kept does no harm.
type Repeats struct{ DB *pgxpool.Pool }

// Recall returns the answer that was kept for a request, if any.
func (r Repeats) Recall(ctx context.Context, request once.Private) (answer Answer, repeat bool, err error) {
	return once.RecallPrivate[Answer](ctx, r.DB, request)
}

// Keep stores a request's answer. It fails with once.ErrRepeat if a copy's answer is stored already.
func (r Repeats) Keep(ctx context.Context, request once.Private, answer Answer) error {
	return store.Tx(ctx, r.DB, func(tx pgx.Tx) error { return once.NotePrivate(ctx, tx, request, answer) })
}
