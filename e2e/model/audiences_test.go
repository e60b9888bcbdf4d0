package model

import (
	"slices"
	"strings"
)

var audienceMoves = []move{
	calls(6, "PUT /v1/admin/audiences/{list}", putList),
	calls(2, "DELETE /v1/admin/audiences/{list}", deleteList),
}

var listIDs = []string{"gold", "banned"}

type list struct {
	members []string
	erased  []string // who were members, and whom none_of still keeps out
}

type audience struct {
	AnyOf  []string `json:"any_of"`
	AllOf  []string `json:"all_of"`
	NoneOf []string `json:"none_of"`
}

func (a audience) lists() []string { return slices.Concat(a.AnyOf, a.AllOf, a.NoneOf) }

func (s *shop) knows(a audience) bool {
	return !slices.ContainsFunc(a.lists(), func(id string) bool { return s.lists[id] == nil })
}

// admits lets nobody in by a list that is gone, which only an archived coupon can name.
func (s *shop) admits(a audience, by caller) bool {
	isCaller := standsFor(by.user, by.isGuest())
	has := func(id string) bool { return slices.ContainsFunc(s.lists[id].members, isCaller) }
	bars := func(id string) bool { return has(id) || slices.ContainsFunc(s.lists[id].erased, isCaller) }
	return s.knows(a) &&
		(len(a.AnyOf) == 0 || slices.ContainsFunc(a.AnyOf, has)) &&
		len(where(a.AllOf, has)) == len(a.AllOf) &&
		!slices.ContainsFunc(a.NoneOf, bars)
}

func putList(w *world) *request {
	id, members := pick(w, listIDs...), w.someUsers()
	if id == "banned" {
		members = []string{pick(w, users...)}
	}
	for i, member := range members {
		if spelling := spellings[member]; spelling != "" && w.oneIn(2) {
			members[i] = spelling
		}
	}
	file := strings.ReplaceAll("user_id\n"+strings.Join(members, "\n"), "example.com", pick(w, "example.com", "Example.COM"))
	return &request{args: []string{id}, body: file, decide: func() verdict {
		if l := w.lists[id]; l != nil {
			l.members = members
			return answers(ok)
		}
		w.lists[id] = &list{members: members}
		return answers(created)
	}}
}

func deleteList(w *world) *request {
	refusalsOf := func(id string) refusals {
		names := func(c *coupon) bool { return c.live() && slices.Contains(c.named().lists(), id) }
		return refusals{"not_found": w.lists[id] == nil, "wrong_state": slices.ContainsFunc(w.coupons, names)}
	}
	id := aim(w, listIDs, func(id string) bool { return !refusalsOf(id).apply() })
	if id == "" {
		return nil
	}
	return &request{args: []string{id}, decide: func() verdict {
		if no := refusalsOf(id); no.apply() {
			return no.verdict()
		}
		delete(w.lists, id)
		return answers(noContent)
	}}
}
