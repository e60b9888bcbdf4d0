package mails

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testbed/scanner"
)

func TestAWinnerGetsTheCodeAndTheOutboxDoesNot(t *testing.T) {
	s := newShop(t)
	s.site.Work(func(s *app.Settings) { s.TimeZone = "Europe/Berlin" })
	s.Sale("gift", `"mail": true, "valid_until": "2099-04-01T00:00:00+02:00", "image_url": "https://shop.example/gift.png",
		"use_url": "https://shop.example/discount/{code}"`, 0)
	s.Admin().Post("/v1/admin/coupons/gift/batches?online=true&column=code&keep=PIN", "code,PIN\nGIFT/1?A,473829\n").Want(http.StatusCreated)
	s.claim("gift", ann)
	got := s.says(ann, "“gift” is yours", "GIFT/1?A", "473829", "Valid until 31 March 2099", "https://shop.example/discount/GIFT%2F1%3FA", "/shop?coupon=gift")
	sent := s.await(ann, mail.StatusSent)
	if got.Header.Get("Message-ID") != "<"+sent.Key+"@shop.example>" || !strings.Contains(got.HTML, "https://shop.example/gift.png") {
		t.Errorf("got %v for %+v", got, sent)
	}
	_, embedded, _ := strings.Cut(got.HTML, "data:image/png;base64,")
	embedded, _, _ = strings.Cut(embedded, `"`)
	if picture, err := base64.StdEncoding.DecodeString(embedded); err != nil || scanner.Read(t, picture) != "GIFT/1?A" {
		t.Errorf("the QR code is not the code's: %v", err)
	}
	if s.count(`SELECT count(*) FROM mails m WHERE m::text LIKE '%GIFT%'`) > 0 {
		t.Error("the outbox holds the code")
	}
}

func TestAGuestIsWrittenToInTheirLanguage(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("spring", `"mail": true, "guests": true, "valid_until": "2099-04-01T00:00:00Z"`, 1)
	s.count(`INSERT INTO guests VALUES (erasure_digest('ann@example.com'), 'de', now()) RETURNING 1`)
	s.claim("spring", ann)
	s.says(ann, "„spring“ gehört Ihnen", "Gültig bis 31. März 2099")
	if mails := s.mails("Ann+news@example.com"); len(mails) != 1 {
		t.Errorf("another form of the address has %v", mails)
	}
}

func TestOnlyAddressesOfCouponsThatMailAreWrittenTo(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("quiet", "", 1)
	s.Sale("_rehearsal-1", `"mail": true`, 1)
	s.Sale("loud", `"mail": true`, 5)
	s.claim("quiet", bob)
	s.claim("_rehearsal-1", bob)
	for _, user := range []string{"bob", "bob@tenant", "samlp|corp|bob@example.com", ann} {
		s.claim("loud", user)
	}
	s.await(ann, mail.StatusSent)
	if n := s.count(`SELECT count(*) FROM mails`); n != 1 {
		t.Errorf("there are %d mails", n)
	}
}

func TestAnOrderIsToldOfItsDeadlineAndThenOfItsCodeOrItsExpiry(t *testing.T) {
	s := newShop(t)
	s.site.Work(func(s *app.Settings) { s.ShopPayURL = "https://shop.example/pay/{claim}" })
	s.Sale("tv", `"mail": true, "hold_seconds": 600`, 2)
	held := s.claim("tv", ann)
	if m := s.says(ann, "is reserved for you", held.ExpiresAt.UTC().Format("2 January 2006, 15:04 UTC"), fmt.Sprint("https://shop.example/pay/", held.ID)); strings.Contains(m.Text, "TV-") {
		t.Errorf("an unpaid order shows its code: %s", m.Text)
	}
	s.Service().Post(fmt.Sprintf("/v1/claims/%d/pay", held.ID), `{"order_ref": "o1"}`).Want(http.StatusOK)
	s.says(ann, "is yours", "TV-0")

	s.claim("tv", bob)
	s.says(bob, "is reserved for you")
	s.count(`UPDATE claims SET expires_at = now() WHERE status = 'held' RETURNING 1`)
	s.says(bob, "has expired")
}

func TestARaffleWithoutAnEndTellsItsLosersOnce(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	winner, loser := s.raffle("")
	s.says(winner, "You have won “draw”", "DRAW-0")
	s.says(loser, "No luck", "You keep your place")
	s.Admin().Delete("/v1/admin/coupons/draw").Want(http.StatusOK)
	testbed.Eventually(t, "the entry has lost, and the outbox has heard", func() bool {
		return s.count(`SELECT count(*) FROM entries, feed_cursors WHERE status = 'lost' AND reader = 'mail' AND position = (SELECT max(position) FROM feed)`) == 1
	})
	if n := s.count(`SELECT count(*) FROM mails`); n != 2 {
		t.Errorf("there are %d mails", n)
	}
}

