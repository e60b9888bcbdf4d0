// Package once remembers the requests that came with an idempotency key, so that
// a repeat gets the first answer and changes nothing. A request is noted in the
// transaction of its change.
package once

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

const (
	memory    = 30 * 24 * time.Hour
	pruneStep = 1000
)

// ErrRepeat means that a copy of the request has committed first. Recall has its answer.
var ErrRepeat = problem.New(problem.Busy, "the same request has just been carried out; send it again for its answer")

// ErrReused refuses a request that has the key of another.
var ErrReused = problem.New(problem.RefReused, "this Idempotency-Key was used for a request with other content, which was carried out; give each request a key of its own")

// AnswerColumn holds the answers. That of an upload has codes in it, and that of a new webhook its secret.
var AnswerColumn = &crypt.Column{Table: "requests", Name: "answer", Type: crypt.JSON, Row: "encode(key, 'hex')"}

// Request is one request, however often it is sent. The zero Request is never a repeat.
type Request struct {
	key, content []byte
	salt         string // the caller's key, which is not stored, so that no content can be guessed from its digest
}

// For returns the request that a key marks within a scope. The key may be empty.
func For(key string, scope ...string) Request {
	if key == "" {
		return Request{}
	}
	return Request{key: digest(append([]string{key}, scope...)), content: digest(nil), salt: key}
}

// Asking adds what a repeat must agree in.
func (r Request) Asking(content ...string) Request {
	r.content = digest(append([]string{r.salt}, content...))
	return r
}

// Name returns a text that only the request's repeats share, or "" if it has no key.
func (r Request) Name() string { return hex.EncodeToString(r.key) }

func digest(parts []string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return sum[:16]
}

// Recall returns the answer that was noted for the request, if any.
func Recall[T any](ctx context.Context, db store.Querier, r Request) (answer T, repeat bool, err error) {
	if r.key == nil {
		return answer, false, nil
	}
	var content []byte
	rows, _ := db.Query(ctx, `SELECT content, answer::text FROM requests WHERE key = $1`, r.key)
	encoded, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (stored string, err error) {
		if err := row.Scan(&content, &stored); err != nil {
			return "", err
		}
		return crypt.Of(rows).Open(AnswerColumn, r.Name(), stored)
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return answer, false, nil
	case err != nil:
		return answer, false, fmt.Errorf("look for an earlier request: %w", err)
	case !bytes.Equal(content, r.content):
		return answer, false, ErrReused
	}
	return answer, true, json.Unmarshal([]byte(encoded), &answer)
}

// Note records the request's answer. If a copy is under way, it waits for the outcome.
func Note[T any](ctx context.Context, tx pgx.Tx, r Request, answer T) error {
	if r.key == nil {
		return nil
	}
	encoded, err := json.Marshal(answer)
	if err != nil {
		return fmt.Errorf("encode an answer: %w", err)
	}
	if encoded[0] == '{' { // an id is no secret
		state, err := crypt.Pin(ctx, tx)
		if err != nil {
			return err
		}
		encoded = []byte(state.Current().Seal(AnswerColumn, r.Name(), string(encoded)))
	}
	tag, err := tx.Exec(ctx, `INSERT INTO requests (key, content, answer) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, r.key, r.content, encoded)
	if err != nil {
		return fmt.Errorf("note a request: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return ErrRepeat
	}
	return nil
}

// Do returns the request's earlier answer, or else that of work, which must call Note.
func Do[T any](ctx context.Context, db store.Querier, r Request, work func() (T, error)) (answer T, repeat bool, err error) {
	return do(func() (T, bool, error) { return Recall[T](ctx, db, r) }, work)
}

func do[T any](recall func() (T, bool, error), work func() (T, error)) (answer T, repeat bool, err error) {
	answer, repeat, err = recall()
	if err != nil || repeat {
		return answer, repeat, err
	}
	answer, err = work()
	if err == nil {
		return answer, false, nil
	}
	// A copy that has committed meanwhile may be the very cause of the refusal.
	if first, repeat, cause := recall(); repeat || errors.Is(cause, ErrReused) {
		return first, repeat, cause
	}
	return answer, false, err
}

// Prune forgets some old requests, and reports whether more remain.
func Prune(ctx context.Context, db store.Querier) (more bool, err error) {
	tag, err := db.Exec(ctx, `DELETE FROM requests WHERE key = ANY (ARRAY(
		SELECT key FROM requests WHERE at < now() - $1::interval ORDER BY at LIMIT $2))`, memory, pruneStep)
	if err != nil {
		return false, fmt.Errorf("prune requests: %w", err)
	}
	return tag.RowsAffected() == pruneStep, nil
}
