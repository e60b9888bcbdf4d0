package admin

import (
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
)

// effects gathers what an edit does at once, which a slip in a date can cause as easily as a wish.
type effects struct {
	problem.Advice
	before, after *View
	now           time.Time
}

func effectsOf(before, after *View, now time.Time) []problem.Warning {
	e := effects{problem.Advise(""), before, after, now}
	e.onTheSale()
	if after.State != coupon.Ended {
		e.onStock()
		e.onAccess()
	}
	e.onClaims()
	return e.Details
}

// started reports whether the coupon is between its opening and its end, although it may be paused or sold out.
func (v *View) started() bool { return v.State != coupon.Upcoming && v.State != coupon.Ended }

// released returns how many units the clock allows to be claimed.
func (v *View) released(now time.Time) int64 {
	if !v.started() {
		return 0
	}
	return v.Claimable(now, v.Stock.Available, v.Stock.Claimed)
}

func (e *effects) past(t *time.Time) bool { return t != nil && !t.After(e.now) }

// when says how soon shoppers notice a change.
func (e *effects) when() string {
	if e.after.Paused {
		return "as soon as the coupon is resumed"
	}
	return "at once"
}

func (e *effects) onTheSale() {
	before, after := e.before, e.after
	switch {
	case after.State == coupon.Ended && before.State != coupon.Ended:
		field := "valid_until"
		if e.past(after.EndsAt) {
			field = "ends_at"
		}
		e.Warn("ends_now", field, "The sale ends at once, because %s is in the past.", problem.Field(field))
	case after.NeverOpens(e.now) && !before.NeverOpens(e.now):
		e.Warn("never_opens", "rounds", "No round falls before the end, so nobody can claim from now on.")
	case before.State == coupon.Ended && after.State != coupon.Ended:
		e.Warn("reopens", "ends_at", "The sale has ended, and this edit brings it back.")
	case before.started() && after.State == coupon.Upcoming && before.Stock.Available > 0:
		e.Warn("closes_now", "starts_at", "The sale is on, and this edit closes it until its new start or its first round.")
	case before.State == coupon.Upcoming && after.started() && coupon.HasDraw(after.Allocation):
		e.Warn("draws_now", "starts_at", "The draw is due at once, because {starts_at} is in the past.")
	case before.State == coupon.Upcoming && after.started():
		e.Warn("opens_now", "starts_at", "The sale opens %s.", e.when())
	}
}

func (e *effects) onStock() {
	was, is := e.before.released(e.now), e.after.released(e.now)
	if is > was {
		e.Warn("releases_stock", "", "Units that go on sale %s: %d of the %d that are left.", e.when(), is-was, e.after.Stock.Available)
	}
}

func (e *effects) onAccess() {
	before, after := e.before, e.after
	if after.OpenEarly(e.now) && !before.OpenEarly(e.now) && !before.started() {
		e.Warn("early_access_now", "early_access", "Early access begins at once.")
	}
	if after.Allocation == coupon.Raffle && e.past(after.EntriesClose()) && !e.past(before.EntriesClose()) {
		e.Warn("entries_close_now", "entries_close_at", "The raffle's entries close at once.")
	}
	if before.Audience != nil && after.Audience == nil && after.started() {
		e.Warn("opens_to_all", "audience", "The sale is on, and this edit opens it to everybody.")
	}
}

func (e *effects) onClaims() {
	before, after := e.before, e.after
	if before.Stock.Claimed == 0 {
		return
	}
	switch {
	case e.past(before.ValidUntil):
	case e.past(after.ValidUntil):
		e.Warn("codes_expire_now", "valid_until", "The codes that shoppers have claimed stop working at once.")
	case after.ValidUntil != nil && (before.ValidUntil == nil || after.ValidUntil.Before(*before.ValidUntil)):
		e.Warn("codes_expire_sooner", "valid_until", "The codes that shoppers have claimed stop working sooner than they were told.")
	}
	if before.Group != after.Group && before.Group != "" {
		e.Warn("leaves_group", "group", "Those who hold this coupon can then claim another of the group %q.", before.Group)
	}
	if before.Group != after.Group && after.Group != "" {
		e.Warn("joins_group", "group", "Those who hold this coupon can then claim no other of the group %q.", after.Group)
	}
}
