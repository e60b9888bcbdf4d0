package session_test

import (
	"errors"
	"strings"
	"testing"

	"doorbuster/internal/auth/session"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

const key = "a-key-that-must-stay-secret"

func TestMain(m *testing.M) { testbed.Main(m) }

func start(t *testing.T) (*testbed.RedisServer, *session.Store, session.Token) {
	t.Helper()
	server := testbed.Redis(t)
	sessions := session.NewStore(server.Client)
	token, err := sessions.Start(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	return server, sessions, token
}

func TestRedisHoldsNeitherTheKeyNorTheToken(t *testing.T) {
	t.Parallel()
	server, sessions, token := start(t)
	if got, err := sessions.Key(t.Context(), token); got != key {
		t.Fatalf("the session opens to %q, %v", got, err)
	}
	name := server.RandomKey(t.Context()).Val()
	stored := name + server.Client.Get(t.Context(), name).Val()
	for _, secret := range []string{key, string(token), token.CSRF()} {
		if strings.Contains(stored, secret) {
			t.Errorf("Redis holds %q", secret)
		}
	}
}

func TestADamagedSessionHasEnded(t *testing.T) {
	t.Parallel()
	server, sessions, token := start(t)
	server.Append(t.Context(), server.RandomKey(t.Context()).Val(), "x")
	if _, err := sessions.Key(t.Context(), token); !errors.Is(err, session.ErrEnded) {
		t.Errorf("got %v", err)
	}
}

func TestAnOutageSignsNobodyOut(t *testing.T) {
	t.Parallel()
	server, sessions, token := start(t)
	server.Kill()
	if _, err := sessions.Key(t.Context(), token); !errors.Is(err, store.ErrRedisDown) {
		t.Errorf("want the outage named, got %v", err)
	}
}
