//go:build upgrade

package upgrade

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"doorbuster/e2e/rig"
)

const (
	retryPause   = 20 * time.Millisecond // shorter than Retry-After, to meet more of each change
	claimTimeout = 30 * time.Second      // only a failing test waits this long
)

// frontEnd is a shop's front end with its load balancer. It takes the APIs in turn.
type frontEnd struct {
	mu   sync.Mutex
	apis []*rig.API
	turn int
}

func (f *frontEnd) add(api *rig.API) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.apis = append(f.apis, api)
}

func (f *frontEnd) remove(api *rig.API) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.apis = slices.DeleteFunc(f.apis, func(a *rig.API) bool { return a == api })
}

func (f *frontEnd) all() []*rig.API {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.apis)
}

// next returns nil while no API runs.
func (f *frontEnd) next() *rig.API {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.apis) == 0 {
		return nil
	}
	f.turn++
	return f.apis[f.turn%len(f.apis)]
}

// claim sends a claim until it is granted or refused, and returns the last answer with the API that gave it.
func (f *frontEnd) claim(ctx context.Context, send func(*rig.API) rig.Answer) (answer rig.Answer, from *rig.API) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	for {
		from = f.next()
		if from != nil {
			answer = send(from)
		}
		if isFinal(answer) || !pause(ctx, retryPause) {
			return answer, from
		}
	}
}

func isFinal(a rig.Answer) bool {
	const lostConnection = 0
	switch a.Status {
	case lostConnection, http.StatusAccepted, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return false
	default:
		return true
	}
}

func isGranted(a rig.Answer) bool {
	return a.Status == http.StatusCreated || a.Status == http.StatusOK
}

// pause reports false if the context ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
