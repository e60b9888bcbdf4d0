package rest

import (
	"cmp"
	"context"
	"net/http"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/sale/gate"
)

// Guests names what stands behind guests' sign-ins, and what bounds their tokens.
type Guests struct {
	Host  *guest.Host
	Scope *guest.Scope
}

func (a *api) guestRoutes() {
	signIn := op("sign-in-guest", "POST /v1/guests/sign-ins", "Mail a guest a PIN and a link")
	signIn.DefaultStatus = http.StatusAccepted
	route(a, stranger, op("get-challenge", "GET /v1/guests/challenge", "Get the proof of work that a guest's sign-in costs"), a.getChallenge)
	route(a, stranger, signIn, a.signInGuest)
	route(a, stranger, op("issue-guest-token", "POST /v1/guests/tokens", "Get a guest's token for a PIN"), a.issueGuestToken)
}

func (a *api) getChallenge(context.Context, *struct{}) (*reply[guest.Challenge], error) {
	return answer(a.Guests.Host.Challenge())
}

type guestSignInInput struct {
	Accepted string `header:"Accept-Language" doc:"Counts if the body names no language."`
	Body     struct {
		Email    string `json:"email"`
		Coupon   string `json:"coupon_id" doc:"A coupon that admits guests. The mail's link leads to it."`
		Proof    string `json:"proof" maxLength:"1024" doc:"A challenge's solution, as ALTCHA encodes it. It is good once."`
		Language string `json:"language,omitempty" maxLength:"255" doc:"That of the guest's mails, such as de-AT."`
	}
}

func (a *api) signInGuest(ctx context.Context, in *guestSignInInput) (*reply[guest.Sent], error) {
	if err := a.requireGuests(ctx, in.Body.Coupon); err != nil {
		return nil, err
	}
	x := exchangeOf(ctx)
	return answer(a.Guests.Host.SignIn(ctx, guest.Request{
		Email: in.Body.Email, Coupon: in.Body.Coupon, Proof: in.Body.Proof, Language: cmp.Or(in.Body.Language, in.Accepted),
		From: x.Address, Proxied: a.Guard.hidden(x.r),
	}))
}

// requireGuests reads the coupon afresh, so that an edit on another API counts at once.
func (a *api) requireGuests(ctx context.Context, id string) error {
	c, err := a.Catalog.Coupon(ctx, id)
	if err == nil && !c.Guests {
		return gate.ErrNoGuests
	}
	return err
}

type guestTokenInput struct {
	Body struct {
		Email string `json:"email"`
		PIN   string `json:"pin" maxLength:"64" doc:"The 8 digits from the mail, or the pin in its link."`
	}
}

func (a *api) issueGuestToken(ctx context.Context, in *guestTokenInput) (*reply[guest.Token], error) {
	return answer(a.Guests.Host.Redeem(ctx, in.Body.Email, in.Body.PIN))
}
