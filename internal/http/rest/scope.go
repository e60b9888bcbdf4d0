package rest

import (
	"context"
	"io"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
)

// This file keeps from a guest what an account with the same user id holds of other coupons.

// shows reports whether a visitor may see what their user id holds of a coupon.
func (a *api) shows(ctx context.Context, v gate.Visitor, id string) (bool, error) {
	if !v.Guest || !coupon.ValidID(id) {
		return true, nil
	}
	return a.Guests.Scope.Has(ctx, id)
}

// requireShown returns refusal unless the visitor may see what they hold of the coupon.
func (a *api) requireShown(ctx context.Context, v gate.Visitor, id string, refusal error) error {
	shown, err := a.shows(ctx, v, id)
	if err == nil && !shown {
		return refusal
	}
	return err
}

// requireClaimShown lets a pending claim pass while PostgreSQL cannot say. It has no code, and its owner must be able to poll it.
func (a *api) requireClaimShown(ctx context.Context, v gate.Visitor, c *ledger.Claim, refusal error) error {
	shown, err := a.shows(ctx, v, c.Coupon)
	switch {
	case err == nil && !shown:
		return refusal
	case c.Status == ledger.Pending:
		return nil
	default:
		return err
	}
}

// screenOutcome refuses a guest where the gate could not. It lets every repeat through, and an archived coupon is answered ahead of it.
func (a *api) screenOutcome(ctx context.Context, v gate.Visitor, id string, result *claim.Result, outcome error) error {
	switch reason := problem.ReasonOf(outcome); {
	case outcome == nil && result.Repeat:
		return a.requireClaimShown(ctx, v, &result.Claim, gate.ErrNoGuests)
	case reason == problem.Ended || reason == problem.LimitReached:
		if shown, err := a.shows(ctx, v, id); err == nil && !shown {
			return gate.ErrNoGuests
		}
	}
	return outcome
}

// requireEntrant refuses a guest ahead of a coupon's line, which would answer a repeat with the account's entry.
func (a *api) requireEntrant(ctx context.Context, v gate.Visitor, id string) error {
	if !v.Guest {
		return nil
	}
	if err := a.Catalog.Screen(ctx, id); err != nil {
		return err
	}
	return a.requireShown(ctx, v, id, gate.ErrNoGuests)
}

func (a *api) myClaims(ctx context.Context, req page.Request) (page.Page[ledger.Claim], error) {
	return shownPage(ctx, a, req, a.Wallet.List, func(c ledger.Claim) string { return c.Coupon })
}

func (a *api) myEntries(ctx context.Context, req page.Request) (page.Page[entry.Entry], error) {
	return shownPage(ctx, a, req, a.Entries.List, func(e entry.Entry) string { return e.Coupon })
}

// shownPage returns the next page of the caller's list that has something to show. A guest's page may be short.
func shownPage[T any](ctx context.Context, a *api, req page.Request,
	list func(context.Context, string, page.Request) (page.Page[T], error), couponOf func(T) string,
) (page.Page[T], error) {
	v := exchangeOf(ctx).Visitor
	for {
		p, err := list(ctx, v.User, req)
		if err != nil || !v.Guest {
			return p, err
		}
		if p.Items, err = keep(p.Items, func(item T) (bool, error) { return a.shows(ctx, v, couponOf(item)) }); err != nil {
			return p, err
		}
		if len(p.Items) > 0 || p.Next == nil {
			return p, nil
		}
		req.Cursor = *p.Next
	}
}

// shownStream returns what a visitor reads in place of a stream's Next. An erasure ends a guest's stream.
func (a *api) shownStream(ctx context.Context, v gate.Visitor, stream *notify.Stream) func() ([]notify.Event, error) {
	if !v.Guest {
		return stream.Next
	}
	signedOut := a.Guard.Guests.Watch(v.User)
	return func() ([]notify.Event, error) {
		events, err := stream.Next()
		if err != nil {
			return nil, err
		}
		if signedOut() {
			return nil, io.EOF
		}
		return a.shownEvents(ctx, v, events)
	}
}

// shownEvents leaves a guest the events of their claims and entries, and those that only keep the stream going.
func (a *api) shownEvents(ctx context.Context, v gate.Visitor, events []notify.Event) ([]notify.Event, error) {
	shown, err := keep(events, func(e notify.Event) (bool, error) {
		switch {
		case e.Claim != nil:
			return a.shows(ctx, v, e.Claim.Coupon)
		case e.Entry != nil:
			return a.shows(ctx, v, e.Entry.Coupon)
		default:
			return e.Notice == nil && !e.Points, nil
		}
	})
	if len(shown) == 0 {
		shown = []notify.Event{{ID: events[len(events)-1].ID}}
	}
	return shown, err
}

func keep[T any](items []T, wanted func(T) (bool, error)) ([]T, error) {
	kept := make([]T, 0, len(items))
	for _, item := range items {
		ok, err := wanted(item)
		if err != nil {
			return nil, err
		}
		if ok {
			kept = append(kept, item)
		}
	}
	return kept, nil
}
