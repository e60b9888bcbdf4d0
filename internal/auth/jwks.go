package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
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
	maxJWKSBytes     = 1 << 20
)

// A keySet follows the shop's JWKS and keeps the last good copy through an
// outage. keyfunc's own client turns away all but one of the requests that meet
// a new key together; here they share a fetch and all pass.
type keySet struct {
	fetch   func() (*published, error)
	current atomic.Pointer[published]

	mu      sync.Mutex // held during a fetch
	fetched time.Time
	failed  bool
}

func newKeySet(ctx context.Context, address string, log *slog.Logger) (*keySet, error) {
	if u, err := url.ParseRequestURI(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("DOORBUSTER_JWKS_URL must be an http or https URL, such as https://shop.example/.well-known/jwks.json")
	}
	s := &keySet{fetch: func() (*published, error) {
		keys, err := fetchKeys(ctx, address)
		if err != nil && ctx.Err() == nil {
			log.WarnContext(ctx, "cannot fetch DOORBUSTER_JWKS_URL", "error", err)
		}
		return keys, err
	}}
	s.current.Store(new(published))
	s.refresh()
	go s.follow(ctx)
	return s, nil
}

// published is one version of the JWKS, with the tokens that it has vouched for.
type published struct {
	keys    keyfunc.Keyfunc // nil before the first fetch
	content []string        // the same keys, sorted, to compare
	seen    seenTokens
}

func fetchKeys(ctx context.Context, address string) (*published, error) {
	ctx, cancel := context.WithTimeout(ctx, jwksFetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL may carry a secret
	}
	if err != nil {
		return nil, fmt.Errorf("fetch keys: %w", err)
	}
	defer response.Body.Close()
	var set struct{ Keys []json.RawMessage }
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxJWKSBytes)).Decode(&set) != nil {
		return nil, fmt.Errorf("the answer, %s, is not a key set", response.Status)
	}
	return readKeys(ctx, set.Keys)
}

// readKeys passes over the keys that it cannot use (RFC 7517, section 5).
func readKeys(ctx context.Context, keys []json.RawMessage) (p *published, err error) {
	p, storage := new(published), jwkset.NewMemoryStorage()
	for _, raw := range keys {
		var fields jwkset.JWKMarshal
		if json.Unmarshal(raw, &fields) != nil {
			continue
		}
		fields.X5C, fields.X5T, fields.X5TS256, fields.X5U = nil, "", "", "" // they add nothing to the key, and some providers get them wrong
		key, err := jwkset.NewJWKFromMarshal(fields, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
		if err == nil && (fields.USE == "" || fields.USE == jwkset.UseSig) && storage.KeyWrite(ctx, key) == nil {
			p.content = append(p.content, string(raw))
		}
	}
	if len(p.content) == 0 {
		return nil, errors.New("the answer holds no key for signatures")
	}
	slices.Sort(p.content)
	p.keys, err = keyfunc.New(keyfunc.Options{Storage: storage})
	return p, err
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
		if err == nil && !slices.Equal(keys.content, s.current.Load().content) {
			s.current.Store(keys)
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
	keys := s.current.Load().keys
	if keys == nil {
		return nil, jwkset.ErrKeyNotFound
	}
	return keys.Keyfunc(token)
}
