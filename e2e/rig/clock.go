package rig

import (
	"net/http"

	"doorbuster/internal/store"
)

// Reach lets a time of a coupon come, such as "starts_at". No edit brings one forward once there is an
// entry, so this stands in for the clock: it changes the stored time, and has an empty edit tell Redis.
func (a *API) Reach(db store.Querier, coupon, field string) {
	a.t.Helper()
	if _, err := db.Exec(a.t.Context(), `UPDATE coupons SET `+field+` = date_trunc('milliseconds', now()) WHERE id = $1`, coupon); err != nil {
		a.t.Fatal(err)
	}
	a.Admin().Patch("/v1/admin/coupons/"+coupon, `{}`).Want(http.StatusOK)
}
