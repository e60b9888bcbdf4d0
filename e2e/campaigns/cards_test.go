package campaigns

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/testbed"
)

func TestClaimCarriesTheEarliestValidUntil(t *testing.T) {
	s := newShop(t)
	heard := make(chan string, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer receiver.Close()
	s.Admin().Post("/v1/admin/webhooks", `{"url": "`+receiver.URL+`", "events": ["claim.confirmed"]}`).Want(http.StatusCreated)
	s.Sale("brief", `"valid_for_seconds": 1, "valid_until": "2999-01-01T00:00:00Z"`, 3)
	c := s.win("ann", "brief")
	until := fmt.Sprintf(`"valid_until":%q`, c.ClaimedAt.Add(time.Second).Format(time.RFC3339Nano))
	wantText(t, s.For("ann").Claim("brief"), until)
	wantText(t, s.For("ann").Get("/v1/me/claims"), until)
	wantText(t, s.Anybody().Get("/v1/coupons/brief"), `"valid_until":"2999-`, `"valid_for_seconds":1`)

	s.Admin().Patch(coupons+"brief", `{"valid_for_seconds": null}`).Want(http.StatusOK) // the claim keeps the terms that it was made under
	wantText(t, s.Admin().Get(coupons+"brief/claims?format=jsonl"), until)
	s.site.Work(rig.AllowLocalWebhooks)
	if event := <-heard; !strings.Contains(event, until) {
		t.Errorf("the shop heard %s", event)
	}
	time.Sleep(time.Until(c.ValidUntil))
	s.checkout("redeem", c.Code, "ann", "o").Refused(http.StatusConflict, "expired")
}

func TestGiftCardsKeepTheirPINsAsSecretAsTheirCodes(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("cards", `"hold_seconds": 60`, 0)
	const file = "code;pin;expires;note\nOLD;0001;01.02.2020;x\nA1;0042;01.02.2999;x\nB2;7;;x\n"
	upload := func(query string) rig.Answer { return s.Admin().Post(coupons+"cards/batches?online=true&"+query, file) }
	wantText(t, upload("dry_run=true"), `"ignored_columns":["pin","expires","note"]`)
	wantText(t, upload("expires_column=expires").Refused(http.StatusUnprocessableEntity, "invalid"), "date_order")
	report := upload("keep=pin&expires_column=expires&date_order=dmy&time_zone=Europe/Berlin&accept=pin_lengths").Want(http.StatusCreated)
	wantText(t, report, `"added":2,"duplicates":0,"expired":1`, `"ignored_columns":["note"]`, `"code":"OLD","why":"expired`, "PINs of another length")

	held := s.win("ann", "cards")
	if held.Details != nil || held.ValidUntil.Format(time.RFC3339) != "2999-02-01T23:00:00Z" {
		t.Errorf("the order is %+v", held)
	}
	const pin = `{"pin":"0042"}`
	wantText(t, s.Service().Post(fmt.Sprintf("/v1/claims/%d/pay", held.ID), "{}"), pin)
	editor := s.Bearer(rig.As[admin.Key](s.Admin().Post("/v1/admin/keys", `{"name": "e", "role": "editor"}`)).Secret)
	for _, a := range []rig.Answer{s.For("ann").Claim("cards"), s.For("ann").Get("/v1/me/claims"), s.checkout("check", "A1", "ann", "")} {
		wantText(t, a, pin)
	}
	for _, path := range []string{"coupons/cards/claims", "coupons/cards/claims?format=jsonl", "users/ann/claims"} {
		path = "/v1/admin/" + path
		wantText(t, s.Admin().Get(path), pin)
		if a := editor.Get(path).Want(http.StatusOK); strings.Contains(string(a.Body), `"pin"`) {
			t.Error(a)
		}
	}
	if a := editor.Post("/v1/admin/codes/lookup", `{"code": "A1"}`).Want(http.StatusOK); strings.Contains(string(a.Body), `"pin"`) {
		t.Error(a)
	}
	s.Admin().Patch(coupons+"cards", `{"hold_seconds": 0}`).Want(http.StatusOK)
	if c := s.win("bob", "cards"); c.Details["pin"] != "7" || c.Status != ledger.Confirmed || !c.ValidUntil.IsZero() {
		t.Errorf("the card is %+v", c)
	}
}

func TestCodesLeaveTheSaleAsTheyExpire(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("cards", `"hold_seconds": 60`, 0)
	soon := time.Now().Add(4 * time.Second).Truncate(time.Second)
	file := strings.ReplaceAll("code,until\nA,SOON\nB,SOON\nC,SOON\nD,2999-01-01\nE,2999-01-01\n", "SOON", soon.Format(time.RFC3339))
	batch := rig.As[coupon.Report](s.Admin().Post(coupons+"cards/batches?online=true&expires_column=until", file).Want(http.StatusCreated))
	paid, unpaid := s.win("ann", "cards"), s.win("bob", "cards")
	s.Service().Post(fmt.Sprintf("/v1/claims/%d/pay", paid.ID), "{}").Want(http.StatusOK)
	s.Admin().Patch(coupons+"cards", `{"hold_seconds": 0}`).Want(http.StatusOK)
	time.Sleep(time.Until(soon))

	testbed.Eventually(t, "a fresh code is sold", func() bool { return rig.As[struct{ Code string }](s.For("eve").Claim("cards")).Code == "D" })
	s.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", unpaid.ID), "{}").Want(http.StatusOK)
	if v := rig.As[order.Voucher](s.checkout("check", "A", "ann", "")); v.Redeemable || len(s.Ledger("cards")) != 3 {
		t.Errorf("the expired code is %+v, in the ledger %+v", v, s.Ledger("cards"))
	}
	s.Admin().Post(coupons+"cards/restock", "").Want(http.StatusOK)
	if got := s.View("cards").Stock; got.Expired != 2 || got.Offline != 2 || got.SetAside != 0 || got.Available != 1 {
		t.Errorf("the stock is %+v", got)
	}
	s.wantAudit("cards")

	// The ledger has the last word.
	s.exec(`UPDATE codes SET valid_until = now() - interval '1 day' WHERE code = 'E'`)
	s.For("late").Claim("cards").Refused(http.StatusConflict, "sold_out")
	wantText(t, s.Admin().Delete(fmt.Sprint(coupons, "cards/batches/", *batch.ID)), `"deleted":3,"kept":2`)
}
