package mails

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestOrderOfSeveralUnitsIsOnePieceOfNews(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("gig", `"mail": true, "per_user_limit": 3, "hold_seconds": 600`, 6)
	order := func(user string) ledger.Claim {
		held := rig.As[ledger.Claim](s.For(user).With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 3}`).Want(http.StatusCreated))
		s.says(user, "is reserved for you", "Quantity: 3", fmt.Sprint("Order number ", held.ID))
		return held
	}
	paid, unpaid := order(ann), order(bob)
	s.Service().Post(fmt.Sprint("/v1/claims/", paid.Others[1].ID, "/pay"), "").Want(http.StatusOK)
	s.says(ann, "Here are your codes", "GIG-0", "GIG-1", "GIG-2", fmt.Sprint("Order number ", paid.ID))

	s.count(fmt.Sprintf(`WITH due AS (UPDATE claims SET expires_at = now() WHERE order_id = %d RETURNING id) SELECT count(*) FROM due`, unpaid.ID))
	s.says(bob, "has expired")
	testbed.Eventually(t, "Bob has a notice", func() bool { return s.count(`SELECT count(*) FROM notices`) > 0 })
	if mails, notices := s.count(`SELECT count(*) FROM mails`), s.count(`SELECT count(*) FROM notices`); mails != 4 || notices != 1 {
		t.Errorf("got %d mails and %d notices, want 4 and 1", mails, notices)
	}
}
