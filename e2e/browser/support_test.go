package browser_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

// atConsole is the owner at the console, behind the shop's proxy.
func atConsole(t *testing.T, chromium context.Context, path string, prepare func(visit)) visit {
	v := newVisit(t, chromium, allowLocalHooks)
	prepare(v)
	v.open(path)
	v.signIn(rig.AdminKey)
	v.see("Signed in as owner")
	return v
}

func (v visit) giveReason(verb string) {
	v.fill("Reason", "Ticket 4711")
	v.click(verb)
}

// moveToOrder has the shop use the code for another order, behind the page's back.
func (v visit) moveToOrder(from, to string) {
	v.Service().Post("/v1/codes/rollback", `{"code": "TEA-0", "order_ref": "`+from+`"}`).Want(http.StatusOK)
	v.Service().Post("/v1/codes/redeem", `{"code": "TEA-0", "order_ref": "`+to+`"}`).Want(http.StatusOK)
}

func settleAComplaint(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	v.Sale("tea", `"valid_for_seconds": 600`, 5)
	v.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nada\n").Want(http.StatusCreated)
	v.For("ada").Claim("tea").Want(http.StatusCreated)
	v.Service().Post("/v1/codes/redeem", `{"code": "TEA-0", "order_ref": "A-1001"}`).Want(http.StatusOK)
	v.open("/admin/find/?user=ada")
	v.signIn(issue(v.API, "support").Key)
	v.see("User ada", "Audiences gold", "No: it has been used", "Redeemed Your shop A-1001")
	v.seeNo("TEA-0")

	v.lookUp("A-1001")
	v.seeNo("Audiences gold")
	v.click("Roll back")
	v.moveToOrder("A-1001", "A-1002")
	v.giveReason("Roll back")
	v.see("redeemed for another order")
	v.moveToOrder("A-1002", "A-1001")
	v.giveReason("Roll back")
	v.see("Rolled back the support A-1001 Ticket 4711", "Checkout would take it Yes")
	v.exec(`UPDATE claims SET valid_until = now()`)
	v.lookUp("tea 0")
	v.see("Code TEA-0", "Code expired", "No: it has expired")

	v.lookUp("ada ")
	v.see("Audiences gold")
	v.gate.once("POST .*/replace", v.gate.loseAnswer)
	v.click("Replace")
	v.giveReason("Replace")
	v.see("cannot be reached")
	v.click("Replace")
	v.see("It is in their wallet.", "In place of")
	v.click("Give a coupon")
	v.fill("Coupon", "tea")
	v.giveReason("Give it")
	v.seeNo("Give ada a coupon")
	v.click("Change points")
	v.fill("Points", "50")
	v.giveReason("Change")
	v.see("Balance 50 points")
	v.click("Cancel the claim")
	v.giveReason("Cancel the claim")
	v.see("Cancelled the support")
	v.inspect("find-user")
	if claims := v.wallet(); len(claims) != 3 {
		t.Errorf("ada has %+v", claims)
	}

	v.click("Action log")
	v.fill("What", "points")
	v.click("Filter")
	v.seeNo("claim.replace")
	v.see("+50 points: Ticket 4711")
}

func mendACode(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/find/?user=ada", func(v visit) {
		v.Sale("tea", `"valid_until": "2098-01-01T00:00:00Z"`, 5)
		v.For("ada").Claim("tea").Want(http.StatusCreated)
		v.Service().Post("/v1/codes/reserve", `{"code": "TEA-0", "order_ref": "A-1001"}`).Want(http.StatusOK)
		v.Admin().Delete("/v1/admin/coupons/tea").Want(http.StatusOK)
	})
	v.see("Reserved for A-1001", "No: an order has reserved it")
	v.click("End the reservation")
	v.giveReason("End the reservation")
	v.see("Released", "Checkout would take it Yes")

	v.open("/admin/coupons/tea/settings")
	v.click("Change the validity")
	v.fill("New end", "2020-01-01T10:00")
	v.click("Change")
	v.see("The validity is changed.")

	v.open("/admin/find/?user=ada")
	v.see("No: it has expired")
	v.click("Extend")
	v.fill("Valid until", "2099-01-01T10:00")
	v.giveReason("Extend")
	v.see("Extended", "Checkout would take it Yes")
}

func showOutages(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	postgres := testbed.Proxy(t, site.DB.Addr)
	api := site.Serve(func(s *app.Settings) { s.DatabaseURL = strings.Replace(s.DatabaseURL, site.DB.Addr, postgres.Addr, 1) })
	redis := testbed.Proxy(t, site.Redis.Addr)
	other := site.Serve(func(s *app.Settings) { s.RedisURL = strings.Replace(s.RedisURL, site.Redis.Addr, redis.Addr, 1) })
	api.Sale("soon", startsIn(time.Hour), 5)
	owner, colleague := ownersTab(t, chromium, api), ownersTab(t, chromium, other)
	owner.expectOutages()
	colleague.expectOutages()

	owner.open("/admin/coupons/soon")
	owner.see("No worker is running.", "Not ready for the sale", "5 online")
	owner.inspect("overview-not-ready")
	colleague.click("System")
	colleague.see("live workers: 0")
	site.Work()
	owner.see("Ready for the sale")
	owner.seeNo("No worker")
	colleague.see("live workers: 1")

	postgres.Cut()
	redis.Cut()
	owner.see("PostgreSQL is not answering. Winners keep their units, and get their codes once it is back.", "Not ready for the sale")
	colleague.click("Coupons")
	colleague.see("Redis is not answering. Nobody can claim", "This page could not be loaded")
	postgres.Mend()
	redis.Mend()
	owner.seeNo("PostgreSQL", "out of date")
	colleague.see("Every sale, and how much")
	colleague.seeNo("Redis")

	_, err := site.DB.Pool.Exec(t.Context(), `UPDATE installation SET state = 'stopped', cause = 'Redis has seen changes that it lacks', lost_after = now()`)
	owner.must(err)
	owner.see("Sales, checkout and ids are stopped", "Not ready for the sale")
	owner.inspect("overview-stopped")
	api.Admin().Post("/v1/admin/resume", `{"nothing_lost": true}`).Want(http.StatusOK)
	owner.see("Ready for the sale")
}
