package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
)

func readTheMorningAfter(t *testing.T, browser context.Context) {
	site := rig.New(t)
	api := site.Serve()
	api.Sale("red", `"group": "colours"`, 300)
	api.Sale("blue", `"group": "colours"`, 5)
	rig.Crowd(300, 16, func(i int) rig.Answer { return api.For(fmt.Sprint("u", i)).Claim("red") })
	// The rush becomes one of 40 seconds, two hours ago.
	if _, err := site.DB.Pool.Exec(t.Context(), `UPDATE claims SET claimed_at = date_trunc('minute', now()) - interval '2 hours' +
		interval '40 s' * power(substr(user_id, 2)::int / 299.0, 3)`); err != nil {
		t.Fatal(err)
	}
	for i, takings := range []string{`1250, "currency": "EUR", "store": "<b>Mitte"`, `1500, "currency": "JPY"`, `150050, "currency": "IDR", "store": "Bali"`} {
		api.Service().Post("/v1/codes/redeem", fmt.Sprintf(`{"code": "RED-%d", "order_ref": "o-%[1]d", "amount": %s}`, i, takings)).Want(http.StatusOK)
	}

	console := ownersTab(t, browser, api)
	console.open("/admin/coupons/red")
	console.see("The whole sale", "Claims per second,", "Sold out in 40 s", "Standing claims 300")
	console.inspect("overview-whole-sale")
	api.Admin().Post("/v1/admin/coupons/red/batches?online=true", "LATE-1\n").Want(http.StatusCreated)
	api.For("late").Claim("red").Want(http.StatusCreated)
	console.see("Claims per minute,", "To the first sell-out", "First sold out in 40 s")

	console.click("Report")
	console.see("All claims 301", "€12.50", "¥1,500", "1,500.50", "<b>Mitte", "Restock", "Group colours")
	console.inspect("report-takings")
	console.click("blue")
	console.see("Nobody has claimed yet.")
}
