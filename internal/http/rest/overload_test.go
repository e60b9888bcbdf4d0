package rest

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"doorbuster/internal/sale/claim"
)

func TestRefusedConnectionRestsWhileTheCrowdLasts(t *testing.T) {
	const places = 4
	for name, c := range map[string]struct {
		needs       access
		leaving     int64 // of those in flight
		after, want time.Duration
	}{
		"a burst":                 {claimingUser, places, time.Millisecond, time.Second},
		"a short crowd":           {claimingUser, places, 1500 * time.Millisecond, 2 * time.Second},
		"a crowd that stays":      {claimingUser, 0, 0, 3 * time.Second},
		"one place between turns": {claimingUser, 1, time.Millisecond, 3 * time.Second},
		"a crowd of readers":      {anybody, 0, 0, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := &Guard{MaxInFlight: places, Waiters: &claim.Waiters{}}
				guard.count(c.needs, places)
				w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
				_, err := guard.enter(w, r, c.needs)
				began, rested := time.Now(), make(chan time.Duration, 1)
				go func() {
					(&api{Config: Config{Guard: guard}}).refuse(w, r, err)
					rested <- time.Since(began)
				}()

				synctest.Wait()
				if w.Code != http.StatusServiceUnavailable || !w.Flushed {
					t.Errorf("before the rest the status is %d, and sent is %t", w.Code, w.Flushed)
				}
				time.Sleep(c.after)
				guard.count(c.needs, -c.leaving)
				if got := <-rested; got != c.want {
					t.Errorf("it rested for %v, want %v", got, c.want)
				}
			})
		})
	}
}
