package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/kit/problem"
)

const (
	jwksRefreshEvery = 5 * time.Minute // how long a withdrawn key stays good
	jwksFetchGap     = 5 * time.Second // the least time between fetches that unknown keys can cause
	jwksFetchTimeout = 3 * time.Second
)

// A keySet follows the shop's JWKS and keeps the last good copy through an
// outage. keyfunc's own client turns away all but one of the requests that meet
// a new key together; here they share a fetch and all pass.
type keySet struct {
	fetch   func() (keyfunc.Keyfunc, error)
	current atomic.Pointer[keyfunc.Keyfunc]

	mu      sync.Mutex // held during a fetch
	fetched time.Time
	failed  bool
}

func newKeySet(ctx context.Context, address string, log *slog.Logger) (*keySet, error) {
	if u, err := url.ParseRequestURI(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("DOORBUSTER_JWKS_URL must be an http or https URL, such as https://shop.example/.well-known/jwks.json")
	}
	s := &keySet{fetch: func() (keyfunc.Keyfunc, error) {
		keys, err := fetchKeys(ctx, address)
		if err != nil && ctx.Err() == nil {
			log.WarnContext(ctx, "cannot fetch DOORBUSTER_JWKS_URL", "error", err)
		}
		return keys, err
	}}
	s.refresh()
	go s.follow(ctx)
	return s, nil
}

func fetchKeys(ctx context.Context, address string) (keyfunc.Keyfunc, error) {
	storage, err := jwkset.NewStorageFromHTTP(address, jwkset.HTTPClientStorageOptions{Ctx: ctx, HTTPTimeout: jwksFetchTimeout})
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL may carry a secret
	}
	if err != nil {
		return nil, fmt.Errorf("fetch keys: %w", err)
	}
	return keyfunc.New(keyfunc.Options{Ctx: ctx, Storage: storage, UseWhitelist: []jwkset.USE{"", jwkset.UseSig}})
}

func (s *keySet) follow(ctx context.Context) {
	tick := time.Tick(jwksRefreshEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.refresh()
		}
	}
}

// refresh fetches the keys unless that was just tried, and reports whether the
// latest try worked.
func (s *keySet) refresh() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.fetched) >= jwksFetchGap {
		keys, err := s.fetch()
		s.fetched, s.failed = time.Now(), err != nil
		if err == nil {
			s.current.Store(&keys)
		}
	}
	return !s.failed
}

// key is a [jwt.Keyfunc].
func (s *keySet) key(token *jwt.Token) (any, error) {
	key, err := s.lookUp(token)
	if errors.Is(err, jwkset.ErrKeyNotFound) {
		if !s.refresh() {
			return nil, problem.New(problem.Unavailable, "The shop's signing keys cannot be fetched just now; ask again.").After(jwksFetchGap)
		}
		key, err = s.lookUp(token)
	}
	if err != nil {
		return nil, refuse("The shop's JWKS has no signing key for the token's `kid` and `alg`.")
	}
	return key, nil
}

func (s *keySet) lookUp(token *jwt.Token) (any, error) {
	keys := s.current.Load()
	if keys == nil {
		return nil, jwkset.ErrKeyNotFound
	}
	return (*keys).Keyfunc(token)
}
