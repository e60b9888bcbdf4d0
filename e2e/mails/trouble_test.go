package mails

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/testbed"
)

// winners has n users claim a new coupon.
func (s shop) winners(coupon string, n int) {
	s.t.Helper()
	s.Sale(coupon, `"mail": true`, n)
	for i := range n {
		s.claim(coupon, fmt.Sprintf("u%d@example.com", i))
	}
}

func (s shop) awaitMails(n int, condition string) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprintf("%d mails have %s", n, condition), func() bool { return s.count(`SELECT count(*) FROM mails WHERE `+condition) == n })
}

func TestTenRefusalsInARowShowInHealth(t *testing.T) {
	s := newShop(t)
	s.smtp.Refuse()
	s.site.Work()
	s.winners("nine", 9)
	if s.awaitMails(9, `status = 'refused'`); s.mailIsDown() {
		t.Error("health tells of nine refusals")
	}
	s.winners("tenth", 1)
	testbed.Eventually(t, "health tells", s.mailIsDown)
	s.smtp.Accept()
	s.winners("taken", 1)
	testbed.Eventually(t, "health is content", func() bool { return !s.mailIsDown() })
}

func TestAServerThatDefersEveryMailShowsInHealthAndTheMailsAreGivenUp(t *testing.T) {
	s := newShop(t)
	s.smtp.Defer()
	s.site.Work()
	s.winners("spring", 3)
	if s.awaitMails(3, `detail LIKE '%quota%'`); s.mailIsDown() {
		t.Error("health tells of what may be greylisting")
	}
	s.count(`UPDATE mail_server SET deferring_since = deferring_since - interval '11 minutes' RETURNING 1`)
	if !s.mailIsDown() {
		t.Error("health says nothing")
	}
	s.count(`UPDATE mails SET created_at = now() - interval '73 hours', next_at = now() RETURNING 1`)
	s.awaitMails(3, `status = 'failed'`)
	s.smtp.Accept()
	s.winners("taken", 1)
	testbed.Eventually(t, "health is content", func() bool { return !s.mailIsDown() })
}

func TestASessionThatTheServerEndsIsNoOutage(t *testing.T) {
	s := newShop(t)
	s.smtp.CloseAt(mail.Couriers + 1)
	s.winners("spring", 3*mail.Couriers)
	s.site.Work()
	s.awaitMails(3*mail.Couriers, `status = 'sent'`)
	if n := len(s.smtp.Mails()); n != 3*mail.Couriers || s.count(`SELECT count(*) FROM mails WHERE attempts = 2`) != 1 {
		t.Errorf("%d mails went, in %d tries", n, s.smtp.Tries())
	}
}

func TestAReservationIsNoNews(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.winners("spring", 1)
	s.awaitMails(1, `status = 'sent'`)
	var code string
	for _, c := range rig.As[struct{ Items []struct{ Code string } }](s.For("u0@example.com").Get("/v1/me/claims")).Items {
		code = c.Code
	}
	s.Service().Post("/v1/codes/reserve", fmt.Sprintf(`{"code": %q, "order_ref": "one"}`, code)).Want(http.StatusOK)
	s.winners("summer", 1)
	s.awaitMails(1, `coupon_id = 'summer'`)
	if n := s.count(`SELECT count(*) FROM mails`); n != 2 {
		t.Errorf("%d mails were written", n)
	}
}
