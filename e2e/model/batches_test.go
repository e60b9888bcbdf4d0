package model

import (
	"fmt"
	"slices"
	"strings"
)

var batchMoves = []move{
	calls(40, "POST /v1/admin/coupons/{id}/batches", addBatch),
	calls(12, "PATCH /v1/admin/coupons/{id}/batches/{batch}", switchBatch),
	calls(4, "DELETE /v1/admin/coupons/{id}/batches/{batch}", deleteBatch),
}

// A form is a way to send personal codes. It notes in the batch what the model knows of them.
type form func(w *world, b *batch) (query, body string)

var forms = []form{plainList, giftCards, generated}

func plainList(w *world, b *batch) (query, body string) {
	for range b.size {
		b.codes = append(b.codes, w.name("CODE")+"X")
	}
	return "", "code\n" + strings.Join(b.codes, "\n")
}

func giftCards(w *world, b *batch) (query, body string) {
	b.pins, body = map[string]string{}, "code,pin,expires"
	for range b.size {
		code := w.name("CARD") + "X"
		b.codes, b.pins[code] = append(b.codes, code), fmt.Sprintf("007391846205%06s", w.name(""))
		body += fmt.Sprintf("\n%s,%s,%s", code, b.pins[code], pick(w, "", "2400-12-31", "9999-12-31"))
	}
	return "&keep=pin&expires_column=expires", body
}

func generated(_ *world, b *batch) (query, body string) {
	return "", fmt.Sprintf(`{"generate": {"count": %d, "pattern": "GEN-####-####"}}`, b.size)
}

func addBatch(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return len(c.onSale()) == 0 })
	if c == nil {
		return nil
	}
	b := &batch{size: 1 + w.random.IntN(4), online: !w.oneIn(5)}
	query, body := "", fmt.Sprintf(`{"quantity": %d}`, b.size)
	if c.Kind == codes {
		query, body = pick(w, forms...)(w, b)
	}
	return &request{args: []string{c.id}, query: fmt.Sprint("online=", b.online, query), key: w.name("key"), body: body, decide: func() verdict {
		type report struct {
			ID    string
			Added int
		}
		first := func() report { return report{b.id, b.size} }
		switch {
		case c.archived:
			return answers("wrong_state")
		case slices.Contains(c.batches, b):
			return shows(ok, first)
		}
		c.batches = append(c.batches, b)
		return shows(created, first)
	}}
}

func (w *world) someBatch(suits func(*batch) bool) (*coupon, *batch) {
	c := w.someCoupon((*coupon).live)
	if c == nil {
		return nil, nil
	}
	return c, aim(w, c.batches, func(b *batch) bool { return !b.deleted && suits(b) })
}

func switchBatch(w *world) *request {
	online := !w.oneIn(3)
	c, b := w.someBatch(func(b *batch) bool { return b.online != online })
	if b == nil {
		return nil
	}
	return &request{args: []string{c.id, b.id}, body: fmt.Sprintf(`{"online": %t}`, online), decide: func() verdict {
		if no := (refusals{"not_found": b.deleted, "wrong_state": c.archived && online && !b.online}); no.apply() {
			return no.verdict()
		}
		b.online = online
		return answers(ok)
	}}
}

func deleteBatch(w *world) *request {
	c, b := w.someBatch(func(*batch) bool { return true })
	if b == nil {
		return nil
	}
	cancelHeld := w.oneIn(2)
	return &request{args: []string{c.id, b.id}, query: fmt.Sprint("cancel_held=", cancelHeld), decide: func() verdict {
		if b.deleted {
			return answers("not_found")
		}
		b.online, b.deleted = false, true
		for _, cl := range c.claims {
			if cancelHeld && cl.batch == b && cl.status == held {
				cl.cancel()
			}
		}
		return answers(ok)
	}}
}
