package mails

import (
	"net/http"
	"testing"

	"doorbuster/internal/testbed"
)

// awaitWithheld returns once the outbox has heard that the draw has no stock, and has written to no loser.
func (s shop) awaitWithheld() {
	s.t.Helper()
	testbed.Eventually(s.t, "the outbox has heard", func() bool {
		return s.count(`SELECT count(*) FROM lines, feed_cursors WHERE told = 2 AND reader = 'mail' AND position = (SELECT max(position) FROM feed)`) == 1
	})
	if n := s.count(`SELECT count(*) FROM mails WHERE kind = 'lost'`); n > 0 {
		s.t.Fatalf("%d losers have a mail already", n)
	}
}

func TestLosersHearOnceARaffleThatSoldOutLosesItsEnd(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	_, loser := s.raffle(`, "ends_at": "2101-01-01T00:00:00Z"`)
	s.awaitWithheld()
	s.Admin().Patch("/v1/admin/coupons/draw", `{"ends_at": null}`).Want(http.StatusOK)
	s.says(loser, "No luck", "You keep your place")
	testbed.Eventually(t, "every reader has the whole feed", func() bool {
		return s.count(`SELECT count(*) FROM feed_cursors WHERE position < (SELECT max(position) FROM feed)`) == 0
	})
	if n := s.count(`SELECT count(*) FROM notices WHERE user_id = '` + loser + `'`); n != 1 {
		t.Errorf("the loser has %d notices", n)
	}
}

func TestARaffleThatNeverHadStockTellsItsLosersAndALateWinner(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.enterBoth("", 0)
	s.Reach(s.site.DB.Pool, "draw", "starts_at")
	for _, user := range []string{ann, bob} {
		s.says(user, "No luck", "You keep your place")
	}
	s.Admin().Post("/v1/admin/coupons/draw/batches?online=true", "LATE-1\n").Want(http.StatusCreated)
	s.awaitMails(1, `kind = 'won' AND status = 'sent'`)
	if mails := s.smtp.Mails(); len(mails) != 3 {
		t.Errorf("got %v", mails)
	}
}

func TestARaffleThatNeverHadStockTellsItsLosersAtItsEnd(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.enterBoth(`, "ends_at": "2101-01-01T00:00:00Z"`, 0)
	s.Reach(s.site.DB.Pool, "draw", "starts_at")
	s.awaitWithheld()
	s.Reach(s.site.DB.Pool, "draw", "ends_at")
	for _, user := range []string{ann, bob} {
		s.says(user, "No luck")
	}
}

func TestASkippedEntryIsTold(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.enterBoth(`, "points_cost": 10`, 1)
	s.Reach(s.site.DB.Pool, "draw", "starts_at")
	s.says(ann, "No luck", "had to be passed on")
}