func TestARaffleWithAnEndTellsItsLosersThen(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	winner, loser := s.raffle(`, "ends_at": "2101-01-01T00:00:00Z", "hold_seconds": 600`)
	s.says(winner, "You have won", "Pay by")
	s.Reach(s.site.DB.Pool, "draw", "ends_at")
	s.says(loser, "No luck", "The sale is over")
}

func TestNewsThatIsNoLongerTrueIsDropped(t *testing.T) {
	s := newShop(t)
	const cat, dan, eve = "cat@example.com", "dan@example.com", "eve@example.com"
	s.Sale("spring", `"mail": true`, 3)
	s.Sale("off", `"mail": true`, 1)
	cancelled, redeemed := s.claim("spring", ann), s.claim("spring", bob)
	s.claim("spring", cat)
	s.Sale("tv", `"mail": true, "hold_seconds": 600`, 1)
	s.claim("tv", eve)
	s.count(`UPDATE claims SET doubtful = true WHERE status = 'held' RETURNING 1`) // as a resume does
	s.claim("off", dan)
	stop := s.site.Work(func(s *app.Settings) { s.SmtpURL, s.MailFrom = "", "" })
	s.await(dan, mail.StatusWaiting)
	stop()
	s.count(`WITH aged AS (UPDATE mails SET next_at = now() - interval '1 hour') UPDATE mail_server SET free_at = now() - interval '1 hour' RETURNING 1`)
	if !s.mailIsDown() {
		t.Error("health says nothing of mails that no worker takes")
	}

	s.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", cancelled.ID), `{}`).Want(http.StatusOK)
	s.Service().Post("/v1/codes/redeem", fmt.Sprintf(`{"code": %q, "order_ref": "o1"}`, redeemed.Code)).Want(http.StatusOK)
	s.Admin().Delete("/v1/admin/users/" + cat).Want(http.StatusOK)
	s.Admin().Patch("/v1/admin/coupons/off", `{"mail": false}`).Want(http.StatusOK)
	s.site.Work()
	for _, user := range []string{ann, bob, dan, eve} {
		s.resend(s.await(user, mail.StatusDropped), "k").Refused(http.StatusConflict, "wrong_state")
	}
	if len(s.mails(cat)) > 0 || s.smtp.Tries() > 0 {
		t.Errorf("the erased user has %v, and the server got %v", s.mails(cat), s.smtp.Mails())
	}
}

func TestTheExportHasTheMailsAndTheRetentionRemovesThem(t *testing.T) {
	s := newShop(t)
	s.site.Work(func(s *app.Settings) { s.Retention = app.Days(time.Millisecond) })
	s.Sale("spring", `"mail": true`, 1)
	s.claim("spring", ann)
	s.await(ann, mail.StatusSent)
	if export := rig.As[struct{ Mails []mail.Mail }](s.Admin().Get("/v1/admin/users/" + ann + "/export").Want(http.StatusOK)); len(export.Mails) != 1 {
		t.Errorf("the export has %v", export.Mails)
	}
	s.Admin().Delete("/v1/admin/coupons/spring").Want(http.StatusOK)
	testbed.Eventually(t, "the mails are gone", func() bool { return s.count(`SELECT count(*) FROM mails`) == 0 })
}

func TestWithoutAMailServerTheFieldsAreRefusedByName(t *testing.T) {
	s := newShop(t)
	s.Sale("spring", `"mail": true`, 0)
	bare := s.site.Serve(func(s *app.Settings) { s.SmtpURL, s.MailFrom = "", "" })
	bare.Admin().Patch("/v1/admin/coupons/spring", `{"paused": true}`).Want(http.StatusOK)
	for field, answer := range map[string]rig.Answer{
		"guests": bare.Admin().Patch("/v1/admin/coupons/spring", `{"guests": true}`),
		"mail":   bare.Admin().Post("/v1/admin/coupons", `{"id": "copy", "copy_of": "spring"}`),
	} {
		got := rig.As[struct{ Field, Detail string }](answer.Refused(http.StatusUnprocessableEntity, "invalid"))
		if got.Field != field || !strings.Contains(got.Detail, "DOORBUSTER_SMTP_URL") {
			t.Errorf("%s: %+v", field, got)
		}
	}
}
