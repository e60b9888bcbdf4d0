package model

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

var guestMoves = []move{happens(40, signIn)}

// spellings has another form of each user id that is an address. It stands for the guest, and not for the shop's own user.
var spellings = map[string]string{"dee@gmail.com": "d.ee+news@googlemail.com", "eve@example.com": "eve+1@example.com"}

// guestRoutes are the drawn routes that a guest's token opens.
var guestRoutes = []string{"POST /v1/coupons/{id}/claims", "POST /v1/coupons/{id}/entries", "DELETE /v1/me/entries/{id}"}

var pinInMail = regexp.MustCompile(`\b\d{8}\b`)

// signIn gives a guest's token to a user who has none.
func signIn(w *world) {
	c := pick(w, where(w.coupons, func(c *coupon) bool { return c.Guests && c.live() })...)
	user := pick(w, where(users, func(user string) bool { return spellings[user] != "" && w.accounts[user].token == "" })...)
	if c == nil || user == "" {
		return
	}
	typed := pick(w, user, strings.ToUpper(spellings[user]))
	w.step(typed + " signs in as a guest")
	if _, err := w.site.DB.Pool.Exec(w.t.Context(), `DELETE FROM guest_sign_ins`); err != nil { // as if a day had passed since the last mail
		w.t.Fatal(err)
	}
	w.api.Anybody().Post("/v1/guests/sign-ins", object{"email": typed, "coupon_id": c.id, "proof": w.proof()}.String()).Want(http.StatusAccepted)
	mails := where(w.smtp.Mails(), func(m testbed.Mail) bool { return m.To == user && strings.Contains(m.Text, "#guest=") })
	pin := pinInMail.FindString(mails[len(mails)-1].Text)
	answer := w.api.Anybody().Post("/v1/guests/tokens", object{"email": typed, "pin": pin}.String()).Want(http.StatusOK)
	w.accounts[user].token, w.wereGuests[user] = rig.As[struct{ Token string }](answer).Token, true
}

func (w *world) asGuest(a *account) caller {
	return caller{user: a.user, address: pick(w, addresses...), guest: a}
}

// proof solves a challenge as the manual says.
func (w *world) proof() string {
	p := rig.As[struct {
		Algorithm, Challenge, Salt, Signature string
		Number                                int
	}](w.api.Anybody().Get("/v1/guests/challenge").Want(http.StatusOK))
	for {
		if sum := sha256.Sum256([]byte(p.Salt + strconv.Itoa(p.Number))); hex.EncodeToString(sum[:]) == p.Challenge {
			return base64.StdEncoding.EncodeToString([]byte(encode(p)))
		}
		p.Number++
	}
}

// verdict refuses a guest whose token does not open the route, and leaves the rest to the request.
func (r *request) verdict() verdict {
	switch {
	case r.by.isGuest() && r.by.guest.erased:
		return answers("unauthenticated")
	case r.by.isGuest() && !slices.Contains(guestRoutes, r.route):
		return answers("forbidden")
	default:
		return r.decide()
	}
}

// shownTo reports whether a caller may learn what their user id holds of the coupon.
func (c *coupon) shownTo(by caller) bool { return !by.isGuest() || c.hadGuests }

// standsFor returns the test of whether a member of a list means a user.
func standsFor(user string, asGuest bool) func(member string) bool {
	return func(member string) bool { return member == user || asGuest && member == spellings[user] }
}

// chargesGuests reports whether an edit would put a price on entries that guests may have made.
func (c *coupon) chargesGuests(next terms) bool {
	return c.hadGuests && len(c.line.entries) > 0 && c.PointsCost == 0 && next.PointsCost > 0
}

// checkMails fails if a mail has gone twice, or has shown a personal code to anybody but its holder.
func (w *world) checkMails() error {
	sent := map[string]bool{}
	for _, m := range w.smtp.Mails() {
		id, words := m.Header.Get("Message-ID"), strings.Fields(m.Text)
		if sent[id] {
			return fmt.Errorf("this mail went twice: %s", m.Text)
		}
		sent[id] = true
		if cl := first(w.claims, func(cl *claim) bool { return cl.shown && slices.Contains(words, cl.code) }); cl != nil && cl.holder.user != m.To {
			return fmt.Errorf("%s got the code of %s: %s", m.To, cl.holder.user, m.Text)
		}
	}
	return nil
}
