package rest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
)

// belonging says whose the data behind a route is, and so what a narrow key gets of it.
type belonging int

const (
	undeclared   belonging = iota
	installation           // a narrow key is refused
	pathCoupon             // the coupons in {id} and {other}
	pathClaim              // the coupon of {claim}
	pathJob                // the coupon of {job}
	pathMail               // the coupon of {mail}
	sifted                 // any coupons: the use case is given the actor, and leaves out what is not theirs
)

// pathParams has the parameter that decides, for each belonging that has one.
var pathParams = map[belonging]string{pathCoupon: "id", pathClaim: "claim", pathJob: "job", pathMail: "mail"}

// of declares what a route belongs to.
func (needs access) of(b belonging) access {
	needs.belongs = b
	return needs
}

// mustBelong panics on a route for issued keys that has not said what it belongs to, so no API starts with one.
func (needs access) mustBelong(o *huma.Operation) {
	if needs.belongs == undeclared && (needs.role != "" || needs.till || needs.issuer) {
		panic(fmt.Sprintf("say what %s %s belongs to, as in viewer.of(pathCoupon)", o.Method, o.Path))
	}
	if param, decides := pathParams[needs.belongs]; decides && !strings.Contains(o.Path, "{"+param+"}") {
		panic(fmt.Sprintf("%s %s has no {%s} to belong to", o.Method, o.Path, param))
	}
}

// admit lets a request in if the guard does, and if it stays within its caller's coupons. Call the guard's leave when it is answered.
func (a *api) admit(w http.ResponseWriter, r *http.Request, needs access) (Identity, error) {
	who, err := a.Guard.enter(w, r, needs)
	if err != nil || !who.Actor.Coupons.Narrow() {
		return who, err
	}
	if err = a.confine(r, needs.belongs, who.Actor.Coupons); err != nil {
		a.Guard.leave(needs)
	}
	return who, err
}

// confine refuses a request that reaches outside a narrow scope. No refusal tells what is outside from what does not exist.
func (a *api) confine(r *http.Request, belongs belonging, scope auth.Scope) error {
	switch belongs {
	case pathCoupon:
		if other := chi.URLParam(r, "other"); other != "" && !scope.Has(other) {
			return scope.Require(other)
		}
		return scope.Require(chi.URLParam(r, "id"))
	case pathClaim:
		return confineByID(r, "claim", scope, a.couponOfClaim)
	case pathJob:
		return confineByID(r, "job", scope, a.Jobs.CouponOf)
	case pathMail:
		return confineByID(r, "mail", scope, a.Outbox.CouponOf)
	case sifted:
		if filter := r.URL.Query().Get("coupon_id"); filter != "" {
			return scope.Require(filter)
		}
		return nil
	default:
		return problem.New(problem.Forbidden, "this route is about the whole installation, and your rights are only for the coupons %s", scope.String())
	}
}

// confineByID looks up the coupon of the thing whose id is in the path parameter of the same name.
func confineByID(r *http.Request, thing string, scope auth.Scope, couponOf func(context.Context, int64) (string, error)) error {
	id, err := parseID(thing, chi.URLParam(r, thing))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	coupon, err := couponOf(ctx, id)
	if problem.ReasonOf(err) == problem.NotFound || err == nil && !scope.Has(coupon) {
		return problem.New(problem.NotFound, "there is no %s %d of your coupons, which are %s", thing, id, scope.String())
	}
	return err
}

func (a *api) couponOfClaim(ctx context.Context, id int64) (string, error) {
	c, err := a.Orders.Get(ctx, id)
	return c.Coupon, err
}
