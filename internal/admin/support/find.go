package support

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/store/erasure"
)

const (
	// newestClaims is how many of a user's claims come with their history.
	newestClaims  = 20
	newestEntries = 100
)

// Case is a claim with what happened to it.
type Case struct {
	ledger.Claim
	Redeemable bool           `json:"redeemable" doc:"Whether checkout would take its code from its user now, for a new order."`
	Shared     bool           `json:"shared,omitzero" doc:"Its code is shared, so checkout may take it whatever became of this claim."`
	Refusal    string         `json:"refusal,omitzero" doc:"For a shared code, the reason with which checkout would refuse, or could not answer. For counted stock, no_code."`
	History    []ledger.Event `json:"history" nullable:"false" doc:"Oldest first."`
}

// Found is all that a text names.
type Found struct {
	User   *Shopper       `json:"user,omitzero"`
	Code   *admin.History `json:"code,omitzero"`
	Claims []Case         `json:"claims" nullable:"false" doc:"Those of the code, the order or the claim's id, and the user's newest."`
}

// Shopper is a user of whom something is stored.
type Shopper struct {
	User       string        `json:"user_id"`
	Balance    *int64        `json:"balance,omitzero" nullable:"false" doc:"Absent for a narrow key."`
	Audiences  []string      `json:"audiences" nullable:"false" doc:"Empty for a narrow key."`
	Entries    []entry.Entry `json:"entries" nullable:"false" doc:"The newest 100, without codes."`
	Erased     bool          `json:"erased,omitzero" doc:"The id is the alias that an erasure has left."`
	MoreClaims bool          `json:"more_claims" doc:"Whether they have older claims too."`
}

// Case returns a claim with its history.
func (d *Desk) Case(ctx context.Context, who auth.Actor, id int64) (Case, error) {
	c, err := d.Orders.Get(ctx, id)
	if err != nil {
		return Case{}, err
	}
	if !who.Coupons.Has(c.Coupon) {
		return Case{}, ledger.NotFound(id)
	}
	cases, err := d.Cases(ctx, who, []ledger.Claim{c})
	if err != nil {
		return Case{}, err
	}
	err = d.askCheckout(ctx, who, cases)
	return cases[0], err
}

// ClaimsOf returns a page of a user's claims of the actor's coupons, newest first.
func (d *Desk) ClaimsOf(ctx context.Context, who auth.Actor, user string, req page.Request) (none page.Page[ledger.Claim], err error) {
	if err := auth.CheckUser(user); err != nil {
		return none, err
	}
	before, err := page.After(req, ledger.Latest)
	if err != nil {
		return none, err
	}
	claims, err := ledger.OfUserWithin(ctx, d.DB, who.Coupons, ledger.UserPage{User: user, Before: before, Limit: req.Fetch()})
	ledger.HideCodes(claims, who)
	return page.Of(req, claims, ledger.Claim.Position), err
}

// Cases returns those of the claims that are of the actor's coupons, each once and with its history.
func (d *Desk) Cases(ctx context.Context, who auth.Actor, claims []ledger.Claim) ([]Case, error) {
	claims = slices.DeleteFunc(claims, func(c ledger.Claim) bool { return !who.Coupons.Has(c.Coupon) })
	ledger.HideCodes(claims, who)
	histories, err := ledger.Histories(ctx, d.DB, claims)
	if err != nil {
		return nil, err
	}
	cases := []Case{}
	for i, c := range claims {
		if !slices.ContainsFunc(cases, func(earlier Case) bool { return earlier.ID == c.ID }) {
			cases = append(cases, Case{Claim: c, Redeemable: c.Redeemable(time.Now()), History: histories[i]})
		}
	}
	return cases, nil
}

