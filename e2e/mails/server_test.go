package mails

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/app"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/testbed"
)

func TestSupportSeesARefusalAndSendsTheMailAgain(t *testing.T) {
	s := newShop(t)
	s.smtp.Refuse()
	stop := s.site.Work()
	s.Sale("spring", `"mail": true`, 1)
	s.claim("spring", ann)
	refused := s.await(ann, mail.StatusRefused)
	if !strings.Contains(refused.Detail, "no such mailbox") || refused.Attempts != 1 || s.mailIsDown() {
		t.Errorf("got %+v", refused)
	}
	stop()
	s.smtp.Accept()
	again := rig.As[mail.Mail](s.resend(refused, "click").Want(http.StatusCreated))
	if repeat := rig.As[mail.Mail](s.resend(refused, "click").Want(http.StatusOK)); repeat.ID != again.ID || again.Key == refused.Key {
		t.Errorf("got %+v and %+v", again, repeat)
	}
	s.resend(refused, "another click").Refused(http.StatusConflict, "wrong_state")
	s.resend(mail.Mail{ID: 999}, "k").Refused(http.StatusNotFound, "not_found")
	s.site.Work()
	s.says(ann, "SPRING-0")
	if n := s.count(`SELECT count(*) FROM actions WHERE action = 'mail.resend'`); n != 1 {
		t.Errorf("the action log has %d lines", n)
	}
}

func TestAGreylistedMailIsTriedAgain(t *testing.T) {
	s := newShop(t)
	s.smtp.Greylist()
	s.site.Work()
	s.Sale("spring", `"mail": true`, 1)
	s.claim("spring", ann)
	if sent := s.await(ann, mail.StatusSent); sent.Attempts != 2 || sent.Detail != "" || len(s.smtp.Mails()) != 1 {
		t.Errorf("got %+v, and %d mails", sent, len(s.smtp.Mails()))
	}
}

func TestAServerThatHangsDelaysNothingElse(t *testing.T) {
	s := newShop(t)
	s.smtp.Hang()
	s.site.Work()
	s.Sale("spring", `"mail": true`, 2*mail.Couriers)
	for i := range 2 * mail.Couriers {
		s.claim("spring", fmt.Sprintf("u%d@example.com", i))
	}
	testbed.Eventually(t, "every courier hangs", func() bool { return s.count(`SELECT count(*) FROM mails WHERE attempts > 0`) == mail.Couriers })
	winner, loser := s.raffle("")
	s.await(loser, mail.StatusWaiting)
	s.smtp.Accept()
	s.says(winner, "DRAW-0")
}

func TestADeadServerShowsInHealthUntilItIsBack(t *testing.T) {
	s := newShop(t)
	link := testbed.Proxy(t, strings.TrimPrefix(s.smtp.URL, "smtp://"))
	through := func(s *app.Settings) { s.SmtpURL = "smtp://" + link.Addr }
	s.API = s.site.Serve(through)
	s.site.Work(through)
	server := func() doctor.Check {
		checks := rig.As[doctor.Report](s.Admin().Get("/v1/admin/doctor")).Checks
		return checks[slices.IndexFunc(checks, func(c doctor.Check) bool { return c.Name == "mail_server" })]
	}
	link.Cut()
	s.Sale("spring", `"mail": true`, 1)
	s.claim("spring", ann)
	testbed.Eventually(t, "health tells", s.mailIsDown)
	if check := server(); check.Status != doctor.Fail {
		t.Errorf("the doctor says %+v", check)
	}
	link.Mend()
	s.await(ann, mail.StatusSent)
	if check := server(); check.Status != doctor.Pass || s.mailIsDown() {
		t.Errorf("the doctor says %+v, or health still tells", check)
	}
}

func TestAMailThatTheServerMayHaveTakenIsNotSentTwice(t *testing.T) {
	s := newShop(t)
	link := testbed.Proxy(t, strings.TrimPrefix(s.smtp.URL, "smtp://"))
	s.site.Work(func(s *app.Settings) { s.SmtpURL = "smtp://" + link.Addr })
	s.smtp.Swallow()
	s.Sale("spring", `"mail": true`, 1)
	s.claim("spring", ann)
	s.smtp.Await(ann)
	link.Cut()
	s.await(ann, mail.StatusUnconfirmed)
	link.Mend()
	testbed.Eventually(t, "health learns that the server is back", func() bool { return !s.mailIsDown() })
	if n := len(s.smtp.Mails()); n != 1 {
		t.Errorf("it went %d times", n)
	}
}

func TestAWorkerThatDiesInMidSendRepeatsTheMessageID(t *testing.T) {
	s := newShop(t)
	s.smtp.Swallow()
	worker := s.site.StartWorker()
	s.Sale("spring", `"mail": true`, 1)
	s.claim("spring", ann)
	first := s.smtp.Await(ann)
	worker.Kill()
	s.smtp.Accept()
	s.count(`UPDATE mails SET next_at = now() RETURNING 1`) // the lease runs out
	s.site.Work()
	if second := s.smtp.Await(ann); second.Header.Get("Message-ID") != first.Header.Get("Message-ID") {
		t.Errorf("got %v and %v", first.Header, second.Header)
	}
}

func TestWorkersShareOneRateAndSendEachMailOnce(t *testing.T) {
	s := newShop(t)
	const winners = 60
	s.Sale("spring", `"mail": true, "shards": 4`, winners)
	for i := range winners {
		s.claim("spring", fmt.Sprintf("u%d@example.com", i))
	}
	for range 2 {
		s.site.Work(func(s *app.Settings) { s.MailRate = ratelimit.Rate{Count: 50, Per: time.Second} })
	}
	testbed.Eventually(t, "all are sent", func() bool { return s.count(`SELECT count(*) FROM mails WHERE status = 'sent'`) == winners })
	if n := len(s.smtp.Mails()); n != winners {
		t.Errorf("%d mails went", n)
	}
	if booked := s.count(`SELECT (extract(epoch FROM free_at - (SELECT min(created_at) FROM mails)) * 50)::int FROM mail_server`); booked < winners {
		t.Errorf("only %d turns were booked", booked)
	}
}
