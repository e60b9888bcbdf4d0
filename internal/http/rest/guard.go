package rest

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
)

// In the form that net/http keeps them in, so that a look-up allocates nothing.
const (
	userHeader    = "X-User-Id"
	addressHeader = "X-User-Ip"
)

var (
	errTooFast  = problem.New(problem.RateLimited, "too many requests; wait for Retry-After, then send the same request again")
	errGuessing = problem.New(problem.RateLimited, "too many wrong keys have come from your address; check the key and wait for Retry-After")

	noStore = []string{"no-store"}
)

// Limit is a rate, and the limiter that counts against it.
type Limit struct {
	Rate    ratelimit.Rate
	Limiter *ratelimit.Limiter
}

// Guard finds out who is calling, and turns away early those who may not.
type Guard struct {
	Verifier       *auth.Verifier
	Guests         *guest.Tokens
	Keys           admin.Keys
	Eras           *era.Watch
	TrustedProxies []netip.Prefix
	MaxInFlight    int64 // claims, and as many other requests. Staff are not counted, so they get in during an overload
	Waiters        *claim.Waiters
	PerUser        Limit
	PerAddress     Limit
	WrongKeys      Limit // per address

	claims, others atomic.Int64 // in flight
}

// Identity is who a request comes from: a visitor, or on an admin route an actor. An issuer is an actor with a visitor.
type Identity struct {
	gate.Visitor
	Actor auth.Actor
}

// enter admits a request. If it does, call leave when the request is answered.
func (g *Guard) enter(w http.ResponseWriter, r *http.Request, needs access) (who Identity, err error) {
	inFlight := g.count(needs, +1)
	defer func() {
		if err != nil {
			g.leave(needs)
		}
	}()
	if inFlight > g.MaxInFlight {
		return who, errOverloaded
	}
	who, err = g.identify(w, r, needs)
	if err != nil {
		return who, err
	}
	if status := g.Eras.Status(); !serves(status.State, r, needs, who) {
		return who, status.Refusal()
	}
	if needs == stranger {
		w.Header()["Cache-Control"] = noStore
		return who, g.PerAddress.spend(w, "address", ratelimit.AddressKey(who.Address))
	}
	if !needs.user {
		return who, nil
	}
	return who, g.throttle(w, who.Visitor)
}

// serves reports whether an installation takes a request in its present state.
func serves(state era.State, r *http.Request, needs access, who Identity) bool {
	staff := needs.role != ""
	switch {
	case state == era.Running, needs.open && !needs.untilStop, needs.despiteStop:
		return true
	case state == era.Replaying:
		backend := needs.service && (!needs.user || who.Service) && who.Actor.Role == ""
		return staff || backend && r.Header.Get(era.ReplayHeader) != ""
	default:
		return staff && !changes(r)
	}
}

// Changes reports whether a request may change something. The quan routes do so by GET.
func Changes(method, path string) bool {
	return method != http.MethodGet && method != http.MethodHead || strings.HasPrefix(path, "/quan/")
}

func changes(r *http.Request) bool { return Changes(r.Method, r.URL.Path) }

func (g *Guard) identify(w http.ResponseWriter, r *http.Request, needs access) (Identity, error) {
	if needs.open {
		return Identity{Visitor: gate.Visitor{Address: g.Address(r)}}, nil
	}
	w.Header()["Cache-Control"] = noStore
	caller, actor, err := g.Verify(r, r.Header.Get("Authorization"))
	if err == nil {
		err = needs.check(caller.Kind, actor.Role)
	}
	switch {
	case err != nil:
		return Identity{}, err
	case caller.Kind == auth.Shopper || caller.Kind == auth.Guest:
		return Identity{Visitor: gate.Visitor{User: caller.User, Guest: caller.Kind == auth.Guest, Address: g.Address(r), Proxied: g.hidden(r)}}, nil
	case needs.user:
		visitor, err := onBehalf(r, r.Header.Get(userHeader))
		return Identity{Visitor: visitor, Actor: actor}, err
	}
	return Identity{Actor: actor}, nil
}

