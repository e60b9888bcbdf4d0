package restore

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/ledger"
)

func TestALostOrderIsRecoveredAsOne(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("gig", `"per_user_limit": 5, "hold_seconds": 600`, 10)
	dump := s.dump()
	order := func(key string, quantity, status int) ledger.Claim {
		body := fmt.Sprintf(`{"quantity": %d}`, quantity)
		return rig.As[ledger.Claim](s.For("ann").With("Idempotency-Key", key).Post("/v1/coupons/gig/claims", body).Want(status))
	}
	first, second := order("a", 3, http.StatusCreated), order("b", 2, http.StatusCreated)
	s.restore(dump)
	wantLosses(t, s.resume(""), resume.Loss{Coupon: "gig", Recovered: 5, Unpaid: 5})

	s.Service().Post(fmt.Sprint("/v1/claims/", first.Others[1].ID, "/pay"), "").Want(http.StatusOK)
	if again := order("a", 3, http.StatusOK); again.ID != first.ID || len(again.Others) != 2 || again.Status != ledger.Confirmed {
		t.Errorf("the paid order is %+v", again)
	}
	if again := order("b", 2, http.StatusOK); again.ID != second.ID || len(again.Others) != 1 || again.Status != ledger.Held {
		t.Errorf("the unpaid order is %+v", again)
	}
	s.WantSound("gig")
}
