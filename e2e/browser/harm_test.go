package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"doorbuster/e2e/rig"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/testbed"
)

func clickTwice(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/tv/stock", func(v visit) {
		v.Sale("tv", `"hold_seconds": 600`, 3)
		v.Sale("soon", startsIn(time.Hour), 1)
	})
	order := rig.As[ledger.Claim](v.For("ada").Claim("tv").Want(http.StatusCreated))
	v.doubleClick("Pause the sale")
	v.doubleClick("Take offline")
	v.see("Resume the sale", "Put online")
	if view := v.View("tv"); !view.Paused || view.Stock.Available != 0 {
		t.Errorf("after two double clicks the coupon is %+v", view)
	}

	v.click("Delete")
	v.see("Cancel its unpaid orders", "1 order just now")
	v.click("Delete")
	v.see("1 unpaid order cancelled.")
	v.Service().Post(fmt.Sprint("/v1/claims/", order.ID, "/pay"), "{}").Refused(http.StatusConflict, "wrong_state")

	v.open("/admin/coupons/soon")
	v.click("Pause the sale")
	v.see("Will not open", "Not ready for the sale")
	v.seeNo("Upcoming")

	// An older tab has the token of an older session.
	v.run(`document.forms[0].elements.csrf.value = "older", true`)
	v.click("Sign out")
	v.see("Sign in to the console")
}

func keepTyping(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/tea/settings", func(v visit) {
		v.Sale("tea", "", 3)
		v.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nada\n").Want(http.StatusCreated)
	})
	v.unfold("Who may claim")
	v.fill("Audience gold", "any_of")
	v.fill("Name", "Green tea")
	v.click("Pause the sale")
	v.see("Resume the sale")
	v.click("Overview")
	v.edit("tea", `"name": "Black tea", "points_cost": 7`)
	v.see("7 points", "Black tea")
	v.click("Settings")
	v.see("Not saved yet")
	v.click("Save changes")
	v.seeBeside("Name", "A colleague has just changed this to “Black tea”")
	v.wantValue("Name", "Green tea")
	v.inspect("settings-conflict")
	v.edit("tea", `"description": "Loose leaves"`)
	release := make(chan struct{})
	v.gate.once("PATCH ", v.gate.answerAfter(release))
	v.click("Save changes")
	testbed.Eventually(t, "the edit is made", func() bool { return v.View("tea").Name == "Green tea" })
	v.fill("Picture", "typed meanwhile")
	close(release)
	v.see("Saved.", "Not saved yet")
	v.wantValue("Picture", "typed meanwhile")
	v.click("Discard")
	v.seeNo("Not saved yet")
	if c := v.View("tea"); c.Name != "Green tea" || c.Description != "Loose leaves" || c.PointsCost != 7 || !c.Paused || c.Audience == nil {
		t.Errorf("the coupon is %+v", c)
	}
	v.click("Overview")
	v.see("In one of these audiences gold")
}

func storeWhatIsShown(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/tea/stock", func(v visit) {
		v.Sale("tea", "", 0)
		v.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nada\n").Want(http.StatusCreated)
	})
	v.drop("茶 (1).csv", "left,right\nFIRST-1,SECOND-1\nFIRST-2,SECOND-2\n")
	v.see("Which column holds the codes?")
	v.fill("Column to read", "1")
	v.click("Check again")
	v.see("Add 2 codes")
	v.fill("Column to read", "2")
	v.seeNo("Add 2 codes")
	v.click("Pause the sale")
	v.see("Resume the sale")
	v.click("Check again")
	v.click("Put it online at once")
	v.click("Add 2 codes")
	v.see("茶 (1).csv SECOND-1, SECOND-2")

	grant := v.Admin().Post(coupons+"/tea/grants", `{"user_id": "ada", "reason": "test"}`).Want(http.StatusCreated)
	v.click("Claims")
	v.fill("Status", "cancelled")
	if file := await[string](v.tab, "download", "CSV"); strings.Contains(file, "ada") {
		t.Errorf("with a status picked, the export after %v is %q", grant, file)
	}
	v.click("Filter")
	v.see("No claim matches")
	v.click("Settings")
	v.click("Archive the coupon")
	v.back()
	v.see("No claim matches")
	v.seeNo("The sale ends for good")
	v.wantValue("Status", "cancelled")

	v.Admin().Delete(coupons + "/tea").Want(http.StatusOK)
	v.click("Stock")
	if file := await[string](v.tab, "download", "Export the rest"); !strings.Contains(file, "SECOND-2") {
		t.Errorf("an archived coupon's codes are %q", file)
	}
	v.click("Delete")
	v.see("Delete batch 1")
	v.click("Delete")
	v.see("1 removed")

	v.click("Audiences")
	v.drop("gold.csv", "user_id\nbob\neve\n")
	v.see("Save as “gold”")
	v.fill("Name of the audience", "silver")
	v.seeNo("Save as")
	v.click("Check again")
	v.click("Save as “silver”")
	for _, name := range []string{"金卡.csv", "银卡.csv"} {
		v.drop(name, "user_id\nbob\n")
		v.click("Save as")
		v.seeNo("Nothing is stored yet")
	}
	if lists := rig.As[page.Page[audience.List]](v.Admin().Get("/v1/admin/audiences")).Items; len(lists) != 4 {
		t.Errorf("the lists are %+v", lists)
	}
}

