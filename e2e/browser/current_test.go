package browser_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

func TestTheConsoleStaysTrue(t *testing.T) {
	t.Parallel()
	chromium := withBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"entries come, win and are found":        watchEntries,
		"lists follow, and do not flood the log": watchLists,
		"Find asks what checkout asks":           askAsCheckout,
		"Find tells a user's whole story":        tellTheStory,
		"a failed export says so":                failAnExport,
		"an outage is told until it is over":     outlastAnOutage,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, chromium)
		})
	}
}

func watchEntries(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/shoes/entries", func(v visit) { v.Sale("shoes", `"allocation": "waitlist"`, 0) })
	v.see("No entries yet")
	for _, user := range []string{"Ada", "Émile", "100%"} {
		v.Shopper(user).Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	}
	v.see("Ada Waiting", "Émile Waiting", "100% Waiting")
	v.Admin().Post(coupons+"/shoes/batches?online=true", "SHOES-1\n").Want(http.StatusCreated)
	v.see("Ada Won")

	v.fill("Show", "won")
	v.click("Filter")
	v.seeNo("Émile")
	v.see("Ada Won")
	v.inspect("entries-winners")
	if file := await[string](v.tab, "download", "CSV"); !strings.Contains(file, "Ada") || strings.Contains(file, "100%") {
		t.Errorf("the export of the winners is %q", file)
	}
	v.fill("Show", "")
	for _, search := range [][2]string{{"MIL", "Émile"}, {"%", "100%"}, {"nobody", "No entry matches"}} {
		v.fill("Search", search[0])
		v.click("Filter")
		v.see(search[1])
		v.seeNo("Ada")
	}
	v.Admin().Get(coupons+"/shoes/entries?search=%00").Refused(http.StatusUnprocessableEntity, "invalid")
	if n := v.sightings(); n != 0 {
		t.Errorf("the entries show no code, but the log has %d sightings", n)
	}
}

func (v visit) sightings() int { return count(v.API, "/v1/admin/actions?action=codes.view") }

// awaitReadings waits until the page has sent a request twice more.
func (v visit) awaitReadings(request string) {
	var readings atomic.Int64
	defer v.gate.always(request, func(w http.ResponseWriter, r *http.Request) {
		v.gate.proxy.ServeHTTP(w, r)
		readings.Add(1)
	})()
	testbed.Eventually(v.tab.t, "the list is read again", func() bool { return readings.Load() >= 2 })
}

func watchLists(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/tea/claims", func(v visit) { v.Sale("tea", "", 70) })
	v.see("No claims yet")
	v.For("ada").Claim("tea").Want(http.StatusCreated)
	v.see("ada TEA-0 Confirmed")
	logged := v.sightings()
	v.awaitReadings("GET .*/claims")
	v.see("ada TEA-0 Confirmed")
	if n := v.sightings(); n != logged {
		t.Errorf("a list that stayed the same took the log from %d sightings to %d", logged, n)
	}
	rig.Crowd(59, 4, func(i int) rig.Answer { return v.For(fmt.Sprint("user", i)).Claim("tea") })
	v.click("Show more")
	v.see("TEA-59")
	v.For("last").Claim("tea").Want(http.StatusCreated)
	v.see("last TEA-60")
	mend := v.gate.always("GET .*/claims", hotelPortal)
	v.see("This list is out of date.")
	v.inspect("claims-out-of-date")
	mend()
	v.seeNo("out of date")

	v.click("Stock")
	v.see("Online 70 9")
	logged = v.sightings()
	v.For("later").Claim("tea").Want(http.StatusCreated)
	v.see("Online 70 8", "TEA-0, ")
	if n := v.sightings(); n != logged {
		t.Errorf("a batch's count took the log from %d sightings to %d", logged, n)
	}

	shop := testbed.Proxy(t, strings.TrimPrefix(v.API.URL, "http://"))
	shop.Cut()
	v.Admin().Post("/v1/admin/webhooks", `{"url": "http://`+shop.Addr+`"}`).Want(http.StatusCreated)
	v.click("Webhooks")
	v.see("Active")
	v.For("latest").Claim("tea").Want(http.StatusCreated)
	v.see("Failing")
}

