package support

import (
	"context"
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
)

// newestClaims is how many of a user's claims come with their history.
const newestClaims = 20

// Case is a claim with what happened to it.
type Case struct {
	ledger.Claim
	Redeemable bool           `json:"redeemable" doc:"Whether checkout would take it now."`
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
	points.Account
	Audiences  []string `json:"audiences" nullable:"false"`
	MoreClaims bool     `json:"more_claims" doc:"Whether they have older claims too."`
}

// Case returns a claim with its history.
func (d *Desk) Case(ctx context.Context, who auth.Actor, id int64) (Case, error) {
	c, err := d.Orders.Get(ctx, id)
	if err != nil {
		return Case{}, err
	}
	cases, err := d.Cases(ctx, who, []ledger.Claim{c})
	if err != nil {
		return Case{}, err
	}
	return cases[0], nil
}

// Cases returns claims with their histories, each once.
func (d *Desk) Cases(ctx context.Context, who auth.Actor, claims []ledger.Claim) ([]Case, error) {
	ledger.HideCodes(claims, who)
	histories, err := ledger.Histories(ctx, d.DB, claims)
	if err != nil {
		return nil, err
	}
	cases := []Case{}
	for i, c := range claims {
		if !slices.ContainsFunc(cases, func(earlier Case) bool { return earlier.ID == c.ID }) {
			cases = append(cases, Case{c, c.Redeemable(time.Now()), histories[i]})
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
	s.Claims, err = d.Cases(ctx, who, s.claims)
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

func (s *search) asUser(ctx context.Context) error {
	statement, err := s.Bank.Statement(ctx, s.text, page.Request{Limit: 1})
	if err != nil {
		return err
	}
	lists, err := audience.Of(ctx, s.DB, s.text)
	if err != nil {
		return err
	}
	entries, err := entry.OfUsers(ctx, s.DB, []entry.UserPage{{User: s.text, Limit: 1}})
	if err != nil {
		return err
	}
	claims, err := s.Wallet.List(ctx, s.text, page.Request{Limit: newestClaims})
	if len(claims.Items)+len(statement.Items)+len(lists)+len(entries[0]) > 0 {
		s.User, s.claims = &Shopper{statement.Account, lists, claims.Next != nil}, append(s.claims, claims.Items...)
	}
	return err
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
