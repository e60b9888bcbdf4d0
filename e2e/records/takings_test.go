package records_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/report"
)

func TestTakingsAreReportedAndExportedLessWhatWasUndone(t *testing.T) {
	api := rig.New(t).Serve()
	api.Sale("spring", `"hold_seconds": 600, "group": "seasons"`, 6)
	api.Sale("autumn", `"group": "seasons"`, 1)
	post := func(path, body string, args ...any) {
		t.Helper()
		api.Service().Post(path, fmt.Sprintf(body, args...)).Want(http.StatusOK)
	}
	var claims []string
	for i, payment := range []string{`"amount": 500, "currency": "EUR"`, `"amount": 700, "currency": "EUR"`, "", "", "", ""} {
		claims = append(claims, fmt.Sprint("/v1/claims/", win(api, "spring", fmt.Sprint("u", i)).ID))
		post(claims[i]+"/pay", "{%s}", payment)
	}
	redeem := func(code, order, takings string) {
		t.Helper()
		post("/v1/codes/redeem", `{"code": %q, "order_ref": %q, %s}`, code, order, takings)
	}
	post(claims[1]+"/cancel", "{}")
	redeem("SPRING-0", "a", `"amount": 9900, "currency": "EUR", "store": "Mitte"`)
	post("/v1/codes/rollback", `{"code": "SPRING-0", "order_ref": "a"}`)
	for range 2 {
		redeem("SPRING-0", "b", `"amount": 1205, "currency": "EUR", "store": "Mitte"`)
	}
	redeem("SPRING-2", "c", `"amount": 1500, "currency": "JPY", "store": "=Ginza"`)
	redeem("SPRING-3", "d", `"amount": 1500, "currency": "KWD"`)
	redeem("SPRING-4", "e", `"store": "Kiosk"`)
	redeem("SPRING-5", "f", `"amount": 0, "currency": "EUR", "store": "Mitte"`)
	redeem(win(api, "autumn", "ada").Code, "g", `"amount": 1, "currency": "EUR", "store": "Mitte"`)

	yen := report.Sum{Currency: "JPY", Orders: 1, Redeemed: 1500, Amount: 1500}
	dinars := report.Sum{Currency: "KWD", Decimals: 3, Orders: 1, Redeemed: 1500, Amount: 1500}
	want := report.Takings{
		ByCurrency: []report.Sum{{Currency: "EUR", Decimals: 2, Orders: 3, Paid: 1200, Redeemed: 11105, Undone: 10600, Amount: 1705}, yen, dinars},
		ByStore: []report.StoreSum{
			{Store: "Kiosk", Sum: report.Sum{Orders: 1}},
			{Store: "Mitte", Sum: report.Sum{Currency: "EUR", Decimals: 2, Orders: 2, Redeemed: 11105, Undone: 9900, Amount: 1205}},
			{Sum: report.Sum{Currency: "EUR", Decimals: 2, Orders: 1, Paid: 1200, Undone: 700, Amount: 500}},
			{Store: "=Ginza", Sum: yen},
			{Sum: dinars},
		},
	}
	equal(t, "the takings", reportOf(api, "spring").Takings, want)
	equal(t, "the takings as the group shows them", reportOf(api, "autumn").Group.Members[1].Takings, want.ByCurrency)

	rows := records(t, api.Admin().Get(coupons+"spring/claims?format=jsonl").Want(http.StatusOK).Body)
	for name, cells := range map[string][]any{
		"paid_amount": {500.0, nil, nil, nil, nil, nil}, "paid_currency": {"EUR", nil, nil, nil, nil, nil},
		"redeemed_amount": {1205.0, nil, 1500.0, 1500.0, nil, 0.0}, "redeemed_store": {"Mitte", nil, "=Ginza", nil, "Kiosk", "Mitte"},
	} {
		equal(t, name, column(rows, name), cells)
	}
	mentions(t, string(api.Admin().Get(coupons+"spring/claims?format=csv").Body), ",1500,JPY,'=Ginza,")

	printed := newShell(t, api.URL).run("report", "spring")
	t.Log("\n" + printed)
	mentions(t, strings.Join(strings.Fields(printed), " "),
		"all 3 12.00 EUR 111.05 EUR 106.00 EUR 17.05 EUR", `"Kiosk" 1 - - - -`, "SOLD OUT IN CLAIMED start", "THE WHOLE SALE, BY", "17.05 EUR, 1500 JPY, 1.500 KWD")

	api.Admin().Delete("/v1/admin/users/u0").Want(http.StatusOK)
	equal(t, "the takings after an erasure", reportOf(api, "spring").Takings, want)
}

func TestTheExportHasTheReservationsThatStand(t *testing.T) {
	site, api := serve(t)
	api.Sale("spring", "", 3)
	var vouchers []map[string]any
	for _, user := range []string{"ada", "bob"} {
		body := fmt.Sprintf(`{"code": %q, "order_ref": "cart-of-%s"}`, win(api, "spring", user).Code, user)
		vouchers = append(vouchers, rig.As[map[string]any](api.Service().Post("/v1/codes/reserve", body).Want(http.StatusOK)))
	}
	win(api, "spring", "cy")
	execute(t, site, `UPDATE claims SET reserved_until = now() WHERE user_id = 'bob'`)

	rows := records(t, api.Admin().Get(coupons+"spring/claims?format=jsonl").Want(http.StatusOK).Body)
	equal(t, "reserved_for", column(rows, "reserved_for"), []any{"cart-of-ada", nil, nil})
	until := column(rows, "reserved_until")
	equal(t, "reserved_until, to the second", fmt.Sprintf("%.19s", until[0]), fmt.Sprintf("%.19s", vouchers[0]["reserved_until"]))
	equal(t, "reserved_until after a lapse, and without a reservation", until[1:], []any{nil, nil})
}
