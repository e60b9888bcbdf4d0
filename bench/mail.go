package main

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"doorbuster/internal/kit/mailsink"
)

const (
	mailedWinners = 10_000
	// A sale is measured beside mail at these two rates.
	defaultMail, fastMail = "10/s", "100/s"
)

// measureMail has 10,000 winners' mails wait, measures a sale with and without them going out, and then sends the rest at once.
func measureMail(s *site) {
	var caught atomic.Int64
	listener := must(new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0"))
	s.onClose(mailsink.Sink{Catch: func(mailsink.Mail) error {
		caught.Add(1)
		return nil
	}}.Serve(listener))
	mailing := func(rate string) []string {
		return []string{
			"DOORBUSTER_SMTP_URL=smtp://" + listener.Addr().String(), "DOORBUSTER_MAIL_FROM=deals@shop.example",
			"DOORBUSTER_PUBLIC_URL=https://deals.shop.example", "DOORBUSTER_MAIL_RATE=" + rate,
		}
	}
	s.env = mailing(defaultMail)
	s.restartAPI()
	s.sale("drop", `, "mail": true, "use_url": "https://shop.example/discount/{code}"`, mailedWinners)
	s.sale("sale", "", 3**rounds*httpClaims)
	s.rest()
	winners := s.newShoppers(mailedWinners)
	for i := range winners {
		winners[i].id += "@example.com"
	}
	won := s.send(load{to: s.api, coupon: "drop", shoppers: winners, service: true}).count(http.StatusCreated)
	require(won == mailedWinners, "%d of %d won", won, mailedWinners)

	sellWith := func(env []string) func() float64 {
		return func() float64 {
			s.env = env
			defer s.start("worker").stop()
			return s.winRate(load{to: s.api, coupon: "sale", service: true}, httpClaims)()
		}
	}
	r := alternate(sellWith(nil), sellWith(mailing(defaultMail)), sellWith(mailing(fastMail)))
	require(caught.Load() > 0 && caught.Load() < mailedWinners, "%d mails went beside the sale", caught.Load())
	compare("claims/s while 10,000 winners' mails go out at the default "+defaultMail, r[1], "no mail", r[0], atLeast(0.9))
	compare("the same at "+fastMail, r[2], "no mail", r[0], target{})
	note("the mails that went beside those sales", float64(caught.Load()))

	s.env = mailing("off")
	s.sendRest(&caught)
}

// sendRest has a new worker empty the outbox, and ends the run unless each winner got exactly one mail.
func (s *site) sendRest(caught *atomic.Int64) {
	worker := s.start("worker")
	rest, began, samples := int(mailedWinners-caught.Load()), time.Now(), s.watchMemory(worker)
	for ; caught.Load() < mailedWinners; time.Sleep(10 * time.Millisecond) {
		require(time.Since(began) < 5*time.Minute && s.ctx.Err() == nil, "only %d mails went", caught.Load())
	}
	took, memory := time.Since(began), samples()
	worker.stop()
	var sent int64
	check(s.db.QueryRow(s.ctx, `SELECT count(*) FROM mails WHERE status = 'sent'`).Scan(&sent))
	require(sent == mailedWinners && caught.Load() == sent, "%d mails were sent, and %d caught", sent, caught.Load())
	note(fmt.Sprintf("mails/s with no rate, for the other %d", rest), rate(rest, took))
	half := len(memory) / 2
	compare("the worker's peak memory over the second half of them, MB", slices.Max(memory[half:]), "first half", slices.Max(memory[:half+1]), atMost(1.2))
}
