package once

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// Private is a request whose answer may hold a secret or a user's id. The answer is stored encrypted, by a key that
// only a repeat can derive, so a copy of the database does not show it. The zero Private is never a repeat.
type Private struct {
	request Request
	secret  [sha256.Size]byte
}

// lockedAnswer is how a private request's answer is stored.
type lockedAnswer struct {
	Locked []byte `json:"locked"`
}

// Privately is For, for a private request. Callers may choose keys that are easy to guess, so the scope should include their credential.
func Privately(key string, scope ...string) Private {
	return Private{For(key, scope...), sha256.Sum256(fmt.Appendf(nil, "answer %q %q", key, scope))}
}

// Asking adds what a repeat must agree in.
func (p Private) Asking(content ...string) Private {
	p.request = p.request.Asking(content...)
	return p
}

func (p Private) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(p.secret[:])         // the key has the right length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return aead
}

// RecallPrivate is Recall for a private request.
func RecallPrivate[T any](ctx context.Context, db store.Querier, p Private) (answer T, repeat bool, err error) {
	stored, repeat, err := Recall[lockedAnswer](ctx, db, p.request)
	if err != nil || !repeat {
		return answer, false, err
	}
	encoded, err := p.cipher().Open(nil, nil, stored.Locked, nil)
	if err != nil {
		return answer, false, fmt.Errorf("open an earlier answer: %w", err)
	}
	return answer, true, json.Unmarshal(encoded, &answer)
}

// NotePrivate is Note for a private request.
func NotePrivate[T any](ctx context.Context, tx pgx.Tx, p Private, answer T) error {
	encoded, err := json.Marshal(answer)
	if err != nil {
		return fmt.Errorf("encode an answer: %w", err)
	}
	return Note(ctx, tx, p.request, lockedAnswer{p.cipher().Seal(nil, nil, encoded, nil)})
}

// DoPrivate is Do for a private request. work must call NotePrivate.
func DoPrivate[T any](ctx context.Context, db store.Querier, p Private, work func() (T, error)) (answer T, repeat bool, err error) {
	return do(func() (T, bool, error) { return RecallPrivate[T](ctx, db, p) }, work)
}
