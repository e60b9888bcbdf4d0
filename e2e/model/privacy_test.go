package model

import "slices"

var privacyMoves = []move{
	calls(5, "DELETE /v1/admin/users/{user}", eraseUser),
	calls(1, "DELETE /v1/admin/users/{user}", eraseStranger),
}

func eraseUser(w *world) *request {
	cl := w.someClaim((*claim).stands)
	if cl == nil {
		return nil
	}
	return &request{args: []string{cl.holder.user}, decide: func() verdict {
		w.erase(cl.holder.user)
		return answers(ok)
	}}
}

func (s *shop) erase(user string) {
	gone := s.accounts[user]
	gone.erased, s.accounts[user] = true, &account{user: user}
	for _, c := range s.coupons {
		if e := c.line.entryOf(gone); e != nil && e.waits() {
			e.status = withdrawn
		}
	}
	leaves := standsFor(user, s.wereGuests[user])
	for _, l := range s.lists {
		l.erased = append(l.erased, where(l.members, leaves)...)
		l.members = slices.DeleteFunc(slices.Clone(l.members), leaves)
	}
}

func (c *coupon) claimedBeforeErasure(user string) bool {
	return slices.ContainsFunc(c.claims, func(cl *claim) bool { return cl.holder.user == user && cl.holder.erased && cl.keepsUnit() })
}

func eraseStranger(w *world) *request {
	return &request{args: []string{w.name("stranger")}, decide: func() verdict { return answers("not_found") }}
}
