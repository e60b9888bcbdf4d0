package model

import (
	"slices"
	"time"
)

// maxLive keeps the moves on few coupons, so that each gets a long history.
const maxLive = 4

var couponMoves = []move{
	calls(50, "POST /v1/admin/coupons", createCoupon),
	calls(24, "PATCH /v1/admin/coupons/{id}", editCoupon),
	calls(10, "PATCH /v1/admin/coupons/{id}", resumeCoupon),
	calls(3, "PATCH /v1/admin/coupons/{id}", addRound),
	calls(5, "PATCH /v1/admin/coupons/{id}", mendArchived),
	calls(10, "DELETE /v1/admin/coupons/{id}", archiveCoupon),
	calls(4, "POST /v1/admin/coupons/{id}/rebuild", changeNothing),
	calls(2, "POST /v1/admin/coupons/{id}/restock", changeNothing),
}

// someCoupon mostly returns a live coupon that suits a move. It may return nil.
func (w *world) someCoupon(suits func(*coupon) bool) *coupon {
	return aim(w, w.coupons, func(c *coupon) bool { return c.live() && suits(c) })
}

func createCoupon(w *world) *request {
	if len(where(w.coupons, (*coupon).live)) >= maxLive {
		return nil
	}
	id := w.name("sale")
	f := fields{}.with(object{"id": id, "name": id}.String()).with(pick(w, kinds...)(w)).with(ways[len(w.coupons)%len(ways)](w))
	for _, option := range options {
		if w.oneIn(2) {
			f = f.with(option(w))
		}
	}
	if f.terms().Allocation != firstCome && w.oneIn(2) {
		f = f.with(withOneEntry(w))
	}
	if w.creationRefusals(id, f.terms()).apply() && !w.oneIn(4) {
		return nil
	}
	return &request{body: encode(f), decide: func() verdict {
		if no := w.creationRefusals(id, f.terms()); no.apply() {
			return no.verdict()
		}
		w.coupons = append(w.coupons, &coupon{id: id, fields: f, terms: f.terms(), hadGuests: f.terms().Guests})
		return answers(created)
	}}
}

func (s *shop) creationRefusals(id string, t terms) refusals {
	return refusals{
		"invalid":        !t.valid() || !s.knows(t.named()),
		"wrong_state":    s.leavesTwoEntries(&coupon{}, t),
		"already_exists": slices.ContainsFunc(s.coupons, func(other *coupon) bool { return other.id == id || other.reserves(t.Code) }),
	}
}

func editCoupon(w *world) *request {
	c := w.someCoupon((*coupon).live)
	if c == nil {
		return nil
	}
	return w.edit(c, pick(w, slices.Concat(options, changes)...)(w))
}

func resumeCoupon(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.Paused })
	if c == nil {
		return nil
	}
	return w.edit(c, `{"paused": false}`)
}

// addRound starts the sale a day earlier, so that one more round has come.
func addRound(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.Rounds != nil })
	if c == nil || c.Rounds == nil {
		return nil
	}
	return w.edit(c, object{"starts_at": time.Now().UTC().Add(-time.Duration(c.roundsSoFar()+1) * day).Format(time.RFC3339)}.String())
}

func (w *world) edit(c *coupon, patch string) *request {
	if c.Rounds != nil && c.fields.with(patch).terms().StartsAt.Sub(c.StartsAt.Time).Abs() > 2*day {
		return nil // the model counts rounds only from a start that is whole days ago
	}
	return &request{args: []string{c.id}, body: patch, decide: func() verdict {
		if c.archived {
			return w.editArchived(c, patch)
		}
		f := c.fields.with(patch)
		next := f.terms()
		if no := (refusals{
			"invalid":     !next.valid() || !w.knows(next.named()),
			"wrong_state": c.wrongsEntrants(next) || w.leavesTwoEntries(c, next) || c.chargesGuests(next),
		}); no.apply() {
			return no.verdict()
		}
		c.fields, c.terms, c.hadGuests = f, next, c.hadGuests || next.Guests
		return answers(ok)
	}}
}

// editArchived changes nothing but valid_until. An edit of another field is refused, unless the field has that value already.
func (w *world) editArchived(c *coupon, patch string) verdict {
	if _, mends := (fields{}).with(patch)["valid_until"]; !mends {
		return answers("wrong_state", ok)
	}
	if c.Kind == shared && w.sharing(c.Code) != c {
		return answers("wrong_state")
	}
	c.fields = c.fields.with(patch)
	c.terms = c.fields.terms()
	return answers(ok)
}

func mendArchived(w *world) *request {
	c := pick(w, where(w.coupons, func(c *coupon) bool { return c.archived })...)
	if c == nil {
		return nil
	}
	return w.edit(c, pick(w, `{"valid_until": "2019-01-01T00:00:00Z"}`, `{"valid_until": "2301-01-01T00:00:00Z"}`))
}

// archiveCoupon mostly waits until a coupon has had its day.
func archiveCoupon(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.ended() || len(c.claims) >= len(users) })
	if c == nil {
		return nil
	}
	return &request{args: []string{c.id}, decide: func() verdict {
		c.archived = true
		return answers(ok)
	}}
}

// changeNothing draws a request for upkeep, which a sound coupon comes through as it was.
func changeNothing(w *world) *request {
	c := w.someCoupon((*coupon).live)
	if c == nil {
		return nil
	}
	return &request{args: []string{c.id}, decide: func() verdict {
		if c.archived {
			return answers(ok, "wrong_state")
		}
		return answers(ok)
	}}
}