func loseAnswers(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/tea/stock", func(v visit) { v.Sale("tea", "", 0) })
	v.see("No stock")
	v.seeNo("Sold out")
	release := make(chan struct{})
	v.gate.once("POST .*/batches", func(w http.ResponseWriter, r *http.Request) {
		<-release
		v.gate.loseAnswer(w, r)
	})
	v.click("Generate codes")
	v.fill("How many", "200")
	v.click("Put it online at once")
	v.click("Generate")
	v.do(chromedp.KeyEvent(kb.Escape))
	if !v.run(`document.querySelector("dialog[open] .close").disabled`) {
		t.Error("a request that is under way seems to be cancellable")
	}
	close(release)
	v.see("cannot be reached")
	v.click("Generate")
	v.see("200 added.")
	rig.Crowd(199, 4, func(i int) rig.Answer { return v.For(fmt.Sprint(i)).Claim("tea") })
	v.click("Overview")
	v.see("199 99% of 200")

	v.Sale("tv", `"kind": "counted"`, 0)
	v.open("/admin/coupons/tv/stock")
	v.gate.once("POST .*/batches", v.gate.loseAnswer)
	v.fill("How many", "100")
	v.click("Add units")
	v.see("It may have gone through.")
	v.open("/admin/coupons/tv/stock")
	v.click("Add units")
	v.see("100 added.")
	if stock := v.View("tv").Stock; stock.Total != 100 {
		t.Errorf("after a retry on a reloaded page the stock is %+v", stock)
	}

	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(shop.Close)

	wire := testbed.Proxy(t, shop.Listener.Addr().String())
	wire.Cut()
	v.gate.once("POST /v1/admin/webhooks$", v.gate.loseAnswer)
	v.click("Webhooks")
	v.click("Add a webhook")
	v.fill("Address", "http://"+wire.Addr)
	v.click("Add")
	v.see("cannot be reached")
	v.click("Add")
	v.click("Done")
	if n := count(v.API, "/v1/admin/webhooks"); n != 1 {
		t.Errorf("there are %d webhooks", n)
	}
	v.For("last").Claim("tea").Want(http.StatusCreated)
	v.click("http://")
	v.see("Failing", "the connection")
	v.exec(`UPDATE webhooks SET rests_until = now() + interval '1 hour'`)
	wire.Mend()
	v.click("Send the failed again")
	v.see("to be sent again.", "Active", "Delivered")

	v.click("Edit")
	v.fill("Description", "Mine")
	v.Admin().Patch("/v1/admin/webhooks/1", `{"events": ["stock.low"]}`).Want(http.StatusOK)
	v.click("Save")
	v.see("Saved.")
	if w := rig.As[webhook.Webhook](v.Admin().Get("/v1/admin/webhooks/1")); w.Description != "Mine" || len(w.Events) != 1 {
		t.Errorf("the webhook is %+v", w)
	}
}

func speakPlainly(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/new?sale=rounds", func(v visit) { v.Sale("tea", "", 0) })
	v.fill("Name", "Tea")
	v.fill("Opens", "2099-03-02T10:00")
	v.fill("Ends", "2099-03-01T10:00")
	v.click("Create the coupon")
	v.seeBeside("Ends", "“Ends” must be later than “Opens”.")
	v.fill("Ends", "")
	v.click("Create the coupon")
	v.seeBeside("Id", "has this id. Choose another.")
	v.fill("For each shopper in a round", "8")
	v.fill("Name", "双十一")
	v.click("Create the coupon")
	v.seeBeside("Claims for each shopper", "“Claims for each shopper” covers all rounds")
	v.fill("Rounds open at", "")
	v.click("Create the coupon")
	v.see("No batches yet")

	file := filepath.Join(t.TempDir(), "codes.txt")
	v.must(os.WriteFile(file, []byte("TEA-1\nTEA-2\n"), 0o600))
	v.do(chromedp.SetUploadFiles("input[type=file]", []string{file}))
	v.see("Add 2 codes")
	v.must(os.Chtimes(file, time.Time{}, time.Now().Add(time.Hour)))
	v.click("Add 2 codes")
	v.see("has been changed or moved since you chose it")

	v.click("Keys")
	v.click("Issue a key")
	v.fill("Who holds it", " "+strings.Repeat("客", 64)+" ")
	v.click("Issue")
	v.see("The key for 客")
}
