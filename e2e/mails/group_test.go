package mails

import (
	"net/http"
	"testing"

	"doorbuster/internal/notify/mail"
)

func TestAWinnerGetsNoMailOfLosingTheGroupsOtherCoupon(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("left", `"group": "shoe"`, 1)
	s.Sale("right", `"group": "shoe", "mail": true, "allocation": "raffle", "starts_at": "2100-01-01T00:00:00Z"`, 1)
	s.For(ann).Post("/v1/coupons/right/entries", "").Want(http.StatusCreated)
	s.claim("left", ann)
	s.Reach(s.site.DB.Pool, "right", "starts_at")
	s.await(ann, mail.StatusDropped)
}
