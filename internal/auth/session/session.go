// Package session keeps the sign-ins of the console and the till in Redis.
//
// A session holds no rights of its own. It holds the key that was signed in
// with, so that each request is checked as if it carried that key, and whatever
// ends the key ends the session. The key is sealed with the session's token,
// which only the browser has: a copy of Redis opens nothing. For somebody who
// has used the company's login, a pass from package sso takes the key's place.
package session

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// Lifetime is how long a session lasts. Use does not extend it, since a page
// with live charts is never idle.
const Lifetime = 12 * time.Hour

// ErrEnded is the refusal for a token that opens no session.
var ErrEnded = problem.New(problem.Unauthenticated, "the session has ended; sign in again")

// Token is the secret that a browser holds.
type Token string

// CSRF returns what a page sends to prove that it was served to this token's holder.
func (t Token) CSRF() string { return hex.EncodeToString(t.derive("csrf")) }

// Proves reports whether csrf belongs to the token.
func (t Token) Proves(csrf string) bool { return hmac.Equal([]byte(csrf), []byte(t.CSRF())) }

func (t Token) redisKey() string { return "doorbuster:session:" + hex.EncodeToString(t.derive("name")) }

func (t Token) seal() (cipher.AEAD, error) {
	block, err := aes.NewCipher(t.derive("seal"))
	if err != nil {
		return nil, fmt.Errorf("make a session's cipher: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// derive returns a secret for one purpose, which tells nothing about the others.
func (t Token) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Store starts, finds and ends sessions.
type Store struct{ rdb *store.Redis }

// NewStore returns a Store. All that share a Redis share their sessions.
func NewStore(rdb *store.Redis) *Store { return &Store{rdb} }

// Start begins a session for a key that the caller has checked.
func (s *Store) Start(ctx context.Context, key string) (Token, error) {
	token := Token(rand.Text())
	aead, err := token.seal()
	if err != nil {
		return "", err
	}
	if err := s.rdb.Set(ctx, token.redisKey(), aead.Seal(nil, nil, []byte(key), nil), Lifetime).Err(); err != nil {
		return "", errors.Join(store.ErrRedisDown, err)
	}
	return token, nil
}

// Key returns the key that a session was started with. It may have been revoked since.
func (s *Store) Key(ctx context.Context, token Token) (string, error) {
	sealed, err := s.rdb.Get(ctx, token.redisKey()).Bytes()
	if errors.Is(err, redis.Nil) {
		return "", ErrEnded
	}
	if err != nil {
		return "", errors.Join(store.ErrRedisDown, err)
	}
	aead, err := token.seal()
	if err != nil {
		return "", err
	}
	key, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return "", ErrEnded
	}
	return string(key), nil
}

// End ends a session. One that has ended already is no error.
func (s *Store) End(ctx context.Context, token Token) error {
	if err := s.rdb.Del(ctx, token.redisKey()).Err(); err != nil {
		return errors.Join(store.ErrRedisDown, err)
	}
	return nil
}