// Find takes a text for a user, a code, a claim's id and an order. If it is none of them, it tries it trimmed.
func (d *Desk) Find(ctx context.Context, who auth.Actor, text string) (found Found, err error) {
	s := search{Desk: d, who: who}
	readings := []func(context.Context) error{s.asUser, s.asCode, s.asClaim, s.asOrder}
	if sealed, err := d.isSealedCode(ctx, text); err != nil {
		return found, err
	} else if sealed {
		readings = []func(context.Context) error{s.asCode}
	}
	for _, s.text = range slices.Compact([]string{text, strings.TrimSpace(text)}) {
		if err := s.run(ctx, readings...); err != nil {
			return found, err
		}
	}
	if s.Claims, err = d.Cases(ctx, who, s.claims); err != nil {
		return found, err
	}
	err = d.askCheckout(ctx, who, s.Claims)
	return s.Found, err
}

type search struct {
	*Desk
	Found
	who    auth.Actor
	text   string
	claims []ledger.Claim
}

// run tries all the readings of the text, unless something has been found already.
func (s *search) run(ctx context.Context, readings ...func(context.Context) error) error {
	if s.User != nil || s.Code != nil || len(s.claims) > 0 {
		return nil
	}
	for _, reading := range readings {
		err := reading(ctx)
		if reason := problem.ReasonOf(err); err != nil && reason != problem.NotFound && reason != problem.Invalid {
			return err
		}
	}
	return nil
}

// asUser finds, for a narrow actor, only a user who has a claim or an entry of their coupons.
func (s *search) asUser(ctx context.Context) error {
	claims, err := s.ClaimsOf(ctx, s.who, s.text, page.Request{Limit: newestClaims})
	if err != nil {
		return err
	}
	entries, err := s.entries(ctx)
	if err != nil {
		return err
	}
	user := &Shopper{User: s.text, Audiences: []string{}, Entries: entries, Erased: erasure.IsAlias(s.text), MoreClaims: claims.Next != nil}
	known := len(claims.Items)+len(entries) > 0
	if !s.who.Coupons.Narrow() {
		statement, err := s.Bank.Statement(ctx, s.text, page.Request{Limit: 1})
		if err != nil {
			return err
		}
		if user.Audiences, err = audience.Of(ctx, s.DB, s.text); err != nil {
			return err
		}
		user.Balance, known = &statement.Balance, known || len(statement.Items)+len(user.Audiences) > 0
	}
	if known {
		s.User, s.claims = user, append(s.claims, claims.Items...)
	}
	return nil
}

// entries returns the user's newest entries for the actor's coupons.
func (s *search) entries(ctx context.Context) ([]entry.Entry, error) {
	all, err := entry.OfUsers(ctx, s.DB, []entry.UserPage{{User: s.text, Limit: math.MaxInt}})
	if err != nil {
		return nil, err
	}
	shown := []entry.Entry{}
	for _, e := range all[0] {
		if e.Claim != nil {
			e.Claim.HideCode()
		}
		if s.who.Coupons.Has(e.Coupon) {
			shown = append(shown, e)
		}
	}
	slices.SortFunc(shown, func(a, b entry.Entry) int { return b.EnteredAt.Compare(a.EnteredAt) })
	return shown[:min(len(shown), newestEntries)], nil
}

func (s *search) asCode(ctx context.Context) error {
	if !s.who.Role.Covers(auth.Support) {
		return nil
	}
	code, err := admin.Reader{DB: s.DB}.FindCode(ctx, s.who, s.text)
	if err == nil {
		s.Code, s.claims = &code, append(s.claims, code.Claims...)
	}
	return err
}

func (s *search) asClaim(ctx context.Context) error {
	id, _ := strconv.ParseInt(strings.TrimPrefix(s.text, "#"), 10, 64)
	if id <= 0 {
		return nil
	}
	c, err := s.Orders.GetWhole(ctx, id)
	if err == nil {
		others := c.Others
		c.Others = nil
		s.claims = append(append(s.claims, c), others...)
	}
	return err
}

func (s *search) asOrder(ctx context.Context) error {
	if err := points.CheckRef("order_ref", s.text); err != nil {
		return err
	}
	claims, err := ledger.OfOrder(ctx, s.DB, s.text)
	s.claims = append(s.claims, claims...)
	return err
}
