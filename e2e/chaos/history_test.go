//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"doorbuster/e2e/rig"
)

type verb string

const (
	claiming   verb = "claim"
	polling    verb = "poll"
	paying     verb = "pay"
	cancelling verb = "cancel"
	granting   verb = "grant"
	uploading  verb = "upload"
)

// request is what was asked. Repeats are equal.
type request struct {
	verb   verb
	coupon *coupon
	user   string
	key    string // the idempotency key
	points int    // granted
}

// claim is a claim as its user was told of it.
type claim struct {
	ID     string
	User   string `json:"user_id"`
	Code   string
	Status string
	Reason string
}

// answer is what came of sending a request once.
type answer struct {
	request
	sent, received time.Time

	status   int // zero if the connection was lost
	reason   string
	location string // of a 202
	claim    claim
}

func (a answer) String() string {
	return fmt.Sprintf("%s by %q %s at %s: %d %s %+v", a.verb, a.user, a.key, a.sent.Format("15:04:05.000"), a.status, a.reason, a.claim)
}

func (a answer) pending() bool { return a.claim.Status == "pending" }

// retried reports whether the answer left its request open.
func (a answer) retried() bool {
	return a.status == 0 || a.status == http.StatusServiceUnavailable || a.reason == "busy"
}

// history is every answer of a sale, in the order of arrival.
type history struct {
	mu      sync.Mutex
	answers []answer
	refused map[string]int // claims, by reason

	timeline
}

// timeline is what the test has done to a sale. A time is zero if that never happened.
type timeline struct {
	lastLoss     time.Time // when Redis last lost data
	lastRollback time.Time // when it last went back in time with nothing to announce it
	resumed      time.Time // when the last pause ended
	closing      time.Time // when the closing sale began
}

func (h *history) record(r request, sent time.Time, got rig.Answer) answer {
	a := answer{request: r, sent: sent, received: time.Now(), status: got.Status, reason: got.Reason()}
	if got.Status/100 == 2 && r.verb != granting && r.verb != uploading {
		a.claim = rig.As[claim](got)
	}
	if got.Status == http.StatusAccepted {
		a.location = got.Header.Get("Location")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers = append(h.answers, a)
	if r.verb == claiming && got.Status >= http.StatusBadRequest {
		if h.refused == nil {
			h.refused = make(map[string]int)
		}
		h.refused[a.reason]++
	}
	return a
}

func (h *history) refusals(reason string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refused[reason]
}

// noteLoss says that Redis has just lost data. That excuses the loss of claims that
// were asked for before now and only ever answered 202, and nothing else.
func (h *history) noteLoss() { h.lastLoss = time.Now() }

// noteQuietRollback is noteLoss for a Redis that goes on from older data as if nothing had happened.
// The ledger then has conflicts to reject, and refusals may be false for a moment.
func (h *history) noteQuietRollback() {
	h.noteLoss()
	h.lastRollback = h.lastLoss
}

func (h *history) of(c *coupon) (answers []answer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, a := range h.answers {
		if a.coupon == c {
			answers = append(answers, a)
		}
	}
	return answers
}

// pendingSince reports whether a claim of the coupon has been seen pending since then.
func (h *history) pendingSince(c *coupon, then time.Time) bool {
	return slices.ContainsFunc(h.of(c), func(a answer) bool {
		return a.pending() && (a.sent.After(then) || a.verb == claiming && a.received.After(then))
	})
}
