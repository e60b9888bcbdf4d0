package model

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

var drawMoves = []move{
	calls(20, "PUT /v1/admin/coupons/{id}/draw", setPublicValue),
}

type draw struct {
	frozen, made bool
	entries      []*entry // once frozen
	secret       string   // from [world.loadDice]
	publicValue  string
}

func (t terms) closesForDraw() moment {
	if t.EntriesCloseAt.earlier(t.StartsAt) {
		return t.EntriesCloseAt
	}
	return t.StartsAt
}

func (c *coupon) drawIfDue() {
	d := &c.line.draw
	if len(c.line.entries) == 0 && (!c.hasDraw() || !c.started()) && !c.EntriesCloseAt.come() && c.live() {
		*d = draw{} // an empty draw is renewed when it is postponed
	}
	if !c.hasDraw() || d.made || !c.closesForDraw().come() && c.live() {
		return
	}
	d.entries = c.line.inDraw()
	d.frozen = true
	if !c.ended() && (!c.started() || c.PublicValueSource != "" && d.publicValue == "") {
		return
	}
	d.made = true
	for _, e := range shuffled(d.entries, d.secret, d.publicValue) {
		c.line.place(e)
	}
}

// inDraw returns the entries that a draw would shuffle now.
func (l *line) inDraw() []*entry {
	if l.draw.frozen {
		return l.draw.entries
	}
	return where(l.entries, (*entry).waits)
}

// shuffled returns entries in the order that the manual derives from a draw's secret.
func shuffled(entries []*entry, secret, publicValue string) []*entry {
	key := func(e *entry) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(secret+":"+publicValue+":"+e.id)))
	}
	return slices.SortedFunc(slices.Values(entries), func(a, b *entry) int { return strings.Compare(key(a), key(b)) })
}

// loadDice replaces a draw's secret by one that gives an order which the seed has chosen.
// The entries' ids are random, so without it no run with a draw could be repeated.
func (w *world) loadDice(c *coupon, publicValue string) {
	d := &c.line.draw
	if !c.hasDraw() || d.made {
		return
	}
	order := slices.Clone(c.line.inDraw())
	w.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for n := 0; n == 0 || !slices.Equal(shuffled(order, d.secret, publicValue), order); n++ {
		d.secret = fmt.Sprintf("%064x", n)
	}
	if _, err := w.site.DB.Pool.Exec(w.t.Context(), `UPDATE draws SET secret = $2 WHERE coupon_id = $1`, c.id, d.secret); err != nil {
		w.t.Fatal(err)
	}
}

func (c *coupon) awaitsPublicValue() bool {
	d := c.line.draw
	return c.Allocation == raffle && d.frozen && !d.made && d.publicValue == "" && !c.ended()
}

func setPublicValue(w *world) *request {
	c, value := w.someCoupon((*coupon).awaitsPublicValue), w.name("value")
	if c == nil {
		return nil
	}
	return &request{args: []string{c.id}, body: object{"public_value": value}.String(), decide: func() verdict {
		switch d := &c.line.draw; {
		case d.publicValue == value:
			return answers(ok)
		case !c.hasDraw():
			return answers("not_found", "wrong_state")
		case !c.awaitsPublicValue():
			return answers("wrong_state")
		default:
			w.loadDice(c, value)
			d.publicValue = value
			return answers(ok)
		}
	}}
}

// wrongsEntrants reports whether an edit is one that is refused once there is an entry.
func (c *coupon) wrongsEntrants(next terms) bool {
	moved := func(from, to moment) bool { return !from.Equal(to.Time) }
	return len(c.line.entries) > 0 && slices.Contains([]bool{
		next.Allocation != c.Allocation,
		c.hasDraw() && moved(c.StartsAt, next.StartsAt) && (c.started() || next.StartsAt.earlier(c.StartsAt)),
		c.hasDraw() && next.closesForDraw().earlier(c.closesForDraw()),
		c.line.draw.frozen && moved(c.EntriesCloseAt, next.EntriesCloseAt),
		next.end().earlier(c.end()),
		c.Allocation == raffle && c.ended() && moved(c.end(), next.end()),
	}, true)
}