// Verify checks the credential in an Authorization value. Wrong keys are
// throttled by address. A configured key always passes, since otherwise a
// stranger behind the same proxy could lock the shop out.
func (g *Guard) Verify(r *http.Request, authorization string) (auth.Caller, auth.Actor, error) {
	if authorization == "" {
		if person, found := session.PersonOf(r.Context()); found {
			return auth.Caller{Kind: auth.Admin, Name: person.Name}, person, nil
		}
	}
	scheme, secret, _ := strings.Cut(authorization, " ")
	if secret = strings.TrimSpace(secret); guest.Owns(secret) && strings.EqualFold(scheme, "Bearer") {
		user, err := g.Guests.UserOf(secret)
		return auth.Caller{Kind: auth.Guest, User: user}, auth.Actor{}, err
	}
	caller, err := g.Verifier.Verify(authorization)
	if err == nil && caller.Kind == auth.Admin {
		return caller, auth.Actor{Name: strings.Replace(caller.Name, "admin", string(auth.Owner), 1), Role: auth.Owner}, nil
	}
	if err == nil || secret == "" || strings.Count(secret, ".") == 2 { // an expired token is no guess
		return caller, auth.Actor{}, err
	}
	from := ratelimit.AddressKey(g.Address(r))
	if decision := g.WrongKeys.Limiter.Peek(from, g.WrongKeys.Rate); !decision.Allowed {
		return caller, auth.Actor{}, errGuessing.After(decision.RetryAfter)
	}
	if strings.HasPrefix(secret, admin.KeyPrefix) {
		var key admin.Key
		key, err = g.Keys.Find(r.Context(), secret)
		if problem.ReasonOf(err) != problem.Unauthenticated {
			return auth.Caller{Kind: auth.Admin, Name: key.Name}, key.Actor, err
		}
	}
	g.WrongKeys.Limiter.Allow(from, g.WrongKeys.Rate)
	return caller, auth.Actor{}, err
}

// onBehalf returns the user that the shop's backend acts for. The backend's own
// address counts for nothing.
func onBehalf(r *http.Request, user string) (gate.Visitor, error) {
	if user == "" {
		return gate.Visitor{}, problem.New(problem.Invalid, "this key acts for a user; name them in the header X-User-ID")
	}
	address, err := usersAddress(r)
	if err != nil {
		return gate.Visitor{}, err
	}
	return gate.Visitor{User: user, Address: address, Service: true}, auth.CheckUser(user)
}

// usersAddress returns the address that the shop's backend has passed. It is invalid if there is none.
func usersAddress(r *http.Request) (none netip.Addr, err error) {
	text := r.Header.Get(addressHeader)
	if text == "" {
		return none, nil
	}
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return none, problem.New(problem.Invalid, "X-User-IP must be one IPv4 or IPv6 address, without a port")
	}
	return addr.Unmap(), nil
}

// throttle asks about the user first, so that one who floods does not use up
// the allowance of everybody at their address.
func (g *Guard) throttle(w http.ResponseWriter, v gate.Visitor) error {
	if err := g.PerUser.spend(w, "user", v.User); err != nil || !v.Address.IsValid() {
		return err
	}
	return g.PerAddress.spend(w, "address", ratelimit.AddressKey(v.Address))
}

// spend tells callers of their limit once they have used half of it.
func (l Limit) spend(w http.ResponseWriter, name, key string) error {
	d := l.Limiter.Allow(key, l.Rate)
	if d.Remaining < (d.Limit+1)/2 {
		appendItem(w.Header(), "RateLimit-Policy", fmt.Sprintf(`"%s";q=%d;w=%s`, name, d.Limit, wholeSeconds(l.Rate.Per)))
		appendItem(w.Header(), "RateLimit", fmt.Sprintf(`"%s";r=%d;t=%s`, name, d.Remaining, wholeSeconds(d.Window(l.Rate))))
	}
	if !d.Allowed {
		return errTooFast.After(d.RetryAfter)
	}
	return nil
}

func appendItem(header http.Header, name, item string) {
	header.Set(name, strings.Join(append(header.Values(name), item), ", "))
}

// Address returns where a request comes from. Each trusted proxy vouches for the
// entry of X-Forwarded-For before it; what comes earlier, anybody could have written.
func (g *Guard) Address(r *http.Request) netip.Addr {
	addr := parseAddress(r.RemoteAddr)
	for _, header := range slices.Backward(r.Header["X-Forwarded-For"]) {
		for header != "" && g.trusts(addr) {
			comma := strings.LastIndexByte(header, ',')
			previous := parseAddress(strings.TrimSpace(header[comma+1:]))
			if !previous.IsValid() {
				return addr
			}
			addr, header = previous, header[:max(comma, 0)]
		}
	}
	return addr
}

// hidden reports whether a request has come through a proxy that is not trusted, or that does not say whom it is for.
func (g *Guard) hidden(r *http.Request) bool {
	forwarded := r.Header["X-Forwarded-For"]
	if len(g.TrustedProxies) == 0 || !g.trusts(parseAddress(r.RemoteAddr)) {
		return r.Header.Get("X-Forwarded-For") != "" || r.Header["Forwarded"] != nil || r.Header["X-Real-Ip"] != nil
	}
	if len(forwarded) == 0 {
		return true
	}
	last := forwarded[len(forwarded)-1]
	return !parseAddress(strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:])).IsValid()
}

func (g *Guard) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(g.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// parseAddress reads an address with or without a port.
func parseAddress(text string) netip.Addr {
	if strings.HasPrefix(text, "[") || strings.Count(text, ":") == 1 {
		withPort, _ := netip.ParseAddrPort(text)
		return withPort.Addr().Unmap().WithZone("")
	}
	addr, _ := netip.ParseAddr(text)
	return addr.Unmap().WithZone("")
}
