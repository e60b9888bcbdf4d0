package model

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

// notDrawn gives the reason for each route that may change something, and that no move calls.
var notDrawn = map[string]string{
	"POST /v1/admin/audiences/size":       "it only reads",
	"POST /v1/admin/previews":             "it only reads",
	"POST /v1/admin/coupons/{id}/preview": "it only reads",
	"POST /v1/admin/find":                 "it only reads",

	"POST /v1/admin/dead-letters/{letter}/replay": "it needs a queue item that cannot be recorded, which no request makes",
	"DELETE /v1/admin/dead-letters/{letter}":      "it needs a queue item that cannot be recorded, which no request makes",
	"POST /v1/admin/resume":                       "it needs a PostgreSQL that has gone back in time",
	"DELETE /v1/admin/locks/{name}":               "it needs a lock whose holder is stuck",

	"POST /v1/admin/jobs/{job}/stop": "how far a stopped job has got depends on a race with the worker",

	"POST /v1/admin/keys":         "a key decides who may ask, and not what happens then",
	"DELETE /v1/admin/keys/{key}": "a key decides who may ask, and not what happens then",
	"POST /v1/guests/sign-ins":    "a proof is good once, so signIn sends it, and never again",
	"POST /v1/guests/tokens":      "a PIN is good once, so signIn sends it, and never again",
	"POST /v1/me/events/tickets":  "a ticket only opens the event stream",

	"POST /v1/admin/webhooks":                                        "webhooks follow the ledger, and nothing follows from them",
	"PATCH /v1/admin/webhooks/{webhook}":                             "webhooks follow the ledger, and nothing follows from them",
	"DELETE /v1/admin/webhooks/{webhook}":                            "webhooks follow the ledger, and nothing follows from them",
	"POST /v1/admin/webhooks/{webhook}/replay":                       "webhooks follow the ledger, and nothing follows from them",
	"POST /v1/admin/webhooks/{webhook}/deliveries/{delivery}/replay": "webhooks follow the ledger, and nothing follows from them",
	"POST /v1/admin/mails/{mail}/resend":                             "mails follow the ledger, and nothing follows from them",
	"POST /v1/me/inbox/read":                                         "notices follow the ledger, and nothing follows from them",

	"POST /v1/coupons/{id}/views":       "no rule depends on the count of views, which may be lost",
	"PUT /v1/admin/coupons/{id}/stores": "only the search for nearby coupons reads the stores",
}

func TestEveryChangingRouteIsDrawnOrListed(t *testing.T) {
	t.Parallel()
	served, drawn := servedRoutes(rig.New(t).Serve()), drawnRoutes()
	for _, route := range served {
		method, _, _ := strings.Cut(route, " ")
		reads := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, method)
		if !reads && !slices.Contains(drawn, route) && notDrawn[route] == "" {
			t.Errorf("%s needs a move, or a reason in notDrawn", route)
		}
	}
	for route := range notDrawn {
		if !slices.Contains(served, route) || slices.Contains(drawn, route) {
			t.Errorf("%s is in notDrawn, but it is drawn or no longer exists", route)
		}
	}
	for _, route := range drawn {
		if !slices.Contains(served, route) {
			t.Errorf("%s has a move, but is not described", route)
		}
	}
}

func servedRoutes(api *rig.API) (routes []string) {
	type description struct {
		Paths map[string]map[string]json.RawMessage
	}
	for path, methods := range rig.As[description](api.Anybody().Get("/openapi.json").Want(http.StatusOK)).Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	return routes
}

func drawnRoutes() (routes []string) {
	for _, m := range moves {
		if m.route != "" {
			routes = append(routes, m.route)
		}
	}
	return routes
}
