package rest

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
)

const maxIdempotencyKey = 255

var (
	claims = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "doorbuster_claims_total", Help: "Requests for a claim, by outcome: won, repeated, unconfirmed, or the reason for the refusal.",
	}, []string{"outcome"})
	claimSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "doorbuster_claim_seconds", Help: "Time taken to answer a request for a claim.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
	})

	jsonType = []string{"application/json"}
)

func (a *api) claimRoutes() {
	o := op("claim", "POST /v1/coupons/{id}/claims", "Claim one unit of a coupon, or several")
	o.Parameters = []*huma.Param{
		textParam("path", "id", "The coupon.", true),
		textParam("header", "Idempotency-Key", "Marks a repeat, where the limit per user is above 1. Required there if the coupon costs points, and for a quantity above 1.", false),
	}
	o.RequestBody = claimBody()
	o.Responses = map[string]*huma.Response{
		"201": jsonResponse[ledger.Claim](a, "A new claim"),
		"200": jsonResponse[ledger.Claim](a, "The same claim again"),
		"202": jsonResponse[ledger.Claim](a, "Pending, since the ledger did not answer in time: poll Location"),
	}
	a.plainRoute(claimingUser, o, a.claim)
}

// claim is a plain handler rather than a huma operation, because a crowd calls this route and each request must be cheap.
func (a *api) claim(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	result, err := a.tryClaim(w, r)
	countClaim(began, result, err)
	a.Discovery.Counter.Attempt(chi.URLParam(r, "id"), err)
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	status := http.StatusCreated
	if result.Status == ledger.Pending {
		status = http.StatusAccepted
		w.Header().Set("Location", a.prefixOf(r)+"/v1/me/claims/"+strconv.FormatInt(result.ID, 10))
	} else if result.Repeat {
		status = http.StatusOK
	}
	writeJSON(a, w, status, &result.Claim)
}

func (a *api) tryClaim(w http.ResponseWriter, r *http.Request) (claim.Result, error) {
	who, err := a.admit(w, r, claimingUser)
	if err != nil {
		return claim.Result{}, err
	}
	defer a.Guard.leave(claimingUser)
	asked, err := askedBy(r)
	if err != nil {
		return claim.Result{}, err
	}
	key := r.Header.Get("Idempotency-Key")
	if len(key) > maxIdempotencyKey {
		return claim.Result{}, problem.New(problem.Invalid, "Idempotency-Key must be at most %d bytes", maxIdempotencyKey)
	}
	result, err := a.Claimer.Claim(r.Context(), claim.Request{
		Visitor: who.Visitor, Coupon: chi.URLParam(r, "id"), Key: key, Quantity: asked.quantity, Price: asked.price,
	})
	if who.Guest {
		err = a.screenOutcome(r.Context(), who.Visitor, chi.URLParam(r, "id"), &result, err)
	}
	if err == nil && who.Actor.Role == auth.Issuer {
		err = a.Keys.NoteClaim(r.Context(), who.Actor, &result.Claim)
	}
	return result, err
}

func countClaim(began time.Time, result claim.Result, err error) {
	outcome := "won"
	switch {
	case err != nil:
		outcome = string(cmp.Or(problem.ReasonOf(err), problem.Unavailable))
	case result.Status == ledger.Pending:
		outcome = "unconfirmed"
	case result.Repeat:
		outcome = "repeated"
	}
	claims.WithLabelValues(outcome).Inc()
	claimSeconds.Observe(time.Since(began).Seconds())
}