func askAsCheckout(t *testing.T, chromium context.Context) {
	const use = `{"code": "WELCOME", "user_id": "ada", "order_ref": "A-1"}`
	v := atConsole(t, chromium, adaPage, func(v visit) {
		v.Sale("welcome", `"kind": "shared", "code": "WELCOME"`, 0)
		v.Sale("seats", `"kind": "counted"`, 0)
		for _, id := range []string{"welcome", "seats"} {
			v.Admin().Post(coupons+"/"+id+"/batches?online=true", `{"quantity": 5}`).Want(http.StatusCreated)
		}
		v.For("bob").Claim("seats").Want(http.StatusCreated)
		v.Service().Post("/v1/codes/redeem", use).Want(http.StatusOK)
	})
	v.see("No: this user has used it as often as it allows")
	v.Service().Post("/v1/codes/rollback", use).Want(http.StatusOK)
	v.lookUp("ada")
	v.see("Status Cancelled", "Yes: this user may use the shared code")
	v.edit("welcome", `"paused": true`)
	v.lookUp("A-1")
	v.see("No: its sale is paused")
	v.inspect("find-shared")
	v.lookUp("bob")
	v.see("No: counted stock has no code")
}

func tellTheStory(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/gig", func(v visit) {
		v.Sale("gig", `"hold_seconds": 3600`, 2)
		v.Sale("shoes", `"allocation": "raffle", `+startsIn(time.Hour), 1)
		v.For("ada").Claim("gig").Want(http.StatusCreated)
		v.For("ada").Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
		v.Staff("support").Post("/v1/admin/users/ada/points", `{"amount": 50, "reason": "Late: parcel"}`).Want(http.StatusOK)
		v.Service().Post("/v1/users/ada/points", `{"amount": 50, "ref": "A-7"}`).Want(http.StatusOK)
		v.Admin().Post("/v1/admin/users/ada/points", `{"amount": 50, "reason": "<b>Birthday"}`).Want(http.StatusOK)
	})
	v.see("Price Paid at your shop")
	v.open(adaPage)
	v.see("To be paid by", "shoes Entered", "support Late: parcel 50", "Your shop A-7 50", "<b>Birthday 50")
	v.inspect("find-story")

	v.Admin().Delete("/v1/admin/users/ada").Want(http.StatusOK)
	v.open("/admin/coupons/gig/claims")
	v.click("Erased user")
	v.see("An erased user", "shoes Withdrawn")
	v.seeNo("Give a coupon", "Change points", "Export their data", "Replace", "Late: parcel")
	v.inspect("find-erased")
}

func failAnExport(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/tea/claims", func(v visit) { v.Sale("tea", "", 1) })
	folder := t.TempDir()
	_, err := chromedp.CallBrowser(v.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: folder, BrowserContextID: chromedp.FromContext(v.ctx).BrowserContextID,
	})
	v.must(err)
	v.gate.once("GET .*format=csv", v.gate.loseAnswer)
	v.click("CSV")
	v.see("The export failed. The server cannot be reached.")
	v.inspect("export-failed")
	v.gate.once("GET .*format=csv", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, "id,user_id\n")
	})
	v.click("CSV")
	v.see("It broke off before its end")
	v.click("CSV")
	v.see("Exported as tea-claims.csv.")
	testbed.Eventually(t, "the file is saved", func() bool {
		file, err := os.ReadFile(filepath.Join(folder, "tea-claims.csv"))
		return err == nil && strings.Contains(string(file), "claimed_at")
	})
}

func outlastAnOutage(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	redis := testbed.Proxy(t, site.Redis.Addr)
	api := site.Serve(func(s *app.Settings) { s.RedisURL = strings.Replace(s.RedisURL, site.Redis.Addr, redis.Addr, 1) })
	api.Service().Post("/v1/users/ada/points", `{"amount": 5, "ref": "A-1"}`).Want(http.StatusOK)
	b := ownersTab(t, chromium, api)
	b.expectOutages()
	b.click("Find")
	b.see("Who or what")

	redis.Cut()
	b.lookUp("ada")
	await[string](b, "text", "main .notice.bad")
	redis.Mend()
	b.see("User ada")

	redis.Cut()
	b.open(adaPage)
	b.see("Sign in to the console", "Redis is not answering")
	redis.Mend()
	b.see("User ada")

	redis.Cut()
	b.click("Sign out")
	b.see("Sign in to the console", "You are signed out in this browser.")
	b.inspect("signed-out-in-an-outage")
	b.fill("Your key", "half typed")
	redis.Mend()
	b.seeNo("Redis")
	b.wantValue("Your key", "half typed")
	b.open("/admin")
	b.see("Sign in to the console")
}
