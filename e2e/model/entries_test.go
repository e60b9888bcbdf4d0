package model

import "slices"

var entryMoves = []move{
	calls(70, "POST /v1/coupons/{id}/entries", enter),
	calls(40, "POST /v1/coupons/{id}/entries", enterAnother),
	calls(20, "PATCH /v1/admin/coupons/{id}", joinGroup),
	calls(10, "POST /v1/coupons/{id}/entries", agreeToPrice),
	calls(8, "DELETE /v1/me/entries/{id}", withdraw),
}

type entryStatus string

const (
	entered   entryStatus = "entered"
	waiting   entryStatus = "waiting"
	won       entryStatus = "won"
	skipped   entryStatus = "skipped"
	lost      entryStatus = "lost"
	withdrawn entryStatus = "withdrawn"
)

type entry struct {
	id       string // learnt
	holder   *account
	address  string // if it was made under a cap
	status   entryStatus
	position int
	agreed   shownPrice
}

func (e *entry) waits() bool { return e.status == entered || e.status == waiting }

// A line has a coupon's entries, whatever its allocation.
type line struct {
	entries   []*entry // in the order of arrival
	positions int      // that were given out
	draw      draw
}

func (l *line) entryOf(a *account) *entry {
	return first(l.entries, func(e *entry) bool { return e.holder == a })
}

// waiting returns those who wait, in the order of their positions.
func (l *line) waiting() []*entry {
	queue := where(l.entries, func(e *entry) bool { return e.status == waiting })
	slices.SortFunc(queue, func(a, b *entry) int { return a.position - b.position })
	return queue
}

// place gives out the next position. That of an entry which was withdrawn after the freeze stays empty.
func (l *line) place(e *entry) {
	l.positions++
	if e.status == entered {
		e.status, e.position = waiting, l.positions
	}
}

func (c *coupon) entriesClosed() bool {
	return c.ended() || c.Allocation == raffle && c.closesForDraw().come()
}

func (c *coupon) takesEntries() bool {
	return !c.entriesClosed() && (c.hasDraw() || c.Allocation == waitlist && c.soldOut())
}

func enter(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.takesEntries() && len(c.line.entries) < len(users)-1 })
	if c == nil {
		return nil
	}
	by := w.likelyShopper(func(by caller) refusals {
		return w.entryRefusals(c, by).and(refusals{"entered": c.line.entryOf(w.accounts[by.user]) != nil})
	})
	return w.entryRequest(c, by)
}

// enterAnother has a user who waits for one coupon of a group enter for another.
func enterAnother(w *world) *request {
	by := w.someShopper()
	awaited := pick(w, where(w.coupons, func(c *coupon) bool { return c.Group != "" && c.awaitedBy(by.user) })...)
	if awaited == nil {
		return nil
	}
	members, _ := w.groupOf(awaited.Group)
	c := pick(w, where(members, func(c *coupon) bool { return c != awaited && c.takesEntries() })...)
	if c == nil {
		return nil
	}
	return w.entryRequest(c, by)
}

func (w *world) entryRequest(c *coupon, by caller) *request {
	price := w.somePrice(c)
	return &request{args: []string{c.id}, by: by, body: price.body(), decide: func() verdict {
		e := c.line.entryOf(w.accounts[by.user])
		if e != nil && c.shownTo(by) && e.status != withdrawn && (e.status != lost || c.entriesClosed()) {
			return e.repeat(c, price)
		}
		if no := w.entryRefusals(c, by).and(refusals{"price_changed": price.differs(c)}); no.apply() {
			return no.verdict()
		}
		if e == nil {
			e = &entry{holder: w.accounts[by.user]}
			c.line.entries = append(c.line.entries, e)
		}
		c.admit(e, by.address)
		e.agreed = price
		return shows(created, e.identity)
	}}
}

// identity is all that an answer is sure to show, since the worker may serve the entry meanwhile.
func (e *entry) identity() struct{ ID string } { return struct{ ID string }{e.id} }

func (s *shop) entryRefusals(c *coupon, by caller) refusals {
	enteredBeforeErasure := func(e *entry) bool { return e.holder.user == by.user && e.holder.erased }
	fromThere := where(c.line.entries, func(e *entry) bool {
		return e.address == by.address && e.status != withdrawn && e.status != lost && !e.holder.erased
	})
	return c.callerRefusals(by).and(s.oneEntryRefusals(c, by.user)).and(refusals{
		"wrong_state":   c.Allocation == firstCome || c.Allocation == waitlist && !c.soldOut() && len(c.line.waiting()) == 0,
		"not_started":   c.Allocation == waitlist && !c.started(),
		"ended":         c.entriesClosed(),
		"not_eligible":  !s.admits(c.Audience, by),
		"cap_reached":   c.PerIPLimit > 0 && len(fromThere) >= c.PerIPLimit,
		"limit_reached": slices.ContainsFunc(c.line.entries, enteredBeforeErasure) || c.claimedBeforeErasure(by.user),
	})
}

// admit puts an entry into the draw, or else at the end of the queue.
func (c *coupon) admit(e *entry, address string) {
	e.status, e.address = entered, ""
	if c.PerIPLimit > 0 {
		e.address = address
	}
	if !c.hasDraw() || c.line.draw.made {
		c.line.place(e)
	}
}

func withdraw(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return slices.ContainsFunc(c.line.entries, (*entry).waits) })
	if c == nil {
		return nil
	}
	by := w.likelyShopper(func(by caller) refusals { return refusals{"not_found": c.line.entryOf(w.accounts[by.user]) == nil} })
	return &request{args: []string{c.id}, by: by, decide: func() verdict {
		switch e := c.line.entryOf(w.accounts[by.user]); {
		case e == nil || !c.shownTo(by):
			return answers("not_found")
		case !e.waits() && e.status != withdrawn:
			return answers("wrong_state")
		default:
			e.status = withdrawn
			return shows(ok, e.identity)
		}
	}}
}

// serve does what the worker owes a coupon's entries.
func (s *shop) serve(c *coupon) {
	c.drawIfDue()
	for _, e := range where(c.line.entries, (*entry).waits) {
		if c.ended() {
			e.status = lost
		}
	}
	for _, e := range c.line.waiting() {
		if !c.open() || c.soldOut() {
			return
		}
		to := caller{user: e.holder.user, address: e.address}
		if c.hadGuests && e.holder.token != "" { // an entry does not say with which token it was made
			to.guest = e.holder
		}
		if s.winRefusals(c, to).apply() || e.agreed.below(c) {
			e.status = skipped
		} else {
			e.status = won
			s.sell(c, to, "")
		}
	}
}
