package drops

import (
	"net/http"
	"testing"

	"doorbuster/internal/ledger/entry"
)

func TestAnEntryPaysNoMoreThanItsUserAgreedTo(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "line", "points_cost": 30, `+later, 3)
	for _, user := range []string{"ann", "bob", "cat"} {
		d.Service().Post("/v1/users/"+user+"/points", `{"amount": 100, "ref": "`+user+`"}`).Want(http.StatusOK)
		d.For(user).Post(entries, `{"points_cost": 30}`).Want(http.StatusCreated)
	}
	d.edit(`{"points_cost": 70}`)
	d.For("dan").Post(entries, `{"points_cost": 30}`).Refused(http.StatusConflict, "price_changed")
	d.For("ann").Post(entries, `{"points_cost": 30}`).Want(http.StatusOK)
	d.For("cat").Post(entries, `{"points_cost": 80}`).Refused(http.StatusConflict, "price_changed")
	d.For("bob").Post(entries, `{"points_cost": 70}`).Want(http.StatusOK)
	d.edit(`{"points_cost": 60}`)

	d.reach("starts_at")
	d.await("bob", entry.Won)
	for _, user := range []string{"ann", "cat"} {
		if e := d.await(user, entry.Skipped); e.Reason != "price_changed" {
			t.Errorf("%s was skipped for %q", user, e.Reason)
		}
	}
	if left := d.count(`SELECT sum(balance) FROM point_balances`); left != 240 {
		t.Errorf("%d points are left", left)
	}
	d.wantCleanAudit()
}
