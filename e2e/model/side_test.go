package model

import (
	"fmt"
	"slices"

	"doorbuster/e2e/rig"
)

// sideMoves change no claim, but must come through erasures and losses of Redis.
var sideMoves = []move{
	calls(5, "PUT /v1/me/wishes/{id}", addWish),
	calls(2, "DELETE /v1/me/wishes/{id}", removeWish),
	calls(2, "POST /v1/ids/{namespace}", issueIDs),
}

func (c *coupon) upcoming() bool { return !c.started() && !c.ended() }

func addWish(w *world) *request {
	c, by := w.someCoupon((*coupon).upcoming), w.someShopper()
	if c == nil {
		return nil
	}
	return &request{args: []string{c.id}, by: by, decide: func() verdict {
		switch a := w.accounts[by.user]; {
		case slices.Contains(a.wishes, c.id):
			return answers(ok)
		case !c.upcoming():
			return answers("wrong_state")
		default:
			a.wishes = append(a.wishes, c.id)
			return answers(created)
		}
	}}
}

func removeWish(w *world) *request {
	c, by := w.someCoupon((*coupon).upcoming), w.someShopper()
	if c == nil {
		return nil
	}
	return &request{args: []string{c.id}, by: by, decide: func() verdict {
		a := w.accounts[by.user]
		a.wishes = where(a.wishes, func(id string) bool { return id != c.id })
		return answers(noContent)
	}}
}

func issueIDs(w *world) *request {
	const count = 3
	body := fmt.Sprintf(`{"kind": %q, "count": %d}`, pick(w, "ordered", "shuffled"), count)
	allNew := func(a rig.Answer) error {
		before := len(w.ids)
		for _, id := range rig.As[struct{ IDs []string }](a).IDs {
			w.ids[id] = true
		}
		return same("new ids", len(w.ids)-before, count)
	}
	return &request{args: []string{"invoices"}, by: backend, body: body, decide: func() verdict { return verdict{[]outcome{ok}, allNew} }}
}
