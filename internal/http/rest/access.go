package rest

import (
	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
)

// access says who may call a route.
type access struct {
	open    bool      // anybody
	user    bool      // a shopper, or the service for a user
	guests  bool      // a guest too, whom the handler must show only what is in their scope
	service bool      // the shop's backend
	till    bool      // a till too
	issuer  bool      // an issuer too, for a user
	role    auth.Role // staff whose role covers this one
	claims  bool      // it has places in flight that no other route can take

	belongs belonging // what a narrow key gets of it

	untilStop   bool // it is open, but not served while the installation is stopped
	despiteStop bool // it is served while the installation is stopped
	unmarked    bool // its answer does not wait until Redis has the ledger's mark
}

var (
	anybody = access{open: true, unmarked: true}
	user    = access{user: true, service: true}
	service = access{service: true}
	viewer  = access{role: auth.Viewer}
	helper  = access{role: auth.Support}
	editor  = access{role: auth.Editor}
	owner   = access{role: auth.Owner}

	serviceOrTill = access{service: true, till: true, belongs: sifted}
	stranger      = access{open: true, untilStop: true, unmarked: true}
	userOrGuest   = access{user: true, guests: true, service: true}

	claimingUser    = access{user: true, guests: true, service: true, issuer: true, claims: true, belongs: pathCoupon}
	pollingUser     = access{user: true, guests: true, service: true, issuer: true, belongs: sifted}
	claimingService = access{service: true, claims: true}

	resumingOwner  = access{role: auth.Owner, despiteStop: true}
	findingViewer  = access{role: auth.Viewer, despiteStop: true, unmarked: true} // it posts, but only reads
	issuingService = access{service: true, unmarked: true}                        // ids are issued without PostgreSQL
)

func (needs access) check(kind auth.Kind, role auth.Role) error {
	switch {
	case needs.till && role == auth.Till, needs.issuer && role == auth.Issuer:
		return nil
	case role == auth.Issuer:
		return problem.New(problem.Forbidden, "an issuer's key may only claim for a user, and read that claim")
	case role == auth.Till:
		return problem.New(problem.Forbidden, "a till's key may only check, reserve, redeem and roll back codes")
	case needs.till && kind != auth.Service:
		return problem.New(problem.Forbidden, "this route takes the service key, or a key with the role till")
	case needs.role != "" && kind != auth.Admin:
		return problem.New(problem.Forbidden, "this route takes an admin key")
	case needs.role != "" && !role.Covers(needs.role):
		return problem.New(problem.Forbidden, "this route is for the role %s, and this key's role is %s", needs.role, role)
	case needs.user && kind == auth.Admin:
		return problem.New(problem.Forbidden, "this route takes a shopper's token, or the service key with X-User-ID")
	case needs.user && !needs.guests && kind == auth.Guest:
		return problem.New(problem.Forbidden, "this route is not for guests; sign in with your account at the shop")
	case needs.service && !needs.user && kind != auth.Service:
		return problem.New(problem.Forbidden, "this route takes the service key")
	}
	return nil
}

func (needs access) document(o *huma.Operation) {
	needs.mustBelong(o)
	switch {
	case needs.open:
		o.Tags, o.Security = []string{"public"}, []map[string][]string{}
	case needs.user:
		o.Tags, o.Security = []string{"shopper"}, []map[string][]string{{"shopper": {}}, {"service": {}}}
		if needs.issuer {
			o.Security = append(o.Security, map[string][]string{"admin": {string(auth.Issuer)}})
		}
		o.Parameters = append(o.Parameters,
			textParam("header", userHeader, "With the service key: the user to act for.", false),
			textParam("header", addressHeader, "With the service key: that user's address.", false))
	case needs.till:
		o.Tags, o.Security = []string{"service"}, []map[string][]string{{"service": {}}, {"admin": {string(auth.Till)}}}
	case needs.service:
		o.Tags, o.Security = []string{"service"}, []map[string][]string{{"service": {}}}
	default:
		o.Tags, o.Security = []string{"admin"}, []map[string][]string{{"admin": {string(needs.role)}}}
	}
}
