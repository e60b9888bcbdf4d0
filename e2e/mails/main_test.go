// Package mails tests what shoppers are told by mail, through a real SMTP server.
package mails

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const ann, bob = "ann@example.com", "bob@example.com"

// shop is an API with a mail server. A test starts the workers that it wants.
type shop struct {
	*rig.API
	t    *testing.T
	site *rig.Site
	smtp *testbed.SMTPServer
}

func newShop(t *testing.T) shop {
	t.Helper()
	t.Parallel()
	site := rig.New(t)
	smtp := site.Mail()
	return shop{API: site.Serve(), t: t, site: site, smtp: smtp}
}

func (s shop) claim(coupon, user string) ledger.Claim {
	s.t.Helper()
	return rig.As[ledger.Claim](s.For(user).Claim(coupon).Want(http.StatusCreated))
}

func (s shop) mails(user string) []mail.Mail {
	s.t.Helper()
	return rig.As[page.Page[mail.Mail]](s.Admin().Get("/v1/admin/users/" + user + "/mails").Want(http.StatusOK)).Items
}

// await returns a user's newest mail, once it has a status.
func (s shop) await(user string, status mail.Status) (newest mail.Mail) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprintf("the mail to %s is %s", user, status), func() bool {
		if mails := s.mails(user); len(mails) > 0 {
			newest = mails[0]
		}
		return newest.Status == status
	})
	return newest
}

func (s shop) resend(m mail.Mail, key string) rig.Answer {
	return s.Admin().With("Idempotency-Key", key).Post(fmt.Sprintf("/v1/admin/mails/%d/resend", m.ID), `{"reason": "it never came"}`)
}

func (s shop) mailIsDown() bool {
	troubles := rig.As[doctor.Health](s.Admin().Get("/v1/admin/health").Want(http.StatusOK)).Troubles
	return slices.ContainsFunc(troubles, func(t doctor.Trouble) bool { return t.Code == "mail_down" })
}

func (s shop) count(sql string) (n int) {
	s.t.Helper()
	if err := s.site.DB.Pool.QueryRow(s.t.Context(), sql).Scan(&n); err != nil {
		s.t.Fatal(err)
	}
	return n
}

// says takes the next mail to a user, whose text and HTML must both have each of the parts.
func (s shop) says(user string, parts ...string) testbed.Mail {
	s.t.Helper()
	m := s.smtp.Await(user)
	for _, part := range parts {
		if !strings.Contains(m.Text, part) || !strings.Contains(m.HTML, part) {
			s.t.Errorf("the mail lacks %q:\n%s\n%s", part, m.Text, m.HTML)
		}
	}
	return m
}

// enterBoth makes a raffle named draw, and enters Ann and Bob.
func (s shop) enterBoth(fields string, units int) {
	s.t.Helper()
	s.Sale("draw", `"mail": true, "allocation": "raffle", "starts_at": "2100-01-01T00:00:00Z"`+fields, units)
	for _, user := range []string{ann, bob} {
		s.For(user).Post("/v1/coupons/draw/entries", "").Want(http.StatusCreated)
	}
}

// raffle makes a raffle of one unit, enters Ann and Bob, has it drawn, and returns who won and who did not.
func (s shop) raffle(fields string) (winner, loser string) {
	s.t.Helper()
	s.enterBoth(fields, 1)
	s.Reach(s.site.DB.Pool, "draw", "starts_at")
	testbed.Eventually(s.t, "the draw", func() bool { return s.count(`SELECT count(*) FROM lines WHERE told = 2`) == 1 })
	if s.count(`SELECT count(*) FROM claims WHERE user_id = 'ann@example.com'`) == 1 {
		return ann, bob
	}
	return bob, ann
}
