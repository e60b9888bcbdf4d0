package rest

import (
	"net/http"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
)

// maxRestSeconds stays well under the time for which proxies and the widget wait for an answer.
const maxRestSeconds = 3

var errOverloaded = problem.New(problem.Overloaded, "the server is at its limit; send the same request again in a moment")

func (g *Guard) leave(needs access) { g.count(needs, -1) }

// count returns how many of the places that a request needs are taken. Claims that wait
// for the ledger have a bound of their own, or they would get losers and repeats refused.
func (g *Guard) count(needs access, change int64) int64 {
	switch {
	case needs.claims:
		return g.claims.Add(change) - g.Waiters.Crowd()
	case needs.role == "":
		return g.others.Add(change)
	default:
		return 0
	}
}

// rest sends the refusal of an overload, and leaves its connection unread for a second,
// or longer while the crowd lasts. A refusal costs over half as much as a claim, so
// clients that came straight back would starve the requests that were let in.
func (g *Guard) rest(w http.ResponseWriter, r *http.Request) {
	if http.NewResponseController(w).Flush() != nil {
		return
	}
	for range maxRestSeconds {
		if !loop.Sleep(r.Context(), time.Second) || !g.crowded() {
			return
		}
	}
}

// crowded looks for half of the bound, since places come free a batch at a time.
func (g *Guard) crowded() bool {
	return max(g.count(claimingUser, 0), g.count(user, 0)) > g.MaxInFlight/2
}
