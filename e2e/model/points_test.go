package model

import "fmt"

const checkInPoints = 5

var pointMoves = []move{
	calls(12, "POST /v1/users/{user}/points", adjustPoints),
	calls(4, "POST /v1/admin/points/import", importPoints),
	calls(2, "POST /v1/me/check-ins", checkIn),
}

// A credit counts once, also across an erasure.
type credit struct{ user, ref string }

func (s *shop) reuses(c credit, amount int) bool {
	had, known := s.credits[c]
	return known && had != amount
}

// book changes a balance, unless the credit has been counted.
func (s *shop) book(c credit, amount int) (isNew bool) {
	if _, known := s.credits[c]; known {
		return false
	}
	s.credits[c] = amount
	s.accounts[c.user].balance += amount
	return true
}

func (s *shop) adjust(c credit, amount int) verdict {
	_, known := s.credits[c]
	if no := (refusals{"ref_reused": s.reuses(c, amount), "insufficient_points": !known && s.accounts[c.user].balance+amount < 0}); no.apply() {
		return no.verdict()
	}
	s.book(c, amount)
	type account struct{ Balance int }
	balance := s.accounts[c.user].balance
	return shows(ok, func() account { return account{balance} })
}

func adjustPoints(w *world) *request {
	c, amount := credit{pick(w, users...), pick(w, "bonus", w.name("ref"), w.name("ref"))}, pick(w, 30, 90, 90, -30)
	return &request{args: []string{c.user}, by: backend, body: fmt.Sprintf(`{"amount": %d, "ref": %q}`, amount, c.ref), decide: func() verdict {
		return w.adjust(c, amount)
	}}
}

func (w *world) someUsers() []string {
	surely := pick(w, users...)
	return where(users, func(user string) bool { return user == surely || w.oneIn(2) })
}

func importPoints(w *world) *request {
	ref, amount, credited := pick(w, "opening", w.name("import")), pick(w, 40, 40, 70), w.someUsers()
	file := "user_id,balance"
	for _, user := range credited {
		file += fmt.Sprintf("\n%s,%d", user, amount)
	}
	return &request{query: "ref=" + ref, body: file, decide: func() verdict {
		if len(where(credited, func(user string) bool { return w.reuses(credit{user, ref}, amount) })) > 0 {
			return answers("ref_reused")
		}
		type report struct{ Users, Points, Unchanged int }
		n := 0
		for _, user := range credited {
			if w.book(credit{user, ref}, amount) {
				n++
			}
		}
		return shows(ok, func() report { return report{n, n * amount, len(credited) - n} })
	}}
}

func checkIn(w *world) *request {
	by := w.someShopper()
	return &request{by: by, decide: func() verdict {
		w.book(credit{by.user, "today"}, checkInPoints)
		a := w.accounts[by.user]
		if a.checkedIn {
			return answers(ok)
		}
		a.checkedIn = true
		return answers(created)
	}}
}
