package model

import (
	"net/http"
	"slices"
	"strings"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

var jobMoves = []move{
	calls(8, "POST /v1/admin/coupons/{id}/grants", grantToList),
	calls(6, "POST /v1/admin/coupons/{id}/cancellations", cancelForList),
}

// jobView is what a job has done, or in a dry run would do.
type jobView struct {
	users, claims, entries int
	passedOver             string
}

func (v *jobView) passOver(user, reason string) { v.passedOver += user + " " + reason + "; " }

type jobBody struct {
	ID, Status             string
	Users, Claims, Entries int
	PassedOver             struct {
		Items []struct {
			User   string `json:"user_id"`
			Reason string
		}
	} `json:"passed_over"`
}

// endOfJob returns the job that an answer names, once the worker is done with it.
func (w *world) endOfJob(a rig.Answer) jobView {
	job := rig.As[jobBody](a)
	testbed.Eventually(w.t, "a job is done", func() bool {
		if job.Status == "running" {
			job = rig.As[jobBody](w.api.Admin().Get("/v1/admin/jobs/" + job.ID).Want(http.StatusOK))
		}
		return job.Status != "running"
	})
	v := jobView{users: job.Users, claims: job.Claims, entries: job.Entries}
	for _, one := range job.PassedOver.Items {
		reason := strings.NewReplacer("redeemed", "in use", "reserved", "in use").Replace(one.Reason) // a user may have one claim of each
		v.passOver(one.User, reason)
	}
	return v
}

// jobFor makes the request for a job. plan says what the job does for some users, and returns the function that does it in the model.
func (w *world) jobFor(c *coupon, list string, plan func(users []string) (jobView, refusals, func())) *request {
	r := &request{args: []string{c.id}, key: w.name("key"), body: object{"audience": list, "reason": why}.String()}
	if w.oneIn(4) {
		r.query = "dry_run=true"
	}
	var got jobView
	r.outcome = func(a rig.Answer) outcome { // the 202 has been followed, and so reads as a 200
		if a.Status == http.StatusOK {
			got = w.endOfJob(a)
		}
		return outcomeOf(a)
	}
	var made bool
	r.decide = func() verdict {
		if made {
			return answers(ok)
		}
		want, no, carryOut := plan(w.usersOfList(c, list))
		if no.and(refusals{"invalid": w.lists[list] == nil}).apply() {
			return no.verdict()
		}
		if made = r.query == ""; made {
			carryOut()
		}
		return verdict{[]outcome{ok}, func(rig.Answer) error { return same("the job", got, want) }}
	}
	return r
}

// usersOfList takes each spelling of an address for its guest, if the coupon admits guests.
func (s *shop) usersOfList(c *coupon, id string) (meant []string) {
	if s.lists[id] == nil {
		return nil
	}
	for _, member := range s.lists[id].members {
		if i := slices.IndexFunc(users, func(user string) bool { return spellings[user] == member }); c.Guests && i >= 0 {
			member = users[i]
		}
		meant = append(meant, member)
	}
	slices.Sort(meant)
	return slices.Compact(meant)
}

func (s *shop) standingOf(c *coupon, user string) []*claim {
	return where(c.claims, func(cl *claim) bool { return cl.holder == s.accounts[user] && cl.stands() })
}

func (c *coupon) unitsOnSale() (units int) {
	for _, b := range c.onSale() {
		units += c.left(b)
	}
	if c.Rounds != nil {
		units = max(0, min(units, c.Rounds.Units*c.roundsSoFar()-c.claimed()))
	}
	return units
}

func (w *world) someList() string {
	return aim(w, listIDs, func(id string) bool { return w.lists[id] != nil })
}

func grantToList(w *world) *request {
	c, list := w.someCoupon(func(c *coupon) bool { return !c.soldOut() }), w.someList()
	if c == nil || list == "" {
		return nil
	}
	// The model has no account for a spelling, which on a coupon without guests is a user of its own.
	namesStranger := func() bool {
		return slices.ContainsFunc(w.usersOfList(c, list), func(user string) bool { return w.accounts[user] == nil })
	}
	if namesStranger() {
		return nil
	}
	r := w.jobFor(c, list, func(users []string) (jobView, refusals, func()) {
		v, served := jobView{users: len(users)}, []string{}
		for _, user := range users {
			switch {
			case len(w.standingOf(c, user)) > 0 || c.claimedBeforeErasure(user):
				v.passOver(user, "has_claim")
			case w.choseAnotherOfGroup(c, user):
				v.passOver(user, "other_of_group")
			default:
				v.claims, served = v.claims+1, append(served, user)
			}
		}
		no := refusals{"sold_out": v.claims > c.unitsOnSale(), "wrong_state": c.archived, "expired": c.ValidUntil.come()}
		return v, no, func() {
			for _, user := range served {
				w.give(c, w.accounts[user], 0).byJob = true
			}
		}
	})
	decide := r.decide
	r.decide = func() verdict {
		if namesStranger() { // the list or the coupon has changed since the request was first sent
			r.body = object{"audience": list}.String()
		}
		if !strings.Contains(r.body, why) {
			return answers("invalid")
		}
		return decide()
	}
	return r
}

func cancelForList(w *world) *request {
	// Among several units that come back at once, the line's order of service would depend on a race.
	c, list := w.someCoupon(func(c *coupon) bool { return len(c.claims)+len(c.line.entries) > 0 }), w.someList()
	if c == nil || list == "" || len(c.line.waiting()) > 0 && len(where(c.claims, is(held, confirmed))) > 1 {
		return nil
	}
	return w.jobFor(c, list, func(users []string) (jobView, refusals, func()) {
		v := jobView{users: len(users)}
		var claims []*claim
		var entries []*entry
		for _, user := range users {
			own, e := w.standingOf(c, user), c.line.entryOf(w.accounts[user])
			free := where(own, func(cl *claim) bool { return !cl.cancelRefusals("").apply() })
			waits := e != nil && e.waits()
			if claims = append(claims, free...); waits {
				entries = append(entries, e)
			}
			if len(free) < len(own) {
				v.passOver(user, "in use")
			} else if len(own) == 0 && !waits {
				v.passOver(user, "no_claim")
			}
		}
		v.claims, v.entries = len(claims), len(entries)
		return v, refusals{}, func() {
			for _, e := range entries {
				e.status = withdrawn
			}
			for _, cl := range claims {
				cl.cancel()
			}
		}
	})
}
