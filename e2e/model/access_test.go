package model

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

type earlyAccess struct {
	Audience audience
	StartsAt moment `json:"starts_at"`
}

func withEarlyAccess(w *world) string {
	return fmt.Sprintf(`{"starts_at": "2101-01-01T00:00:00Z", "early_access": {"audience": %s, "starts_at": "%d-01-01T00:00:00Z"}}`,
		pick(w, `{"any_of": ["gold"]}`, `{"none_of": ["banned"]}`), pick(w, 2021, 2021, 2021, 2099))
}

// named returns every list that the coupon names, as one audience.
func (t terms) named() audience {
	if t.EarlyAccess == nil {
		return t.Audience
	}
	return audience{AllOf: slices.Concat(t.Audience.lists(), t.EarlyAccess.Audience.lists())}
}

func (c *coupon) startedEarly() bool { return c.EarlyAccess != nil && c.EarlyAccess.StartsAt.come() }

func (s *shop) startedFor(c *coupon, by caller) bool {
	return c.started() || c.startedEarly() && s.admits(c.EarlyAccess.Audience, by)
}

func withOneEntry(w *world) string {
	return fmt.Sprintf(`{"group": "group%d", "one_entry_per_group": true}`, len(w.coupons)/8)
}

// groupOf returns the live coupons of a group, and whether one of them allows only one entry.
func (s *shop) groupOf(group string) (members []*coupon, oneEntry bool) {
	members = where(s.coupons, func(c *coupon) bool { return c.live() && c.Group == group })
	return members, group != "" && slices.ContainsFunc(members, func(c *coupon) bool { return c.OneEntryPerGroup })
}

func (c *coupon) awaitedBy(user string) bool {
	return slices.ContainsFunc(c.line.entries, func(e *entry) bool { return e.holder.user == user && e.waits() })
}

func (s *shop) oneEntryRefusals(c *coupon, user string) refusals {
	members, oneEntry := s.groupOf(c.Group)
	return refusals{
		"already_entered": oneEntry && slices.ContainsFunc(members, func(other *coupon) bool { return other != c && other.awaitedBy(user) }),
		"limit_reached":   oneEntry && s.choseAnotherOfGroup(c, user),
	}
}

// leavesTwoEntries reports whether, with these terms for c, a user would wait twice in a group that allows one entry.
func (s *shop) leavesTwoEntries(c *coupon, next terms) bool {
	members, _ := s.groupOf(next.Group)
	members = append(where(members, func(other *coupon) bool { return other != c }), &coupon{terms: next, line: c.line})
	waitsTwice := func(user string) bool {
		return len(where(members, func(m *coupon) bool { return m.awaitedBy(user) })) > 1
	}
	return next.Group != "" && slices.ContainsFunc(members, func(m *coupon) bool { return m.OneEntryPerGroup }) && slices.ContainsFunc(users, waitsTwice)
}

// startEarly lets the start of a coupon's early access come. An edit may move that time at will.
func (w *world) startEarly(c *coupon) {
	w.step("the early access of " + c.id + " begins")
	patch := fmt.Sprintf(`{"early_access": {"audience": %s, "starts_at": "2021-01-01T00:00:00Z"}}`, encode(c.EarlyAccess.Audience))
	w.api.Admin().Patch("/v1/admin/coupons/"+c.id, patch).Want(http.StatusOK)
	c.fields = c.fields.with(patch)
	c.terms = c.fields.terms()
	w.catchUp()
}

// joinGroup moves a coupon that takes entries into the group of another, with one entry for each user.
func joinGroup(w *world) *request {
	takers := where(w.coupons, func(c *coupon) bool { return c.live() && c.takesEntries() })
	c := pick(w, where(takers, func(c *coupon) bool { return !c.OneEntryPerGroup || c.Group != takers[0].Group })...)
	if len(takers) < 2 || c == nil {
		return nil
	}
	return w.edit(c, fmt.Sprintf(`{"group": %q, "one_entry_per_group": true}`, cmp.Or(takers[0].Group, "sizes")))
}
