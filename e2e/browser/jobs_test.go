package browser_test

import (
	"context"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
)

func runJobs(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	api := site.Serve()
	api.Sale("tea", "", 3)
	api.For("<b>ada</b>").Claim("tea").Want(http.StatusCreated)
	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\n<b>ada</b>\nbob\ncyd\n").Want(http.StatusCreated)
	b := ownersTab(t, chromium, api)
	b.open("/admin/coupons/tea/lists")
	preview := func(route string) {
		b.fill("What to do", route)
		b.fill("Audience", "gold")
		b.fill("Reason", "As promised")
		b.click("Preview")
	}

	preview("grants")
	b.see("Grant 2 units?", "Has a claim already: 1")
	b.doubleClick("Grant")
	b.see("Running", "0 of 3 users")
	b.click("Stop")
	b.click("Stop the job")
	b.see("Stopped")

	preview("grants")
	b.click("Grant")
	b.see("Running")
	site.Work()
	b.see("Done", "3 of 3 users", "2 granted")
	b.click("Who was passed over")
	b.see("<b>ada</b> Has a claim already")
	b.inspect("jobs")

	preview("cancellations")
	b.see("Cancel 3 claims?")
	b.click("Cancel them")
	b.see("3 cancelled, 0 withdrawn")
}
