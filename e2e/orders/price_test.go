package orders

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
)

func TestNobodyPaysAnotherPriceThanWasShown(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("mug", `"per_user_limit": 9, "points_cost": 30, "shards": 4`, 20)
	s.adjust("ann", 1000, "gift")
	ask := func(key, body string) rig.Answer {
		return s.For("ann").With("Idempotency-Key", key).Post("/v1/coupons/mug/claims", body)
	}
	ask("a", `{"points_cost": 30}`).Want(http.StatusCreated) // the API now has the terms in its cache
	for _, price := range []int64{0, 70} {
		s.Admin().Patch("/v1/admin/coupons/mug", fmt.Sprintf(`{"points_cost": %d}`, price)).Want(http.StatusOK)
		for _, body := range []string{`{"points_cost": 30}`, `{"points_cost": 30, "quantity": 2}`, `points_cost=30`} {
			refusal := rig.As[struct {
				Price *int64 `json:"points_cost"`
			}](ask("b", body).Refused(http.StatusConflict, "price_changed"))
			equal(t, "the price in the refusal", *refusal.Price, price)
		}
	}
	ask("a", `{"points_cost": 30}`).Want(http.StatusOK)
	for _, body := range []string{`{"points_cost": -1}`, `{"points_cost": 0.5}`, `{"points_cost": "free"}`, `{points_cost: 30}`} {
		ask("b", body).Refused(http.StatusUnprocessableEntity, "invalid")
	}
	s.wantBalance("ann", 970)
	ask("b", `{"points_cost": 70}`).Want(http.StatusCreated)
	ask("c", "").Want(http.StatusCreated)
	s.wantBalance("ann", 830)
	s.WantSound("mug")
}
